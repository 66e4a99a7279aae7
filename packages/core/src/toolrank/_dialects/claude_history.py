"""Reading the history of a Messages request."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolrank._dialects.messages import Json, as_dict
from toolrank._planner.conversation import Conversation, text_of

if TYPE_CHECKING:
    from toolrank._dialects.claude_searches import Answered


class ClaudeHistory:
    """`messages` as plain dicts, their `conversation`, and the tools that they have `referenced`."""

    def __init__(self, body: Json, answered: Mapping[str, "Answered"]) -> None:
        self.messages = [_plain(message) for message in body["messages"]]
        self.conversation = Conversation()
        self.referenced: dict[str, None] = {}
        self._answered = answered
        self._sealed: set[int] = set()
        self.conversation.system(body.get("system"))
        waits_for_server = False
        for at, message in enumerate(self.messages):
            blocks = content_blocks(message)
            if message["role"] == "assistant":
                self._read_reply(blocks)
                waits_for_server = awaits_server_tool(blocks)
            elif message["role"] == "user":
                self._read_user(message, at, sealed=waits_for_server)
            else:
                self._read_tool_changes(blocks)

    def is_sealed(self, message: Json) -> bool:
        """Whether a user message must hold only results, since the API has a tool of its own yet to run."""
        return id(message) in self._sealed

    def _read_reply(self, blocks: list[Json]) -> None:
        signed = (block.get("signature") or block.get("data") for block in blocks if is_thinking(block))
        self.conversation.assistant(blocks, signature=next(signed, None) or "")
        for block in blocks:
            if block.get("type") == "tool_use":
                self.conversation.call(block["id"], block["name"], block.get("input"))
            elif block.get("type") == "tool_search_tool_result":
                id = block.get("tool_use_id")
                found = self._read_references(block["content"].get("tool_references"))
                asked = next((use.get("input") for use in blocks if use.get("id") == id), None)
                self.conversation.hosted_search(id or "", asked, found)
            elif _is_summary(block):
                self.conversation.forget()
                self._read_tool_changes(block.get("tool_changes") or [])

    def _read_user(self, message: Json, at: int, *, sealed: bool) -> None:
        blocks = content_blocks(message)
        results = [block for block in blocks if block.get("type") == "tool_result"]
        for block in results:
            call_id, content = block["tool_use_id"], block.get("content")
            self.conversation.result(call_id, content, at, failed=block.get("is_error"))
            self._read_references(content)
            if call := self._answered.get(call_id):
                self.conversation.found(call.loaded)
        if results and all(block["tool_use_id"] in self._answered for block in results):
            self.conversation.cues[-1].is_search = True
        if not results or text_of(blocks):
            self.conversation.user(message.get("content"), at)
        if sealed and results:
            self._sealed.add(id(message))
            self.conversation.cues[-1].is_sealed = True

    def _read_references(self, content: Any) -> list[str]:
        parts = content if isinstance(content, list) else ()
        names = [part["tool_name"] for part in parts if part.get("type") == "tool_reference"]
        self.referenced |= dict.fromkeys(names)
        self.conversation.found(names, "native")
        return names

    def _read_tool_changes(self, blocks: list[Json]) -> None:
        for block in blocks:
            if (tool := block.get("tool") or {}).get("type") == "tool_reference":
                self.referenced[tool["name"]] = None
                if block["type"] == "tool_removal":
                    self.conversation.withdrawn.add(tool["name"])
                else:
                    self.conversation.withdrawn.discard(tool["name"])


def content_blocks(message: Json) -> list[Json]:
    content = message.get("content") or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(content)


def is_thinking(block: Json) -> bool:
    return block.get("type") in ("thinking", "redacted_thinking")


def awaits_server_tool(blocks: list[Json]) -> bool:
    """Whether a reply called one of the API's own tools, and does not have the result yet."""
    finished = {block.get("tool_use_id") for block in blocks}
    return any(block.get("type") == "server_tool_use" and block["id"] not in finished for block in blocks)


def standing(blocks: list[Json]) -> list[Json]:
    """A reply's blocks, less those that its last fallback to another model has made void."""
    last = max((at for at, block in enumerate(blocks) if block["type"] == "fallback"), default=0)
    finished = {block.get("tool_use_id") for block in blocks}

    def is_void(block: Json) -> bool:
        is_unfinished = block["type"] == "server_tool_use" and block["id"] not in finished
        return is_unfinished or is_thinking(block) or block["type"] in ("tool_use", "connector_text")

    return [block for at, block in enumerate(blocks) if at >= last or not is_void(block)]


def _is_summary(block: Json) -> bool:
    """A compaction that failed has no content, and changes nothing."""
    return block.get("type") == "compaction" and bool(block.get("content") or block.get("encrypted_content"))


def _plain(message: Any) -> Json:
    fields = as_dict(message)
    content = fields.get("content") or ""
    if isinstance(content, str) or (isinstance(content, list) and all(type(one) is dict for one in content)):
        return fields
    return {**fields, "content": [as_dict(block) for block in content]}
