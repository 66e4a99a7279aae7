"""Choosing an encoder by a line of text, from the command line or the environment."""

import os
import re
from functools import lru_cache

from toolrank._encoders.onnx import OnnxEncoder
from toolrank._encoders.protocol import Encoder
from toolrank._encoders.remote import RemoteEncoder
from toolrank._encoders.sentence_transformer import SentenceTransformerEncoder

_SETTINGS = ("TOOLRANK_QUERY_PREFIX", "TOOLRANK_TOOL_PREFIX", "TOOLRANK_ENCODER_API_KEY", "TOOLRANK_MODEL")


def choose_encoder(spec: str | None = None) -> Encoder:
    """The one that `spec` names, or else `TOOLRANK_ENCODER`, or else the default."""
    spec = (spec or os.environ.get("TOOLRANK_ENCODER", "")).strip()
    return _shared(spec, *(os.environ.get(name, "") for name in _SETTINGS))


@lru_cache(maxsize=4)
def _shared(spec: str, query_prefix: str, tool_prefix: str, key: str, _folder: str) -> Encoder:
    """One copy of a model serves every retriever in the process that has the same settings."""
    if not spec:
        return OnnxEncoder()
    if endpoint := re.fullmatch(r"(.+?)@(https?://.+)", spec):
        return RemoteEncoder(
            endpoint[1], base_url=endpoint[2], api_key=key, query_prefix=query_prefix, tool_prefix=tool_prefix
        )
    kind = SentenceTransformerEncoder if spec.startswith("st:") else OnnxEncoder
    return kind(spec.removeprefix("st:"), query_prefix=query_prefix, tool_prefix=tool_prefix)
