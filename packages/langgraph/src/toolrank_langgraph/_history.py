"""Reading LangChain messages, and the notes that toolrank keeps in them."""

from collections.abc import Sequence
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from toolrank.adapter import Json
from toolrank.extend import Conversation, Shown, merge_shown


def notes_of(message: BaseMessage) -> Json:
    """What toolrank keeps in a reply's `response_metadata`, which is never sent to a model.

    `answers` has each search's `names`, `note` and `text` by call id, since only the model call knows its
    tool list. `loaded` has what was newly shown, for a history that comes back without its graph state. Its
    key stands for the tool list, as agents with different tools can share a history. `mark` is for `Marks`.
    """
    return dict(message.response_metadata.get("toolrank", {}))


class History:
    """`messages` as a `conversation`, and the `answers` to its searches by the index of their result.

    With `loads_natively`, a search's result can itself load deferred tools.
    """

    def __init__(self, request: ModelRequest[Any], *, loads_natively: bool) -> None:
        self.messages, self.conversation = request.messages, Conversation()
        self.answers, self.marks = dict[int, Json](), dict[int, Any]()
        self.conversation.system(request.system_message and request.system_message.content)
        answers, awaits_server = dict[str, Json](), False
        for at, message in enumerate(self.messages):
            if isinstance(message, SystemMessage):
                self.conversation.system(message.content)
                self._read_tool_changes(_blocks(message.content))
            elif isinstance(message, HumanMessage):
                self.conversation.user(message.content, at)
            elif isinstance(message, AIMessage):
                answers, awaits_server = notes_of(message).get("answers", {}), self._read_reply(message)
                self.marks[at] = notes_of(message).get("mark")
            elif isinstance(message, ToolMessage):
                failed = message.status == "error" or None
                self.conversation.result(message.tool_call_id, message.content, at, failed=failed)
                self.conversation.cues[-1].is_sealed = awaits_server
                if not failed and (answer := answers.get(message.tool_call_id)):
                    self.answers[at] = answer | {"note": ""} if awaits_server else answer
                    self.conversation.found(answer["names"], None if loads_natively else "dispatch")

    def as_on_old_version(self, shown: Shown) -> Shown:
        """Version 0.1 put the preload, and finds that a summary had swallowed, on the first user message."""
        if opening := [at for at, one in enumerate(self.messages) if isinstance(one, HumanMessage)]:
            self.conversation.cues[0].at = min(self.conversation.cues[0].at, opening[0])
        kept = {name for answer in self.answers.values() for name in answer["names"]}
        return merge_shown(shown, {"preloaded": [one for one in shown.get("found", ()) if one not in kept]})

    def _read_reply(self, reply: AIMessage) -> bool:
        """Returns whether the provider has a tool of its own yet to run, so that only results may follow."""
        blocks = [*_blocks(reply.content), *(reply.additional_kwargs.get("thinking_blocks") or ())]
        self.conversation.assistant(reply.content, signature=next(filter(None, map(_signature, blocks)), ""))
        for call in reply.tool_calls:
            self.conversation.call(call["id"] or "", call["name"], call["args"])
        for block in blocks:
            if block.get("type") == "compaction" and (block.get("content") or block.get("encrypted_content")):
                self.conversation.forget()
                self._read_tool_changes(block.get("tool_changes") or ())
        started = (one for one in blocks if one.get("type") in ("server_tool_use", "server_tool_call"))
        finished = {one.get("tool_use_id") or one.get("tool_call_id") for one in blocks}
        return any(one.get("id") not in finished for one in started)

    def _read_tool_changes(self, blocks: Sequence[Json]) -> None:
        for block in blocks:
            if name := block.get("tool", {}).get("name"):
                withdrawn = self.conversation.withdrawn
                (withdrawn.add if block["type"] == "tool_removal" else withdrawn.discard)(name)


def _blocks(content: object) -> list[Json]:
    blocks = (part for part in content if isinstance(part, dict)) if isinstance(content, list) else ()
    return [block["value"] if block.get("type") == "non_standard" else block for block in blocks]


def _signature(block: Json) -> str:
    """That of a thinking block, in Claude's spelling, Bedrock's or LangChain's standard one."""
    fields = block.get("reasoning_content") or block.get("extras") or block
    return fields.get("signature", "") if isinstance(fields, dict) else ""
