"""Putting a Chat Completions stream together, as OpenAI and compatible servers variously send it."""

from collections.abc import Iterable
from typing import Any

from toolrank._dialects.messages import Json, without

# Some servers repeat these in every chunk, so they are not pieces to join.
_WHOLE = ("role", "id", "type", "format")


class StreamedChoice:
    """One choice of a stream, as far as it has arrived."""

    def __init__(self) -> None:
        self.calls: list[Json] = []
        self.finish_reason: str | None = None
        self._fields: Json = {}
        self._positions: dict[int, int] = {}

    @property
    def message(self) -> Json:
        message = {"role": "assistant", **self._fields}
        if message.get("thinking_blocks"):
            message["thinking_blocks"] = _whole_thoughts(message["thinking_blocks"])
        return message | ({"tool_calls": self.calls} if self.calls else {})

    def add(self, choice: Json) -> list[int]:
        """Take in a chunk's choice. Returns the position in `calls` of each piece of a call that it had."""
        delta = choice.get("delta") or {}
        self._fields = joined(self._fields, without(delta, "tool_calls"))
        self.finish_reason = choice.get("finish_reason") or self.finish_reason
        return [self._add_piece(piece) for piece in delta.get("tool_calls") or ()]

    def _add_piece(self, piece: Json) -> int:
        index = piece.get("index")
        position = len(self.calls) - 1 if index is None else self._positions.get(index, -1)
        if position < 0 or _starts_another(self.calls[position], piece, has_index=index is not None):
            position = len(self.calls)
            self.calls.append({})
        if index is not None:
            self._positions[index] = position
        self.calls[position] = joined(self.calls[position], without(piece, "index"))
        return position


def assemble(chunks: Iterable[Json]) -> Json | None:
    """The completion that a whole stream spells out, or None if it broke off."""
    choices: dict[int, StreamedChoice] = {}
    usage = None
    for chunk in chunks:
        usage = chunk.get("usage") or usage
        for choice in chunk.get("choices") or ():
            choices.setdefault(choice.get("index") or 0, StreamedChoice()).add(choice)
    if not choices or not all(choice.finish_reason for choice in choices.values()):
        return None
    whole = [
        {"index": index, "message": choice.message, "finish_reason": choice.finish_reason}
        for index, choice in sorted(choices.items())
    ]
    return {"choices": whole, "usage": usage}


def joined(whole: Any, piece: Any, key: str = "") -> Any:
    """A value with its next piece added."""
    if isinstance(whole, dict) and isinstance(piece, dict):
        return {name: joined(whole.get(name), piece.get(name), name) for name in whole | piece}
    if key == "name" and whole == piece:
        return whole
    if {type(whole), type(piece)} in ({str}, {list}) and key not in _WHOLE:
        return whole + piece
    return whole or piece


def _starts_another(call: Json, piece: Json, *, has_index: bool) -> bool:
    """Whether a piece is of a new call. Some servers give no index, or the same one to every call."""
    function, so_far = piece.get("function") or {}, call.get("function") or {}
    if not function.get("name"):
        return False
    if piece.get("id") and call.get("id"):
        return bool(piece["id"] != call["id"])
    arguments = function.get("arguments") or ""
    if has_index or not (so_far.get("arguments") or "").endswith("}"):
        return False
    return arguments.startswith("{") if arguments else function["name"] != so_far.get("name")


def _whole_thoughts(pieces: list[Json]) -> list[Json]:
    """LiteLLM streams a thinking block of Claude's in pieces, of which the last has the signature."""
    blocks: list[Json] = []
    for piece in pieces:
        is_open = blocks and blocks[-1].get("type") == piece.get("type") == "thinking"
        if is_open and not blocks[-1].get("signature"):
            # The signed piece may repeat the whole text.
            repeats = piece.get("signature") and piece.get("thinking") == blocks[-1].get("thinking")
            blocks[-1] = piece if repeats else joined(blocks[-1], piece)
        else:
            blocks.append(piece)
    return blocks
