"""Servers and tools that settings switch off, and configs as other clients save them."""

import json

import pytest

from support.mcp_servers import eventually, scripted, write_config
from support.specs import spec
from toolrank import SourceError, Tool, Toolbox, ToolrankWarning, load_tools
from toolrank._calls.upstreams import Upstreams
from toolrank._sources.mcp_config import is_config_file, read_config
from toolrank._sources.records import switched_on, to_record
from toolrank._sources.secrets import Redactor

TOOLS = [Tool("read"), Tool("wipe")]
RUN = {"command": "run"}


@pytest.fixture
def save(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)

    def save(document, name="mcp.json"):
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_text(json.dumps(document))
        return path

    return save


def left_on(path):
    return [tool.name for source in read_config(path) for tool in source.switched_on(TOOLS)]


@pytest.mark.parametrize(
    "keys",
    [
        {"exclude": ["w*"]},
        {"excludeTools": ["Wipe"]},
        {"disabledTools": "wipe, other"},
        {"disabled_tools": ["notes_wipe"]},
        {"include": ["notes/r*"]},
        {"includeTools": ["read", "wipe"], "excludeTools": ["wipe"]},
        {"enabled_tools": ["read"]},
        {"tools": ["read"]},
        {"tools": {"exclude": ["wipe"]}},
        {"tools": {"wipe": False}},
    ],
)
def test_an_entry_switches_a_tool_off(save, keys):
    assert left_on(save({"mcpServers": {"notes": RUN | keys}})) == ["read"]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"permissions": {"deny": ["mcp__notes__wipe", "Read"]}}, ["read"]),
        ({"permissions": {"deny": ["mcp__notes"]}}, []),
        ({"permissions": {"deny": ["Mcp(notes:wipe)"]}}, ["read"]),
        ({"tools": {"exclude": ["notes__wipe"]}}, ["read"]),
        ({"tools": {"notes*": False, "notes_read": True}}, ["read"]),
        ({"permission": {"read": "deny", "notes_w*": "deny"}}, ["read"]),
        ({"mcp": {"excluded": ["notes"]}}, []),
        ({"mcp": {"allowed": ["other"]}}, []),
        ({"mcp": {"allowed": ["notes"]}}, ["read", "wipe"]),
        ({"deniedMcpServers": [{"serverCommand": ["run"]}]}, []),
        ({"chat.mcp.access": "none"}, []),
    ],
)
def test_a_clients_settings_switch_things_off(save, settings, expected):
    assert left_on(save({"mcpServers": {"notes": RUN}, **settings})) == expected


def test_claude_code_keeps_its_switches_in_other_files(save, tmp_path):
    path = save({"mcpServers": {"notes": RUN, "a": RUN, "b": RUN}}, ".mcp.json")
    save({"permissions": {"deny": ["mcp__notes__wipe"]}}, ".claude/settings.json")
    save({"disabledMcpjsonServers": ["a"]}, ".claude/settings.local.json")
    project = {"mcpServers": {}, "disabledMcpServers": ["b"]}
    own = save({"mcpServers": {"b": RUN}, "projects": {str(tmp_path): project}}, "home/.claude.json")
    assert (left_on(path), left_on(own)) == (["read"], [])


def test_a_key_that_is_not_understood(save):
    entries = {"a": RUN | {"hideTools": [], "oauth": {}, "roots": []}, "b": RUN | {"excludeTools": 5}}
    unknown, unreadable = read_config(save({"mcpServers": entries}))
    with pytest.warns(ToolrankWarning, match="'hideTools' is not understood") as caught:
        unknown.resolve(Redactor())
    assert len(caught) == 1
    with pytest.raises(SourceError, match="must be a list"):
        unreadable.resolve(Redactor())


def test_a_host_without_the_config_keeps_its_switches(save):
    entry = {"url": "https://example.com/mcp", "exclude": ["read"]}
    path = save({"mcpServers": {"notes": entry}, "permissions": {"deny": ["mcp__notes__wipe"]}})
    record = json.loads(json.dumps(to_record(read_config(path)[0])))
    path.unlink()
    assert switched_on("notes", record, [*TOOLS, Tool("add")]) == [Tool("add")]


def test_a_tool_switched_off_after_its_ingest_is_neither_listed_nor_run(cli, tmp_path):
    config = write_config(tmp_path, s=scripted(exclude=["die"]))
    outcome = cli("ingest", config, "--store", tmp_path / "store", "--mode", "keyword", "--json")
    assert "s/pid" in outcome.json[0]["added"]
    assert "s/die" not in outcome.json[0]["added"]
    write_config(tmp_path, s=scripted(exclude=["die", "pid"]))
    with Toolbox(store=tmp_path / "store") as toolbox:
        assert "There is no tool" in toolbox.call("s/pid").text
        assert not toolbox.call("s/picture").is_error
        assert {"s/pid", "s/die"}.isdisjoint(tool.id for tool in toolbox)


def test_a_spec_takes_patterns(cli, save):
    path = save(spec({"/a": {"get": {"operationId": "read"}, "delete": {"operationId": "wipe"}}}), "api.json")
    with Toolbox(sources=[{"spec": path, "exclude": ["w*"]}]) as toolbox:
        assert [tool.id for tool in toolbox] == ["api/read"]
    assert cli("ingest", path, "--include", "r*", "--mode", "keyword", "--json").json[0]["added"] == [
        "api/read"
    ]
    assert cli("ingest", "--mode", "keyword", "--json").json[0]["state"] == "unchanged"


def test_opencode(save, tmp_path, monkeypatch):
    monkeypatch.setenv("ZONE", "UTC")
    (tmp_path / "key").write_text("hunter22\n")
    local = {"type": "local", "command": ["run", "-v"], "environment": {"TZ": "{env:ZONE}"}}
    remote = {"type": "remote", "url": "https://example.com", "headers": {"K": "{file:key}"}}
    path = save({"mcp": {"a": local, "b": remote, "c": local | {"enabled": False}}}, "opencode.json")
    a, b = (source.resolve(Redactor()) for source in read_config(path))
    assert is_config_file(path)
    assert (a.command, a.args, a.env, b.headers) == ("run", ["-v"], {"TZ": "UTC"}, {"K": "hunter22"})


def test_an_input_falls_back_on_its_default(save, monkeypatch):
    inputs = [{"id": "my-zone", "default": "UTC"}]
    [source] = read_config(save({"inputs": inputs, "servers": {"a": RUN | {"args": ["${input:my-zone}"]}}}))
    assert source.resolve(Redactor()).args == ["UTC"]
    monkeypatch.setenv("MY_ZONE", "CET")
    assert source.resolve(Redactor()).args == ["CET"]


def test_a_server_that_fails_its_first_ingest_is_tried_again(cli, save, tmp_path):
    config = write_config(tmp_path, s={"command": str(tmp_path / "missing")})
    assert cli("ingest", config, "--mode", "keyword").code == 1
    write_config(tmp_path, s=scripted(include=["echo"]))
    assert cli("ingest", "--dry-run", "--json").json[0]["added"] == ["s/echo"]
    with Upstreams(store=".toolrank") as upstreams:
        upstreams.start()
        eventually(lambda: [tool.id for tool in upstreams.tools()] == ["s/echo"])


def test_half_an_emoji_in_a_tool_file_is_replaced(save):
    [tool] = load_tools(save([{"name": "a", "description": "x\ud83d", "parameters": {"title": "\udc00"}}]))
    assert (tool.description, tool.input_schema["title"]) == ("x\ufffd", "\ufffd")
