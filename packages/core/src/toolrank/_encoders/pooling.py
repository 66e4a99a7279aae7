"""How a model's token vectors become one vector for the text."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np

from toolrank._encoders.protocol import Floats
from toolrank._errors import EncoderError

POOLINGS: dict[str, Callable[[Floats], Floats]] = {
    "mean": lambda tokens: tokens.mean(axis=0),
    "first": lambda tokens: tokens[0],
    "last": lambda tokens: tokens[-1],
    "max": lambda tokens: tokens.max(axis=0),
    "weighted": lambda tokens: np.average(tokens, axis=0, weights=np.arange(1, len(tokens) + 1, dtype="f4")),
}
# sentence-transformers' words for them. Dividing by the root of the length changes no direction.
_MODES = {
    "mean": "mean",
    "mean_sqrt_len": "mean",
    "cls": "first",
    "lasttoken": "last",
    "max": "max",
    "weightedmean": "weighted",
}

# A tool's name and first sentence say what it does. Later tokens count for less, or they would drown those.
_LEADING_TOKENS = 20


def pool_tool(tokens: Floats) -> Floats:
    """How the trained model pools a tool."""
    weights = np.minimum(1, _LEADING_TOKENS / np.arange(1, len(tokens) + 1, dtype=np.float32))
    pooled: Floats = np.average(tokens, axis=0, weights=weights)
    return pooled


def read_pooling(path: Path) -> str:
    """The key in `POOLINGS` that a sentence-transformers config asks for, as a word or as flags."""
    try:
        config = json.loads(path.read_bytes())
        flags = [key for key, on in config.items() if on and key.startswith("pooling_mode_")]
        asked = config.get("pooling_mode") or [flag.removeprefix("pooling_mode_") for flag in flags] or "mean"
        modes = [asked] if isinstance(asked, str) else asked
        [pooling] = {_MODES[mode.lower().removesuffix("_tokens").removesuffix("_token")] for mode in modes}
    except (OSError, ValueError, LookupError, AttributeError, TypeError) as error:
        raise EncoderError(f"{path} must be JSON that asks for one pooling of {', '.join(_MODES)}") from error
    return pooling
