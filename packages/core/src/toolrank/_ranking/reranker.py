"""A cross-encoder that takes a second look at the best few tools."""

import logging
import threading
from collections.abc import Sequence

import numpy as np

from toolrank._encoders.protocol import Floats
from toolrank._errors import EncoderError, needs_extra
from toolrank._forks import forks_wait
from toolrank._ranking.text import summary
from toolrank._tool import Tool

logger = logging.getLogger("toolrank")


class Reranker:
    """A sentence-transformers cross-encoder by hub name or folder. It is loaded at once."""

    def __init__(
        self, model: str = "cross-encoder/ms-marco-MiniLM-L6-v2", *, revision: str | None = None
    ) -> None:
        with needs_extra("sentence-transformers"):
            from sentence_transformers import CrossEncoder
        try:
            self._model = CrossEncoder(model, revision=revision, max_length=256)
        except Exception as error:
            raise EncoderError(f"The reranker {model} cannot be loaded: {error}") from error
        # Its tokenizer cannot be shared between threads.
        self._lock = threading.Lock()
        self._warned = False

    def _scores(self, query: str, tools: Sequence[Tool]) -> Floats | None:
        pairs = [(query, summary(tool)) for tool in tools]
        try:
            with forks_wait(), self._lock:
                logits = self._model.predict(
                    pairs, activation_fn=lambda logits: logits, show_progress_bar=False
                )
        except Exception as error:
            if not self._warned:
                logger.warning("The reranker failed, so the first ranking stands. %s", error)
            self._warned = True
            return None
        return np.asarray(logits, np.float32)
