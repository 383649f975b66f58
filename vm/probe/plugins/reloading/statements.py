"""Runs those of a module's statements that an edit has added or changed, where that is safe to do."""

from __future__ import annotations

import _ast
from types import FunctionType

from ...program.evaluation import names_in, parse, walk
from ...program.exceptions import exception_line
from ...program.files import compile_quietly
from ...values.attributes import MISSING, class_dict, class_mro, class_name, is_a, stored_attribute
from .importers import rebind_importers
from .syntax import (
    FUNCTIONS,
    IMPORTS,
    assigned_names,
    copy_with,
    function_kind,
    future_flags,
    has_calls,
    is_inert,
    outline,
    parse_module,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ...program.files import File
    from .report import Report

_LONGEST_NAME = 60
_MOST_DECORATORS = 8
_METACLASS = "__reloading__"
# The compiler adds these to every class body.
_OF_THE_BODY = ("__module__", "__qualname__", "__classcell__", "__classdictcell__", "__static_attributes__")


class _Scope:
    """A module or a class. `path` is empty, or the class's dotted name and a dot."""

    def __init__(self, owner: Any, path: str, node: Any) -> None:
        self.owner = owner
        self.path = path
        self.node = node

    def get(self, name: str) -> Any:
        return vars(self.owner).get(self.stored_name(name), MISSING)

    def stored_name(self, name: str) -> str:
        is_private = self.path and name.startswith("__") and not name.endswith("__")
        return f"_{self.node.name.lstrip('_')}{name}" if is_private else name

    @property
    def has_fields(self) -> bool:
        """Whether its attributes were made into something else, as by a dataclass, an enum or a model."""
        return bool(self.path) and (
            bool(self.node.decorator_list) or class_name(type(self.owner)) not in ("type", "ABCMeta")
        )


class ModuleEdit:
    """`old_source` is None if it is not known. `running_line` is where the module's own code is, if it is running."""

    def __init__(
        self, file: File, module: Any, old_source: bytes | None, running_line: int | None, report: Report
    ) -> None:
        self._file = file
        self._module = module
        self._running_line = running_line
        self._report = report
        self._tree = parse_module(file.source(), file.path)
        self._old_tree = None if old_source is None else parse_module(old_source, file.path)
        # The names whose values are new, and the statements that need no second try.
        self._changed: set[str] = set()
        self._done: set[int] = set()
        self._is_last_try = False

    def apply(self, modules: list[Any], is_last_try: bool) -> None:
        """`modules` are the project's, which may have imported a name of this one."""
        self._is_last_try, before = is_last_try, dict(vars(self._module))
        if self._old_tree is None:
            why = "its earlier text is not known, so only its functions and new names were loaded"
            self._report.refused(self._file, "<module>", 1, why)
        self._compare(_Scope(self._module, "", self._tree), self._old_tree and self._old_tree.body)
        rebind_importers(self._module, before, modules)

    def _compare(self, scope: _Scope, old_body: list[Any] | None) -> None:
        known = set(map(outline, old_body or []))
        for statement in scope.node.body:
            if id(statement) in self._done:
                continue
            name = scope.path + self._name_of(statement)
            try:
                why = self._take(scope, statement, old_body, known)
            except Exception as error:
                if not self._is_last_try:
                    continue
                why = f"it raised {exception_line(error)}"
            if why:
                self._report.refused(self._file, name, statement.lineno, why)
            if type(statement) is not _ast.ClassDef or why:
                self._done.add(id(statement))
        if self._is_last_try:
            self._note_removals(scope, old_body or [])

    def _take(self, scope: _Scope, statement: Any, old_body: list[Any] | None, known: set[object]) -> str | None:
        """Applies one statement if it is new. Gives the reason if it cannot be."""
        if isinstance(statement, (*FUNCTIONS, _ast.ClassDef)):
            earlier = None if old_body is None else _named(old_body, statement.name)
            if scope.get(statement.name) is MISSING:
                return self._define(scope, statement, earlier)
            if type(statement) is _ast.ClassDef:
                return self._update_class(scope, statement, earlier)
            return None if earlier is None else self._update_function(scope, statement, earlier)
        if names := assigned_names(statement):
            return self._assign(scope, statement, names, old_body, outline(statement) in known)
        if outline(statement) in known or is_inert(statement):
            return None
        if isinstance(statement, IMPORTS):
            if getattr(statement, "module", None) != "__future__":
                self._run(scope, [statement], "added" if old_body is not None else None)
            return None
        return None if old_body is None else "it is code that ran when the module was loaded"

    def _define(self, scope: _Scope, statement: Any, earlier: list[Any] | None) -> str | None:
        if not earlier:
            self._run(scope, _named(scope.node.body, statement.name), "added")
            return None
        is_to_come = not scope.path and self._running_line is not None and earlier[0].lineno >= self._running_line
        if is_to_come and self._text_of(statement) != self._old_text_of(earlier[0]):
            return "the running module has yet to define the old one; `reload` again once it has"
        return None

    def _update_class(self, scope: _Scope, statement: Any, earlier: list[Any] | None) -> str | None:
        existing = scope.get(statement.name)
        if earlier == []:
            self._run(scope, [statement], "replaced")
        elif is_a(existing, type) and statement is _named(scope.node.body, statement.name)[-1]:
            old = earlier[-1] if earlier else None
            self._compare(_Scope(existing, f"{scope.path}{statement.name}.", statement), getattr(old, "body", None))
            is_same = old is None or _header(old) == _header(statement)
            if not is_same and self._is_last_try:
                return "its bases or decorators have changed, and its instances could not follow"
        return None

    def _update_function(self, scope: _Scope, statement: Any, earlier: list[Any]) -> str | None:
        """Its code is left to `functions.py`. A property's getter and setter share a name, and so go together."""
        group = _named(scope.node.body, statement.name)
        if list(map(_header, group)) != list(map(_header, earlier)):
            self._run(scope, group, "replaced")
            return None
        old, defaults = earlier[group.index(statement)], [statement.args.defaults, statement.args.kw_defaults]
        if outline(old) != outline(statement) or names_in(defaults) & self._changed:
            targets = [each for each in _inside(scope.get(statement.name)) if _was_made_by(each, old)]
            made = self._namespace_after(scope, [copy_with(statement, decorator_list=[])])
            fresh = made[scope.stored_name(statement.name)]
            for target in targets:
                for name in ("__defaults__", "__kwdefaults__", "__annotate__", "__annotations__"):
                    if hasattr(fresh, name) and not (name == "__annotations__" and hasattr(fresh, "__annotate__")):
                        setattr(target, name, getattr(fresh, name))
            if not targets:
                return "a decorator hides the function, so its parameters keep their old defaults"
            self._report.applied(self._file, scope.path + statement.name, statement.lineno, "updated")
        return None

    def _assign(
        self, scope: _Scope, statement: Any, names: list[str], old_body: list[Any] | None, is_known: bool
    ) -> str | None:
        is_derived = statement.value is not None and bool(names_in(statement.value) & self._changed)
        is_new = all(scope.get(name) is MISSING for name in names)
        if (is_known and (is_new or not is_derived)) or (old_body is None and not is_new):
            return None
        if scope.has_fields or "__slots__" in names:
            return "it is a field, which was fixed when its class was made"
        if statement.value is None:
            return None
        earlier = [each for each in old_body or () if set(assigned_names(each)) & set(names)]
        is_constant = all(name.isupper() for name in names) or type(statement.value) is _ast.Lambda
        if is_known and (has_calls(statement.value) or not is_constant):
            return f"it was made from the old {', '.join(sorted(names_in(statement.value) & self._changed))}"
        if is_new and earlier:
            return "the running module has yet to give it the old value"
        if is_new and not (is_constant or scope.path or self._is_used_by_a_function(names)):
            return "it is code that ran when the module was loaded"
        if not is_new and not is_constant and not _is_untouched(scope, statement, earlier):
            return "it is a variable, which holds the program's state; `set` can change it"
        self._run(scope, [statement], "added" if is_new else "set")
        self._changed.update(names)
        return None

    def _is_used_by_a_function(self, names: list[str]) -> bool:
        functions = [each for each in walk(self._tree) if isinstance(each, FUNCTIONS)]
        return not names_in(functions).isdisjoint(names)

    def _note_removals(self, scope: _Scope, old_body: list[Any]) -> None:
        """Old code may still call what was removed, so only an override goes, for its base's method to show."""
        present = {getattr(each, "name", None) for each in walk(scope.node.body)}
        present.update(name for each in scope.node.body for name in assigned_names(each))
        present.update(each.asname for each in walk(scope.node.body) if type(each) is _ast.alias)
        for old in old_body:
            if isinstance(old, (*FUNCTIONS, _ast.ClassDef)) and old.name not in present:
                bases = class_mro(scope.owner)[1:] if scope.path else ()
                if scope.get(old.name) is not MISSING and any(old.name in class_dict(base) for base in bases):
                    delattr(scope.owner, old.name)
                    self._report.applied(self._file, scope.path + old.name, None, "removed")
                elif scope.get(old.name) is not MISSING:
                    why = "it is no longer in the file, but stays defined for the code that still uses it"
                    self._report.refused(self._file, scope.path + old.name, None, why)

    def _run(self, scope: _Scope, statements: list[Any], how: str | None) -> None:
        if scope.path:
            for name, value in self._namespace_after(scope, statements).items():
                setattr(scope.owner, name, value)
                if hasattr(type(value), "__set_name__"):
                    value.__set_name__(scope.owner, name)
        else:
            exec(self._compiled(statements), vars(self._module))
        self._done.update(map(id, statements))
        if how is not None:
            self._report.applied(self._file, scope.path + self._name_of(statements[0]), statements[0].lineno, how)

    def _namespace_after(self, scope: _Scope, statements: list[Any]) -> dict[str, Any]:
        """The names that the statements bind. In a class, `super()` and private names work as they would there."""
        made: dict[str, Any] = {}
        if not scope.path:
            exec(self._compiled(statements), vars(self._module), made)
            return made
        reopened = parse(f"class _(metaclass={_METACLASS}): pass").body[0]
        reopened.name, reopened.body = scope.node.name, statements
        exec(self._compiled([reopened]), vars(self._module), {_METACLASS: _reopening(scope.owner, made.update)})
        return made

    def _compiled(self, statements: list[Any]) -> Any:
        module = copy_with(self._tree, body=statements)
        code = compile_quietly(module, stored_attribute(self._module, "__file__"), "exec", future_flags(self._tree))
        self._file.adopt(code)
        return code

    def _name_of(self, statement: Any) -> str:
        name = getattr(statement, "name", None)
        if type(name) is str:
            return name
        return ", ".join(assigned_names(statement)) or (self._file.line(statement.lineno) or "")[:_LONGEST_NAME]

    def _text_of(self, statement: Any) -> list[str]:
        return self._file.lines()[statement.lineno - 1 : statement.end_lineno]

    def _old_text_of(self, statement: Any) -> list[str]:
        return self._file.earlier_texts()[-1][statement.lineno - 1 : statement.end_lineno]


def _reopening(existing: type, take: Callable[[dict[str, Any]], None]) -> Callable[..., type]:
    """A metaclass that makes no class. It gives what the body has bound to `take`."""
    before = {name: value for name, value in class_dict(existing).items() if not name.startswith("__")}

    def finish(name: str, bases: object, namespace: dict[str, Any]) -> type:
        if "__classcell__" in namespace:
            namespace["__classcell__"].cell_contents = existing
        ignored = (*_OF_THE_BODY, "__firstlineno__", "__annotations__", "__annotate_func__")
        take({key: each for key, each in namespace.items() if key not in ignored and each is not before.get(key, take)})
        return existing

    vars(finish)["__prepare__"] = lambda name, bases: dict(before)
    return finish


def _named(body: list[Any], name: str) -> list[Any]:
    return [each for each in body if isinstance(each, (*FUNCTIONS, _ast.ClassDef)) and each.name == name]


def _header(definition: Any) -> object:
    """All of a definition that cannot be changed in place."""
    if type(definition) is _ast.ClassDef:
        return outline([definition.decorator_list, definition.bases, definition.keywords])
    return outline(definition.decorator_list), function_kind(definition)


def _inside(value: Any, depth: int = 0) -> Iterator[FunctionType]:
    """The function, or those that its decorators hold."""
    inner = [stored_attribute(value, name) for name in ("__func__", "__wrapped__", "fget", "fset", "fdel", "func")]
    if type(value) is FunctionType:
        yield value
        for cell in value.__closure__ or ():
            try:
                inner.append(cell.cell_contents)
            except ValueError:
                pass
    for each in inner if depth < _MOST_DECORATORS else ():
        if callable(each) and not is_a(each, type):
            yield from _inside(each, depth + 1)


def _was_made_by(function: FunctionType, definition: Any) -> bool:
    first = min(each.lineno for each in (definition, *definition.decorator_list))
    return (function.__code__.co_name, function.__code__.co_firstlineno) == (definition.name, first)


def _is_untouched(scope: _Scope, statement: Any, earlier: list[Any]) -> bool:
    """Whether a variable still has the literal that it began with, and so is a constant in all but its name."""
    if len(earlier) != 1 or earlier[0].value is None or has_calls(statement.value):
        return False
    name, literal = assigned_names(earlier[0])[0], earlier[0].value
    if names_in(literal) or has_calls(literal):
        return False
    began = eval(compile_quietly(_ast.Expression(literal), "<string>", "eval"), {})
    return type(began) is type(scope.get(name)) and bool(began == scope.get(name))
