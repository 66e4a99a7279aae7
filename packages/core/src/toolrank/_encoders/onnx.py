"""The default encoder: a sentence-embedding model on onnxruntime."""

import logging
import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from toolrank._encoders import tuning
from toolrank._encoders.model_files import find_file
from toolrank._encoders.pooling import POOLINGS, pool_tool, read_pooling
from toolrank._encoders.protocol import Floats, unit
from toolrank._errors import EncoderError
from toolrank._forks import forks_wait, reset_now_and_after_fork

if TYPE_CHECKING:
    from tokenizers import Tokenizer

logger = logging.getLogger("toolrank")

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
# How many tokens are read from the start and from the end. A tool keeps only its closing marker.
TOOL_TOKENS = (159, 1)
QUERY_TOKENS = (128, 128)
MAX_THREADS = 8
_FEW_TEXTS = 3


class Tokens(NamedTuple):
    """One pass over a text: a vector per token, and where each starts (-1 for the model's own markers)."""

    vectors: Floats
    starts: NDArray[np.int64]


class _Model(NamedTuple):
    session: Any
    inputs: list[str]
    tokenizer: "Tokenizer"
    pooling: str
    digest: str
    is_tuned: bool


class OnnxEncoder:
    """An ONNX model by hub name or folder, loaded on first use.

    Without one it is the default: MiniLM, from the hub or `TOOLRANK_MODEL`, with our training for tools.

    Some models want their input marked: e5 takes `query_prefix="query: ", tool_prefix="passage: "`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        revision: str | None = None,
        query_prefix: str = "",
        tool_prefix: str = "",
    ) -> None:
        folder = os.environ.get("TOOLRANK_MODEL")
        self._model = os.fspath(model or folder or DEFAULT_MODEL)
        self._wants_tuning = not model and folder != DEFAULT_MODEL
        self._revision = revision or (DEFAULT_REVISION if self._model == DEFAULT_MODEL else None)
        self._prefixes = {True: query_prefix, False: tool_prefix}
        self._loaded: _Model | None = None
        reset_now_and_after_fork(self)

    def _reset_threads(self) -> None:
        self._loading = threading.Lock()

    @property
    def name(self) -> str:
        # By content, so that a folder baked into an image shares vectors with the hub's copy.
        model = self._load()
        return ":".join(["onnx", model.digest, model.pooling, *self._prefixes.values()])

    @property
    def _former_name(self) -> str | None:
        """The name of the model that this one was trained from."""
        model = self._load()
        return self.name.replace(model.digest, tuning.digests()[0]) if model.is_tuned else None

    def encode(self, texts: Sequence[str], *, query: bool = False) -> Floats:
        def vector(text: str) -> Floats:
            tokens = self._tokens(text, query=query)
            return pool_tool(tokens.vectors) if is_tuned and not query else self._pool(tokens)

        is_tuned = self._load().is_tuned
        if len(texts) > _FEW_TEXTS:
            threads = ThreadPoolExecutor(min(os.cpu_count() or 1, MAX_THREADS), "toolrank-encode")
            # A pool refuses work once the main thread has ended, though other threads may run on for good.
            with suppress(RuntimeError), threads:
                return np.array(list(threads.map(vector, texts)), np.float32)
        return np.array([vector(text) for text in texts], np.float32)

    def _encode_parts(self, text: str, spans: Sequence[tuple[int, int]]) -> tuple[Floats, Floats | None]:
        """Unit vectors for a request and its parts, and its tokens' own, from one pass if possible."""
        tokens = self._tokens(text, query=True)
        whole = self._pool(tokens)
        if self._load().pooling != "mean" or len(tokens.vectors) != len(tokens.starts):
            parts = self.encode([text[start:end] for start, end in spans], query=True)
            return unit(np.array([whole, *parts])), None
        inside = ((tokens.starts >= start) & (tokens.starts < end) for start, end in spans)
        pooled = [tokens.vectors[mask].sum(axis=0) if mask.any() else whole for mask in inside]
        words = tokens.vectors[tokens.starts >= 0]
        return unit(np.array([whole, *pooled])), words if len(words) else None

    def _pool(self, tokens: Tokens) -> Floats:
        return POOLINGS[self._load().pooling](tokens.vectors)

    def _tokens(self, text: str, *, query: bool) -> Tokens:
        # One text a run: int8 models scale activations per batch, so batch mates would change its vector.
        model, prefix = self._load(), self._prefixes[query]
        with forks_wait():
            encoding = model.tokenizer.encode(prefix + text.encode(errors="replace").decode())
        first, last = QUERY_TOKENS if query else TOOL_TOKENS
        ids, offsets = encoding.ids, encoding.offsets
        del ids[first:-last], offsets[first:-last]
        feeds = {
            "input_ids": np.array([ids], np.int64),
            "attention_mask": np.ones((1, len(ids)), np.int64),
            "token_type_ids": np.zeros((1, len(ids)), np.int64),
            "position_ids": np.arange(len(ids), dtype=np.int64)[None],
        }
        with forks_wait():
            output = model.session.run(None, {name: feeds[name] for name in model.inputs})[0][0]
        starts = [start - len(prefix) if end > start else -1 for start, end in offsets]
        return Tokens(np.atleast_2d(output), np.array(starts))

    def _file(self, *candidates: str) -> Path:
        if path := find_file(self._model, self._revision, candidates):
            return path
        raise EncoderError(f"{self._model} has no {' or '.join(candidates)}")

    def _load(self) -> _Model:
        with self._loading:
            if self._loaded is None:
                with forks_wait():
                    self._loaded = self._read_model()
            return self._loaded

    def _read_model(self) -> _Model:
        weights, vocabulary = self._file(*MODEL_FILES), self._file("tokenizer.json")
        # Or onnxruntime reports to Microsoft. Its own switch for that comes too late to stop the uploader.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime
        from tokenizers import Tokenizer

        options = onnxruntime.SessionOptions()
        # Threads inside one run are slower than one when the cores are busy. Runs go in parallel instead.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        try:
            source, digest = self._source(weights)
            session = onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])
            session._model_bytes = None  # Or it keeps a second copy of a model that was given as bytes.
            tokenizer = Tokenizer.from_file(str(vocabulary))
        except Exception as error:
            raise EncoderError(f"The model in {vocabulary.parent} cannot be read: {error}") from error
        tokenizer.no_padding()
        tokenizer.no_truncation()
        inputs = [node.name for node in session.get_inputs()]
        return _Model(session, inputs, tokenizer, self._pooling(), digest, source != weights)

    def _source(self, weights: Path) -> tuple[Path | bytes, str]:
        """What to load, and its digest."""
        digest = tuning.digest_of(weights)
        if self._wants_tuning:
            fits, makes = tuning.digests()
            if digest == fits:
                return tuning.tuned(weights), makes
            logger.info("%s is not the file that toolrank was trained from, so it is used as it is.", weights)
        return weights, digest

    def _pooling(self) -> str:
        if self._model == DEFAULT_MODEL:
            return "mean"
        try:
            config = find_file(self._model, self._revision, ["1_Pooling/config.json"])
        except EncoderError:
            logger.warning("The hub could not be asked how %s is pooled, so the mean is used.", self._model)
            return "mean"
        return read_pooling(config) if config else "mean"
