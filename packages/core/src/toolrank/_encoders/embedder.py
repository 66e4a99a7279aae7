"""What ranking asks of any encoder: checked unit vectors, each computed once."""

import hashlib
import logging
import queue
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from toolrank._encoders.onnx import OnnxEncoder
from toolrank._encoders.protocol import Encoder, Floats, unit
from toolrank._errors import EncoderError, StoreError
from toolrank._forks import reset_now_and_after_fork
from toolrank._storage import VectorCache
from toolrank._store.local import local_cache

logger = logging.getLogger("toolrank")

Progress: TypeAlias = Callable[[int, int], None]

# Each batch is cached as it is done, so that a failure or Ctrl-C loses little.
BATCH_SIZE = 64
KEY_BYTES = 16
_KEYS_PER_READ = 16_384
_UNRELATED = ("the moss on a granite ledge", "my aunt hums when it is foggy", "seven violins, slightly damp")


class Meaning(NamedTuple):
    """A request's vector, then one for each of its parts; and its tokens' own, if the encoder has them."""

    vectors: Floats
    tokens: Floats | None = None


class Embedder:
    def __init__(self, encoder: Encoder, store: VectorCache | None) -> None:
        self.encoder, self._store = encoder, store
        self._unrelated: Floats | None = None
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._long_job = threading.Lock()

    @property
    def model(self) -> str:
        try:
            return self.encoder.name
        except Exception as error:
            raise _failure(error) from error

    @property
    def lineage(self) -> list[str]:
        """This model, then the one that it was trained from. A head for that one still fits."""
        names = [self.model, self.encoder._former_name if isinstance(self.encoder, OnnxEncoder) else None]
        return [name for name in names if name]

    def unrelated(self) -> Floats:
        """The mean vector of requests that no tool fits. Asking for it loads the model."""
        if self._unrelated is None:
            self._unrelated = self.encode(_UNRELATED, query=True).mean(axis=0)
        return self._unrelated

    def encode(self, texts: Sequence[str], *, query: bool) -> Floats:
        try:
            vectors = np.asarray(self.encoder.encode(texts, query=query), np.float32)
        except Exception as error:
            raise _failure(error) from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
            raise EncoderError(
                f"The encoder must give {len(texts)} rows of finite numbers, not {vectors.shape}"
            )
        if self._unrelated is not None and vectors.shape[1] != len(self._unrelated):
            raise EncoderError(
                f"The encoder's vectors went from {len(self._unrelated)} to {vectors.shape[1]} long"
            )
        return unit(vectors)

    def meaning(self, text: str, spans: Sequence[tuple[int, int]], timeout: float | None) -> Meaning:
        """Encode a request and these parts of it."""
        if isinstance(self.encoder, OnnxEncoder):
            try:
                return Meaning(*self.encoder._encode_parts(text, spans))
            except Exception as error:
                raise _failure(error) from error
        texts = [text, *(text[start:end] for start, end in spans)]
        return Meaning(
            self.encode(texts, query=True) if timeout is None else self._encode_within(texts, timeout)
        )

    def _encode_within(self, texts: Sequence[str], timeout: float) -> Floats:
        outcome: queue.SimpleQueue[Floats | EncoderError] = queue.SimpleQueue()

        def run() -> None:
            try:
                outcome.put(self.encode(texts, query=True))
            except EncoderError as error:
                outcome.put(error)

        threading.Thread(target=run, name="toolrank-query", daemon=True).start()
        try:
            result = outcome.get(timeout=timeout)
        except queue.Empty:
            raise EncoderError(f"The encoder gave no answer in {timeout:g} s") from None
        if isinstance(result, EncoderError):
            raise result
        return result

    def matrix(
        self,
        row_keys: Sequence[bytes],
        text_of: Callable[[int], str],
        progress: Progress,
        *,
        known: Mapping[bytes, Floats],
        query: bool = False,
    ) -> Floats:
        """A row for each `vector_key`: a known one, a cached one, or else its text's, newly encoded."""
        matrix = np.empty((len(row_keys), len(self.unrelated())), np.float32)
        missing: dict[bytes, int] = {}
        origins = np.array([missing.setdefault(key, row) for row, key in enumerate(row_keys)], np.intp)

        def fill(found: Mapping[bytes, Floats]) -> None:
            for key, vector in found.items():
                if vector.shape == matrix.shape[1:]:
                    matrix[missing.pop(key)] = vector

        fill({key: known[key] for key in missing if key in known})
        for keys in _batches(list(missing), _KEYS_PER_READ):
            fill(self._cached(keys))
        total = len(missing)
        # A catalogue that changes while it is encoded starts another job on much the same texts.
        # Long jobs take turns, and so find each other's batches in the cache.
        turn = self._long_job if total > BATCH_SIZE else nullcontext()
        for keys in _batches(list(missing), BATCH_SIZE):
            progress(total - len(missing), total)
            with turn:
                fill(self._cached(keys))
                if new := {key: text_of(missing[key]) for key in keys if key in missing}:
                    encoded = dict(zip(new, self.encode([*new.values()], query=query), strict=True))
                    self._keep(encoded)
                    fill(encoded)
        if total:
            progress(total, total)
        repeats = np.flatnonzero(origins != np.arange(len(origins)))
        matrix[repeats] = matrix[origins[repeats]]
        return matrix

    def _cached(self, keys: Sequence[bytes]) -> dict[bytes, Floats]:
        found: dict[bytes, Floats] = {}
        with suppress(StoreError):
            found = self._store.get_vectors(self.model, keys) if self._store else {}
        if rest := [key for key in keys if key not in found]:
            local = local_cache().get_vectors(self.model, rest)
            self._share(local)
            found |= local
        return found

    def _keep(self, vectors: Mapping[bytes, Floats]) -> None:
        if not self._share(vectors):
            local_cache().put_vectors(self.model, vectors)

    def _share(self, vectors: Mapping[bytes, Floats]) -> bool:
        """Put vectors in the store, if there is one that can be written."""
        if self._store is None or not vectors:
            return False
        try:
            self._store.put_vectors(self.model, vectors)
        except StoreError as error:
            logger.debug("Vectors stay out of the store: %s", error)
            return False
        return True


def vector_key(text: str, *, query: bool = False) -> bytes:
    return hashlib.sha256(bytes([query]) + text.encode(errors="replace")).digest()[:KEY_BYTES]


def _batches(keys: list[bytes], size: int) -> Iterable[list[bytes]]:
    return (keys[start : start + size] for start in range(0, len(keys), size))


def _failure(error: Exception) -> EncoderError:
    text = str(error) if isinstance(error, EncoderError) else f"{type(error).__name__}: {error}"
    return EncoderError(" ".join(text.split())[:500])
