"""The path by which JupyterLab's debugger knows a cell: a 32-bit MurmurHash2 of its text, which both sides work out."""

import struct

SEED = 0
PREFIX, SUFFIX = "/cell-", ".py"
_MULTIPLIER, _MASK = 0x5BD1E995, 0xFFFFFFFF


def path_of_text(text: str) -> str:
    data = text.encode(errors="replace")
    whole = len(data) - len(data) % 4
    state = SEED ^ len(data)
    for (word,) in struct.iter_unpack("<I", data[:whole]):
        state = _times(state) ^ _times(_folded(_times(word), 24))
    if data[whole:]:
        state = _times(state ^ int.from_bytes(data[whole:], "little"))
    return f"{PREFIX}{_folded(_times(_folded(state, 13)), 15)}{SUFFIX}"


def _times(number: int) -> int:
    return number * _MULTIPLIER & _MASK


def _folded(number: int, bits: int) -> int:
    return number ^ number >> bits
