"""Takes out of a program's output what only crowds a report: the libraries' part of tracebacks, and terminal codes."""

import re

# A frame of a traceback with its source and its carets. In an exception group each line starts with `|`.
_FRAME = r'(?:[ |]*)File "[^"\n]*(?:/(?:site|dist)-packages/|/lib/python3\.\d+t?/|<frozen )[^"\n]*", line \d+.*\n'
_DETAIL = r'(?:(?P=margin)  (?!File ").*\n)*'
_LIBRARY_FRAMES = re.compile(rf"^(?=(?P<margin>[ |]* )File )(?:{_FRAME}{_DETAIL}){{3,}}", re.MULTILINE)
_TERMINAL_CODES = re.compile(r"(?:\x1b(?:\[[0-?]*[ -/]*[@-~]|[()][0-~]|[=>78]))+")
# At a stop these say nothing. What a test prints under `-s` is kept.
_PYTEST_BANNER = re.compile(r"^=+ test session starts =+\n(?:.+\n)+\n", re.MULTILINE)
_PYTEST_PROGRESS = re.compile(r"^(?:\S+\.py )?[.FEsxX]* *(?:\[ *\d+%\])?(?:\n|\Z)", re.MULTILINE)


def fold_tracebacks(text: str) -> str:
    """Of each run of library frames only the last is kept, which may be the one that raised."""

    def fold(run: re.Match[str]) -> str:
        start = run["margin"] + "File "
        frames = re.split(rf"^(?={re.escape(start)})", run[0], flags=re.MULTILINE)[1:]
        return f"{run['margin']}[lang: {len(frames) - 1} library frames left out]\n{frames[-1]}"

    return _LIBRARY_FRAMES.sub(fold, text)


def without_terminal_codes(text: str) -> str:
    """A code that moves the cursor parts two words, so it leaves a space. A colour leaves nothing."""
    return _TERMINAL_CODES.sub(lambda codes: " " * bool(re.search(r"[HGdC]", codes[0])), text)


def without_pytest_progress(text: str) -> str:
    """For a run that is stopped in the middle."""
    return _PYTEST_PROGRESS.sub("", _PYTEST_BANNER.sub("", text, count=1)) if _PYTEST_BANNER.search(text) else text
