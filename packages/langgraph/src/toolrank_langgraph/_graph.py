"""The parts for a hand-built `StateGraph`."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, NotRequired, Unpack

from langchain.agents.middleware import ModelRequest
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import BaseMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda
from langchain_core.tools import BaseTool
from langgraph.graph import MessagesState
from langgraph.prebuilt import ToolNode
from langgraph.runtime import Runtime, get_runtime

from toolrank import UsageError
from toolrank.adapter import Steps, adrive, blocking, drive
from toolrank.extend import Options, Planner, Shown, merge_shown
from toolrank_langgraph._calls import ModelCall, call_tool, read_field


class ToolrankState(MessagesState):
    """`MessagesState`, with the field that `ToolSelector` needs."""

    loaded_tools: NotRequired[Annotated[Shown, merge_shown]]


class ToolSelector:
    """A selection node, a way to bind the selection, and a tool node, over one list of tools.

    The graph's state needs the `loaded_tools` field of `ToolrankState`. The options are the middleware's.
    """

    def __init__(
        self, tools: Iterable[BaseTool | Callable[..., Any] | dict[str, Any]], **options: Unpack[Options]
    ) -> None:
        self._planner, given = Planner(**options), list(tools)
        self._needs_context = bool(options.get("allow")) or callable(options.get("caller"))
        self._runnable = ToolNode([tool for tool in given if not isinstance(tool, dict)]).tools_by_name
        self._tools = [*self._runnable.values(), *(tool for tool in given if isinstance(tool, dict))]

    def select(self, state: Any, runtime: Runtime[Any]) -> dict[str, Shown]:
        """The node to run before each model call. An async graph runs it in a thread."""
        stored = read_field(state, "loaded_tools") or Shown()
        call = self._call(read_field(state, "messages"), stored, runtime.context)
        call.present(None, observed=True)
        # Even a list that is sent whole leaves a mark, by which `bind` knows that this node has run.
        return {"loaded_tools": Shown(names=[]) | call.plan.shown_since(stored)}

    def bind(self, model: Any, state: Any, **settings: Any) -> Runnable[LanguageModelInput, BaseMessage]:
        """Use this in place of `model.bind_tools(tools, **settings)`."""
        if not (shown := read_field(state, "loaded_tools")):
            raise UsageError(
                "The state has no loaded_tools. Base it, and the model node's annotation, on ToolrankState, "
                "and run the select node before the model"
            )
        context = get_runtime().context if self._needs_context else None
        choice = settings.pop("tool_choice", None)

        def steps(prompt: LanguageModelInput) -> Steps[BaseMessage]:
            call = self._call(prompt, shown, context, tool_choice=choice, model_settings=settings)
            sent = yield from blocking(call.present, model)
            forcing = {"tool_choice": sent["tool_choice"]} if choice else {}
            reply = yield model.bind_tools(sent["tools"], **settings, **forcing), sent["messages"]
            return (yield from blocking(call.restore, reply))

        def invoke(prompt: LanguageModelInput) -> BaseMessage:
            return drive(steps(prompt), lambda call: call[0].invoke(call[1]))

        async def ainvoke(prompt: LanguageModelInput) -> BaseMessage:
            return await adrive(steps(prompt), lambda call: call[0].ainvoke(call[1]))

        return RunnableLambda(invoke, ainvoke, name="toolrank")

    def tool_node(self, **settings: Any) -> ToolNode:
        """A `ToolNode` that answers searches, applies the access filter, and suggests near matches."""
        return ToolNode(
            list(self._runnable.values()),
            wrap_tool_call=lambda request, run: drive(call_tool(self._planner, request), run),
            awrap_tool_call=lambda request, run: adrive(call_tool(self._planner, request), run),
            **settings,
        )

    def _call(self, prompt: LanguageModelInput, shown: Shown, context: Any, **fields: Any) -> ModelCall:
        messages = convert_to_messages([prompt] if isinstance(prompt, str) else prompt)
        fields |= {"model": None, "tools": self._tools, "messages": messages}
        return ModelCall(self._planner, ModelRequest(**fields), shown, context)
