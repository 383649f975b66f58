"""Bytecode as DAP's instructions. Each function that is shown gets a range of addresses of its own."""

import re
from bisect import bisect_left

from msgspec.structs import replace

from langdebug.dap.messages import arguments, bodies
from langdebug.dap.server.handlers.sources import source_of
from langdebug.dap.server.state.bridge import Bridge
from langdebug.dap.server.state.target import ROOMY
from langdebug.protocol.errors import ProtocolError
from langdebug.protocol.requests.inspection import Disassemble

# An address is a multiple of this, plus the instruction's `ip`. Native code keeps its own addresses.
_RANGE = 1 << 32
_REFERENCE = re.compile(r"frame-([0-9]{1,15})|0x([0-9a-fA-F]{1,16})")


def instruction_reference(frame_id: int) -> str:
    """Not an address, which would cost every stop a look at the code of each frame."""
    return f"frame-{frame_id}"


async def disassemble(bridge: Bridge, given: arguments.Disassemble) -> bodies.Instructions:
    base, address = await _resolve(bridge, given.memory_reference)
    listing = bridge.listings[base]
    addresses = [base + (row.ip or 0) for row in listing.instructions]
    first = bisect_left(addresses, address + given.offset) + given.instruction_offset
    source = source_of(bridge, listing.file)
    shown = []
    for index in range(first, first + given.instruction_count):
        if 0 <= index < len(addresses):
            row = listing.instructions[index]
            text = f"{row.op} {row.arg or ''}".rstrip()
            shown.append(bodies.Instruction(hex(addresses[index]), text, symbol=listing.function or None))
            if source and row.line:
                shown[-1].location, shown[-1].line = source, bridge.conventions.line_out(row.line)
        else:  # DAP wants exactly as many as were asked for.
            place = addresses[0] + 2 * index if index < 0 else addresses[-1] + 2 * (index - len(addresses) + 1)
            shown.append(bodies.Instruction(hex(max(place, 0)), presentation_hint="invalid"))
    return bodies.Instructions(shown)


async def _resolve(bridge: Bridge, reference: str) -> tuple[int, int]:
    """The base of the listing that the reference lies in, and its address."""
    match, listings = _REFERENCE.fullmatch(reference), bridge.listings
    if match and match[1]:
        frame = bridge.frame(int(match[1]))
        count = ROOMY if bridge.target.capabilities.bytecode else None
        reply = await bridge.target.read(Disassemble(count=count, budget=4 * ROOMY), frame)
        if reply.instructions and reply.ip is not None:
            listing = replace(reply, ip=None, warnings=[])  # The same at every stop in this function.
            fresh = (len(listings) + 1) * _RANGE if count else 0
            base = next((base for base, known in listings.items() if known == listing), fresh)
            listings[base] = listing
            return base, base + reply.ip
    elif match:
        address = int(match[2], 16)
        base = (address + _RANGE // 2) // _RANGE * _RANGE  # The padding lies on both sides.
        if base in listings or 0 in listings:
            return base if base in listings else 0, address
    hint = "Use a frame's `instructionPointerReference`, or an address from an earlier listing."
    raise ProtocolError("bad_request", f"No code is known at `{reference[:40]}`.", hint)
