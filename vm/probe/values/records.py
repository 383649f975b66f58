"""Values that keep their fields somewhere other than in plain attributes: database rows, XML elements, mocks and so on.

Each is read through its library's compiled type or its stored attributes, so no override of the program's runs.
"""

from __future__ import annotations

from .attributes import (
    MISSING,
    class_dict,
    class_mro,
    full_class_name,
    instance_dict,
    is_a,
    stored_attribute,
    stored_attributes,
    type_name,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any


class Record:
    """`fields` are reached as attributes, and `items` by their keys. A position is a key that is not shown."""

    def __init__(
        self, fields: dict[str, Any], items: list[tuple[Any, Any]] | None = None, is_list: bool = False
    ) -> None:
        self.fields = fields
        self.items = items or []
        self.is_list = is_list


def record_of(value: object) -> Record | None:
    """None for a value of any other kind."""
    for base in class_mro(type(value)):
        read = _READERS.get(full_class_name(base))
        if read is not None:
            try:
                return read(value, base)
            except (AttributeError, TypeError, ValueError, LookupError):  # It only has the name, or is half built.
                return None
    return None


def _native(value: object, name: str) -> Any:
    """A field of a compiled type, or a slot."""
    owner = next(base for base in reversed(class_mro(type(value))) if name in class_dict(base))
    return class_dict(owner)[name].__get__(value)


def _row_pairs(value: object) -> list[tuple[Any, Any]]:
    return list(zip(stored_attribute(_native(value, "_parent"), "_keys"), _native(value, "_data")))


def _result_row(value: Any, base: Any) -> Record:
    pairs = _row_pairs(value)
    names = {name for name, _ in pairs if type(name) is str and name.isidentifier()}
    return (
        Record(dict(pairs)) if len(names) == len(pairs) else Record({}, list(enumerate(_native(value, "_data"))), True)
    )


def _element(value: Any, base: Any) -> Record:
    found = {name: class_dict(base)[name].__get__(value) for name in ("tag", "attrib", "text", "tail")}
    if not is_a(found["attrib"], dict):  # lxml's is a view.
        found["attrib"] = dict(base.items(value))
    fields = {name: part for name, part in found.items() if part and (type(part) is not str or part.strip())}
    return Record(fields, list(enumerate(base.__getitem__(value, slice(None)))), is_list=True)


def _mock(value: Any, base: Any) -> Record:
    stored = stored_attributes(value)
    fields = {"_mock_name": stored["_mock_name"] or stored["_mock_new_name"] or None}
    fields["call_count"] = stored["_mock_call_count"]
    fields.update((name, stored[f"_mock_{name}"]) for name in ("call_args", "side_effect", "return_value"))
    is_unset = {"NoneType", "_SentinelObject"}.__contains__
    fields = {name: part for name, part in fields.items() if not is_unset(type_name(part))}
    # What a test has set on it, and then the mocks that were made by asking it for them.
    own = {**stored, **stored["_mock_children"]}
    fields.update((name, part) for name, part in own.items() if name[:1] != "_" and name != "method_calls")
    return Record(fields)


def _model(value: Any, base: Any) -> Record | None:
    extra = stored_attribute(value, "__pydantic_extra__", None)
    return Record({**(instance_dict(value) or {}), **extra}) if type(extra) is dict and extra else None


def _fields(*names: str) -> Callable[[Any, Any], Record]:
    def read(value: Any, base: Any) -> Record:
        found = ((name, stored_attribute(value, name)) for name in names)
        return Record({name: part for name, part in found if name == "value" or not _is_blank(part)})

    return read


def _is_blank(part: object) -> bool:
    return part is MISSING or part is None or (type(part) is str and not part)


_READERS: dict[str, Callable[[Any, Any], Record | None]] = {
    "sqlalchemy.engine.row.Row": _result_row,
    "sqlalchemy.engine.row.RowMapping": lambda value, base: Record({}, _row_pairs(value)),
    "sqlite3.Row": lambda value, base: Record({}, list(zip(base.keys(value), base.__iter__(value)))),
    "asyncpg.Record": lambda value, base: Record({}, list(base.items(value))),
    "frozendict": lambda value, base: Record({}, list(base.items(value))),
    **dict.fromkeys(("xml.etree.ElementTree.Element", "lxml.etree._Element"), _element),
    "xml.dom.minidom.Element": _fields("tagName", "_attrs", "childNodes"),
    "xml.dom.minidom.Attr": _fields("_value"),
    "xml.dom.minidom.CharacterData": _fields("_data"),
    "bs4.element.Tag": _fields("name", "attrs", "contents"),
    "peewee.Model": _fields("__data__"),
    **dict.fromkeys(("unittest.mock.NonCallableMock", "mock.mock.NonCallableMock"), _mock),
    "pydantic.main.BaseModel": _model,
    "string.templatelib.Template": _fields("strings", "interpolations"),
    "string.templatelib.Interpolation": _fields("value", "expression", "conversion", "format_spec"),
}
