"""The event streams of several Responses rounds, joined into one."""

from collections.abc import Callable
from itertools import count

from toolrank._dialects.messages import Json

ENDINGS = ("response.completed", "response.incomplete", "response.failed")
_OPENINGS = ("response.created", "response.queued", "response.in_progress")
_ADDED, ITEM_DONE = "response.output_item.added", "response.output_item.done"
_SILENT_ITEMS = ("reasoning", "tool_search_call", "tool_search_output")


class JoinedStream:
    """Each method takes what a round produced, and returns the events to pass on.

    Items go on as they arrive, until one that is not `plain`. That and the rest of its round wait for the
    round's end. A stream keeps one response id throughout, and the best one is the last round's, which OpenAI
    can continue from. So events also wait, and `id` is None, until there is something to show.
    """

    def __init__(self, is_plain: Callable[[Json], bool]) -> None:
        self._is_plain = is_plain
        self.id: str | None = None
        self._opening: dict[str, Json] = {}
        self._waiting: list[Json] = []
        self._held: list[Json] = []
        self._numbers = count()

    def feed(self, event: Json, offset: int) -> list[Json]:
        """`offset` is how many of the caller's items came before this round."""
        if event.get("type") in _OPENINGS:
            self._opening[event["type"]] = event
            return []
        if "output_index" not in event:
            return self._pass_on([event])
        if self._held or ("item" in event and not self._is_plain(event["item"])):
            self._held.append(event)
            return []
        return self._pass_on([{**event, "output_index": event["output_index"] + offset}])

    def end_round(
        self, given: list[Json], places: list[int | None], output: list[Json], answers: int
    ) -> list[Json]:
        """The round's `given` items have these `places` in `output`, which ends with some `answers`."""
        events: list[Json] = []
        held, self._held = self._held, []
        for event in held:
            index = event["output_index"]
            if index >= len(places) or (place := places[index]) is None:
                continue
            if output[place] is given[index]:
                events.append({**event, "output_index": place})
            elif event["type"] == _ADDED:
                events += _item_events(output[place], place)
        for place in range(len(output) - answers, len(output)):
            events += _item_events(output[place], place)
        return self._pass_on(events)

    def end(self, ending: Json | None, response: Json) -> list[Json]:
        """A stream that broke off has no `ending`, and gets none."""
        self._waiting += [{**ending, "response": response}] if ending else []
        return self._release()

    def _pass_on(self, events: list[Json]) -> list[Json]:
        self._waiting += events
        is_silent = all((event.get("item") or {}).get("type") in _SILENT_ITEMS for event in events)
        return [] if self.id is None and is_silent else self._release()

    def _release(self) -> list[Json]:
        events, self._waiting = self._waiting, []
        if self.id is None and self._opening:
            events = [*self._opening.values(), *events]
            self.id = events[0]["response"].get("id") or ""
        return [{**event, "sequence_number": next(self._numbers)} for event in events]


def _item_events(item: Json, index: int) -> list[Json]:
    """The events of an item that arrives whole."""
    added, done = ({"type": kind, "output_index": index, "item": item} for kind in (_ADDED, ITEM_DONE))
    if item["type"] != "function_call":
        return [added, done]
    where = {"item_id": item.get("id"), "output_index": index}
    whole = {"name": item["name"], "arguments": item["arguments"]}
    return [
        {**added, "item": {**item, "arguments": "", "status": "in_progress"}},
        {"type": "response.function_call_arguments.delta", **where, "delta": item["arguments"]},
        {"type": "response.function_call_arguments.done", **where, **whole},
        done,
    ]
