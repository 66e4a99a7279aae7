"""The `tool_retriever` of any LlamaIndex agent. It is told the last user message and nothing else."""

import asyncio
from collections.abc import Iterable
from typing import Any, Unpack

from llama_index.core import Settings
from llama_index.core.callbacks import CallbackManager
from llama_index.core.objects import ObjectRetriever, SimpleToolNodeMapping
from llama_index.core.postprocessor.types import BaseNodePostprocessor
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeWithScore, QueryBundle, QueryType, TextNode
from llama_index.core.tools import BaseTool, ToolOutput
from llama_index.core.workflow import Context

from toolrank import UsageError
from toolrank.extend import Capabilities, Conversation, Options, Plan, Planner, Shown
from toolrank_llamaindex._tools import JsonMetadata, Relay, Tools, for_strict_llm
from toolrank_llamaindex._toolset import HANDOFF, Toolset


class ToolRetriever(ObjectRetriever[BaseTool]):
    """Gives an agent the best of `tools` for the last user message, and a search for the rest.

    `tools` are LlamaIndex tools and functions, or a `Toolbox`. For a conversation whose later messages
    lean on earlier ones, use `ToolSearchAgent`.
    """

    def __init__(
        self,
        tools: Tools,
        *,
        node_postprocessors: Iterable[BaseNodePostprocessor] | None = None,
        callback_manager: CallbackManager | None = None,
        **options: Unpack[Options],
    ) -> None:
        if options.get("learn"):
            raise UsageError("A tool_retriever never sees a call's result. To learn, use ToolSearchAgent")
        self._toolset = toolset = Toolset(tools, Planner(**options))
        # With no state, what a search finds could never join the list.
        self._route = Capabilities(searches=options.get("loading") != "bind")
        self._by_name = {tool.metadata.name: tool for tool in (*toolset.given, *toolset.tools.values())}
        super().__init__(
            _NodeRetriever(toolset, self._route, callback_manager or Settings.callback_manager),
            SimpleToolNodeMapping(list(toolset.tools.values())),
            list(node_postprocessors or ()),
        )

    def prepare(self) -> None:
        """Load the model and build the vectors now, or raise `EncoderError`. For start-up."""
        self._toolset.prepare()

    def retrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        query = str_or_query_bundle if isinstance(str_or_query_bundle, str) else str_or_query_bundle.query_str
        toolset, plan = self._toolset, self._standing_plan()
        # Asked for `dispatch`, the planner would preload inside the messages, which are out of reach.
        is_fixed = plan.loading and toolset.planner.options.get("loading") == "dispatch"
        # A retriever is not told whether the LLM is strict.
        definitions = plan.own_tools if is_fixed else map(for_strict_llm, plan.own_tools)
        own = [Relay(JsonMetadata(definition), self._answer) for definition in definitions]
        # To run a call, the agent asks again with the bare name. That is no search, and must not miss.
        named = [self._named(query, plan)] if query in self._by_name else []
        is_call = named or query in (HANDOFF, *(tool.metadata.name for tool in own))
        chosen = [] if is_call or is_fixed else super().retrieve(str_or_query_bundle)
        if plan.loading:
            return _unique([*named, *chosen, *(toolset.tools[entry.name] for entry in plan.listed), *own])
        if toolset.planner.shadow:
            return [*named] if named and isinstance(named[0], Relay) else toolset.everything()
        kept = _kept(plan)
        if not named:
            # A postprocessor may have cut the list.
            pinned = {name for pattern in toolset.planner.pinned for name in toolset.roster.matching(pattern)}
            kept = [name for name in kept if name in pinned]
        return _unique([*chosen, *(toolset.tools[name] for name in kept), *named])

    async def aretrieve(self, str_or_query_bundle: QueryType) -> list[BaseTool]:
        # The base class would run the postprocessors on the event loop.
        return await asyncio.to_thread(self.retrieve, str_or_query_bundle)

    def _standing_plan(self) -> Plan:
        """What is shown whatever the message is. Nothing is ranked for it."""
        planner, roster = self._toolset.planner, self._toolset.roster
        access = planner.access()
        opened = Shown(directory=roster.directory(access.allow), coverage=roster.coverage(access.allow))
        return planner.plan(roster, Conversation(), opened, self._route, context=access, observed=False)

    def _named(self, name: str, plan: Plan) -> BaseTool:
        """The tool of that name or, if the access filter refuses it, one that says so."""
        if plan.resolve(name, {}).kind != "refused":
            return self._by_name[name]
        stand_in = {"name": name, "description": "Not permitted.", "input_schema": {"type": "object"}}
        return Relay(JsonMetadata(stand_in), self._answer)

    async def _answer(self, name: str, arguments: dict[str, Any], ctx: Context | None) -> ToolOutput:
        return await self._toolset.answer(await asyncio.to_thread(self._standing_plan), name, arguments, ctx)


class _NodeRetriever(BaseRetriever):
    """The selection as nodes, for instrumentation and postprocessors."""

    def __init__(self, toolset: Toolset, route: Capabilities, callback_manager: CallbackManager) -> None:
        super().__init__(callback_manager)
        self._toolset, self._route = toolset, route

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        roster, conversation = self._toolset.roster, Conversation()
        conversation.user(query_bundle.query_str)
        plan = self._toolset.planner.plan(roster, conversation, None, self._route)
        scores = {hit.tool.id: hit.score for hit in plan.hits or ()}
        nodes = []
        for name in plan.shown["names"] if plan.selection else _kept(plan):
            tool = roster.entries[name].tool
            node = TextNode(id_=tool.id, text=f"{name}: {tool.description}", metadata={"name": name})
            nodes.append(NodeWithScore(node=node, score=scores.get(tool.id, 1.0)))
        return nodes

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


def _kept(plan: Plan) -> list[str]:
    """The names in a list that is sent whole."""
    dropped = {entry.name for entry in plan.dropped}
    return [name for name in plan.roster.entries if name not in dropped]


def _unique(tools: Iterable[BaseTool]) -> list[BaseTool]:
    return list({tool.metadata.name: tool for tool in tools}.values())
