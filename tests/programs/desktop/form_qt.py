"""A window with one of everything. `form_tk.py` has the same, under the same labels. The argument is the binding."""

import importlib
import sys

qt = importlib.import_module(f"{sys.argv[1]}.QtWidgets")


class Panel(qt.QWidget):
    def __init__(self):
        qt.QWidget.__init__(self)
        self.clicks = 7
        self.secret_word = "swordfish"
        self.geometry = "hides the method"


def say(text):
    status.setText(text)


def greet():
    greeting = f"Hello {name.text()}"
    say(greeting)  # greeted
    print("greeted")


def ask():
    say(f"got {qt.QInputDialog.getText(root, 'Question', 'Answer:')[0]}")


def freeze():
    turns = 0
    while True:
        turns += 1


def button(text, row, column, handler=None, **properties):
    made = qt.QPushButton(text, **properties)
    if handler:
        made.clicked.connect(handler)
    grid.addWidget(made, row, column)


app = qt.QApplication([])
root = qt.QMainWindow(windowTitle="Form")
root.menuBar().addMenu("&File")
file_menu = root.menuBar().findChildren(qt.QMenu)[-1]
file_menu.addAction("Save &As...").triggered.connect(lambda: say("saved"))
file_menu.addAction("Revert").setEnabled(False)
file_menu.addAction("Quit").triggered.connect(root.close)
shortcut = root.addAction("Shortcut")
shortcut.setShortcut("Ctrl+S")
shortcut.triggered.connect(lambda: say("shortcut"))
root.setCentralWidget(qt.QWidget())
grid = qt.QGridLayout(root.centralWidget())
status = qt.QLabel("ready", objectName="status")
status.setContentsMargins(1, 2, 3, 4)
grid.addWidget(status, 0, 0, 1, 4)
grid.addWidget(qt.QLabel("Name:"), 1, 0)
name = qt.QLineEdit()
grid.addWidget(name, 1, 1)
grid.addWidget(qt.QLabel("Password:"), 2, 0)
grid.addWidget(qt.QLineEdit(echoMode=qt.QLineEdit.EchoMode.Password), 2, 1)
button("Greet", 3, 0, greet)
button("Ask", 3, 1, ask)
button("Freeze", 3, 2, freeze)
button("Locked", 3, 3, enabled=False)
button("Twin", 4, 0)
button("Twin", 4, 1)
button("Unseen", 4, 3, visible=False)
loud = qt.QCheckBox("Loud")
loud.clicked.connect(lambda: say("toggled"))
grid.addWidget(loud, 4, 2)
colour = qt.QComboBox()
colour.addItems(["red", "sea green"])
colour.textActivated.connect(say)
grid.addWidget(colour, 5, 0, 1, 2)
items = qt.QListWidget()
items.addItems([f"item {number}" for number in range(300)])
items.itemClicked.connect(lambda item: say(item.text()))
items.itemDoubleClicked.connect(lambda item: root.setWindowTitle("opened"))
grid.addWidget(items, 6, 0, 1, 2)
table = qt.QTreeWidget()
table.setHeaderLabels(["fruit", "price"])
table.addTopLevelItems([qt.QTreeWidgetItem(row) for row in (["apple", "3"], ["pear", "4"])])
table.itemClicked.connect(lambda item: say(item.text(0)))
grid.addWidget(table, 6, 2, 1, 2)
tabs = qt.QTabWidget()
panel = Panel()
notes = qt.QPlainTextEdit()
tabs.addTab(panel, "First")
tabs.addTab(notes, "Second")
grid.addWidget(tabs, 7, 0, 1, 2)
cramped = qt.QWidget(minimumWidth=200, minimumHeight=60)
grid.addWidget(cramped, 7, 2, 1, 2)
qt.QLabel("Far too long for its room", cramped).setGeometry(0, 0, 40, 20)
qt.QPushButton("Under", cramped).move(0, 25)
qt.QPushButton("Over", cramped).move(20, 28)
qt.QLabel("Flat", cramped).setGeometry(150, 0, 30, 0)
price = qt.QDoubleSpinBox()
grid.addWidget(price, 5, 2)
root.show()
app.exec()
