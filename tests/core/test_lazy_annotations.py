"""Annotations that name, without quotes, something imported only for type checking."""

import functools
import sys

import pytest

from toolrank import Injected, ToolrankWarning, tool
from toolrank._planner.options import with_context
from toolrank._sources.functions import function_to_tool, is_marked


def define(source):
    """Python 3.14 puts off evaluating annotations by itself. Earlier versions have to be asked."""
    asking = "from __future__ import annotations\n" if sys.version_info < (3, 14) else ""
    defined = {}
    exec(asking + source, {"Injected": Injected}, defined)
    return defined["function"]


@pytest.mark.parametrize("wrap", [lambda function: function, tool, functools.partial])
def test_an_injected_parameter_stays_hidden(wrap):
    function = wrap(define("def function(key: int, a: Injected[Db], b: Injected[Db] | None) -> Row: ..."))
    assert is_marked(function)
    assert function_to_tool(function).input_schema["properties"] == {"key": {"type": "integer"}}


def test_an_unknown_type_spoils_no_other():
    with pytest.warns(ToolrankWarning, match="'rows' takes any value"):
        made = function_to_tool(define("def function(rows: list[Row], key: int): ..."))
    assert made.input_schema["properties"] == {"rows": {}, "key": {"type": "integer"}}


def test_an_option_is_given_the_context_that_it_asks_for():
    assert with_context(define("def function(context: Run): return context"), 0)("ada") == "ada"
