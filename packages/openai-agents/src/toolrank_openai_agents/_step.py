"""One model call of an agent: its tools and calls, as the planner, the runner and the model know them."""

import asyncio
import json
import re
from dataclasses import dataclass
from typing import Any, TypeVar

from agents import FunctionTool, Tool

from toolrank.extend import Conversation, Entry, Plan, Planner

T = TypeVar("T")
Json = dict[str, Any]
SEARCH, CALL = "search_tools", "call_tool"
_UNCHECKED = {"needs_approval": False, "tool_input_guardrails": None, "output_json_schema": None}


@dataclass(eq=False)
class Answer:
    """What runs for toolrank's own tools, and in place of a tool that has a `refusal`."""

    step: "Step"
    name: str = ""
    refusal: str = ""

    async def __call__(self, context: Any, arguments: str) -> str:
        return self.refusal or await asyncio.to_thread(self.step.answer, self.name, arguments)


class Step:
    plan: Plan

    def __init__(self, planner: Planner, agent: str, tools: list[Tool], context: Any) -> None:
        self.planner, self.agent, self.tools, self.access = planner, agent, tools, planner.access(context)
        self.functions = {_id(tool): tool for tool in tools if isinstance(tool, FunctionTool)}
        # The provider's own search and its programs reach the rest, so those are always declared.
        self.planned = {k: t for k, t in self.functions.items() if not (t.defer_loading or t.allowed_callers)}
        self.ids = {_dotted(tool._tool_namespace, tool.name): id for id, tool in self.functions.items()}
        # What the runner calls toolrank's tools, since the agent's may have their names.
        self.own_names = {name: f"toolrank_{name}" if name in self.ids else name for name in (SEARCH, CALL)}

    def runnable(self) -> list[Tool]:
        """The tools for the runner. A refused one is a stand-in, for which no approval is asked."""
        tools, refusals = [*self.tools], self.planner.refusals(definitions(self.functions), self.access)
        for at, tool in enumerate(tools if refusals else ()):
            if isinstance(tool, FunctionTool) and (refusal := refusals.get(_id(tool))):
                tools[at] = changed(tool, on_invoke_tool=Answer(self, refusal=refusal), **_UNCHECKED)
        own = [FunctionTool(as_, "", {}, Answer(self, name), False) for name, as_ in self.own_names.items()]
        return [*tools, *own]

    def answer(self, name: str, arguments: str) -> str:
        if not hasattr(self, "plan"):  # The run was resumed.
            tools = definitions(self.planned)
            self.plan = self.planner.plan(tools, Conversation(), None, context=self.access, observed=False)
        if (call := self.plan.resolve(name, arguments)).kind == "search":
            return self.planner.search(self.plan, call.arguments).answer
        return call.refusal or f"{call.name} did not run. Call it again."

    def planned_name(self, call: Json) -> str:
        name = _dotted(call.get("namespace"), call["name"])
        return next((own for own, as_ in self.own_names.items() if as_ == name), self.ids.get(name, name))

    def shown_tool(self, entry: Entry) -> FunctionTool:
        tool = changed(self.planned[entry.tool.id], name=entry.name, _tool_namespace=None)
        tool.description, tool.params_json_schema = entry.description, dict(entry.schema)
        tool.strict_json_schema &= entry.schema is entry.tool.input_schema
        return tool

    def shown_item(self, item: Json) -> Json:
        """An item of the application's history, as the model has to read it."""
        item = dict(item)
        data = dict(item.pop("provider_data", None) or {})
        data.pop("toolrank", None)
        if data:
            item["provider_data"] = data
        if self.plan.loading and item.get("type") == "function_call":
            name = self.planned_name(item)
            if item["name"] in self.own_names.values():
                item["name"] = name
            elif name in self.planned:
                item["name"], arguments = self.plan.as_shown(name, item["arguments"])
                item["arguments"] = _text(arguments)
                item.pop("namespace", None)
        return item

    def meant_item(self, item: Any) -> Any:
        """An item of the model's reply, with a call under the name that the runner knows."""
        is_ours = self.plan.loading and item.type == "function_call" and not item.namespace
        if not is_ours or (self.plan.is_plain(item.name) and item.name in self.ids):
            return item
        call = self.plan.resolve(item.name, item.arguments)
        if not call.entry or (call.kind == "refused" and item.name == CALL):
            return item.model_copy(update={"name": self.own_names.get(item.name, item.name)})
        tool = self.planned[call.entry.tool.id]
        namespace = {"namespace": tool._tool_namespace} if tool._tool_namespace else {}
        return item.model_copy(update={"name": tool.name, "arguments": _text(call.arguments), **namespace})


def changed(original: T, **fields: Any) -> T:
    """A shallow copy. `copy.copy` would check a tool's schema again, which is too slow for every call."""
    copy = object.__new__(type(original))
    vars(copy).update(vars(original), **fields)
    return copy


def definitions(tools: dict[str, FunctionTool]) -> list[Json]:
    keys = ("name", "description", "input_schema", "source")
    rows = ((t.name, t.description, t.params_json_schema, id[: -len(t.name) - 1]) for id, t in tools.items())
    return [dict(zip(keys, row, strict=True)) for row in rows]


def _id(tool: FunctionTool) -> str:
    """Its namespace or MCP server is its source, unless the server goes by its command or URL."""
    source = tool._tool_namespace or (tool._tool_origin and tool._tool_origin.mcp_server_name)
    return f"{source}/{tool.name}" if source and re.fullmatch(r"[\w .-]+", source) else tool.name


def _dotted(namespace: str | None, name: str) -> str:
    return f"{namespace}.{name}" if namespace else name


def _text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
