"""What one object holds directly, as a shallow copy. `content_reader.py` fills it in."""

from __future__ import annotations

from _operator import not_
from itertools import compress, count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

# The ids of the types whose values hold nothing and never change. Hashing a class could run its metaclass's code.
LEAVES = frozenset(map(id, (int, str, bytes, bool, type(None), float, complex)))
# The last format of `marshal` in which equal leaves always have equal bytes.
PLAIN_FORMAT = 2


class Room:
    """How much may still be read. Objects cost far more time than items, and items more than bytes."""

    def __init__(self, objects: int, items: int, data_bytes: int, reads_heads: bool = True) -> None:
        self.objects = objects
        self.items = items
        self.data_bytes = data_bytes
        # Whether a container that does not fit is read as far as the room goes, or not at all.
        self._reads_heads = reads_heads

    def take_items(self, wanted: int) -> int:
        """How many of a container's items may be read."""
        taken = wanted if wanted <= self.items else self.items * self._reads_heads
        self.items -= taken
        return taken

    def take_bytes(self, wanted: int) -> bool:
        """Whether a buffer of this size may be read."""
        fits = wanted <= self.data_bytes
        self.data_bytes -= wanted * fits
        return fits


class Cells:
    """A copy of the raw memory of an array or a buffer, in row-major order."""

    def __init__(self, owner: object, data: bytes, cell_bytes: int, decode: Callable[[bytes], object]) -> None:
        # The memory can be read again through this object's buffer interface, which is written in C.
        self.owner = owner
        self.data = data
        self.cell_bytes = max(cell_bytes, 1)
        self._decode = decode

    def value_at(self, index: int) -> object:
        """The value that a cell had when the copy was made."""
        return self._decode(self.data[index * self.cell_bytes : (index + 1) * self.cell_bytes])


class Contents:
    """Two objects of one type are equal if their labels and cells are equal, and their parts are too."""

    # The built-in container that the object is an instance of, and its true length.
    base: Any = None
    size = 0
    # A mapping's keys, in the order of `items`.
    keys: list[Any] | None = None
    # The lengths of an array's dimensions.
    shape: tuple[int, ...] = ()
    cells: Cells | None = None
    # Whether the cells are only the addresses of the items, so that they tell nothing when compared.
    has_items_in_cells = False
    # Plain text for whatever is not a part, such as an array's shape or a date's fields.
    label: str | None = None
    # Whether some of it was left unread for lack of room.
    is_cut = False
    # Whether its C type keeps state that cannot be read.
    is_hidden = False
    # Whether it can change while it refers to the same objects, so that only reading it again tells.
    needs_rereading = False

    def __init__(self, value: object) -> None:
        self.value = value
        self.kind = type(value)
        self.items: list[Any] = []
        # The other parts, each under the text that leads to it in a path, such as `.name`.
        self.fields: dict[str, Any] = {}


def branch_places(values: list[Any]) -> list[int]:
    """The places of the values that may hold others. The loop is in C, because there can be millions."""
    if LEAVES.issuperset(map(id, map(type, values))):
        return []
    return list(compress(count(), map(not_, map(LEAVES.__contains__, map(id, map(type, values))))))
