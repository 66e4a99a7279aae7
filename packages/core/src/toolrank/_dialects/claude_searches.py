"""A call that toolrank answered, in its two forms: as a pair of hosted-search blocks, and as the API saw it.

The id of the pair holds whatever else is needed to get the API's turns back, so any process can do it.
Code written for hosted search is given the pair. Other code never sees it: there it travels inside the
signature of the next thinking block, which is bound to those turns and which every client hands back.
"""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from toolrank._dialects.claude_history import content_blocks, is_thinking
from toolrank._dialects.messages import Json
from toolrank._planner.own_tools import SEARCH_TOOL, poor_match_note
from toolrank._planner.plan import Plan
from toolrank._planner.search import Found
from toolrank._tool import canonical_json

_ID = re.compile(r"srvtoolu_toolrank_(\d+)_(\d+)_([01])_(.+)")
_REGEX_SEARCH = "tool_search_tool_regex"
_CARRIER = "toolrank."


@dataclass(frozen=True, slots=True)
class Answered:
    """A search, or a call that was refused."""

    id: str
    followed: int
    """How many blocks came after it in its turn."""
    loaded: tuple[str, ...] = ()
    summarised: tuple[str, ...] = ()
    is_poor: bool = False
    refusal: str = ""

    @classmethod
    def of(cls, id: str, followed: int, found: Found) -> "Answered":
        loaded = tuple(entry.tool.name for entry in found.entries)
        summarised = tuple(entry.tool.name for entry in found.summarised)
        return cls(id, followed, loaded, summarised, bool(found.note))

    def pair(self, call: Json, name: str) -> list[Json]:
        """As hosted search would show it, under the `name` that the caller knows."""
        id = f"srvtoolu_toolrank_{self.followed}_{len(self.loaded)}_{self.is_poor:d}_{self.id}"
        references = [{"type": "tool_reference", "tool_name": name} for name in self.loaded + self.summarised]
        content = {"type": "tool_search_tool_search_result", "tool_references": references}
        result = {"type": "tool_search_tool_result", "tool_use_id": id, "content": content}
        if self.refusal or call["name"] != SEARCH_TOOL:
            result["toolrank"] = {"name": call["name"], "refusal": self.refusal}
        return [
            {**call, "type": "server_tool_use", "id": id, "name": name, "input": _respelt(call, name)},
            result,
        ]

    def result(self, plan: Plan) -> tuple[Json, str]:
        """The fields of its `tool_result`, and any text to put after the results."""
        if self.refusal:
            return {"content": self.refusal, "is_error": True}, ""
        # A reference to a tool that the caller has since removed would be refused.
        entries = tuple(filter(None, map(plan.roster.find, self.loaded)))
        summarised = tuple(filter(None, map(plan.roster.find, self.summarised)))
        is_poor = self.is_poor or not entries
        note = poor_match_note(plan.shown.get("coverage", ""), nearest=bool(entries)) if is_poor else ""
        content, aside = search_result(Found("", entries, summarised, note), plan)
        return {"content": content}, aside


def search_result(found: Found, plan: Plan) -> tuple[list[Json] | str, str]:
    """A result's content, and any text to put after the results, since it is refused beside references."""
    # In shadow mode, code written for hosted search still defers its tools.
    defers = plan.loading == "native" if plan.loading else bool(plan.searchable)
    if defers and found.entries:
        references = [{"type": "tool_reference", "tool_name": name} for name in found.names]
        return references, replace(found, entries=()).text(dispatch=False)
    return found.text(dispatch=plan.loading == "dispatch"), ""


def blank_result(id: str) -> Json:
    return {"type": "tool_result", "tool_use_id": id}


def carrying(signature: str, earlier: list[Json], shown: int, index: int) -> str:
    """A signature that also holds the blocks of `earlier` rounds, of which the caller has `shown`.

    Its own block stands at `index` in its round.
    """
    data = base64.urlsafe_b64encode(canonical_json([earlier, shown, index])).decode()
    return f"{_CARRIER}{data}.{signature}"


