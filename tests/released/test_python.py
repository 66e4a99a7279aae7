"""Every public name and parameter of a release is still there.

griffe reads both versions. Its own `check` is not enough: it passes over a method that has moved to a base
class, and a name that has left `__all__`, and it takes a method that a framework's class supplies for lost.
"""

from importlib import import_module

import anthropic
import griffe
import openai
import pytest

import toolrank_anthropic
import toolrank_openai
from released.trees import ROOT, Surface, sources
from toolrank import Retriever

POSITIONAL = (griffe.ParameterKind.positional_only, griffe.ParameterKind.positional_or_keyword)
NAMED = (griffe.ParameterKind.positional_or_keyword, griffe.ParameterKind.keyword_only)


def public_modules(tree):
    # The extension spells out `**options: Unpack[Options]`, for which core must be loaded first.
    extensions = griffe.load_extensions("unpack_typeddict")
    loader = griffe.GriffeLoader(search_paths=sources(tree), extensions=extensions, allow_inspection=False)
    for name in sorted(path.parent.name for path in tree.glob("packages/*/src/*/__init__.py")):
        package = loader.load(name, try_relative_path=False)
        yield package
        for module in package.modules.values():
            if not (module.is_alias or module.name.startswith("_") or module.path == "toolrank.adapter"):
                yield module


def read(tree):
    surface = Surface()
    for module in public_modules(tree):
        surface.add("Python", module.path)
        surface.add(module.path, *module.exports)
        for name in module.exports:
            add_object(surface, f"{module.path}.{name}", module[name])
    return surface


def add_object(surface, path, found):
    found = found.final_target if found.is_alias else found
    surface.add(path, f"its kind, {'async ' * ('async' in found.labels)}{found.kind.value}")
    if found.is_function:
        add_parameters(surface, path, found.parameters)
    elif found.is_class:
        surface.add(path, *(f"the base {base.name}" for base in found.mro() if is_error(base)))
        for name, member in found.all_members.items():
            if not name.startswith("_") or member.is_special:
                surface.add(path, name)
                add_object(surface, f"{path}.{name}", member)
        bases = (base.canonical_path for one in (found, *found.mro()) for base in one.bases)
        surface.add(path, *(f"the base {base}" for base in bases if not base.startswith("toolrank")))


def is_error(found):
    return found.name.endswith(("Error", "Warning"))


def add_parameters(surface, path, parameters):
    for position, parameter in enumerate(parameters):
        if parameter.kind in NAMED:
            surface.add(path, f"{parameter.name}=", needed=parameter.required)
        elif parameter.kind in POSITIONAL:
            surface.add(path, f"argument {position}", needed=parameter.required)
        else:
            surface.add(path, f"its {parameter.kind.value} arguments")
        if parameter.kind in POSITIONAL and parameter.kind in NAMED:
            surface.add(path, f"argument {position}", f"{parameter.name} as argument {position}")


def test_no_name_or_parameter_is_lost(release):
    today = read(ROOT)
    for module in today.has["Python"]:
        for name in today.has[module]:
            # This proves the lazy imports too, which griffe does not follow.
            value = getattr(import_module(module), name)
            if isinstance(value, type):
                today.add(f"{module}.{name}", *dir(value), *getattr(value, "model_fields", ()))
    read(release).assert_kept_in(today)


@pytest.mark.parametrize(
    ("package", "sdk", "own"),
    [
        (toolrank_anthropic, anthropic.Anthropic, {"model": "claude-opus-5-5"}),
        (toolrank_openai, openai.OpenAI, {"model": "gpt-4.1", "api": "chat"}),
    ],
)
def test_an_agent_takes_the_options_that_its_signature_does_not_show(model, package, sdk, own):
    """One that toolrank no longer knew would be passed to the SDK, which would refuse it."""
    options = {"max_rounds": 2, "output": None, "results": {}, "inject": {}, "tools": []}
    result = package.run_agent(sdk(), [], "Hello", retriever=Retriever(mode="keyword"), **options, **own)
    assert result.rounds == 1
