"""`describe`: the project's interpreter and packages, and what this installation can do."""

from importlib import metadata

from langdebug.agents.code.arguments import Arguments
from langdebug.agents.code.backends import programs
from langdebug.agents.code.documents import Description, Package, Python
from langdebug.agents.code.project import Project
from langdebug.protocol.commands import COMMANDS
from langdebug.protocol.wire import PROTOCOL_VERSION

_NEEDS = {
    "check": ("ruff", "ty"),
    "fix": ("ruff", "ty"),
    "fmt": ("ruff",),
    "explain": (),
    "symbol": ("ruff", "ty", "jedi"),
    "doc": ("ty",),
    "complete": ("jedi",),
    "describe": (),
}


def describe(arguments: Arguments, project: Project) -> Description:
    extra = {name: _version(name) for name in programs.EXTRA}
    packages = project.ask_interpreter("packages", list[Package])
    return Description(
        langdebug=_version("langdebug"),
        protocol=PROTOCOL_VERSION,
        folder=str(project.folder),
        python=Python(project.interpreter.path, project.interpreter.version),
        commands=list(COMMANDS),
        code_tools=[tool for tool, needs in _NEEDS.items() if all(extra[name] for name in needs)],
        code_extra=extra,
        packages=packages,
        package_count=len(packages),
        hint=None if all(extra.values()) else programs.INSTALL_HINT,
    )


def _version(name: str) -> str | None:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None
