"""`ui` on a window of 5,000 widgets. Qt's row needs PySide6 in the interpreter."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import LANG, Options, Row, duration, environment, timed

_PROGRAMS = {
    "Tk": """
import tkinter as tk
root = tk.Tk()
for number in range(SIZE):
    cell = tk.Button(root, text=f"b{number}", command=lambda: root.title(root.title() + "!"))
    cell.place(x=number % 70 * 20, y=number // 70 * 15, width=20, height=15)
root.geometry("1400x1100")
root.mainloop()
""",
    "Qt": """
from PySide6.QtWidgets import QApplication, QPushButton, QWidget
app, root = QApplication([]), QWidget()
for number in range(SIZE):
    cell = QPushButton(f"b{number}", root)
    cell.setGeometry(number % 70 * 20, number // 70 * 15, 20, 15)
    cell.clicked.connect(lambda: root.setWindowTitle(root.windowTitle() + "!"))
root.show()
app.exec()
""",
}


def run(options: Options) -> Iterator[Row]:
    size = 50 if options.quick else 5000
    for toolkit, source in _PROGRAMS.items():
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "app.py").write_text(source.replace("SIZE", str(size)), encoding="utf-8")
            command = [LANG, "debug", "--agent", "--display", "--python", options.python, "app.py"]
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            with subprocess.Popen(command, cwd=folder, env=environment(), text=True, **pipes) as session:
                session.stdout.readline()
                _ask(session, "wait b7 timeout=60")
                for line in ("tree", "check", "inspect b7", "press b7"):
                    seconds = statistics.median(timed(partial(_ask, session, line)) for _ in range(options.repeats))
                    yield Row(f"{toolkit}, {size:,} widgets: `ui {line}`", duration(seconds), "", "1 s", seconds < 1)


def _ask(session: "subprocess.Popen[str]", line: str) -> None:
    print(f"ui {line}", file=session.stdin, flush=True)
    reply = json.loads(session.stdout.readline())
    assert reply["type"] == "result", reply
