import contextlib
import json
import re
import stat
import tomllib

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import LANG, ROOT, lang

from langdebug.agents.kit import installing, merging
from langdebug.agents.kit.installing import SKILL
from langdebug.protocol.version import VERSION

SERVER = {"command": "lang", "args": ["mcp"]}
STDIO = {"type": "stdio", **SERVER}
FOR_CLAUDE = {"mcpServers": {"langdebug": {**STDIO, "alwaysLoad": True}}}


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
    return path


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def set_up(*arguments, **options):
    return msgspec.to_builtins(installing.set_up(*arguments, **options))


def list_clients(folder):
    return msgspec.to_builtins(installing.list_clients(folder))


def actions(folder, *names, dry_run=False, force=False):
    document = set_up(str(folder), names, "lang", dry_run=dry_run, force=force)
    return {row["file"]: row["action"] for row in document["files"]}


def is_insertion(old, new):
    same = next((index for index, pair in enumerate(zip(old, new, strict=False)) if pair[0] != pair[1]), len(old))
    return new[same:].endswith(old[same:])


def test_all_clients_are_set_up_and_a_second_run_changes_nothing(tmp_path):
    assert lang("ai", "setup", "--all", "--command", "lang", tmp_path).returncode == 0
    files = contents(tmp_path)
    assert json.loads(files[".mcp.json"]) == FOR_CLAUDE
    assert json.loads(files[".cursor/mcp.json"]) == {"mcpServers": {"langdebug": STDIO}}
    assert json.loads(files[".gemini/settings.json"]) == {"mcpServers": {"langdebug": SERVER}}
    assert json.loads(files[".vscode/mcp.json"]) == {"servers": {"langdebug": STDIO}}
    assert tomllib.loads(files[".codex/config.toml"].decode())["mcp_servers"]["langdebug"]["command"] == "lang"
    assert (
        files[".claude/skills/langdebug/SKILL.md"] == files[".agents/skills/langdebug/SKILL.md"] == SKILL.read_bytes()
    )
    assert b"lang snapshot" in files["AGENTS.md"]
    again = lang("ai", "setup", cwd=tmp_path)
    assert sorted(again.stdout.splitlines()) == sorted(f"unchanged {name}" for name in files)
    assert contents(tmp_path) == files
    listed = lang("ai", "list", cwd=tmp_path).stdout
    assert re.search(r"(?m)^codex +\.codex +current +current +current +\.codex/config.toml$", listed)


def test_a_virtual_environments_command_is_written_as_its_path(tmp_path):
    done = lang("ai", "setup", "--claude", cwd=tmp_path)
    assert json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]["langdebug"]["command"] == LANG
    assert "--command lang" in done.stdout


def test_clients_are_detected_by_their_files_and_programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert list(actions(tmp_path, dry_run=True)) == [".agents/skills/langdebug/SKILL.md", "AGENTS.md"]
    write(tmp_path, "CLAUDE.md", "")
    write(tmp_path, "bin/gemini", "").chmod(0o755)
    detected = {row["name"]: row["detected"] for row in list_clients(str(tmp_path))["clients"] if row["detected"]}
    assert detected == {"claude": "CLAUDE.md", "gemini": "`gemini` on PATH"}
    assert {".mcp.json", ".gemini/settings.json"} < actions(tmp_path, dry_run=True).keys()
    assert sorted(contents(tmp_path)) == ["CLAUDE.md", "bin/gemini"]


