"""What a breakpoint does when the program reaches it with its condition true: count, then log or stop."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

_LONGEST_FIELD = 500


class Hits:
    """Counts one breakpoint's hits. It fires from hit `first` on, and with `once` it is spent when it has fired."""

    def __init__(self, first: int | None = None, once: bool = False) -> None:
        self.first = first or 1
        self.once = once
        self.count = 0
        self.is_spent = False

    @property
    def has_fired(self) -> bool:
        return self.count >= self.first

    def fires(self, is_forward: bool = True) -> bool:
        """Counts a hit, and says whether the breakpoint acts on it. A replay that runs backwards ignores `first`."""
        self.count += 1
        if is_forward and self.count < self.first:
            return False
        self.is_spent = self.once
        return True


class LogText:
    """A logpoint's text, split at the `{expression}` fields in it. `{{` and `}}` stand for plain braces.

    A `{` that is never closed, or holds nothing, is kept as plain text, and `problem` says so. That is usual in C, and
    an error in Python.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self.fields: list[str] = []
        self.problem: str | None = None
        # The text before each field, and after the last.
        self._plain = [""]
        index = 0
        while index < len(text):
            if text[index : index + 2] in ("{{", "}}"):
                self._plain[-1] += text[index]
                index += 2
            elif text[index] == "{" and (end := self._end_of_field(index)):
                self.fields.append(text[index + 1 : end])
                self._plain.append("")
                index = end + 1
            else:
                self._plain[-1] += text[index]
                index += 1

    def filled(self, values: Iterable[str]) -> str:
        """The line to log, given the text of each field's value."""
        shown = [
            value if len(value) <= _LONGEST_FIELD else f"{value[:_LONGEST_FIELD]}… ({len(value)} chars)"
            for value in values
        ]
        return "".join(plain + value for plain, value in zip(self._plain, [*shown, ""]))

    def failed(self, reason: str) -> str:
        """The line to log when the fields could not be evaluated."""
        return f"{self.text} <{reason}>"

    def python_fields(self, parse: Callable[[str], object]) -> list[str]:
        """Each field as a Python expression. `parse` raises SyntaxError for text that is not one, and so may this."""
        if self.problem is not None:
            raise SyntaxError(self.problem)
        expressions = []
        for field in self.fields:
            try:
                parse(field.strip())
                expressions.append(f"({field})")
            except SyntaxError:  # It may have a conversion or a format, as in an f-string.
                expressions.append(f'f"""{{{field}}}"""')
        return expressions

    def _end_of_field(self, start: int) -> int | None:
        depth = 0
        for index in range(start, len(self.text)):
            depth += {"{": 1, "}": -1}.get(self.text[index], 0)
            if depth == 0 and index > start + 1:
                return index
            if depth == 0:
                break
        self.problem = "a `{` is not closed" if depth else "`{}` holds no expression"
        return None
