"""Values as text, in OpenAPI's parameter styles."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote

from toolrank._sources.openapi.routes import JSON, Place, encoding_of

Escape = Callable[[str], str]
Pair = tuple[str, str]

_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent_encode(text: str) -> str:
    return quote(text, safe="")


def _keep_reserved(text: str) -> str:
    """For `allowReserved`. What would end the value, or be read as a space, is still encoded."""
    return quote(re.sub(r"%(?![0-9A-Fa-f]{2})", "%25", text), safe="%:/?@!$'()*,=[]")


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)  # Some models write every number with a point.
    return value if isinstance(value, str) else as_json(value)


def as_segment(place: Place, value: Any, escape: Escape) -> str:
    """A value in a path or a header: the `simple`, `label` and `matrix` styles."""
    value = _serialised(place, value)
    style, explode = place.get("style"), place.get("explode", False)
    if style == "matrix":
        pairs = as_pairs(place | {"explode": explode}, value, escape)
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in pairs)
    if explode and isinstance(value, dict):
        words = [f"{escape(key)}={escape(as_text(item))}" for key, item in value.items()]
    else:
        words = [escape(as_text(item)) for item in _flatten(value)]
    if style == "label":
        return "." + ("." if explode else ",").join(words)
    return _delimiter(place, escape).join(words)


def as_pairs(place: Place, value: Any, escape: Escape) -> list[Pair]:
    """A value in a query, cookie or form: the `form`, delimited and `deepObject` styles."""
    name, value = place["name"], _serialised(place, value)
    style = place.get("style", "form")
    pairs: Iterable[tuple[str, Any]]
    escape_value = _keep_reserved if place.get("reserved") and escape is percent_encode else escape
    if style == "deepObject" or _needs_brackets(place, value):
        pairs = _bracketed(name, value)
    elif not place.get("explode", style == "form"):
        words = [escape_value(as_text(item)) for item in _flatten(value)]
        return [(escape(name), _delimiter(place, escape).join(words))] if words else []
    elif isinstance(value, dict):
        pairs = ((key, item) for key, items in value.items() for item in _flatten(items))
    else:
        pairs = ((name, item) for item in _flatten(value))
    return [(escape(key), escape_value(as_text(item))) for key, item in pairs]


def _serialised(place: Place, value: Any) -> Any:
    return as_json(value) if encoding_of(place.get("media_type", "")) == JSON else value


def _delimiter(place: Place, escape: Escape) -> str:
    return escape(_DELIMITERS[style]) if (style := place.get("style")) in _DELIMITERS else ","


def _flatten(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [part for pair in value.items() if pair[1] is not None for part in pair]
    return [item for item in (value if isinstance(value, list) else [value]) if item is not None]


def _needs_brackets(place: Place, value: Any) -> bool:
    """OpenAPI does not say how values nest. Servers that read nested forms read brackets."""
    if not isinstance(value, dict):
        return isinstance(value, list) and any(isinstance(item, (dict, list)) for item in value)
    is_plain_field = place["in"] == "body" and place.keys().isdisjoint(("style", "explode"))
    return is_plain_field or any(isinstance(item, dict) for item in value.values())


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """As Stripe, Rails and PHP read it: `items[0][price]=p`."""
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", item)
    elif value is not None:
        yield name, value
