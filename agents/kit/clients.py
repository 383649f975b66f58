"""The coding agents that can be set up, and where each looks within a project."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

SHARED_SKILL = ".agents/skills/langdebug/SKILL.md"
# Codex gives a server only a few variables, and those that are listed. These choose the interpreter and our folders.
_PASSED_ON = (
    *("VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH"),
    *("UV_PROJECT_ENVIRONMENT", "DJANGO_SETTINGS_MODULE", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"),
    "LANG_DEBUG_HOME",
)


class Client(NamedTuple):
    """`marks` are files and folders that show it is in use, as its `program` on PATH does."""

    name: str
    title: str
    program: str
    marks: tuple[str, ...]
    configuration: str
    servers_key: str
    names_transport: bool
    skill: str = SHARED_SKILL
    # The file that it reads into every conversation.
    instructions: str = "AGENTS.md"
    # What the user has to do before it will start the server, or call its tools.
    advice: str = ""
    # What the entry needs beside its command, and the arguments that go with that.
    settings: Mapping[str, object] = MappingProxyType({})
    arguments: tuple[str, ...] = ()
    # The settings with which it calls the tools without asking.
    approval: Mapping[str, object] = MappingProxyType({})

    @property
    def is_toml(self) -> bool:
        return self.configuration.endswith(".toml")

    def evidence(self, folder: Path) -> str | None:
        """Why it seems to be in use, or None."""
        mark = next((mark for mark in self.marks if os.path.exists(folder / mark)), None)
        return mark or (f"`{self.program}` on PATH" if shutil.which(self.program) else None)


CLIENTS = (
    Client(
        "claude",
        "Claude Code",
        "claude",
        marks=(".claude", "CLAUDE.md", ".mcp.json"),
        configuration=".mcp.json",
        servers_key="mcpServers",
        names_transport=True,
        skill=".claude/skills/langdebug/SKILL.md",
        instructions="CLAUDE.md",
        advice="Claude Code asks once whether to use the servers in .mcp.json. Say yes to `langdebug`. It also asks"
        " before each call, which `claude -p` cannot do, unless you pass `--allowedTools=mcp__langdebug`.",
        # Without it, the model gets only the tools' names, and has to search for a tool before it can call it.
        settings={"alwaysLoad": True},
    ),
    Client(
        "codex",
        "Codex",
        "codex",
        marks=(".codex",),
        configuration=".codex/config.toml",
        servers_key="mcp_servers",
        names_transport=False,
        advice="Codex reads .codex/config.toml only in a project that you have marked as trusted. It asks before each"
        " call, which `codex exec` cannot do, unless you set it up with `--approve`.",
        # Without `required`, Codex sends its first request after one second, with or without our tools.
        settings={"required": True, "startup_timeout_sec": 30, "tool_timeout_sec": 300, "env_vars": list(_PASSED_ON)},
        arguments=("--answer-within", "290"),
        approval={"default_tools_approval_mode": "approve"},
    ),
    Client(
        "cursor",
        "Cursor",
        "cursor",
        marks=(".cursor", ".cursorrules"),
        configuration=".cursor/mcp.json",
        servers_key="mcpServers",
        names_transport=True,
        advice="Cursor starts a new server only once you have switched it on, in its settings for MCP.",
    ),
    Client(
        "gemini",
        "Gemini CLI",
        "gemini",
        marks=(".gemini", "GEMINI.md"),
        configuration=".gemini/settings.json",
        servers_key="mcpServers",
        names_transport=False,
        instructions="GEMINI.md",
        advice="Gemini CLI reads .gemini/settings.json only in a folder that you have trusted. It asks before each"
        " call, which `gemini -p` cannot do, unless you set it up with `--approve`.",
        approval={"trust": True},
    ),
    Client(
        "vscode",
        "VS Code",
        "code",
        marks=(".vscode", ".github/copilot-instructions.md"),
        configuration=".vscode/mcp.json",
        servers_key="servers",
        names_transport=True,
        advice="VS Code asks whether to trust the server when it first starts it.",
    ),
)
