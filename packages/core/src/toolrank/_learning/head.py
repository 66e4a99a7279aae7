"""A trained linear map of a request's vector, held as its difference from the identity."""

from contextlib import suppress

import numpy as np

from toolrank._encoders.embedder import Embedder, Progress
from toolrank._encoders.protocol import Floats
from toolrank._errors import StoreError
from toolrank._storage import Storage

_ON_DISK = np.dtype("<f4")


def head_key(model: str, caller: str) -> str:
    """A head fits one encoder, and one trained on a caller's examples is that caller's alone."""
    return f"{model} for {caller}" if caller else model


def head_to_bytes(change: Floats) -> bytes:
    return change.astype(_ON_DISK).tobytes()


class Head:
    """The store's head for an encoder. Which one that is cannot be known until the model is there."""

    def __init__(self, store: Storage, caller: str) -> None:
        self._store, self._caller = store, caller
        self.change: Floats | None = None
        self.embedded = False

    def embed(self, embedder: Embedder, progress: Progress) -> None:
        width = len(embedder.unrelated())
        with suppress(StoreError):
            heads = (self._store.head(head_key(model, self._caller)) for model in embedder.lineage)
            saved = next(filter(None, heads), None)
            if saved and len(saved) == width * width * _ON_DISK.itemsize:
                self.change = np.frombuffer(saved, _ON_DISK).reshape(width, width)
        self.embedded = True
