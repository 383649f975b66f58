"""One-line summaries of well-known types, which are recognised by name so that nothing has to be imported."""

from __future__ import annotations

from gc import get_referents
from types import WrapperDescriptorType

from . import arrays, tables
from .attributes import class_dict, class_mro, class_name, full_class_name, is_a, stored_attribute, type_name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .arrays import Show, Summary

_SAMPLE = 8
# Its module is named after the version of Cython.
_CYTHON_FUNCTION = "cython_function_or_method"


def summarise(value: object, show: Show) -> str | None:
    """None if the type is not well known. `show` describes a part of the value."""
    for base in class_mro(type(value)):
        name = full_class_name(base)
        summary = _SUMMARIES.get("function" if name.endswith(_CYTHON_FUNCTION) else name)
        if summary is not None:
            try:
                return summary(value, base, show)
            except (AttributeError, TypeError, ValueError, LookupError):  # It only has the name, or is half built.
                return None
    return None


def _native(value: Any, base: Any, show: Show) -> str | None:
    """For C types whose `repr` calls no other object's."""
    method = class_dict(base).get("__repr__")
    if type(method) is not WrapperDescriptorType:
        return None
    text: str = method(value)
    head, found, tail = text.rpartition(" at 0x")
    return f"{head}>" if found and tail[:-1].isalnum() and tail[-1] == ">" else text


def _moment(value: Any, base: Any, show: Show) -> str | None:
    zone = stored_attribute(value, "tzinfo", None)
    if zone is None or full_class_name(type(zone)) in ("datetime.timezone", "zoneinfo.ZoneInfo"):
        return _native(value, base, show)
    return f"{_native(base.replace(value, tzinfo=None), base, show)} in {show(zone)}" if type(value) is base else None


def _enum(value: Any, base: Any, show: Show) -> str:
    name = stored_attribute(value, "_name_", None)
    label = f"{type_name(value)}.{name}" if type(name) is str else type_name(value)
    return f"<{label}: {show(stored_attribute(value, '_value_', None))}>"


def _path(value: Any, base: Any, show: Show) -> str | None:
    parts = stored_attribute(value, "_raw_paths", None) or stored_attribute(value, "_parts", None) or []
    text = ""
    for part in parts:
        if type(part) is not str:
            return None
        text = part if part.startswith("/") or not text else f"{text.rstrip('/')}/{part}"
    return f"{type_name(value)}({text or '.'!r})"


def _uuid(value: Any, base: Any, show: Show) -> str:
    digits = int.__format__(stored_attribute(value, "int"), "032x")
    return f"UUID('{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:]}')"


def _made_of(*names: str) -> Summary:
    def summary(value: Any, base: Any, show: Show) -> str:
        return f"{type_name(value)}({', '.join(show(stored_attribute(value, name, None)) for name in names)})"

    return summary


def _named(label: str) -> Summary:
    def summary(value: Any, base: Any, show: Show) -> str:
        return f"<{label} {value.__name__ if label == 'built-in' else value.__qualname__}>"

    return summary


def _method(value: Any, base: Any, show: Show) -> str:
    function = value.__func__
    is_compiled = type_name(function) == _CYTHON_FUNCTION
    name = function.__qualname__ if is_compiled else stored_attribute(function, "__qualname__", None)
    return f"<bound method {name if type(name) is str else show(function)}>"


def _cell(value: Any, base: Any, show: Show) -> str:
    return f"<cell {' '.join(map(show, get_referents(value))) or 'empty'}>"


def _stream(value: Any, base: Any, show: Show) -> str | None:
    raw = value
    for layer in ("buffer", "raw"):
        raw = stored_attribute(raw, layer, raw)
    if full_class_name(type(raw)) != "_io.FileIO":
        return f"<{type_name(value)}>"
    return f"<{type_name(value)} {show(stored_attribute(raw, 'name', None))}{' closed' if raw.closed else ''}>"


def _buffer(value: Any, base: Any, show: Show) -> str:
    return f"{type_name(value)}({show(base.getvalue(value))})"


def _array(value: Any, base: Any, show: Show) -> str:
    count = base.__len__(value)
    more = f" … +{count - _SAMPLE}" if count > _SAMPLE else ""
    head = base.__getitem__(value, slice(_SAMPLE))
    return f"{type_name(value)}({head.typecode!r}, {show(head.tolist())}{more})"


def _generic_alias(value: Any, base: Any, show: Show) -> str:
    origin = stored_attribute(value, "__origin__", None)
    names = [_hint(each, show) for each in stored_attribute(value, "__args__")]
    return " | ".join(names) if origin is None else f"{_hint(origin, show)}[{', '.join(names)}]"


