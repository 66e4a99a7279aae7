"""The Claude Messages API."""

from collections.abc import Callable, Iterable
from typing import Any

from toolrank._dialects.models import claude_adds_tools, claude_binds_thinking, claude_defers, is_claude
from toolrank._dialects.offer import Json
from toolrank._dialects.rewrite import Rewrite, as_dict, json_text
from toolrank._legal import Vendor
from toolrank._selection.conversation import Conversation, parse_arguments, text_of
from toolrank._selection.options import Loading
from toolrank._selection.search import Found, definitions_text
from toolrank._tool import no_arguments

TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
_BINDING_BETA = "thinking-binding-controls-2026-08-01"
HOSTED_SEARCH = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
MAX_DEFERRED = 10_000


def tool_references(found: Found) -> list[Json] | str:
    """The content of a search's `tool_result`. References cannot stand beside text, nor be none."""
    return [{"type": "tool_reference", "tool_name": name} for name in found.names] or found.note


def tool_addition(names: Iterable[str]) -> Json:
    """A message that loads deferred tools. It needs `TOOL_CHANGES_BETA`."""
    blocks = [{"type": "tool_addition", "tool": {"type": "tool_reference", "name": name}} for name in names]
    return {"role": "system", "content": blocks}


def forgive_thinking(rewrite: Rewrite, broken: bool) -> Json:
    """Fields that have reasoning dropped if it is bound to a history that is lost, which beats a refusal."""
    thinking = rewrite.original.get("thinking") or {"type": "adaptive"}
    if not (broken and claude_binds_thinking(rewrite.model)) or thinking["type"] == "disabled":
        return {}
    rewrite.betas.append(_BINDING_BETA)
    return {"thinking": {"block_binding": {"prefix_mismatch_behavior": "drop_block"}, **thinking}}