def test_other_servers_comments_and_layout_are_kept(tmp_path):
    old = {
        ".vscode/mcp.json": '\ufeff// mine\r\n{\r\n\t"inputs": [{"servers": 1}],\r\n\t"servers": { // ours\r\n'
        '\t\t"other": {"url": "http://localhost/*x*/"}, /* last */\r\n\t},\r\n}\r\n',
        ".gemini/settings.json": '{"theme": "é"} // no servers yet',
        ".codex/config.toml": '# mine\nmodel = "m"\n\n[mcp_servers.other] # theirs\ncommand = "x"',
        "AGENTS.md": "# Rules\r\n\r\nLatin-1: \udce9",
    }
    for name, text in old.items():
        write(tmp_path, name, text).chmod(0o600)
    assert dict.fromkeys(old, "updated").items() <= actions(tmp_path, "vscode", "gemini", "codex").items()
    new = {name: data.decode(errors="surrogateescape") for name, data in contents(tmp_path).items()}
    for name, text in old.items():
        assert len(new[name]) > len(text) and is_insertion(text, new[name])
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600
        assert ("\r\n" in text) == (new[name].count("\r\n") == new[name].count("\n"))
    servers = merging.servers_in(new[".vscode/mcp.json"], "servers", is_toml=False)
    assert servers == {"langdebug": STDIO, "other": {"url": "http://localhost/*x*/"}}
    assert '// ours\r\n\t\t"langdebug": {\r\n\t\t\t"type"' in new[".vscode/mcp.json"]
    servers = tomllib.loads(new[".codex/config.toml"])["mcp_servers"]
    assert (servers["other"], servers["langdebug"]["command"]) == ({"command": "x"}, "lang")


def test_an_entry_that_is_there_is_kept_and_a_dead_one_is_pointed_out(tmp_path):
    entry = {"command": str(tmp_path / "gone"), "args": ["mcp", "--shared"], "alwaysLoad": False}
    text = json.dumps({"mcpServers": {"langdebug": entry}})
    path = write(tmp_path, ".mcp.json", text)
    (note,) = set_up(str(tmp_path), ["claude"], None, dry_run=False, force=True)["notes"]
    assert path.read_text() == text and "does not exist" in note


def test_an_older_entry_for_claude_code_gets_the_setting_that_it_lacks(tmp_path):
    path = write(tmp_path, ".mcp.json", json.dumps({"mcpServers": {"langdebug": STDIO}}))
    assert list_clients(str(tmp_path))["clients"][0]["server"] == "outdated"
    assert actions(tmp_path, "claude")[".mcp.json"] == "updated"
    assert json.loads(path.read_text()) == FOR_CLAUDE


def test_a_named_command_replaces_another_unless_the_entry_has_its_own_way(tmp_path):
    kept = '{\n\t/* all */ "servers": {\n\t\t"langdebug": {"command": "%s", /* mine */ "args": ["%s", "-x"]}\n\t}\n}'
    for word, command in [("mcp", "lang"), ("run", "other")]:
        path = write(tmp_path, ".vscode/mcp.json", kept % ("other", word))
        notes = set_up(str(tmp_path), ["vscode"], "lang", dry_run=False, force=False)["notes"]
        assert (path.read_text(), "was kept" in notes[-1]) == (kept % (command, word), command == "other")


def test_a_new_entry_is_indented_as_its_neighbours_are(tmp_path):
    path = write(tmp_path, ".vscode/mcp.json", '{\n\t/* all */ "servers": {\n\t\t"other": {}\n\t}\n}')
    actions(tmp_path, "vscode")
    assert '{\n\t\t"langdebug": {\n\t\t\t"type"' in path.read_text()


def test_only_the_text_between_the_markers_is_renewed(tmp_path):
    for name in ("AGENTS.md", ".claude/skills/langdebug/SKILL.md"):
        write(tmp_path, name, f"Before `{merging.BEGIN}`\n{merging.BEGIN}\nstale\n{merging.END}\nAfter")
    assert list_clients(str(tmp_path))["instructions"] == "outdated"
    actions(tmp_path, "claude")
    for name in ("AGENTS.md", ".claude/skills/langdebug/SKILL.md"):
        text = (tmp_path / name).read_text()
        assert text.startswith(f"Before `{merging.BEGIN}`\n{merging.BEGIN}\n") and text.endswith(
            f"{merging.END}\nAfter"
        )
        assert "stale" not in text and "lang snapshot" in text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (".mcp.json", '{"mcpServers": {'),
        (".mcp.json", "[]"),
        (".mcp.json", '{"mcpServers": []}'),
        (".mcp.json", "{} /* open"),
        (".mcp.json", "[" * 5000),
        (".codex/config.toml", "model = "),
        (".codex/config.toml", 'mcp_servers = {other = {command = "x"}}'),
        (".claude/skills/langdebug/SKILL.md", "My own skill."),
    ],
    ids=range(8),
)
def test_what_cannot_be_merged_is_left_alone_unless_forced(tmp_path, name, text):
    path = write(tmp_path, name, text)
    earlier_copy = write(tmp_path, f"{name}.bak", "earlier")
    done = actions(tmp_path, "claude", "codex")
    assert done.pop(name) == "skipped" and set(done.values()) == {"created"} and path.read_text() == text
    assert actions(tmp_path, "claude", "codex", force=True)[name] == "replaced"
    assert "langdebug" in path.read_text()
    assert ((tmp_path / f"{name}.bak1").read_text(), earlier_copy.read_text()) == (text, "earlier")


