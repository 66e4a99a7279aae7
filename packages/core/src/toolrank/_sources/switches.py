"""The ways in which a source's settings, or an MCP client's, switch a server or a tool off."""

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypedDict

from toolrank._errors import SourceError
from toolrank._sources.openapi.values import mapping, sequence

_INCLUDE = ("include", "includetools", "enabledtools", "allowedtools", "allowtools", "tools")
_EXCLUDE = ("exclude", "excludetools", "excludedtools", "disabledtools", "disallowedtools", "blockedtools")
TOOL_KEYS = (*_INCLUDE, *_EXCLUDE)

_SERVERS_OFF = ("disabledMcpServers", "disabledMcpjsonServers", "deniedMcpServers", "excludeMCPServers")
_SERVERS_ON = ("allowedMcpServers", "allowMCPServers")


class Rule(TypedDict):
    """Patterns that turn tools on or off. The last that matches decides, and with none a tool is on.

    A pattern is matched against the tool's name after each of the `prefixes`.
    """

    prefixes: list[str]
    patterns: list[tuple[str, bool]]


def plain_key(key: object) -> str:
    """`disabled_tools` and `disabledTools` are one key."""
    return re.sub(r"[-_ ]", "", str(key).lower())


def is_tool_on(name: str, rules: Sequence[Rule]) -> bool:
    return all(_verdict(name, rule) for rule in rules)


def _verdict(name: str, rule: Rule) -> bool:
    spellings = [prefix + name for prefix in rule["prefixes"]]
    for pattern, is_on in reversed(rule["patterns"]):
        # A slip in letter case must not leave a tool on.
        fold = str if is_on else str.lower
        if any(pattern == spelt or fnmatchcase(fold(spelt), fold(pattern)) for spelt in spellings):
            return is_on
    return True


def entry_rules(source: str, entry: Mapping[str, Any]) -> Iterator[Rule]:
    """What a source's own entry says. One that cannot be read raises, so that nothing is left on."""
    for written, value in entry.items():
        if (key := plain_key(written)) not in TOOL_KEYS or value is None:
            continue
        if key == "tools" and isinstance(value, Mapping):
            switches = {name: on for name, on in value.items() if isinstance(on, bool)}
            lists = {name: names for name, names in value.items() if name not in switches}
            if not set(map(plain_key, lists)) <= set(TOOL_KEYS):
                raise SourceError("its 'tools' must hold 'include', 'exclude', or true or false by name")
            yield Rule(prefixes=_prefixes(source), patterns=list(switches.items()))
            yield from entry_rules(source, lists)
        elif key in _INCLUDE:
            patterns = [("*", False), *((name, True) for name in _names(written, value))]
            yield Rule(prefixes=_prefixes(source), patterns=patterns)
        else:
            yield _denial(_prefixes(source), _names(written, value))


def client_rules(server: str, scopes: Sequence[Mapping[str, Any]]) -> list[Rule]:
    """What a client's settings say, outside the server's entry."""
    spelt = re.sub(r"[^\w-]", "_", server)
    rules = []
    for scope in scopes:
        denied = [str(rule) for rule in sequence(mapping(scope.get("permissions")).get("deny"))]
        # Claude Code's mcp__server__tool, where a bare server means all its tools; Cursor's Mcp(server:tool).
        claude = [f"{rule}__*" if rule == f"mcp__{spelt}" else rule for rule in denied]
        rules.append(_denial([f"mcp__{spelt}__"], claude))
        rules.append(_denial([f"{server}:"], [rule[4:-1] for rule in denied if rule.startswith("Mcp(")]))
        gemini = [*sequence(scope.get("excludeTools")), *sequence(mapping(scope.get("tools")).get("exclude"))]
        rules.append(_denial(_prefixes(server), gemini))
        permission = scope.get("permission")
        actions = {"*": permission} if isinstance(permission, str) else mapping(permission)
        opencode = [(name, on) for name, on in mapping(scope.get("tools")).items() if isinstance(on, bool)]
        opencode += [(name, "deny" not in (act, mapping(act).get("*"))) for name, act in actions.items()]
        rules.append(Rule(prefixes=[f"{spelt}_"], patterns=opencode))
    return [rule for rule in rules if not all(is_on for _, is_on in rule["patterns"])]


def is_server_on(name: str, entry: object, scopes: Sequence[Mapping[str, Any]]) -> bool:
    flags = {plain_key(key): str(value).strip().lower() for key, value in mapping(entry).items()}
    if flags.get("disabled") in ("true", "yes", "on", "1"):
        return False
    if flags.get("enabled") in ("false", "no", "off", "0"):
        return False
    for scope in scopes:
        gemini = mapping(scope.get("mcp"))
        off = [*map(scope.get, _SERVERS_OFF), gemini.get("excluded")]
        only = [*map(scope.get, _SERVERS_ON), gemini.get("allowed")]
        if (
            scope.get("chat.mcp.enabled") is False
            or scope.get("chat.mcp.access") == "none"
            or any(_lists(listed, name, mapping(entry)) for listed in off)
            or any(isinstance(listed, list) and not _lists(listed, name, mapping(entry)) for listed in only)
        ):
            return False
    return True


def _lists(listed: object, name: str, entry: Mapping[str, Any]) -> bool:
    """Claude Code's lists may also name a server by its command or its URL."""
    command = [entry.get("command"), *sequence(entry.get("args"))]
    return any(
        name in (item, mapping(item).get("serverName"))
        or mapping(item).get("serverCommand") == command
        or ("url" in entry and fnmatchcase(str(entry["url"]), str(mapping(item).get("serverUrl"))))
        for item in ([listed] if isinstance(listed, str) else sequence(listed))
    )


def _prefixes(source: str) -> list[str]:
    return ["", f"{source}/", f"{source}_", f"{source}__", f"mcp_{source}_", f"mcp__{source}__"]


def _denial(prefixes: list[str], names: Sequence[object]) -> Rule:
    return Rule(prefixes=prefixes, patterns=[(str(name), False) for name in names])


def _names(key: str, value: object) -> list[str]:
    names = value.split(",") if isinstance(value, str) else value
    if not isinstance(names, list | tuple) or not all(isinstance(name, str | int) for name in names):
        raise SourceError(f"its {key!r} must be a list of tool names or patterns")
    return [str(name).strip() for name in names]
