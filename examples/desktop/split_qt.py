"""Splits a bill. Pressing Split with the default number of people does nothing, and the window gives no reason."""

from PySide6.QtWidgets import QApplication, QFormLayout, QLabel, QLineEdit, QPushButton, QSpinBox, QWidget


def split():
    guests = people.value() - 1
    share.setText(f"{float(bill.text()) / guests:.2f} each")


app = QApplication([])
window = QWidget(windowTitle="Split the bill")
bill = QLineEdit()
people = QSpinBox(minimum=1, maximum=20)
button = QPushButton("Split")
button.clicked.connect(split)
share = QLabel(styleSheet="background: #ffd700")
form = QFormLayout(window)
form.addRow("Bill:", bill)
form.addRow("People:", people)
form.addRow(button, share)
window.show()
app.exec()
