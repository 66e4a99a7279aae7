"""Python functions as tools: the schema comes from the signature, the words from the docstring."""

import inspect
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import SimpleNamespace, UnionType
from typing import Annotated, Any, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, create_model
from pydantic.json_schema import GenerateJsonSchema

from toolrank._errors import ToolrankWarning, UsageError
from toolrank._signatures import signature_of
from toolrank._sources.docstrings import read_docstring
from toolrank._tool import Tool

# Where `@tool` leaves its options. `functools.wraps` carries them through other decorators.
OPTIONS_ATTRIBUTE = "__toolrank_options__"

_INJECTED = object()
_T = TypeVar("_T")
Injected: TypeAlias = Annotated[_T, _INJECTED]
"""Marks a parameter that the application supplies. The model neither sees nor sets it."""


def function_to_tool(function: Callable[..., Any]) -> Tool:
    return FunctionTool(function).tool


def is_marked(function: Callable[..., Any]) -> bool:
    """It uses `@tool` or `Injected`, which a framework's own conversion would ignore."""
    layers = list(_layers(function))
    hints = (_type_of(parameter, layers[-1]) for parameter in signature_of(function).parameters.values())
    return any(hasattr(layer, OPTIONS_ATTRIBUTE) for layer in layers) or any(map(_is_injected, hints))


