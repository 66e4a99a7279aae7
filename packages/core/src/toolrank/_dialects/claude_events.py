"""Claude's stream events: putting a message together from them, and taking a block apart into them."""

from collections import defaultdict

from toolrank._dialects.messages import Json, json_text
from toolrank._planner.conversation import parse_arguments


def assemble(events: list[Json]) -> Json:
    """The message that a whole stream spells out."""
    message: Json = {}
    blocks: dict[int, Json] = {}
    deltas: dict[int, list[Json]] = defaultdict(list)
    for event in events:
        if event["type"] == "message_start":
            message = event["message"]
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = event["content_block"]
        elif event["type"] == "content_block_delta":
            deltas[event["index"]].append(event["delta"])
        elif event["type"] == "message_delta":
            # These counts are totals so far, and those that have not changed may be left out.
            counts = {key: count for key, count in (event.get("usage") or {}).items() if count is not None}
            message = {**message, **event["delta"], "usage": (message.get("usage") or {}) | counts}
    return {**message, "content": [_filled(block, deltas[index]) for index, block in blocks.items()]}


def block_events(block: Json, index: int) -> list[Json]:
    """A call's input comes as a delta, and any other block whole, as hosted search streams them."""
    start = {"type": "content_block_start", "index": index, "content_block": block}
    stop = {"type": "content_block_stop", "index": index}
    if "input" not in block:
        return [start, stop]
    delta = {"type": "input_json_delta", "partial_json": json_text(block["input"])}
    start["content_block"] = {**block, "input": {}}
    return [start, {"type": "content_block_delta", "index": index, "delta": delta}, stop]


def _filled(block: Json, deltas: list[Json]) -> Json:
    pieces: dict[str, list[str]] = defaultdict(list)
    for delta in deltas:
        for key, piece in delta.items():
            if key != "type" and isinstance(piece, str):
                pieces[key].append(piece)
    filled = {**block, **{key: "".join(parts) for key, parts in pieces.items()}}
    if arguments := filled.pop("partial_json", None):
        filled["input"] = parse_arguments(arguments) or {}
    if citations := [delta["citation"] for delta in deltas if "citation" in delta]:
        filled["citations"] = citations
    return filled