def signature_field(block: Json) -> str:
    return "signature" if block["type"] == "thinking" else "data"


def split_history(messages: list[Json]) -> tuple[list[Json], dict[str, Answered]]:
    """The turns that the API saw, with each of toolrank's results left blank, and its calls by id."""
    turns: list[Json] = []
    answered: dict[str, Answered] = {}
    owed: list[Json] = []
    for message in messages:
        if owed and message["role"] == "user":
            turns.append({**message, "content": [*owed, *content_blocks(message)]})
            owed = []
            continue
        for turn, results in _turns(message, answered):
            turns += [{"role": "user", "content": owed}, turn] if owed else [turn]
            owed = results
    return ([*turns, {"role": "user", "content": owed}] if owed else turns), answered


def _turns(message: Json, answered: dict[str, Answered]) -> Iterator[tuple[Json, list[Json]]]:
    """Each turn that was merged into this message, and the blank results that it is owed."""
    content = message.get("content")
    if message["role"] != "assistant" or isinstance(content, str) or not content:
        yield message, []
        return
    content = _unpacked(content)
    results = {block["tool_use_id"]: block for block in content if _is_ours(block.get("tool_use_id"))}
    blocks: list[Json] = []
    owed: list[Json] = []
    length = None
    for block in content:
        if match := _is_ours(block.get("id")):
            result = results.get(block["id"], {})
            call = answered[match[4]] = _read_pair(match, result)
            name = result.get("toolrank", {}).get("name", SEARCH_TOOL)
            # `model_dump()` adds a null for each field that the call left out.
            given = {key: value for key, value in block.items() if value is not None}
            made = {"type": "tool_use", "id": call.id, "name": name, "input": _respelt(block, block["name"])}
            blocks.append(given | made)
            mark = {"cache_control": result["cache_control"]} if result.get("cache_control") else {}
            owed.append(blank_result(call.id) | mark)
            length = len(blocks) + call.followed
        elif block.get("tool_use_id") not in results:
            blocks.append(block)
        if len(blocks) == length:
            yield {**message, "content": blocks}, owed
            blocks, owed, length = [], [], None
    if blocks:
        yield {**message, "content": blocks}, owed


def _unpacked(content: list[Json]) -> list[Json]:
    """A reply's blocks, with those that its last carrying signature holds put back."""
    for at, block in reversed(list(enumerate(content))):
        packed = block.get(signature_field(block)) if is_thinking(block) else None
        if packed and packed.startswith(_CARRIER):
            _, data, signature = packed.split(".", 2)
            earlier, shown, index = json.loads(base64.urlsafe_b64decode(data))
            start = max(at - index, 0)
            own_round = [*content[start:at], {**block, signature_field(block): signature}, *content[at + 1 :]]
            return [*_unpacked(content[: max(start - shown, 0)]), *earlier, *own_round]
    return content


def _is_ours(id: object) -> re.Match[str] | None:
    return _ID.fullmatch(id) if isinstance(id, str) else None


def _read_pair(id: re.Match[str], result: Json) -> Answered:
    names = tuple(one["tool_name"] for one in result.get("content", {}).get("tool_references", ()))
    followed, loaded, is_poor, call_id = int(id[1]), int(id[2]), id[3] == "1", id[4]
    refusal = result.get("toolrank", {}).get("refusal", "")
    return Answered(call_id, followed, names[:loaded], names[loaded:], is_poor, refusal)


def _respelt(call: Json, search_name: str) -> Json:
    """Hosted regex search says `pattern` for `query`. The two are swapped, so doing it again undoes it."""
    swap = {"query": "pattern", "pattern": "query"} if search_name == _REGEX_SEARCH else {}
    return {swap.get(key, key): value for key, value in call["input"].items()}
