"""A step's history: read into a `Conversation`, and written out with a plan's definitions in it."""

from dataclasses import dataclass
from typing import Any, Self

from llama_index.core.agent.react.types import ObservationReasoningStep
from llama_index.core.agent.workflow import ToolCallResult
from llama_index.core.agent.workflow.agent_context import AgentContext
from llama_index.core.base.llms.types import ChatMessage, TextBlock

from toolrank.extend import Conversation, Plan


@dataclass(frozen=True)
class History:
    """The `messages` from memory, then this run's `steps`, which an agent keeps in the store until it ends.

    A `FunctionAgent`'s steps are messages too, and a `ReActAgent`'s are its reasoning.
    """

    ctx: AgentContext
    messages: list[ChatMessage]
    steps_key: str
    steps: list[Any]

    @classmethod
    async def of(cls, ctx: AgentContext, messages: list[ChatMessage], steps_key: str) -> Self:
        return cls(ctx, messages, steps_key, [*await ctx.store.get(steps_key, default=[])])

    async def conversation(self) -> Conversation:
        items, conversation = [*self.messages, *self.steps], Conversation()
        results: list[ToolCallResult] = await self.ctx.store.get("current_tool_calls", default=[])
        by_id = {result.tool_id: result for result in results}
        observations = [at for at, item in enumerate(items) if isinstance(item, ObservationReasoningStep)]
        observed = dict(zip(reversed(observations), reversed(results), strict=False))
        # The workflow wraps the last user message in its state prompt.
        last_user = max((at for at, one in enumerate(self.messages) if one.role == "user"), default=None)
        for at, item in enumerate(items):
            if at == last_user:
                conversation.user(await self.ctx.store.get("user_msg_str", default=item.content), at)
            elif isinstance(item, ChatMessage):
                _read_message(conversation, item, at, by_id)
            elif result := observed.get(at):
                conversation.call(result.tool_id, result.tool_name, result.tool_kwargs)
                _read_result(conversation, result, at)
        return conversation

    def as_planned(self, plan: Plan) -> tuple[Any, list[ChatMessage]]:
        """The context and the messages for the model call. They are copies, so memory holds no definition."""
        items = [*self.messages, *self.steps]
        for at, text in plan.inlined_text.items():
            items[at] = _with_text(items[at], f"\n\n{text}")
        void = plan.shown.get("void", ())
        for at in (cue.at + 1 for cue in plan.conversation.cues if cue.is_answered and cue.key in void):
            if isinstance(items[at], ChatMessage):
                blocks = [block for block in items[at].blocks if block.block_type != "thinking"]
                items[at] = items[at].model_copy(update={"blocks": blocks})
        split = len(self.messages)
        return _Overlay(self.ctx, store=_StepsStore(self, items[split:])), items[:split]


class _Overlay:
    """An object with some of its attributes replaced."""

    def __init__(self, base: object, **attributes: object) -> None:
        vars(self).update(attributes, _base=base)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._base, name)


class _StepsStore(_Overlay):
    """A store that gives out the steps as the model is to read them, and keeps them as they were."""

    def __init__(self, history: History, planned: list[Any]) -> None:
        super().__init__(history.ctx.store, _history=history, _planned=planned)

    async def get(self, key: str, *args: Any, **kwargs: Any) -> Any:
        return self._planned if key == self._history.steps_key else await self._base.get(key, *args, **kwargs)

    async def set(self, key: str, value: Any) -> None:
        steps = self._history.steps
        await self._base.set(key, [*steps, *value[len(steps) :]] if key == self._history.steps_key else value)


def _read_message(
    conversation: Conversation, message: ChatMessage, at: int, results: dict[str, ToolCallResult]
) -> None:
    if message.role in ("system", "developer"):
        conversation.system(message.content)
    elif message.role == "user":
        conversation.user(message.content, at)
    elif message.role == "tool":
        id = message.additional_kwargs.get("tool_call_id") or ""
        if id in results:
            _read_result(conversation, results[id], at)
        else:
            conversation.result(id, message.content, at)
    else:
        conversation.assistant(message.content)
        for block in message.blocks:
            if block.block_type == "tool_call":
                conversation.call(block.tool_call_id or "", block.tool_name, block.tool_kwargs)


def _read_result(conversation: Conversation, result: ToolCallResult, at: int) -> None:
    output = result.tool_output
    conversation.result(result.tool_id, output.content, at, failed=output.is_error or None)


def _with_text(item: ChatMessage | ObservationReasoningStep, text: str) -> Any:
    if isinstance(item, ChatMessage):
        return item.model_copy(update={"blocks": [*item.blocks, TextBlock(text=text)]})
    return item.model_copy(update={"observation": item.observation + text})
