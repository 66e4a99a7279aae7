"""`toolrank search`."""

from collections.abc import Callable, Sequence
from typing import Annotated

import typer

from toolrank._cli.options import (
    EncoderOption,
    FromOption,
    JsonOption,
    ModeOption,
    RerankerOption,
    StoreOption,
    open_retriever,
)
from toolrank._cli.terminal import show, show_json, show_table
from toolrank._collector import collector_paused
from toolrank._errors import UsageError
from toolrank._hits import Hits
from toolrank._tool import Tool


@collector_paused()
def search(
    text: Annotated[str, typer.Argument(help="The request, in plain words.")],
    paths: FromOption = None,
    store: StoreOption = None,
    k: Annotated[int | None, typer.Option("-k", min=1, help="How many. By default, as many as fit.")] = None,
    sources: Annotated[
        list[str] | None, typer.Option("--source", help="Only this source. May be repeated.")
    ] = None,
    why: Annotated[bool, typer.Option("--why", help="Show why each tool matched.")] = False,
    why_not: Annotated[
        str | None,
        typer.Option("--why-not", metavar="TOOL", help="Show where this tool ranked, and what beat it."),
    ] = None,
    mode: ModeOption = "hybrid",
    encoder: EncoderOption = None,
    reranker: RerankerOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show the tools that a request needs."""
    if not text.strip():
        raise UsageError("The request is empty")
    retriever = open_retriever(paths, store, mode, encoder, reranker)
    tools = retriever.tools
    known = {tool.source for tool in tools}
    if unknown := set(sources or ()) - known:
        raise UsageError(f"There is no source {min(unknown)!r}. There are: {', '.join(sorted(known)[:20])}")
    hits = retriever.search(text, k, sources=sources)
    if why_not is not None:
        searched = [tool for tool in tools if not sources or tool.source in sources]
        _explain(why_not, searched, hits, lambda k: retriever.search(text, k, sources=sources), as_json)
    elif as_json:
        show_json(
            [
                {
                    "id": hit.tool.id,
                    "name": hit.tool.name,
                    "source": hit.tool.source,
                    "score": round(hit.score, 4),
                }
                for hit in hits
            ]
        )
    else:
        _show(hits, sum(not sources or tool.source in sources for tool in tools), why)


def _show(hits: Hits, searched: int, why: bool) -> None:
    if not hits:
        show(f"None of {searched:,} tools matches.")
        return
    rows = (
        (hit.tool.id, f"{hit.score:.2f}", hit.why if why else _gist(hit.tool.description)) for hit in hits
    )
    show_table(["tool", "score", "why" if why else "description"], rows)
    whole = hits.tokens_saved + sum(tool.tokens for tool in hits.tools)
    share = hits.tokens_saved * 100 // whole
    show(f"\n{len(hits)} of {searched:,} tools: about {hits.tokens_saved:,} tokens saved ({share}%).")
    if hits.weak:
        show("The best match is weak: there may be no tool for this.")


def _explain(
    name: str, tools: Sequence[Tool], hits: Hits, best: Callable[[int], Hits], as_json: bool
) -> None:
    # Imported here, to keep a plain search's start-up short.
    from toolrank._calls.lookup import find_tool
    from toolrank._check.why_not import why_not

    answer = why_not(find_tool(name.strip(), tools), hits, best)
    if as_json:
        show_json(answer.to_dict())
        return
    show(f"{answer.tool.id}: {answer.verdict}")
    if answer.why:
        show(f"It matched by {answer.why}")
    if answer.ahead:
        show()
        show_table(["ahead of it", "why"], ((hit.tool.id, hit.why) for hit in answer.ahead))
    if answer.advice:
        show("\nWhat to do:")
    for advice in answer.advice:
        show(f"- {advice}")


def _gist(description: str) -> str:
    line = " ".join(description[:500].split())
    return line if len(line) <= 70 else f"{line[:67]}..."
