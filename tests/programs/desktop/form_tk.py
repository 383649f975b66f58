"""A window with one of everything. `form_qt.py` has the same, under the same labels."""

import tkinter as tk
from tkinter import simpledialog, ttk


class Panel(ttk.Frame):
    def __init__(self, parent):
        super().__init__(parent)
        self.clicks = 7
        self.secret_word = "swordfish"


def say(text):
    status.configure(text=text)


def greet():
    greeting = f"Hello {name.get()}"
    say(greeting)  # greeted
    print("greeted")


def ask():
    say(f"got {simpledialog.askstring('Question', 'Answer:')}")


def freeze():
    turns = 0
    while True:
        turns += 1


root = tk.Tk()
root.title("Form")
bar = tk.Menu(root)
file_menu = tk.Menu(bar)
file_menu.add_command(label="Save As...", command=lambda: say("saved"))
file_menu.add_command(label="Revert", state="disabled")
file_menu.add_command(label="Quit", command=root.destroy)
bar.add_cascade(label="File", menu=file_menu)
root.configure(menu=bar)
root.bind("<Control-s>", lambda event: say("shortcut"))
status = ttk.Label(root, text="ready", name="status", padding=(1, 2, 3, 4))
status.grid(row=0, column=0, columnspan=4, padx=5)
ttk.Label(root, text="Name:").grid(row=1, column=0)
name = ttk.Entry(root)
name.grid(row=1, column=1)
ttk.Label(root, text="Password:").grid(row=2, column=0)
hidden_text = tk.StringVar()
tk.Entry(root, show="*", textvariable=hidden_text).grid(row=2, column=1)
tk.Button(root, text="Greet", command=greet).grid(row=3, column=0)
ttk.Button(root, text="Ask", command=ask).grid(row=3, column=1)
ttk.Button(root, text="Freeze", command=freeze).grid(row=3, column=2)
ttk.Button(root, text="Locked", state="disabled").grid(row=3, column=3)
ttk.Button(root, text="Twin").grid(row=4, column=0)
ttk.Button(root, text="Twin").grid(row=4, column=1)
ttk.Button(root, text="Unseen")
tk.Checkbutton(root, text="Loud", command=lambda: say("toggled")).grid(row=4, column=2)
colour = ttk.Combobox(root, values=["red", "sea green"], state="readonly")
colour.bind("<<ComboboxSelected>>", lambda event: say(colour.get()))
colour.grid(row=5, column=0, columnspan=2)
items = tk.Listbox(root, height=4, exportselection=False)
items.insert("end", *(f"item {number}" for number in range(300)))
items.bind("<<ListboxSelect>>", lambda event: say(items.get(items.curselection())))
items.bind("<Double-1>", lambda event: root.title("opened"))
items.grid(row=6, column=0, columnspan=2)
table = ttk.Treeview(root, columns=("fruit", "price"), show="headings", height=2)
for row in (("apple", 3), ("pear", 4)):
    table.insert("", "end", values=row)
table.bind("<<TreeviewSelect>>", lambda event: say(table.set(table.selection()[0], "fruit")))
table.grid(row=6, column=2, columnspan=2)
tabs = ttk.Notebook(root)
panel = Panel(tabs)
notes = tk.Text(tabs, width=20, height=3)
tabs.add(panel, text="First")
tabs.add(notes, text="Second")
tabs.grid(row=7, column=0, columnspan=2)
cramped = ttk.Frame(root, width=200, height=60)
cramped.grid(row=7, column=2, columnspan=2)
ttk.Label(cramped, text="Far too long for its room").place(x=0, y=0, width=40, height=20)
ttk.Button(cramped, text="Under").place(x=0, y=25)
ttk.Button(cramped, text="Over").place(x=20, y=28)
ttk.Label(cramped, text="Flat").place(x=150, y=0, width=30, height=0)
price = ttk.Spinbox(root, to=99, width=6)
price.grid(row=5, column=2)
root.mainloop()
