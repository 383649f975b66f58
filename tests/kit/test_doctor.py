"""`lang doctor`, and what `lang ai setup` does for each real client."""

import json
import subprocess
import sys
import tomllib

from support import LANG, lang, write_program

# As the first release wrote it.
OLD_CODEX = f'[mcp_servers.langdebug] # ours\r\ncommand = "{LANG}"\r\nargs = ["mcp"]\r\n\r\n[other]\r\na = 1\r\n'


def faults(folder, *options):
    done = lang("doctor", "--json", *options, cwd=folder)
    found = [row for row in json.loads(done.stdout)["findings"] if row["verdict"] == "fault"]
    assert done.returncode == bool(found) and all(row["mend"] for row in found)
    return [f"{row['what']}: {row['detail']}" for row in found]


def test_an_earlier_releases_files_are_found_wanting_and_upgraded(tmp_path):
    (tmp_path / ".codex").mkdir()
    (path := tmp_path / ".codex/config.toml").write_bytes(OLD_CODEX.encode())
    assert "codex files: .codex/config.toml: outdated" in faults(tmp_path)
    lang("ai", "setup", "--codex", cwd=tmp_path)
    text = path.read_bytes().decode()
    settings = tomllib.loads(text)
    entry = settings["mcp_servers"]["langdebug"]
    assert (
        entry["required"] and "VIRTUAL_ENV" in entry["env_vars"] and int(entry["args"][2]) < entry["tool_timeout_sec"]
    )
    assert "default_tools_approval_mode" not in entry
    assert (settings["other"], "# ours" in text, text.count("\n")) == ({"a": 1}, True, text.count("\r\n"))
    assert [each for each in faults(tmp_path) if each.startswith("codex")] == []


def test_approval_is_added_only_when_asked_for_and_the_users_settings_stay(tmp_path):
    mine = {"command": "lang", "args": ["mcp", "--shared"]}
    path = write_program(tmp_path, json.dumps({"mcpServers": {"langdebug": mine}}), ".gemini/settings.json")
    toml = write_program(
        tmp_path, '[mcp_servers.langdebug]\ncommand = "lang"\ntool_timeout_sec = 9', ".codex/config.toml"
    )
    lang("ai", "setup", "--gemini", "--codex", "--approve", cwd=tmp_path)
    assert json.loads(path.read_text())["mcpServers"]["langdebug"] == {"trust": True, **mine}
    entry = tomllib.loads(toml.read_text())["mcp_servers"]["langdebug"]
    assert (entry["tool_timeout_sec"], entry["default_tools_approval_mode"]) == (9, "approve")


def test_each_client_gets_the_instructions_once_with_the_commands_path(tmp_path):
    write_program(tmp_path, "@AGENTS.md\n", "CLAUDE.md")
    lang("ai", "setup", "--claude", "--gemini", cwd=tmp_path)
    assert (tmp_path / "CLAUDE.md").read_text() == "@AGENTS.md\n"
    assert f"`{LANG}`" in (tmp_path / "GEMINI.md").read_text()
    assert json.loads(lang("ai", "list", "--json", cwd=tmp_path).stdout)["instructions"] == "current"


def test_an_active_environment_outside_the_project_is_named(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "outside"], check=True)
    (project := tmp_path / "shop").mkdir()
    lang("ai", "setup", "--claude", cwd=project, env={"VIRTUAL_ENV": str(tmp_path / "outside")})
    args = json.loads((project / ".mcp.json").read_text())["mcpServers"]["langdebug"]["args"]
    assert args == ["mcp", "--environment", str(tmp_path / "outside")]


def test_a_bad_interpreter_and_a_command_that_fails_are_faults(tmp_path):
    lang("ai", "setup", "--claude", cwd=tmp_path)
    write_program(tmp_path, json.dumps({"mcpServers": {"langdebug": {"command": LANG, "args": ["mpc"]}}}), ".mcp.json")
    found = "\n".join(faults(tmp_path, "--python", "/no/python"))
    assert "interpreter: There is no interpreter" in found
    assert "claude handshake: the server did not start" in found and "mpc" in found
