"""Imports for the probe, apart from the program's.

The probe and the standard modules that it uses live in a table of their own, with their own copy of the built-ins.
So the program's `json.py` or its mock of `os.write` cannot reach the probe, and `sys.modules` stays as it would be.
Only standard modules that keep out of `sys.modules` can be used: C modules and simple ones, not `re` or `enum`.
Of the rest of langdebug, the probe imports only `protocol/rules`, whose modules keep to the same limit.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_PACKAGE = "_langdebug_probe"
_Module = type(sys)
_bootstrap = sys.modules["_frozen_importlib"]
_external = sys.modules["_frozen_importlib_external"]
_real_import = builtins.__import__
_STANDARD = os.path.dirname(os.__file__)
_SEARCH = [_STANDARD, *(entry for entry in sys.path if entry.endswith("lib-dynload"))]
# These hold state of the whole interpreter, which a second instance would split.
_SHARED = ("sys", "atexit", "abc", "io", "_collections", "_collections_abc", "_warnings", "zipimport")

_modules: "dict[str, Any]" = {}
# The lock is not an RLock, of which eventlet would complain. `_loading` holds the thread that has it.
_lock = sys.modules["_thread"].allocate_lock()
_get_ident = sys.modules["_thread"].get_ident
_loading: "list[int]" = []
os.register_at_fork(after_in_child=_lock._at_fork_reinit)

# The program's wish not to write bytecode is about its own files, and compiling the probe would double each start. So
# this is importlib's function, with a `sys` that has no such wish.
_writing_sys = _Module("sys")
vars(_writing_sys).update(dont_write_bytecode=False)
_Function: "Any" = type(lambda: None)
_get_code = _Function(_external.SourceLoader.get_code.__code__, {**vars(_external), "sys": _writing_sys})


def _import(name: str, scope: "Any" = None, _locals: "Any" = None, names: "Any" = (), level: int = 0) -> "Any":
    if type(names) is list:  # From C, which then looks for the module in sys.modules.
        return _real_import(name, {}, {}, names, level)
    if level:
        name = _bootstrap._resolve_name(name, scope["__package__"], level)
    module = _load(name)
    if not names:
        return _load(name.partition(".")[0])
    if name.startswith((_PACKAGE, "langdebug")) and hasattr(module, "__path__"):
        for each in names:
            if not hasattr(module, each):
                _load(f"{name}.{each}")
    return module


_builtins = {**vars(builtins), "__import__": _import}


def _load(name: str) -> "Any":
    if _get_ident() not in _loading:
        with _lock:
            _loading.append(_get_ident())
            try:
                return _load(name)
            finally:
                _loading.clear()
    if name not in _modules:
        parent, _, last = name.rpartition(".")
        search = _load(parent).__path__ if parent else _SEARCH
        try:
            _create(name, search)
        except BaseException:
            _modules.pop(name, None)
            raise
        if parent:
            setattr(_modules[parent], last, _modules[name])
    return _modules[name]


def _create(name: str, search: "list[str]") -> None:
    if name in _SHARED:
        _modules[name] = _real_import(name)
        return
    spec = _bootstrap.BuiltinImporter.find_spec(name) or _find(name, search)
    if spec is None:
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)
    module = _modules[name] = _Module(name)
    loaded = sys.modules.get(name)
    if name == "os":  # Running it again would replace `os.path` in sys.modules.
        vars(module).update(vars(os))
        vars(module)["path"] = _load("posixpath")
    elif isinstance(spec.loader, _external.SourceFileLoader):
        vars(module).update(__builtins__=_builtins, __file__=spec.origin, __package__=spec.parent)
        if spec.submodule_search_locations is not None:
            module.__path__ = spec.submodule_search_locations
        exec(_get_code(spec.loader, name), vars(module))
    elif getattr(getattr(loaded, "__spec__", None), "origin", None) == spec.origin:
        vars(module).update(vars(loaded))
    else:
        native = _bootstrap.module_from_spec(spec)
        spec.loader.exec_module(native)
        vars(module).update(vars(native), __native__=native)
        if loaded is None:  # Older C modules enter themselves.
            sys.modules.pop(name, None)
        else:
            sys.modules[name] = loaded


def _find(name: str, search: "list[str]") -> "Any":
    loaders = _external._get_supported_file_loaders()
    for folder in search:
        if folder not in _finders:
            _finders[folder] = _external.FileFinder(folder, *loaders)
        spec = _finders[folder].find_spec(name)
        if spec is not None and spec.loader is not None:
            return spec
    return None


_finders: "dict[str, Any]" = {}


def start(entry: str, settings: str) -> None:
    """Loads the probe and calls the named function of `startup`."""
    probe_folder = os.path.dirname(os.path.dirname(__file__))
    rules_folder = os.path.join(os.path.dirname(os.path.dirname(probe_folder)), "protocol", "rules")
    # The packages above `rules` are not searched for, because a sandboxed program may not list their folders.
    paths = {
        _PACKAGE: [probe_folder],
        "langdebug": [],
        "langdebug.protocol": [],
        "langdebug.protocol.rules": [rules_folder],
    }
    for name, path in paths.items():
        package = _modules[name] = _Module(name)
        package.__path__ = path
    getattr(_load(f"{_PACKAGE}.boot.startup"), entry)(settings)
