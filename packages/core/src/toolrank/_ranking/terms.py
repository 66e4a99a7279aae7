"""From text to the terms that keyword ranking counts. Tools and requests go through the same steps."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain, pairwise

import Stemmer

from toolrank._ranking.text import split_identifier

# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose words take suffixes.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af"
_UNSPACED_RUN = re.compile(f"([{UNSPACED}]+)")
_ACCENTS = re.compile("[\u0300-\u036f]")
_IDENTIFIER = re.compile(r"[^\W_]+(?:[_.\-/]+[^\W_]+)*")
_LONGEST_WORD = 128
_LONGEST_CACHED = 64
_LONGEST_PHRASE = 4

STOP_WORDS = frozenset(
    """
    a about again all also am an and any are aren as at be because been being both but by can could couldn d
    did didn do does doesn doing don each either else few for from further had has have having he her here
    hers him his how i if in into is isn it its itself just ll m may me might mine more most must my myself
    no nor not of on once only or other our ours own re s same shall she should so some such t than that the
    their theirs them then there these they this those through to too until us ve very was we were what when
    where which while who whom whose why will with would you your yours
    additionally finally hello hey hi kindly lastly like look looking need please thank thanks want
    """.split()
)


def terms(text: str) -> list[str]:
    return list(chain.from_iterable(map(chunk_terms, text.split())))


def phrases_ending(name: str) -> list[str]:
    """A term for each run of words that ends a name and holds a stop word: `get me`, in `forge_get_me`."""
    words = split_identifier(name).casefold().split()[-_LONGEST_PHRASE:]
    runs = (words[start:] for start in range(len(words)))
    return [" ".join(run) for run in runs if not STOP_WORDS.isdisjoint(run)]


def whole_phrase(request: str) -> list[str]:
    """The like term for a request that is no more than such a run."""
    is_short = len(request) <= _LONGEST_CACHED and len(split_identifier(request).split()) <= _LONGEST_PHRASE
    return phrases_ending(request)[:1] if is_short else []


def chunk_terms(chunk: str) -> tuple[str, ...]:
    """The terms of a run of characters between spaces."""
    # Words come again. An unspaced sentence does not, and its terms weigh kilobytes.
    is_word = len(chunk) <= _LONGEST_CACHED and (chunk.isascii() or not _UNSPACED_RUN.search(chunk))
    return _cached_terms(chunk) if is_word else _terms(chunk)


def _terms(chunk: str) -> tuple[str, ...]:
    pieces = _UNSPACED_RUN.split(unicodedata.normalize("NFKC", chunk))
    words = (word for piece in pieces[::2] for word in _words(piece) if word not in STOP_WORDS)
    # A stemmer must not be shared between threads, and a new one costs less than a lock.
    stems = Stemmer.Stemmer("english", 0).stemWords(list(words))
    return (*stems, *(gram for run in pieces[1::2] for gram in _character_grams(run)))


_cached_terms = lru_cache(maxsize=65_536)(_terms)


def _words(text: str) -> Iterator[str]:
    for identifier in _IDENTIFIER.findall(_ACCENTS.sub("", unicodedata.normalize("NFD", text))):
        words = split_identifier(identifier[:_LONGEST_WORD]).casefold().split()
        yield from words
        if len(words) > 1:
            yield "".join(words)


def _character_grams(run: str) -> Iterator[str]:
    yield from map("".join, pairwise(run))
    # A Han character is often a word by itself.
    yield from (character for character in run if len(run) == 1 or "\u3400" <= character <= "\u9fff")
