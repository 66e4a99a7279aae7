"""Options that several commands share, and the retriever they describe."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import toolrank
from toolrank._cli.terminal import progress
from toolrank._errors import EncoderError, UsageError

if TYPE_CHECKING:
    from toolrank._encoders.protocol import Encoder
    from toolrank._retriever import Retriever
    from toolrank._store import Store
    from toolrank._tool import Tool

DEFAULT_STORE = ".toolrank"

FromOption = Annotated[
    list[Path] | None,
    typer.Option("--from", help="A tool file, OpenAPI spec, folder of them, or MCP config. May be repeated."),
]
StoreOption = Annotated[
    str | None,
    typer.Option("--store", envvar="TOOLRANK_STORE", help="A store's folder, or a postgresql:// URL."),
]
ModeOption = Annotated[
    Literal["hybrid", "keyword", "vector"],
    typer.Option("--mode", case_sensitive=False, help="Rank by keywords, by meaning, or by both."),
]
EncoderOption = Annotated[
    str | None,
    typer.Option(
        "--encoder",
        envvar="TOOLRANK_ENCODER",
        help="An ONNX model's hub name or folder, st:MODEL (sentence-transformers), or MODEL@URL.",
    ),
]
RerankerOption = Annotated[
    str | None, typer.Option("--reranker", help="A cross-encoder's hub name or folder.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


@dataclass(frozen=True)
class RetrieverOptions:
    """The options that say which tools a command ranks, and how."""

    paths: FromOption = None
    store: StoreOption = None
    mode: ModeOption = "hybrid"
    encoder: EncoderOption = None
    reranker: RerankerOption = None

    @classmethod
    def added_to(cls, command: Callable[..., None]) -> Callable[..., None]:
        """Give a command these options, gathered in its first parameter. Typer has no groups of options."""
        shared = signature(cls).parameters
        parameters = [*shared.values(), *list(signature(command).parameters.values())[1:]]

        @wraps(command)
        def spread(**given: Any) -> None:
            command(cls(**{name: given.pop(name) for name in shared}), **given)

        spread.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
        spread.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return spread

    def location(self) -> str | None:
        """Where the store is, if one is to be read."""
        return self.store or default_store(self.paths)

    def retriever(self, store: "str | Store | None", tools: "Sequence[Tool]" = ()) -> "Retriever":
        second_look = toolrank.Reranker(self.reranker) if self.reranker else None
        return toolrank.Retriever(
            tools, mode=self.mode, encoder=read_encoder(self.encoder), reranker=second_look, store=store
        )


def default_store(paths: Sequence[Path] | None) -> str | None:
    """The store to read when none was named: none beside files, or else the one that `ingest` writes."""
    if paths:
        return None
    if not Path(DEFAULT_STORE).is_dir():
        raise UsageError("There are no tools. Give --from PATH, or --store after `toolrank ingest`.")
    return DEFAULT_STORE


def open_retriever(
    paths: Sequence[Path] | None,
    store: "str | Store | None" = None,
    mode: Literal["hybrid", "keyword", "vector"] = "hybrid",
    encoder: str | None = None,
    reranker: str | None = None,
) -> "Retriever":
    """A retriever over the files and the store, with its vectors ready."""
    from toolrank._retriever import Workings

    store = store or default_store(paths)
    tools = [tool for path in paths or () for tool in toolrank.load_tools(path)]
    retriever = RetrieverOptions(mode=mode, encoder=encoder, reranker=reranker).retriever(store, tools)
    try:
        with progress("Encoding") as report:
            retriever.prepare(progress=report)
    except EncoderError as error:
        # Someone who chose an encoder wants its ranking, or to hear why not.
        if encoder or mode == "vector":
            raise
        Workings.of(retriever).builder.failed(error)
    return retriever


def read_encoder(spec: str | None) -> "Encoder":
    from toolrank._encoders.choice import choose_encoder

    return choose_encoder(spec)
