"""Splits a bill. Pressing Split with the default number of people does nothing, and the window gives no reason."""

import tkinter as tk
from tkinter import ttk


def split():
    guests = int(people.get()) - 1
    share.configure(text=f"{float(bill.get()) / guests:.2f} each")


root = tk.Tk()
root.title("Split the bill")
ttk.Label(root, text="Bill:").grid(row=0, column=0, padx=6, pady=4)
bill = ttk.Entry(root)
bill.grid(row=0, column=1, padx=6)
ttk.Label(root, text="People:").grid(row=1, column=0)
people = ttk.Spinbox(root, from_=1, to=20, width=4)
people.set(1)
people.grid(row=1, column=1, sticky="w", padx=6)
ttk.Button(root, text="Split", command=split).grid(row=2, column=0, padx=6, pady=4)
share = tk.Label(root, text="", width=14, background="#ffd700")
share.grid(row=2, column=1)
root.mainloop()