class FunctionTool:
    """A function, its definition for the model, and the way from a model's arguments back to a call."""

    def __init__(self, function: Callable[..., Any]) -> None:
        layers = list(_layers(function))
        inner = layers[-1]
        marked = (getattr(layer, OPTIONS_ATTRIBUTE) for layer in layers if hasattr(layer, OPTIONS_ATTRIBUTE))
        options: dict[str, Any] = next(marked, {})
        name = options.get("name") or getattr(inner, "__name__", type(inner).__name__)
        if name == "<lambda>":
            raise UsageError('A lambda has no name. Give it one: tool(lambda ...: ..., name="...")')

        self._function = function
        self.origin = _origin(inner)
        self._signature = signature_of(function)
        self._defaults: dict[str, Any] = {}
        self._injected: list[str] = []
        # What a partial fixed is the application's choice, and may be a secret.
        self._fixed = {key for layer in layers if isinstance(layer, partial) for key in layer.keywords}
        self._takes_any_keyword = False
        fields = self._read_parameters(inner)

        description, described = read_docstring(_docstring(inner))
        try:
            config = ConfigDict(extra="allow" if self._takes_any_keyword else "forbid")
            self._model: type[BaseModel] = create_model("Arguments", __config__=config, **fields)
            schema = self._model.model_json_schema(schema_generator=_LeanSchema)
        except PydanticUserError as error:
            raise UsageError(
                f"{self.origin} has a parameter that JSON cannot express. If the application supplies it, "
                f"mark it Injected[...]. {error.message.split('. ')[0]}"
            ) from error
        del schema["title"]
        for key, field in schema["properties"].items():
            if text := _note(fields.get(_FIELD_PREFIX + key, [None])[0]) or described.get(key):
                field.setdefault("description", text)
        self.tool = Tool(**{"description": description, **options, "name": name, "input_schema": schema})

    def injected(self, available: Mapping[str, Any]) -> dict[str, Any]:
        """The application's values for this function."""
        values = {**self._defaults, **available}
        if missing := [name for name in self._injected if name not in values]:
            raise UsageError(
                f"Tool {self.tool.id!r} needs {missing[0]!r}: pass inject={{{missing[0]!r}: ...}}"
            )
        return {name: values[name] for name in self._injected}

    def validate(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments as their declared types, with defaults. Raises pydantic's `ValidationError`."""
        valid = self._model.model_validate(arguments)
        extra = valid.model_extra or {}
        values = {key: extra[key] for key in extra if key not in self._fixed and key not in self._injected}
        return values | {field.removeprefix(_FIELD_PREFIX): value for field, value in vars(valid).items()}

    def bind(self, values: Mapping[str, Any]) -> Callable[[], Any]:
        """The call, ready to run."""
        keywords = dict(values)
        parameters = self._signature.parameters.values()
        positional = [keywords.pop(each.name) for each in parameters if each.kind is each.POSITIONAL_ONLY]
        return partial(self._function, *positional, **keywords)

    def _read_parameters(self, inner: Any) -> dict[str, Any]:
        """Sort the parameters by who supplies them, and return the model's as pydantic fields."""
        fields = {}
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                self._takes_any_keyword = True
            elif parameter.kind is not parameter.VAR_POSITIONAL and name not in self._fixed:
                hint = _type_of(parameter, inner)
                required = parameter.default is parameter.empty
                if not _is_injected(hint):
                    aliased = Annotated[hint, Field(alias=name)]  # type: ignore[valid-type]
                    fields[_FIELD_PREFIX + name] = (aliased, ... if required else parameter.default)
                    continue
                self._injected.append(name)
                if not required:
                    self._defaults[name] = parameter.default
        return fields


# pydantic keeps names such as `schema` and `_page` for itself, so fields go by an alias.
_FIELD_PREFIX = "argument_"


class _LeanSchema(GenerateJsonSchema):
    """Leaves out the titles, which repeat each name and cost tokens."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _layers(function: Any) -> Iterator[Any]:
    """The callable, then whatever its partials and decorators wrap."""
    while function is not None:
        yield function
        function = function.func if isinstance(function, partial) else getattr(function, "__wrapped__", None)


def _body(inner: Any) -> Any:
    """The function that holds the code of a function, class or callable object."""
    if inspect.isroutine(inner):
        return inner
    return inner.__init__ if inspect.isclass(inner) else inner.__call__


def _docstring(inner: Any) -> str:
    own = _body(inner).__doc__ if not inspect.isclass(inner) else None
    return inspect.cleandoc(own) if own else inspect.getdoc(inner) or ""


def _origin(inner: Any) -> str:
    named = inner if hasattr(inner, "__qualname__") else type(inner)
    code = getattr(_body(inner), "__code__", None)
    return f"{named.__module__}.{named.__qualname__}" + (f" (line {code.co_firstlineno})" if code else "")


def _type_of(parameter: inspect.Parameter, inner: Any) -> Any:
    """One annotation at a time, so that a name imported only for type checking spoils no other."""
    if parameter.annotation is parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"hint": parameter.annotation})
    try:
        return get_type_hints(holder, getattr(_body(inner), "__globals__", {}), include_extras=True)["hint"]
    except (NameError, AttributeError, SyntaxError, TypeError) as error:
        if _is_injected(parameter.annotation) or re.search(r"\bInjected\[", str(parameter.annotation)):
            return Annotated[Any, _INJECTED]
        message = f"{_origin(inner)}: {parameter.name!r} takes any value, as its type is unknown ({error})"
        warnings.warn(message, ToolrankWarning, stacklevel=2)
        return Any


def _note(hint: Any) -> str:
    """The text in `Annotated[T, "text"]` or `Annotated[T, Doc("text")]`, also where that is optional."""
    if get_origin(hint) is Annotated:
        notes = (getattr(mark, "documentation", mark) for mark in reversed(hint.__metadata__))
        return next((note for note in notes if isinstance(note, str)), "") or _note(get_args(hint)[0])
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else ()
    return next(filter(None, map(_note, options)), "")


def _is_injected(hint: Any) -> bool:
    """Also inside a union, as in `Injected[User] | None`, and behind a `type` alias."""
    if get_origin(hint) is Annotated and any(mark is _INJECTED for mark in hint.__metadata__):
        return True
    aliased = getattr(hint, "__value__", None)
    if get_origin(aliased) is Annotated:
        return _is_injected(aliased)
    return any(map(_is_injected, get_args(hint)))
