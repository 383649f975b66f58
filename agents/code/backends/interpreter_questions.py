"""Answers one question about the interpreter that runs it, in JSON. It is passed to `python -c`, on 3.9 and later."""

import sys

# The project's folder comes first on the path, and may have its own `json.py`.
sys.path[:] = [entry for entry in sys.path if entry]


def identity() -> object:
    """The interpreter's executable, version and import path."""
    import os

    # The tools work the installation out from this path, which they cannot do from a link that lies outside it.
    is_inside = sys.executable.startswith(os.path.join(sys.prefix, ""))
    path = sys.executable if is_inside else os.path.realpath(sys.executable)
    return {"path": path, "version": "{}.{}.{}".format(*sys.version_info), "search_path": sys.path}


def packages() -> object:
    """The name and version of each installed distribution."""
    from importlib.metadata import distributions

    # An earlier one on the path hides a later one.
    found = {each.metadata["Name"]: each.version for each in reversed(list(distributions())) if each.metadata}
    return [{"name": name, "version": found[name]} for name in sorted(filter(None, found), key=str.lower)]


def topics() -> object:
    """The language reference that `help()` uses, by topic."""
    try:
        from pydoc_data.topics import topics
    except ImportError:  # Some minimal builds leave the reference out.
        return {}
    return topics


def built_in_names() -> object:
    """The built-in exceptions, with their relatives, and the names of the bytecode instructions."""
    import builtins
    import dis

    kinds = {name: kind for name, kind in vars(builtins).items() if isinstance(kind, type)}
    exceptions = {
        name: {
            "text": kind.__doc__ or "",
            "bases": [base.__name__ for base in kind.__mro__[:-1] if base.__name__ != name],
            "subclasses": [other for other in kinds if kind in kinds[other].__bases__],
        }
        for name, kind in kinds.items()
        if issubclass(kind, BaseException)
    }
    return {"exceptions": exceptions, "instructions": list(dis.opmap)}


def syntax_errors(*sources: "list[str]") -> object:
    """Given pairs of a name and a text, the first error of each text that does not compile."""
    import ast
    import warnings

    warnings.simplefilter("ignore")
    found = {}
    for name, text in sources:
        tree = None
        try:
            # With a real name, the parser would count columns in that file's line, which may be out of date.
            tree = ast.parse(text, "<source>")
            compile(tree, "<source>", "exec", dont_inherit=True)
        except SyntaxError as error:
            start = (error.lineno, error.offset)
            end = (getattr(error, "end_lineno", None), getattr(error, "end_offset", None))
            places = [_in_characters(text, *place) if tree else list(place) for place in (start, end)]
            found[name] = [error.msg, *places[0], *places[1]]
        except (ValueError, RecursionError, MemoryError) as error:
            found[name] = [str(error) or type(error).__name__, None, None, None, None]
    return found


def _in_characters(text: str, line: "int | None", column: "int | None") -> "list[int | None]":
    """The parser counts characters, but the compiler after it counts bytes."""
    if not line or not column:
        return [line, column]
    return [line, len(text.encode().splitlines()[line - 1][: column - 1].decode(errors="replace")) + 1]


if __name__ == "__main__":
    import json

    question, *arguments = json.load(sys.stdin)
    # A line of its own, in case `sitecustomize` printed something.
    print("\n" + json.dumps(globals()[question](*arguments)))
