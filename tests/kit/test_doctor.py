"""`lang doctor`, and what `lang ai setup` does for each real client."""

import json
import os
import subprocess
import sys
import tomllib

import pytest
from support import LANG, lang, write_program

# As the first release wrote it.
OLD_CODEX = f'[mcp_servers.langdebug] # ours\r\ncommand = "{LANG}"\r\nargs = ["mcp"]\r\n\r\n[other]\r\na = 1\r\n'


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return str(folder)


def claudes_entry(project):
    return json.loads((project / ".mcp.json").read_text())["mcpServers"]["langdebug"]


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


@pytest.mark.slow
def test_an_environment_outside_the_project_is_named_checked_and_followed_when_it_moves(tmp_path):
    first, second = make_environment(tmp_path / "first"), str(tmp_path / "second")
    (project := tmp_path / "shop").mkdir()
    lang("ai", "setup", "--claude", cwd=project)
    lang("ai", "setup", "--claude", cwd=project, env={"VIRTUAL_ENV": first})
    assert claudes_entry(project)["args"] == ["mcp", "--environment", first]
    assert f"at {first}/bin/python can be debugged" in lang("doctor", cwd=project).stdout
    os.rename(first, second)
    assert {f"environment: {first} has no working interpreter", "claude files: .mcp.json: broken"} <= {*faults(project)}
    lang("ai", "setup", "--claude", cwd=project, env={"VIRTUAL_ENV": second})
    assert claudes_entry(project)["args"] == ["mcp", "--environment", second]


def test_a_rerun_from_another_installation_takes_the_entries_over(tmp_path):
    old = str(write_program(tmp_path, "", "old/bin/lang"))
    lang("ai", "setup", "--claude", "--command", old, cwd=tmp_path)
    codex = f'[mcp_servers.langdebug]\ncommand = "{old}"\nargs = [\n  "mcp",\n]\n'
    path = write_program(tmp_path, codex, ".codex/config.toml")
    lang("ai", "setup", "--claude", "--codex", cwd=tmp_path)
    entry = tomllib.loads(path.read_text())["mcp_servers"]["langdebug"]
    assert (claudes_entry(tmp_path)["command"], entry["command"], entry["args"][1]) == (LANG, LANG, "--answer-within")
    assert old not in (tmp_path / "AGENTS.md").read_text()


def test_a_command_that_may_be_an_older_release_gets_no_new_arguments(tmp_path):
    path = write_program(tmp_path, OLD_CODEX.replace(LANG, "lang-of-the-team"), ".codex/config.toml")
    lang("ai", "setup", "--codex", cwd=tmp_path)
    entry = tomllib.loads(path.read_text())["mcp_servers"]["langdebug"]
    assert (entry["command"], entry["args"], entry["required"]) == ("lang-of-the-team", ["mcp"], True)


def test_a_broken_virtual_environment_is_a_fault_and_a_run_warns_of_it(tmp_path):
    write_program(tmp_path, "print('ran')")
    python = tmp_path / make_environment(tmp_path / ".venv") / "bin" / "python"
    python.unlink()
    python.symlink_to(tmp_path / "gone")
    assert f"environment: {tmp_path}/.venv has no working interpreter" in faults(tmp_path)
    done = lang("run", "app.py", cwd=tmp_path)
    assert (done.stdout, ".venv has no working interpreter" in done.stderr) == ("ran\n", True)


def test_from_a_subfolder_each_clients_own_file_is_named(tmp_path):
    lang("ai", "setup", "--claude", "--cursor", "--command", "no-such-lang", cwd=tmp_path)
    (inner := tmp_path / "src").mkdir()
    said = lang("doctor", cwd=inner).stdout
    assert f"`lang ai setup --cursor --command {LANG}`, or correct the `langdebug` entry in .cursor/mcp.json" in said
    assert f"{tmp_path} is set up too" in lang("ai", "setup", "--claude", cwd=inner).stdout


@pytest.mark.slow
def test_a_command_that_only_an_active_environment_has_is_pointed_out(tmp_path):
    lang("ai", "setup", "--claude", "--command", "lang", cwd=tmp_path)
    said = lang("doctor", cwd=tmp_path, env={"PATH": os.pathsep.join([os.path.dirname(LANG), os.defpath])}).stdout
    assert "`lang` is on PATH only while its virtual environment is active" in said


def test_a_bad_interpreter_and_a_command_that_fails_are_faults(tmp_path):
    lang("ai", "setup", "--claude", cwd=tmp_path)
    write_program(tmp_path, json.dumps({"mcpServers": {"langdebug": {"command": LANG, "args": ["mpc"]}}}), ".mcp.json")
    found = "\n".join(faults(tmp_path, "--python", "/no/python"))
    assert "interpreter: There is no interpreter" in found
    assert "claude handshake: the server did not start" in found and "mpc" in found
