"""Recognises the usual command lines that launch a Python program, before typer has loaded."""

import os

_SUBCOMMANDS = ("debug", "snapshot", "run", "profile")
_FLAGS = ("--agent", "--json", "--no-history", "--full-history")
_WITH_VALUE = ("--python", "--break", "-b", "--eval", "-e", "--hits", "--catch", "--timeout", "--budget", "--record")


def plain_launch(arguments: list[str]) -> tuple[str | None, list[str]] | None:
    """The `--python` option and the interpreter's arguments. None for anything unusual, which is only slower."""
    words = iter(arguments)
    if next(words, None) not in _SUBCOMMANDS:
        return None
    options: dict[str, str] = {}
    for word in words:
        if word in _WITH_VALUE:
            options[word] = next(words, "")
        elif word not in _FLAGS:
            rest = [each for each in words if each != "--agent" or arguments[0] != "debug"]
            is_script = word.endswith(".py") and not word.startswith("-") and os.path.isfile(word)
            return (options.get("--python"), [word, *rest]) if is_script or (word == "-m" and rest) else None
    return None
