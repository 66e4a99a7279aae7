"""The middleware for `create_agent`."""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import AgentMiddleware, AgentState, ModelRequest, ModelResponse
from langchain.agents.middleware.types import ExtendedModelResponse, PrivateStateAttr
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from toolrank.adapter import Json, Steps, adrive, blocking, drive
from toolrank.extend import Options, Planner, Shown, merge_shown
from toolrank_langgraph._calls import ModelCall, call_tool, read_field


class _State(AgentState[Any]):
    loaded_tools: NotRequired[Annotated[Shown, PrivateStateAttr, merge_shown]]


class ToolrankMiddleware(AgentMiddleware[_State, Any, Any]):
    """Shows the model the few tools that a conversation needs, and a tool to search for the rest.

    It takes the options of every toolrank adapter. `allow` and `caller` are given the run's context.
    """

    state_schema = _State

    def __init__(self, **options: Unpack[Options]) -> None:
        self._planner = Planner(**options)

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return drive(self._call_model(request), handler)

    async def awrap_model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> Any:
        return await adrive(self._call_model(request), handler)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return drive(call_tool(self._planner, request), handler)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> Any:
        return await adrive(call_tool(self._planner, request), handler)

    def _call_model(self, request: ModelRequest[Any]) -> Steps[ExtendedModelResponse[Any]]:
        stored = read_field(request.state, "loaded_tools") or Shown()
        call = ModelCall(self._planner, request, stored, read_field(request.runtime, "context"))
        sent = yield from blocking(call.present, request.model, observed=True)
        presented = _Presented(**{one.name: getattr(request, one.name) for one in fields(request)} | sent)
        vars(presented).update(_call=call, _sent=sent)
        response = yield presented
        replies = yield from blocking(lambda: [call.restore(reply) for reply in response.result])
        update = call.plan.shown_since(stored)
        command: Command[Any] | None = Command(update={"loaded_tools": update}) if update else None
        return ExtendedModelResponse(ModelResponse(replies, response.structured_response), command)


class _Presented(ModelRequest[Any]):
    """A request that follows its model, which a fallback or a router further in may swap for another."""

    _call: ModelCall
    _sent: Json

    def override(self, **overrides: Any) -> ModelRequest[Any]:
        request, sent = super().override(**overrides), self._sent
        # Another middleware's edits to the messages could not be made again, and must not be lost.
        if request.model is not self.model and request.messages == sent["messages"]:
            old, sent = sent, self._call.present(request.model)
            tools = _carry_edits(old["tools"], request.tools, sent["tools"])
            request = replace(request, tools=tools, messages=sent["messages"])
        vars(request).update(_call=self._call, _sent=sent)
        return request


def _carry_edits(old: Sequence[Any], edited: Sequence[Any], new: Sequence[Any]) -> list[Any]:
    """`new`, less the tools that were taken from `old` and with those that were added to it."""

    def name(tool: Any) -> str:
        return str(tool.get("name", tool) if isinstance(tool, dict) else tool.name)

    known, kept = {*map(name, old)}, {*map(name, edited)}
    added = [tool for tool in edited if name(tool) not in known]
    return [tool for tool in new if name(tool) in kept or name(tool) not in known] + added
