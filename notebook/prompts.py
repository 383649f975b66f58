"""What `%%ai` sends to a model, with secrets masked, and the code in its answer."""

import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence

from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.rules.secrets import SECRET_WORDS, has_secret_word
from langdebug.protocol.rules.value_text import clip

_INSTRUCTION = (
    "You are helping in a Python notebook. Answer the request at the end briefly. Put the code for one new cell in one"
    " fenced block. That cell can use the variables that are listed."
)
_MASK = "<redacted>"
_CELLS_ROOM, _LONGEST_CELL, _MOST_VARIABLES, _LONGEST_VALUE = 24_000, 4000, 100, 300
# Sending a secret away costs more than recording it, so more names count here.
_WORDS = (*SECRET_WORDS, "token", "pwd")
# A name, perhaps quoted or in brackets, that is given a string which may have been cut short.
_GIVEN = re.compile(
    r"""(?P<name>[\w-]{1,80})['"]?\]?\s*(?::\s*\w+\s*)?[=:,]\s*[rbfu]{0,2}(?P<quote>'''|\"\"\"|['"])"""
    r"""(?P<value>(?:(?!(?P=quote)).)+)"""
)
_BARE = re.compile(r"""(?<![\w-])(?P<name>[\w-]{1,80})[= ](?=(?P<value>[^\s'"&;]{4,}))""")
_RECOGNISED = re.compile(
    r"(?<=://)[^\s/:@]*:(?P<value>[^\s/@]+)(?=@)|\b(?:sk-|gh[pousr]_|github_pat_|xox[abp]-|hf_|AKIA|AIza|eyJ)[\w.-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_SHELL_LINE = re.compile(r"^\s*[!%].*", re.M)
_SHORTEST_SECRET = 4
_FENCED = re.compile(
    r"^[ \t]*(?P<fence>`{3,})[ \t]*(?P<kind>\w*)[^\n`]*\n(?P<code>.*?)(?:^[ \t]*(?P=fence)|\Z)", re.S | re.M
)


def make_prompt(
    request: str,
    cells: Sequence[tuple[str, str]],
    variables: Mapping[str, str],
    failure: str | None,
    secrets: list[str],
) -> str:
    """`cells` are as they last ran, oldest first. `secrets` are the values that are known to be such."""
    if not request.strip():
        raise ProtocolError("bad_request", "The prompt is empty.", "Write it on the lines after `%%ai`.")
    found = [*secrets, *(each for _, text in cells for each in _secrets_in(text))]
    shown, room = [], _CELLS_ROOM
    for file, text in reversed(cells):
        shown.append(f"# {file}\n{clip(masked(text, found), _LONGEST_CELL)}")
        if (room := room - len(shown[-1])) < 0:
            shown[-1] = f"# {len(cells) - len(shown) + 1} earlier cells are left out."
            break
    lines = [
        f"{name} = {_MASK if has_secret_word(name, _WORDS) else clip(masked(text, found), _LONGEST_VALUE)}"
        for name, text in variables.items()
    ]
    if len(lines) > _MOST_VARIABLES:
        lines = [f"# {len(lines) - _MOST_VARIABLES} older ones are left out.", *lines[-_MOST_VARIABLES:]]
    parts = {
        "The cells, in the order in which they last ran": "\n\n".join(reversed(shown)),
        "The variables": "\n".join(lines),
        "The last failure": masked(failure or "", found),
        "The request": masked(request.strip(), found),
    }
    return "\n\n".join([_INSTRUCTION, *(f"## {title}\n\n{text}" for title, text in parts.items() if text)])


def masked(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted({*secrets, *_secrets_in(text)}, key=len, reverse=True):
        # A value's summary may have only the secret's beginning.
        starts = (secret[:length] for length in range(min(len(secret), _LONGEST_VALUE), 2 * _SHORTEST_SECRET, -1))
        for form in (secret, repr(secret)[1:-1], *starts):
            text = text.replace(form, _MASK)
    return _GIVEN.sub(_mask_given, text)


def _mask_given(match: re.Match[str]) -> str:
    """For a secret that is too short to be looked for elsewhere."""
    return match[0].removesuffix(match["value"]) + _MASK if has_secret_word(match["name"], _WORDS) else match[0]


def _secrets_in(text: str) -> list[str]:
    named = [*_GIVEN.finditer(text), *(each for line in _SHELL_LINE.findall(text) for each in _BARE.finditer(line))]
    found = [each["value"] for each in named if has_secret_word(each["name"], _WORDS)]
    found += [each["value"] or each[0] for each in _RECOGNISED.finditer(text)]
    return [each for each in found if len(each) >= _SHORTEST_SECRET and each != _MASK]


def code_in(answer: str) -> tuple[str, str]:
    """The answer without its blocks of Python, and those blocks as one cell."""
    blocks = []

    def take(match: re.Match[str]) -> str:
        if match["kind"].lower() not in ("", "python", "python3", "py", "ipython"):
            return match[0]
        blocks.append(textwrap.dedent(match["code"]).strip("\n"))
        return ""

    return _FENCED.sub(take, answer).strip(), "\n\n".join(blocks)
