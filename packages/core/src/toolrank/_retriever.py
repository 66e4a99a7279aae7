"""Finding the tools that a request needs."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias, Unpack, get_args

from toolrank._catalogue import Catalogue
from toolrank._encoders.choice import choose_encoder
from toolrank._encoders.embedder import Embedder, Meaning, Progress
from toolrank._encoders.protocol import Encoder
from toolrank._errors import EncoderError, UsageError
from toolrank._hits import Hits
from toolrank._learning.memory import Memory
from toolrank._ranking.builder import Builder, Embeddable
from toolrank._ranking.index import Index
from toolrank._ranking.indexes import Indexes
from toolrank._ranking.request import Request, read_request
from toolrank._ranking.reranker import Reranker
from toolrank._ranking.search import find, gather
from toolrank._searcher import SearchOptions, ToolLike, check_search
from toolrank._shorten import shorten
from toolrank._sources.shapes import as_tool
from toolrank._storage import MAX_EXAMPLE_CHARACTERS, Example
from toolrank._store import Store, open_store
from toolrank._tool import Tool

Mode: TypeAlias = Literal["hybrid", "keyword", "vector"]

# How long a search that must not wait gives an encoder to answer.
QUERY_TIMEOUT_SECONDS = 2.0


class Retriever:
    """Ranks tools for a request. Every method is safe to call from any thread.

    `tools` are `Tool` objects, functions, or MCP, Claude and OpenAI definitions. With `store`, a folder
    or a PostgreSQL URL, the store's tools are searched too, later ingests are followed, and what is
    learnt is kept. Nothing is loaded or encoded before the first search, or `prepare`.
    """

    def __init__(
        self,
        tools: Iterable[ToolLike] = (),
        *,
        mode: Mode = "hybrid",
        encoder: Encoder | None = None,
        reranker: Reranker | None = None,
        store: str | os.PathLike[str] | Store | None = None,
    ) -> None:
        if mode not in get_args(Mode):
            raise UsageError(f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        if encoder is not None and (isinstance(encoder, str) or not hasattr(encoder, "encode")):
            raise UsageError(f"encoder must be an Encoder, such as OnnxEncoder(name), not {encoder!r}")
        if reranker is not None and not isinstance(reranker, Reranker):
            raise UsageError(f"reranker must be a Reranker, such as Reranker(name), not {reranker!r}")
        self.store = None if store is None else open_store(store)
        self._mode, self._reranker = mode, reranker
        self._builder = Builder(Embedder(choose_encoder() if encoder is None else encoder, self.store))
        self._memory = Memory(self.store)
        self._catalogue = Catalogue(self.store, self._memory)
        self._indexes = Indexes()
        self.add(tools)

    @property
    def tools(self) -> list[Tool]:
        self._catalogue.follow_store(wait=True)
        return self._catalogue.tools()

    def add(self, tools: Iterable[ToolLike]) -> None:
        """Add tools, replacing any that have the same ids. Only text that is new will be encoded."""
        if isinstance(tools, (str, os.PathLike, Mapping)) or not isinstance(tools, Iterable):
            raise UsageError(f"Pass a list of tools, not a {type(tools).__name__}. load_tools reads files.")
        self._catalogue.add(map(as_tool, tools))

    def remove(self, ids: Iterable[str]) -> None:
        self._catalogue.remove(_listed(ids))

    def prepare(
        self, tools: Sequence[ToolLike] | None = None, progress: Progress | None = None, *, wait: bool = True
    ) -> None:
        """Load the model and build the vectors now, or raise `EncoderError`. For start-up.

        `tools` is a list that searches will pass. `progress(done, total)` is called while encoding.
        With `wait=False` the work only starts, in the background, and a failure is logged.
        """
        _, index = self._index_of(tools, wait=wait)
        parts: list[Embeddable] = [index, index.examples, *self._memory.lessons(""), *self._memory.heads("")]
        if self._mode == "keyword":
            return
        if wait:
            self._builder.build(parts, progress)
            self._builder.worked()
        else:
            self._builder.start(parts)

    def search(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits:
        """The best `k` tools or, without `k`, as many as the request needs. Named tools come first."""
        check_search(query, k, options)
        wait = options.get("wait", True)
        tools, index = self._index_of(options.get("tools"), wait=wait)
        if not tools or not query.strip():
            return Hits()
        request, caller = read_request(query, index.outlines.in_names), options.get("caller", "")
        lessons, heads = [index.examples, *self._memory.lessons(caller)], self._memory.heads(caller)
        meaning = self._meaning(request, index, [*lessons, *heads], wait=wait)
        head = next((head.change for head in heads if head.change is not None), None)
        evidence = gather(
            index, request, meaning, lessons, head, keywords=not meaning or self._mode == "hybrid"
        )
        named = index.names.find(request.typed)
        hits = find(tools, index, evidence, named, k, options, self._reranker)
        return hits if meaning or self._mode == "keyword" else replace(hits, degraded=True)

    async def asearch(self, query: str, k: int | None = None, **options: Unpack[SearchOptions]) -> Hits:
        """`search`, off the event loop."""
        import asyncio

        return await asyncio.to_thread(self.search, query, k, **options)

    def learn(
        self, request: str, tool_ids: Iterable[str], *, caller: str = "", from_use: bool = False
    ) -> None:
        """Have requests like this one find these tools, from the next search on.

        With `caller`, only that caller's searches change. Examples `from_use` are held to tighter
        bounds, never push out taught ones, and may be of tools that only a request carried.
        """
        if not isinstance(request, str) or not request.strip():
            raise UsageError("learn takes the text of a request, and a list of tool ids")
        ids, caller = _listed(tool_ids), caller or ""
        if not from_use:
            ids = list(map(self._index_of(None, wait=True)[1].resolve, ids))
        text = shorten(request, MAX_EXAMPLE_CHARACTERS)
        self._memory.add([Example(text, id, caller, "use" if from_use else "taught") for id in ids])

    def _index_of(self, tools: Sequence[ToolLike] | None, *, wait: bool) -> tuple[Sequence[Tool], Index]:
        self._catalogue.follow_store(wait=wait)
        if tools is not None:
            return self._indexes.of(tools)
        index = self._catalogue.index()
        return index.tools, index

    def _meaning(
        self, request: Request, index: Index, learnt: Sequence[Embeddable], *, wait: bool
    ) -> Meaning | None:
        """The request's vectors, or None if it must be ranked by keywords."""
        insist = wait and self._mode == "vector"
        if self._mode == "keyword" or (self._builder.resting and not insist):
            return None
        try:
            if wait:
                self._builder.build([index, *learnt])
            elif self._builder.ready_soon([index]):
                self._builder.ready_soon(learnt)
            else:
                return None
            meaning = self._builder.embedder.meaning(
                request.text, request.spans, None if wait else QUERY_TIMEOUT_SECONDS
            )
        except EncoderError as error:
            if insist:
                raise
            self._builder.failed(error)
            return None
        self._builder.worked()
        return meaning


@dataclass(frozen=True)
class Workings:
    """What toolrank's own commands need of a retriever, beyond what users do."""

    index: Index
    """Of the retriever's own tools, as they are now. It has vectors once the retriever is prepared."""
    builder: Builder
    memory: Memory

    @classmethod
    def of(cls, retriever: Retriever) -> "Workings":
        return cls(retriever._catalogue.index(), retriever._builder, retriever._memory)


def _listed(ids: Iterable[str]) -> list[str]:
    listed = list(ids) if isinstance(ids, Iterable) and not isinstance(ids, str) else [ids]
    for id in listed:
        if not isinstance(id, str):
            raise UsageError(f"A tool's id is a string, such as tool.id, not {type(id).__name__}")
    return listed
