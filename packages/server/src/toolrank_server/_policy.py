"""Which tools a key may see and call. Search, lists, near matches and calls all ask `Policy.permits`."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from fnmatch import fnmatchcase

from toolrank import Tool


@dataclass(frozen=True)
class Policy:
    """Every limit must hold. `sources` and `tools` are None for no limit."""

    sources: frozenset[str] | None = None
    tools: frozenset[str] | None = None
    deny: frozenset[str] = frozenset()
    read_only: bool = False

    @property
    def limits_tools(self) -> bool:
        """Whether it can permit a part of a source."""
        return self.read_only or self.tools is not None or bool(self.deny)

    def permits(self, tool: Tool) -> bool:
        return (
            (self.sources is None or tool.source in self.sources)
            and (not self.read_only or is_read_only(tool))
            and (self.tools is None or any(_grants(pattern, tool) for pattern in self.tools))
            and not any(_denies(pattern, tool) for pattern in self.deny)
        )

    def may_permit(self, source: str) -> bool:
        """Whether it could permit a tool of this source, whatever tools the source turns out to have."""
        return (
            (self.sources is None or source in self.sources)
            and (self.tools is None or any(_may_reach(pattern, source) for pattern in self.tools))
            and not any(_fits(source, pattern.removesuffix("/*")) for pattern in self.deny)
        )

    def slips(self, sources: Collection[str], tools: Sequence[Tool] | None) -> Iterator[str]:
        """The limits that match nothing, and so were probably mistyped. `tools` is None until known."""
        yield from unknown_sources("sources", self.sources or (), sources)
        if tools is None:
            return
        awaited = {*sources} - {tool.source for tool in tools}
        for setting, patterns, matches in (("tools", self.tools, _grants), ("deny", self.deny, _denies)):
            for pattern in sorted(patterns or ()):
                is_awaited = any(_fits(source, pattern.partition("/")[0]) for source in awaited)
                if not is_awaited and not any(matches(pattern, tool) for tool in tools):
                    yield f"{setting}: {pattern!r} matches no tool.{_meant(pattern, sources, tools)}"


def is_read_only(tool: Tool) -> bool:
    return tool.annotations.get("readOnlyHint") is True


def nearest(word: str, choices: Collection[str]) -> str | None:
    spellings = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word.lower(), spellings, 1, 0.7)
    return spellings[near[0]] if near else None


def did_you_mean(word: str, choices: Collection[str]) -> str:
    return f" Did you mean {near!r}?" if (near := nearest(word, choices)) else ""


def unknown_sources(setting: str, names: Collection[str], sources: Collection[str]) -> Iterator[str]:
    for name in sorted({*names} - {*sources}):
        yield f"{setting}: there is no source named {name!r}.{did_you_mean(name, sources)}"


def _grants(pattern: str, tool: Tool) -> bool:
    """Read narrowly, or `*search*` would grant `elasticsearch/delete_index`."""
    return _fits(tool.id if "/" in pattern else tool.name, pattern)


def _denies(pattern: str, tool: Tool) -> bool:
    """Read widely: a tool is denied under any name that someone may have copied from a result."""
    names = (tool.id, tool.name, tool.source, f"{tool.source}_{tool.name}")
    return any(_fits(name, pattern) for name in names)


def _may_reach(pattern: str, source: str) -> bool:
    return "/" not in pattern or _fits(source, "/".join(pattern.split("/")[: source.count("/") + 1]))


def _fits(name: str, pattern: str) -> bool:
    name, pattern = name.lower(), pattern.lower()
    return name == pattern or fnmatchcase(name, pattern)


def _meant(pattern: str, sources: Collection[str], tools: Sequence[Tool]) -> str:
    source, slash, name = pattern.partition("/")
    if slash and source not in sources:
        return did_you_mean(pattern, [f"{other}/{name}" for other in sources])
    if slash:
        return did_you_mean(pattern, [tool.id for tool in tools if tool.source == source])
    return did_you_mean(pattern, [*(tool.name for tool in tools), *(f"{other}/*" for other in sources)])
