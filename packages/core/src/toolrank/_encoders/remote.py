"""An encoder behind an OpenAI-compatible embeddings endpoint."""

import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from toolrank._encoders.protocol import Floats
from toolrank._errors import EncoderError, RemoteError, UsageError
from toolrank._forks import reset_now_and_after_fork
from toolrank._shorten import shorten

# Servers refuse a whole batch for one text past the model's length, each in its own words.
_MAY_BE_TOO_LONG = re.compile(r" answered (?:400|413|422|500:.*(?:too large|too long|length))", re.DOTALL)
_SHORT_ENOUGH = 128


class RemoteEncoder:
    """A model served by vLLM, Ollama, OpenAI or the like. `base_url` usually ends in `/v1`.

    `query_prefix` carries the instruction that models such as Qwen3-Embedding want before a request.
    """

    def __init__(
        self,
        model: str,
        *,
        base_url: str,
        api_key: str | None = None,
        query_prefix: str = "",
        tool_prefix: str = "",
        batch_size: int = 32,
        timeout: float = 60.0,
    ) -> None:
        from toolrank import _endpoint

        if batch_size < 1:
            raise UsageError(f"batch_size must be at least 1, not {batch_size}")
        self._model, self._batch_size = model, batch_size
        self._prefixes = {True: query_prefix, False: tool_prefix}
        url = f"{base_url.rstrip('/')}/embeddings"
        self._address = _endpoint.public_url(url)
        self._connect = partial(_endpoint.client, api_key, timeout)
        self._send = partial(_endpoint.post_json, url=url)
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        # On a connection shared with its parent, a forked worker would read the other's answers.
        self._client = self._connect()

    @property
    def name(self) -> str:
        # Servers reuse names such as "default", so the address is part of a model's identity.
        return f"remote:{self._address}:{self._model}:{':'.join(self._prefixes.values())}"

    def encode(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        inputs = [text.encode(errors="replace").decode() for text in texts]
        starts = range(0, len(inputs), self._batch_size)
        batches = (self._fitted(inputs[start : start + self._batch_size], query) for start in starts)
        return np.array([row for batch in batches for row in batch], np.float32)

    def _fitted(self, texts: list[str], query: bool) -> list[list[float]]:
        """A refused batch is halved until the long text is alone, and then that text until it fits."""
        try:
            # OpenAI refuses an empty text.
            return self._post([self._prefixes[query] + text or " " for text in texts])
        except EncoderError as error:
            if not _MAY_BE_TOO_LONG.search(str(error)) or max(map(len, texts)) <= _SHORT_ENOUGH:
                raise
        if half := len(texts) // 2:
            return self._fitted(texts[:half], query) + self._fitted(texts[half:], query)
        length = len(texts[0]) // 2
        return self._fitted([shorten(texts[0], length) if query else texts[0][:length]], query)

    def _post(self, inputs: list[str]) -> list[list[float]]:
        body = {"model": self._model, "input": inputs, "encoding_format": "float"}
        try:
            rows = self._send(self._client, body=body)["data"]
            by_index = {row.get("index", position): row["embedding"] for position, row in enumerate(rows)}
            return [by_index[position] for position in range(len(inputs))]
        except RemoteError as error:
            raise EncoderError(str(error)) from None
        except (AttributeError, KeyError, TypeError):
            raise EncoderError(f"{self._address} did not send one embedding per text") from None