def test_instructions_with_a_lone_marker_are_never_replaced(tmp_path):
    path = write(tmp_path, "AGENTS.md", f"{merging.BEGIN}\nMine\n")
    done = lang("ai", "setup", "--claude", "--force", cwd=tmp_path)
    assert done.returncode == 1 and "skipped AGENTS.md: It does not have one" in done.stdout
    assert path.read_text() == f"{merging.BEGIN}\nMine\n"


def test_links_are_followed_only_within_the_project(tmp_path):
    project, outside = tmp_path / "project", write(tmp_path, "outside.json", "{}")
    shared = write(project, "CLAUDE.md", "Mine\n")
    (project / "AGENTS.md").symlink_to("CLAUDE.md")
    (project / ".mcp.json").symlink_to(outside)
    assert actions(project, "claude", force=True)[".mcp.json"] == "skipped" and outside.read_text() == "{}"
    assert (project / "AGENTS.md").is_symlink() and merging.BEGIN in shared.read_text()


TEXT = st.sampled_from(["servers", "a", "//", "/*", "*/", '"', "\\", ",}", "é"])
VALUES = st.recursive(TEXT | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner), max_leaves=4)
QUICK = settings(derandomize=True, database=None, max_examples=100, deadline=None)


@QUICK
@given(
    st.dictionaries(TEXT, st.dictionaries(TEXT, VALUES, max_size=2), max_size=3),
    st.sampled_from(["\n", "\r\n", ' // "a", }\n', "/* { */", " "]),
)
def test_merging_only_inserts_our_server(configuration, gap):
    old = gap + json.dumps(configuration, indent=1).replace("\n", gap)
    assert merging.servers_in(old, "servers", is_toml=False) == configuration.get("servers", {})
    new = merging.set_in_json(old, "servers", SERVER)
    assert is_insertion(old, new)
    assert merging._load_json(new) == configuration | {
        "servers": {**configuration.get("servers", {}), "langdebug": SERVER}
    }


@QUICK
@given(
    st.lists(st.sampled_from([*'{}[],:"\\\n1', '"servers"', '"servers":{', "//", "/*", "*/"]), max_size=12).map("".join)
)
def test_any_text_is_merged_or_refused(text):
    with contextlib.suppress(merging.CannotMerge):
        merging.servers_in(text, "servers", is_toml=False)
        text = merging.set_in_json(text, "servers", SERVER)
        assert merging._load_json(text)["servers"]["langdebug"] == SERVER


def test_the_plugin_is_not_stale():
    plugin = ROOT / "plugin"
    copy = plugin / "skills/langdebug/SKILL.md"
    assert copy.read_bytes() == SKILL.read_bytes(), "Run: cp agents/kit/SKILL.md plugin/skills/langdebug/"
    assert json.loads((plugin / ".mcp.json").read_text()) == FOR_CLAUDE
    assert json.loads((plugin / ".claude-plugin/plugin.json").read_text())["version"] == VERSION


def test_the_skill_is_short_and_named_as_its_folder():
    text = SKILL.read_text()
    assert re.match(r"---\nname: langdebug\ndescription: [^\n:]{1,1024}\n---\n", text)
    assert len(text.split()) < 500


def test_the_links_in_llms_txt_lead_somewhere():
    links = re.findall(r"\]\(([^)]+)\)", (ROOT / "llms.txt").read_text())
    assert links and [link for link in links if not (ROOT / link).is_file()] == []