class ClaudeRewrite(Rewrite):
    """Send `betas` in the `anthropic-beta` header, beside the caller's."""

    dialect = "claude"
    schema_key = "input_schema"

    @staticmethod
    def vendor(model: str) -> Vendor:
        return "claude" if is_claude(model) else "any"

    def restore(self, reply: Json) -> Json:
        if not self.needs_restoring or not isinstance(reply.get("content"), list):
            return reply
        return _map_calls(reply, self._own_block)

    def restore_event(self, event: Json) -> list[Json]:
        kind, block = event.get("type"), event.get("content_block") or {}
        if self.needs_restoring and block.get("type") == "tool_use" and self._is_disguised(block["name"]):
            self._held[event["index"]] = block, []
            return []
        if (index := event.get("index")) not in self._held:
            return [event]
        if kind != "content_block_stop":
            self._held[index][1].append(event["delta"].get("partial_json", ""))
            return []
        block, parts = self._held.pop(index)
        _, name, arguments = self._own_call(block["name"], "".join(parts) or block.get("input"))
        delta = {"type": "input_json_delta", "partial_json": json_text(arguments)}
        return [
            {
                "type": "content_block_start",
                "index": index,
                "content_block": {**block, "name": name, "input": {}},
            },
            {"type": "content_block_delta", "index": index, "delta": delta},
            event,
        ]

    def _read(self) -> Conversation:
        conversation = Conversation()
        conversation.system(self.original.get("system"))
        self._messages = [_plain(message) for message in self.original["messages"]]
        self._referenced: dict[str, None] = {}
        self._has_thinking = False
        for at, message in enumerate(self._messages):
            content = message["content"]
            blocks = () if isinstance(content, str) else content
            if message["role"] == "assistant":
                conversation.assistant(content)
            for block in blocks:
                self._read_block(block, conversation)
            only_results = blocks and blocks[0].get("type") == "tool_result" and not text_of(content)
            if message["role"] == "user" and not only_results:
                conversation.user(content, at)
        return conversation

    def _read_block(self, block: Json, conversation: Conversation) -> None:
        kind = block.get("type")
        if kind == "tool_use":
            conversation.call(block["id"], block["name"], block.get("input"))
        elif kind == "tool_result":
            content = block.get("content")
            conversation.result(block["tool_use_id"], content, failed=block.get("is_error"))
            self._note_references(content)
        elif kind == "tool_search_tool_result":
            self._note_references(block["content"].get("tool_references"))
        elif kind in ("thinking", "redacted_thinking"):
            self._has_thinking = True

    def _note_references(self, content: Any) -> None:
        for part in content if isinstance(content, list) else ():
            if part.get("type") == "tool_reference":
                self._referenced[part["tool_name"]] = None

    def _is_worthwhile(self) -> bool:
        return super()._is_worthwhile() or bool(self._referenced and self.can_search)

    def _pick_loading(self) -> Loading | None:
        loading = self._best_loading()
        # A thread's tools are fixed, so what a search found could not be listed.
        in_thread = self.can_search and self.original.get("thread")
        return "dispatch" if loading == "bind" and in_thread else loading

    def _best_loading(self) -> Loading | None:
        if self._asked == "bind" and self._thinks():
            # What a search found could not be added.
            self.can_search = False
        if self._asked:
            return self._asked
        if self.offer.hosted or (claude_defers(self.model) and not self.translated):
            if len(self.roster) <= MAX_DEFERRED:
                return "native"
            return "dispatch" if self.can_restore else None
        if self._thinks():
            return "dispatch" if self.can_search else None
        return "bind"

    def _thinks(self) -> bool:
        return super()._thinks() or (self._has_thinking and is_claude(self.model))

    def _adds_each_turn(self) -> bool:
        return not self.can_search and not self._leans_on_hosted_search()

    def _leans_on_hosted_search(self) -> bool:
        return self.loading == "native" and not self.can_search and not claude_adds_tools(self.model)

    def _note_break(self) -> None:
        self.record.broken |= self._has_thinking

    def _history(self, loads: dict[int, list[str]]) -> Json:
        messages = list(self._messages)
        if self.needs_restoring or self.offer.altered:
            messages = [_map_calls(message, self._shown_block) for message in messages]
        if self.loading == "dispatch":
            for at, names in loads.items():
                text = definitions_text(self.roster.entries[name] for name in names)
                messages[at] = {
                    **messages[at],
                    "content": [*content_blocks(messages[at]), {"type": "text", "text": text}],
                }
        elif self.loading == "native":
            self._load_natively(messages, loads)
        return {"messages": messages, **forgive_thinking(self, self.record.broken)}

    def _load_natively(self, messages: list[Json], loads: dict[int, list[str]]) -> None:
        if not claude_adds_tools(self.model):
            self.visible |= dict.fromkeys(name for names in loads.values() for name in names)
            return
        if not (self.can_search or self.visible or self.offer.others):
            # A list with every tool deferred is refused. The first is the same in every conversation.
            self.visible[next(iter(self.roster.entries))] = None
        additions: dict[int, list[str]] = {}
        for at, names in loads.items():
            # An addition must be last, or stand just before the model's turn.
            replies = (i for i in range(at, len(messages)) if messages[i]["role"] == "assistant")
            additions.setdefault(next(replies, len(messages)), []).extend(names)
        for at in sorted(additions, reverse=True):
            if names := [name for name in additions[at] if name not in self.visible]:
                messages.insert(at, tool_addition(self._wire_name(self.roster.entries[n]) for n in names))
                self.betas = [TOOL_CHANGES_BETA]

    def _own_tools(self) -> list[Json]:
        return [dict(HOSTED_SEARCH)] if self._leans_on_hosted_search() else super()._own_tools()

    def _tools(self) -> list[Json]:
        tools = super()._tools()
        if self.loading == "native":
            hidden = [name for name in self.roster.entries if name not in self.visible]
            tools += self.definitions(hidden, deferred=True)
        declared = {tool.get("name") for tool in tools} if self._referenced else ()
        # A reference to a tool that is not declared fails the request, however old it is.
        gone = {"description": "No longer available.", "input_schema": no_arguments(), "defer_loading": True}
        return tools + [{"name": name, **gone} for name in self._referenced if name not in declared]

    def _function(self, definition: Json) -> Json:
        return definition

    def _own_block(self, block: Json) -> tuple[str, Any] | None:
        return (
            self._own_call(block["name"], block["input"])[1:] if self._is_disguised(block["name"]) else None
        )

    def _shown_block(self, block: Json) -> tuple[str, Any] | None:
        return self._shown_call(block["name"], block["input"], block["id"])


def _plain(message: Any) -> Json:
    fields = as_dict(message)
    content = fields["content"]
    if isinstance(content, str) or (isinstance(content, list) and all(type(one) is dict for one in content)):
        return fields
    return {**fields, "content": [as_dict(block) for block in content]}


def content_blocks(message: Json) -> list[Json]:
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def _map_calls(message: Json, convert: Callable[[Json], tuple[str, Any] | None]) -> Json:
    blocks, changed = content_blocks(message), False
    for at, block in enumerate(blocks):
        if block.get("type") == "tool_use" and (new := convert(block)):
            blocks[at], changed = {**block, "name": new[0], "input": parse_arguments(new[1]) or {}}, True
    return {**message, "content": blocks} if changed else message
