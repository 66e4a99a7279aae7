"""What is worked out about a tool by itself, and so can be kept from one index to the next."""

import hashlib
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import Stemmer

from toolrank._encoders.embedder import KEY_BYTES, vector_key
from toolrank._ranking.keywords import Hashes, tool_terms
from toolrank._ranking.names import name_keys
from toolrank._ranking.outlines import OUTLINE_BYTES, outline_of
from toolrank._ranking.text import summary
from toolrank._store.local import local_cache
from toolrank._tool import Tool

# Raise the number with any change to a tool's terms, outline or summary, which are cached under this.
RECIPE = f"documents 2, stemmer {Stemmer.version()}, unicode {unicodedata.unidata_version}"
# From this many tools, finding their terms takes longer than loading the model.
WORTH_CACHING = 2_000
CACHED_FOR_SECONDS = 7 * 24 * 3600


class Document(NamedTuple):
    vector_key: bytes
    outline: bytes
    terms: Hashes
    names: tuple[str, ...]

    @classmethod
    def of(cls, tool: Tool) -> "Document":
        return cls(vector_key(summary(tool)), outline_of(tool), tool_terms(tool), name_keys(tool))


def read_catalogue(tools: Sequence[Tool]) -> list[Document]:
    """A document for each tool. A large catalogue's hashes are cached whole, for the next process."""
    if len(tools) < WORTH_CACHING:
        return list(map(Document.of, tools))
    key = hashlib.sha256(RECIPE.encode() + b"".join([tool.digest for tool in tools])).digest()
    cached = local_cache().recall([key]).get(key, b"")
    if cached[:32] == hashlib.sha256(packed := memoryview(cached)[32:]).digest():
        return _unpack(packed, tools)
    documents = list(map(Document.of, tools))
    fresh = _pack(documents)
    local_cache().record(key, hashlib.sha256(fresh).digest() + fresh, CACHED_FOR_SECONDS)
    return documents


def _pack(documents: Sequence[Document]) -> bytes:
    """Every vector key and outline, then every count of terms, then all the terms."""
    lengths = np.array([len(document.terms) for document in documents], np.uint32)
    numbers = np.concatenate([lengths, *(document.terms for document in documents)])
    return b"".join([*(document.vector_key + document.outline for document in documents), numbers.tobytes()])


def _unpack(packed: memoryview, tools: Sequence[Tool]) -> list[Document]:
    keys = np.frombuffer(packed, f"V{KEY_BYTES + OUTLINE_BYTES}", len(tools))
    lengths, terms = np.split(np.frombuffer(packed, np.uint32, offset=keys.nbytes), [len(tools)])
    spans = pairwise([0, *lengths.cumsum().tolist()])
    return [
        Document(key[:KEY_BYTES], key[KEY_BYTES:], terms[start:end], name_keys(tool))
        for tool, key, (start, end) in zip(tools, keys.tolist(), spans, strict=True)
    ]