def _hint(value: Any, show: Show) -> str:
    return "None" if value is type(None) else class_name(value) if is_a(value, type) else show(value)


def _ip_address(value: Any, base: Any, show: Show) -> str:
    return f"{type_name(value)}('{'.'.join(map(str, int.to_bytes(stored_attribute(value, '_ip'), 4, 'big')))}')"


def _memory(value: Any, base: Any, show: Show) -> str:
    return f"<memoryview of {value.nbytes} bytes>"


def _future(value: Any, base: Any, show: Show) -> str:
    name = f" {base.get_name(value)!r}" if class_name(base) == "Task" else ""
    return f"<{type_name(value)}{name} {stored_attribute(value, '_state', '').lower()}>"


def _asyncio_lock(value: Any, base: Any, show: Show) -> str:
    waiters = stored_attribute(value, "_waiters", None)
    state = "locked" if stored_attribute(value, "_locked", False) is True else "unlocked"
    return f"<asyncio.Lock {state}{f', {len(waiters)} waiting' if waiters else ''}>"


def _gevent_semaphore(value: Any, base: Any, show: Show) -> str:
    free = class_dict(base)["counter"].__get__(value)
    return f"<gevent.{type_name(value)} {free} free, {base.linkcount(value)} waiting>"


def _gevent_event(value: Any, base: Any, show: Show) -> str:
    return f"<gevent.{type_name(value)} {'set' if base.is_set(value) else 'unset'}>"


def _mock_call(value: Any, base: Any, show: Show) -> str:
    arguments, named = tuple.__getitem__(value, slice(-2, None))
    return f"call({', '.join([*map(show, arguments), *(f'{name}={show(part)}' for name, part in named.items())])})"


def _thread(value: Any, base: Any, show: Show) -> str:
    return f"<{type_name(value)} {show(stored_attribute(value, '_name', None))}>"


def _logger(value: Any, base: Any, show: Show) -> str:
    return f"<{type_name(value)} {show(stored_attribute(value, 'name', None))}>"


def _module(value: Any, base: Any, show: Show) -> str:
    return f"<module {show(stored_attribute(value, '__name__', None))}>"


def _class(value: Any, base: Any, show: Show) -> str | None:
    return f"<class {full_class_name(value)!r}>" if is_a(value, type) else None


_SUMMARIES: dict[str, Summary] = {
    **dict.fromkeys(
        (
            *("range", "datetime.date", "datetime.timedelta", "datetime.timezone", "zoneinfo.ZoneInfo"),
            *("decimal.Decimal", "re.Pattern", "re.Match", "_thread.lock", "_thread.RLock", "_socket.socket"),
            *("method_descriptor", "wrapper_descriptor"),
        ),
        _native,
    ),
    **dict.fromkeys(("datetime.datetime", "datetime.time"), _moment),
    **dict.fromkeys(("pathlib.PurePath", "pathlib._local.PurePath"), _path),
    **dict.fromkeys(("_io.TextIOWrapper", "_io.FileIO", "_io.BufferedReader", "_io.BufferedWriter"), _stream),
    **dict.fromkeys(("_io.StringIO", "_io.BytesIO"), _buffer),
    **dict.fromkeys(("_asyncio.Task", "_asyncio.Future"), _future),
    **{name: _named(name) for name in ("function", "generator", "coroutine", "async_generator")},
    "builtin_function_or_method": _named("built-in"),
    "method": _method,
    "module": _module,
    "type": _class,
    "cell": _cell,
    "code": lambda value, base, show: f"<code {value.co_name}>",
    "slice": _made_of("start", "stop", "step"),
    "enum.Enum": _enum,
    "uuid.UUID": _uuid,
    "fractions.Fraction": _made_of("_numerator", "_denominator"),
    "functools.partial": _made_of("func", "args", "keywords"),
    "array.array": _array,
    **dict.fromkeys(("types.GenericAlias", "types.UnionType", "typing._GenericAlias"), _generic_alias),
    "typing._SpecialForm": lambda value, base, show: str.__str__(stored_attribute(value, "_name")),
    "ipaddress.IPv4Address": _ip_address,
    "memoryview": _memory,
    "frame": lambda value, base, show: f"<frame of {value.f_code.co_name}>",
    "_contextvars.ContextVar": lambda value, base, show: f"<ContextVar {value.name!r}>",
    "asyncio.locks.Lock": _asyncio_lock,
    "gevent._gevent_c_semaphore.Semaphore": _gevent_semaphore,
    "gevent._gevent_cevent.Event": _gevent_event,
    "unittest.mock._Call": _mock_call,
    "threading.Thread": _thread,
    "logging.Logger": _logger,
    **arrays.SUMMARIES,
    **tables.SUMMARIES,
}
