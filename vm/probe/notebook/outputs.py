"""What the cells show, when no Jupyter is there to take it: printed as text, and kept as a notebook's outputs."""

from __future__ import annotations

import base64
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from IPython.core.displayhook import DisplayHook
from IPython.core.displaypub import DisplayPublisher


class Outputs:
    """They are kept only if the notebook is to be saved. Otherwise the streams are left as they are."""

    def __init__(self, is_kept: bool) -> None:
        self.count: int | None = None
        self._is_kept = is_kept
        self._rows: list[dict[str, Any]] = []
        self._clears_next = False
        self._displays: dict[str, list[dict[str, Any]]] = {}
        self._stdout = sys.stdout

    @contextmanager
    def collecting(self, rows: list[dict[str, Any]]) -> Iterator[None]:
        self._rows, self._clears_next, streams = rows, False, (sys.stdout, sys.stderr)
        if not self._is_kept:
            yield
            return
        sys.stdout, sys.stderr = _Copying(self, "stdout"), _Copying(self, "stderr")
        try:
            yield
        finally:
            sys.stdout, sys.stderr = streams

    def add(self, kind: str, **fields: Any) -> dict[str, Any]:
        row = {"output_type": kind, **fields}
        if self._clears_next:
            self.clear(wait=False)
        if kind == "stream" and self._rows and self._rows[-1].get("name") == fields["name"]:
            self._rows[-1]["text"] += fields["text"]
        elif self._is_kept:
            self._rows.append(row)
        return row

    def show(
        self, kind: str, data: dict[str, Any], metadata: object, name: str | None, is_update: bool = False
    ) -> None:
        """`name` is the id by which a display can be updated later."""
        if "text/plain" in data:
            self._stdout.write(f"{data['text/plain']}\n")
        data = {form: base64.b64encode(each).decode() if type(each) is bytes else each for form, each in data.items()}
        fields = {"data": data, "metadata": metadata or {}}
        for row in self._displays.get(name or "", ()):
            row.update(fields)
        if not is_update:
            row = self.add(kind, **fields, **({"execution_count": self.count} if kind == "execute_result" else {}))
            if name and self._is_kept:
                self._displays.setdefault(name, []).append(row)

    def clear(self, wait: bool) -> None:
        self._clears_next = wait
        if not wait:
            self._rows.clear()


class _Copying:
    def __init__(self, outputs: Outputs, name: str) -> None:
        self._outputs, self._name, self._stream = outputs, name, getattr(sys, name)

    def write(self, text: str) -> int:
        if text:
            self._outputs.add("stream", name=self._name, text=text)
        return int(self._stream.write(text))

    def writelines(self, lines: list[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


class ResultHook(DisplayHook):  # type: ignore[misc]
    def write_output_prompt(self) -> None:
        """A notebook has no `Out[3]:` in its output."""

    def start_displayhook(self) -> None:
        pass

    def finish_displayhook(self) -> None:
        self._is_active = False

    def write_format_data(self, data: dict[str, Any], metadata: object = None) -> None:
        self.shell.outputs.show("execute_result", data, metadata, None)


class Publisher(DisplayPublisher):  # type: ignore[misc]
    def publish(self, data: dict[str, Any], metadata: object = None, *unused: object, **options: Any) -> None:
        name = (options.get("transient") or {}).get("display_id")
        self.shell.outputs.show("display_data", data, metadata, name, options.get("update", False))

    def clear_output(self, wait: bool = False) -> None:
        self.shell.outputs.clear(wait)
