"""Protocols without I/O: generators that yield effects, and the few lines that drive them.

A protocol yields `Emit(item)` to hand an item to whoever iterates it, uses `yield from blocking(...)` for
work that must stay off the event loop, and yields anything else to have the driver's `perform` carry it
out. The outcome is sent back in, or raised at the `yield`.
"""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import aclosing, closing
from dataclasses import dataclass
from functools import partial
from typing import Any, ParamSpec, TypeAlias, TypeVar, cast

T = TypeVar("T")
P = ParamSpec("P")
Steps: TypeAlias = Generator[Any, Any, T]


@dataclass(frozen=True, slots=True)
class Emit:
    item: Any


@dataclass(frozen=True, slots=True)
class _Blocking:
    work: Callable[[], Any]


def blocking(work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> Steps[T]:
    """Call `work`: in place under a sync driver, in a thread under an async one."""
    return cast(T, (yield _Blocking(partial(work, *args, **kwargs))))


def iterate(steps: Steps[Any], perform: Callable[[Any], Any]) -> Generator[Any, None, None]:
    """What the protocol emits. Closing the iterator closes the protocol."""
    with closing(steps):
        resume: Callable[[], Any] = partial(next, steps)
        while (effect := _advance(resume)) is not _DONE:
            if isinstance(effect, Emit):
                yield effect.item
                resume = partial(next, steps)
                continue
            try:
                outcome = effect.work() if isinstance(effect, _Blocking) else perform(effect)
                resume = partial(steps.send, outcome)
            except Exception as error:
                resume = partial(steps.throw, error)


async def aiterate(steps: Steps[Any], perform: Callable[[Any], Awaitable[Any]]) -> AsyncGenerator[Any, None]:
    with closing(steps):
        resume: Callable[[], Any] = partial(next, steps)
        while (effect := _advance(resume)) is not _DONE:
            if isinstance(effect, Emit):
                yield effect.item
                resume = partial(next, steps)
                continue
            try:
                pending = asyncio.to_thread(effect.work) if isinstance(effect, _Blocking) else perform(effect)
                resume = partial(steps.send, await pending)
            except Exception as error:
                resume = partial(steps.throw, error)


def drive(steps: Steps[T], perform: Callable[[Any], Any]) -> T:
    """What the protocol returns. Anything it emits is dropped."""
    *_, result = iterate(_emit_result(steps), perform)
    return cast(T, result)


async def adrive(steps: Steps[T], perform: Callable[[Any], Awaitable[Any]]) -> T:
    async with aclosing(aiterate(_emit_result(steps), perform)) as items:
        return cast(T, [item async for item in items][-1])


_DONE = object()


def _advance(resume: Callable[[], Any]) -> Any:
    try:
        return resume()
    except StopIteration:
        return _DONE


def _emit_result(steps: Steps[Any]) -> Steps[None]:
    yield Emit((yield from steps))
