"""Schemas that extend one with a `discriminator`. The parent does not list them, yet stands for them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

from toolrank._errors import SourceError
from toolrank._sources.openapi.references import References
from toolrank._sources.openapi.values import mapping, sequence, text

_MAX_PARTS = 50


class Subtypes:
    def __init__(self, spec: Any, references: References, warn: Callable[[str], None]) -> None:
        self._named = mapping(mapping(spec.get("components")).get("schemas") or spec.get("definitions"))
        self._references = references
        self._warn = warn
        self._known: dict[int, tuple[Any, dict[str, Any]]] = {}

    def of(self, parent: dict[str, Any]) -> dict[str, Any]:
        """Each subtype, by the value of the discriminator that chooses it."""
        if "discriminator" not in parent or "oneOf" in parent or "anyOf" in parent:
            return {}
        if id(parent) not in self._known:
            self._known[id(parent)] = parent, self._find(parent)
        return self._known[id(parent)][1]

    def added_properties(self, parent: dict[str, Any]) -> dict[str, Any]:
        """What the subtypes add, each described by the values that it goes with."""
        uses: dict[str, dict[str, Any]] = defaultdict(dict)
        for value, subtype in self.of(parent).items():
            for part in self._lineage(subtype, stop=parent):
                for name, raw in mapping(part.get("properties")).items():
                    uses[name].setdefault(value, raw)
        inherited = {name for part in self._lineage(parent) for name in mapping(part.get("properties"))}
        key = text(mapping(parent.get("discriminator")).get("propertyName") or parent.get("discriminator"))
        added = {}
        for name, by_value in uses.items():
            if name not in inherited:
                forms = list({repr(raw): raw for raw in by_value.values()}.values())
                own = text(mapping(forms[0]).get("description"))
                added[name] = {"anyOf": forms, "description": f"If {key} is {', '.join(by_value)}. {own}"}
        return added

    def _find(self, parent: dict[str, Any]) -> dict[str, Any]:
        found = {}
        for value, target in mapping(mapping(parent["discriminator"]).get("mapping")).items():
            try:
                found[value] = self._references.resolve(self._named.get(text(target), {"$ref": target}))
            except SourceError as error:
                self._warn(f"the fields of the subtype {value!r} are left out: {error}")
        mapped = set(map(id, found.values()))
        return found | {name: raw for name, raw in self._heirs[id(parent)].items() if id(raw) not in mapped}

    @cached_property
    def _heirs(self) -> dict[int, dict[str, Any]]:
        heirs: dict[int, dict[str, Any]] = defaultdict(dict)
        for name, raw in self._named.items():
            for part in list(self._lineage(raw))[1:]:
                if "discriminator" in part:
                    heirs[id(part)][name] = raw
        return heirs

    def _lineage(self, raw: Any, stop: object = None) -> Iterator[dict[str, Any]]:
        """A schema, then all that it is made of through `allOf`."""
        waiting, seen = [raw], {id(stop)}
        while waiting and len(seen) < _MAX_PARTS:
            with suppress(SourceError):
                part = self._references.resolve(waiting.pop())
                if isinstance(part, dict) and id(part) not in seen:
                    seen.add(id(part))
                    yield part
                    waiting += sequence(part.get("allOf"))[:_MAX_PARTS]
