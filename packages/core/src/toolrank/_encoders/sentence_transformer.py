"""An encoder on sentence-transformers, for models that have no ONNX export."""

import threading
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from toolrank._encoders.protocol import Floats
from toolrank._errors import needs_extra
from toolrank._forks import forks_wait


class SentenceTransformerEncoder:
    """A sentence-transformers model by hub name or folder, loaded on first use."""

    def __init__(
        self, model: str, *, revision: str | None = None, query_prefix: str = "", tool_prefix: str = ""
    ) -> None:
        with needs_extra("sentence-transformers"):
            from sentence_transformers import SentenceTransformer
        self._load = partial(SentenceTransformer, model, revision=revision)
        self._model, self._revision = model, revision
        self._prefixes = {True: query_prefix, False: tool_prefix}
        # Its tokenizer cannot be shared between threads.
        self._lock = threading.Lock()

    @cached_property
    def name(self) -> str:
        # A folder has no revision, and is often trained again in place.
        written = max((file.stat().st_mtime_ns for file in Path(self._model).glob("*")), default="")
        return ":".join(["st", f"{self._model}@{self._revision or written}", *self._prefixes.values()])

    @cached_property
    def _loaded(self) -> Any:
        return self._load()

    def encode(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        with forks_wait(), self._lock:
            encode = self._loaded.encode_query if query else self._loaded.encode_document
            vectors = encode(list(texts), prompt=self._prefixes[query] or None, show_progress_bar=False)
        return np.asarray(vectors, np.float32)
