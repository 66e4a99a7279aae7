"""Settings for the proxy, which imports a callback and can pass it nothing."""

import os
from typing import Literal

from pydantic import BaseModel, PositiveInt, ValidationError

import toolrank
from toolrank.adapter.store import open_store
from toolrank.extend import Options, Searcher

_PREFIX = "TOOLRANK_"


class _Settings(BaseModel):
    k: PositiveInt | None = None
    pinned: str = ""
    loading: Literal["native", "dispatch", "bind"] | None = None
    shadow: bool = False
    learn: bool = False
    mode: Literal["hybrid", "keyword", "vector"] | None = None
    store: str | None = None
    url: str | None = None
    require_ready: bool = False


def read_options() -> Options:
    settings = _read_settings()
    return Options(
        retriever=_retriever(settings),
        loading=settings.loading,
        k=settings.k,
        pinned=split_names(settings.pinned),
        shadow=settings.shadow,
        learn=settings.learn,
    )


def read_rollout() -> str:
    return os.environ.get(f"{_PREFIX}ROLLOUT", "")


def split_names(text: str) -> list[str]:
    return text.replace(",", " ").split()


def _read_settings() -> _Settings:
    given = {name: os.environ.get(_PREFIX + name.upper(), "").strip() for name in _Settings.model_fields}
    given |= {name: given[name].lower() for name in ("loading", "mode")}
    try:
        return _Settings.model_validate({name: value for name, value in given.items() if value})
    except ValidationError as error:
        fault = error.errors()[0]
        variable = _PREFIX + str(fault["loc"][0]).upper()
        raise toolrank.UsageError(f"{variable} is {fault['input']!r}. {fault['msg']}") from None


def _retriever(settings: _Settings) -> Searcher | None:
    retriever: Searcher
    # A gateway has no tools to ingest, so nothing else would make its store.
    store = open_store(settings.store, create=True) if settings.store else None
    if settings.url:
        retriever = toolrank.RemoteRetriever(settings.url)
        # The server ranks, but the ledger is kept from this side, in the retriever's `store`.
        vars(retriever)["store"] = store
    elif settings.mode or settings.store or settings.require_ready:
        retriever = toolrank.Retriever(mode=settings.mode or "hybrid", store=store)
    else:
        return None
    if settings.require_ready:
        _check_ready(retriever)
    return retriever


def _check_ready(retriever: Searcher) -> None:
    # Tools arrive with requests, so a stand-in has to put the model to work.
    if retriever.search("Are you ready?", tools=[toolrank.Tool("probe", "Check readiness")]).degraded:
        raise toolrank.EncoderError(
            f"{_PREFIX}REQUIRE_READY is set, and the model is not ready. See the log."
        )
