"""The lines that have changed since the last commit, as git tells them."""

import os
import re
import subprocess
from dataclasses import dataclass, field

import trio

_SECONDS = 5
# A repository's settings must not make a report run its programs, take its locks or print in another form.
_GIT = ("git", "--no-optional-locks", "-c", "core.fsmonitor=false", "-c", "core.quotePath=false")
_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-prefix", "-U0", "--inter-hunk-context=0", "-M")
_HUNK = re.compile(r"@@ -\S+ \+(\d+)(?:,(\d+))? @@")


@dataclass
class Edit:
    """`lines` stand where `old` stood. If text was only deleted they are empty, and start at the line after it."""

    lines: range
    old: list[str] = field(default_factory=list)
    new: list[str] = field(default_factory=list)

    @property
    def changes_code(self) -> bool:
        return _code_of(self.old) != _code_of(self.new)


@dataclass
class Edits:
    """By real path."""

    changed: dict[str, list[Edit]] = field(default_factory=dict)
    new_files: set[str] = field(default_factory=set)


async def edits_around(folder: str) -> Edits:
    """Those of the Python files in the repository that holds `folder`. Without git or a commit there are none."""
    root = (await _git(folder, "rev-parse", "--show-toplevel")).removesuffix("\n")
    if not root:
        return Edits()
    edits = _parse(root, await _git(root, *_DIFF, "HEAD", "--", "*.py"))
    untracked = await _git(root, "ls-files", "-z", "--others", "--exclude-standard", "--", "*.py")
    edits.new_files.update(os.path.realpath(os.path.join(root, name)) for name in untracked.split("\0") if name)
    return edits


async def _git(folder: str, *arguments: str) -> str:
    with trio.move_on_after(_SECONDS):
        try:
            done = await trio.run_process(
                [*_GIT, *arguments], cwd=folder, stdin=subprocess.DEVNULL, capture_stdout=True, capture_stderr=True
            )
        except (OSError, subprocess.CalledProcessError):
            return ""
        return os.fsdecode(done.stdout)
    return ""


def _parse(root: str, diff: str) -> Edits:
    edits = Edits()
    for part in re.split(r"^diff --git .*\n", diff, flags=re.MULTILINE):
        header, _, hunks = part.partition("\n@@")
        name = re.search(r"^\+\+\+ (.*?)\t?$", header, re.MULTILINE)
        path = name and os.path.realpath(os.path.join(root, name[1]))
        if path and "--- /dev/null\n" in header:
            edits.new_files.add(path)
        elif path:
            edits.changed[path] = [edit for edit in _hunks("@@" + hunks) if edit.changes_code]
    return edits


def _hunks(text: str) -> list[Edit]:
    found: list[Edit] = []
    for line in text.split("\n"):
        if hunk := _HUNK.match(line):
            count = int(hunk[2] or 1)
            start = int(hunk[1]) + (count == 0)
            found.append(Edit(range(start, start + count)))
        elif line.startswith(("-", "+")):
            (found[-1].old if line[0] == "-" else found[-1].new).append(line[1:].rstrip())
    return found


def _code_of(lines: list[str]) -> list[str]:
    """Without blank lines and comments, as far as those can be told without the lines around them."""
    bare = [re.sub(r"(^|\s)#[^'\"]*$", "", line).rstrip() for line in lines if not line.lstrip().startswith("#")]
    return [line for line in bare if line]
