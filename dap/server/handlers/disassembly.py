"""Bytecode as DAP's instructions. Each function that is shown gets a range of addresses of its own."""

import re
from bisect import bisect_left

from langdebug.dap.messages import arguments
from langdebug.dap.server.handlers.sources import source_of
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.wire import Json

# An address is a multiple of this, plus the instruction's `ip`. Native code keeps its own addresses.
_RANGE = 1 << 32
_REFERENCE = re.compile(r"frame-([0-9]{1,15})|0x([0-9a-fA-F]{1,16})")


def instruction_reference(frame_id: int) -> str:
    """Not an address, which would cost every stop a look at the code of each frame."""
    return f"frame-{frame_id}"


async def disassemble(bridge: Bridge, given: arguments.Disassemble) -> Json:
    base, address = await _resolve(bridge, given.memory_reference)
    listing = bridge.listings[base]
    rows = listing["instructions"]
    first = bisect_left([base + row["ip"] for row in rows], address + given.offset) + given.instruction_offset
    source = source_of(bridge, listing["file"])
    shown = []
    for index in range(first, first + given.instruction_count):
        if 0 <= index < len(rows):
            shown.append(_instruction(bridge, base, rows[index], source, listing["function"]))
        else:  # DAP wants exactly as many as were asked for.
            place = rows[0]["ip"] + 2 * index if index < 0 else rows[-1]["ip"] + 2 * (index - len(rows) + 1)
            shown.append({"address": hex(max(base + place, 0)), "instruction": "", "presentationHint": "invalid"})
    return {"instructions": shown}


def _instruction(bridge: Bridge, base: int, row: Json, source: Json | None, function: str | None) -> Json:
    text = f"{row['op']} {row.get('arg') or ''}".rstrip()
    instruction: Json = {"address": hex(base + row["ip"]), "instruction": text}
    if function:
        instruction["symbol"] = function
    if source and row.get("line"):
        instruction |= {"location": source, "line": bridge.conventions.line_out(row["line"])}
    return instruction


async def _resolve(bridge: Bridge, reference: str) -> tuple[int, int]:
    """The base of the listing that the reference lies in, and its address."""
    match, listings = _REFERENCE.fullmatch(reference), bridge.listings
    if match and match[1]:
        frame = bridge.frame(int(match[1]))
        count = ROOMY if bridge.target.is_python or bridge.target.is_trace else None
        reply = await bridge.target.read("disassemble", frame, count=count, budget=4 * ROOMY)
        listing = {name: reply.get(name) for name in ("file", "function", "instructions")}
        if listing["instructions"] and reply.get("ip") is not None:
            fresh = (len(listings) + 1) * _RANGE if count else 0
            base = next((base for base, known in listings.items() if known == listing), fresh)
            listings[base] = listing
            return base, base + reply["ip"]
    elif match:
        address = int(match[2], 16)
        base = (address + _RANGE // 2) // _RANGE * _RANGE  # The padding lies on both sides.
        if base in listings or 0 in listings:
            return base if base in listings else 0, address
    hint = "Use a frame's `instructionPointerReference`, or an address from an earlier listing."
    raise ProtocolError("bad_request", f"No code is known at `{reference[:40]}`.", hint)
