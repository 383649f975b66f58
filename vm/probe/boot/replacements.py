"""Puts the probe's functions in the place of the program's, now or when a module is imported, and takes them back."""

from __future__ import annotations

import atexit
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_loaders = sys.modules["_frozen_importlib_external"]


class Noticing:
    """Stands for a method, and is told whenever an object looks it up. So no frame of ours is under the method's.

    `notice` is given the object and the bound method, and gives what is to be called.
    """

    def __init__(self, owner: type, name: str, notice: Callable[[Any, Any], Any]) -> None:
        self._owner, self._name, self._method = owner, name, vars(owner).get(name)
        self._notice = notice

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if self._method is None:  # It is inherited, and the program may have changed the base since.
            bound = getattr(super(self._owner, owner if instance is None else instance), self._name)
        else:
            bound = self._method.__get__(instance, owner)
        return bound if instance is None else self._notice(instance, bound)


class Replacements:
    def __init__(self) -> None:
        self._undo: list[Callable[[], None]] = []
        # By the name of a module that has not been imported, what is to be done with it then.
        self._awaited: dict[str, list[Callable[[Any], None]]] = {}
        self._on_load: list[Callable[[str], None]] = []

    def replace(self, owner: Any, name: str, replacement: Any) -> None:
        """Sets an attribute of a module or class until `remove_all`."""
        original, is_inherited = getattr(owner, name), name not in vars(owner)
        for label in ("__module__", "__name__", "__qualname__", "__doc__"):
            if hasattr(original, label):
                setattr(replacement, label, getattr(original, label))
        if type(replacement) is type(original) is type(_try):  # So `inspect.signature` gives the original's.
            vars(replacement)["__wrapped__"] = original
        setattr(owner, name, replacement)

        def restore() -> None:
            if vars(owner).get(name) is replacement:
                delattr(owner, name) if is_inherited else setattr(owner, name, original)

        self._undo.append(restore)

    def look_before(self, owner: Any, name: str, look: Callable[..., object]) -> None:
        """Has `look` called before a function is, with the arguments that were given by position."""
        original = getattr(owner, name)

        def look_and_call(*args: Any, **named: Any) -> Any:
            look(*args)
            return original(*args, **named)

        self.replace(owner, name, look_and_call)

    def notice(self, owner: type, name: str, notice: Callable[[Any, Any], Any]) -> None:
        """Makes a method `Noticing`."""
        self.replace(owner, name, Noticing(owner, name, notice))

    def when_imported(self, name: str, action: Callable[[Any], None], is_compiled: bool = False) -> None:
        """Gives the module to `action`, now or once the program has imported it. The probe never imports it itself."""
        if name in sys.modules:
            _try(action, sys.modules[name])
            return
        self._watch_imports()
        if is_compiled and not isinstance(vars(_loaders.ExtensionFileLoader)["exec_module"], Noticing):
            self.notice(_loaders.ExtensionFileLoader, "exec_module", self._awaiting)
        self._awaited.setdefault(name, []).append(action)

    def before_each_import(self, action: Callable[[str], None]) -> None:
        """Gives `action` the path of each source file that is about to run as a module."""
        self._watch_imports()
        self._on_load.append(action)

    def _watch_imports(self) -> None:
        if not self._awaited and not self._on_load:
            self.notice(_loaders.SourceFileLoader, "exec_module", self._loading)

    def _loading(self, loader: object, execute: Callable[[Any], None]) -> Callable[[Any], None]:
        for listener in self._on_load if type(getattr(loader, "path", None)) is str else ():
            listener(loader.path)  # type: ignore[attr-defined]
        return self._awaiting(loader, execute)

    def _awaiting(self, loader: object, execute: Callable[[Any], None]) -> Callable[[Any], None]:
        actions = self._awaited.get(getattr(loader, "name", ""))
        if actions is None:
            return execute

        def execute_then_act(module: Any) -> None:
            execute(module)
            for action in actions:
                _try(action, module)

        return execute_then_act

    def at_exit(self, function: Callable[[], None]) -> None:
        """Registers a function with `atexit` until `remove_all`."""
        atexit.register(function)
        self._undo.append(lambda: atexit.unregister(function))

    def remove_all(self) -> None:
        self._awaited.clear()
        while self._undo:
            self._undo.pop()()


def _try(action: Callable[[Any], None], module: Any) -> None:
    try:
        action(module)
    except AttributeError:  # It is the project's own module of that name, or a version that is laid out otherwise.
        pass
