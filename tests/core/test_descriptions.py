"""No text is lost between a function or a result and the model."""

from typing import Annotated

import pytest
from typing_extensions import Doc

from toolrank import Toolbox, ToolResult


@pytest.mark.parametrize(
    ("docstring", "description"),
    [
        ("\n    Args:\n        amount: How much.\n    ", ""),
        ("Args:\n        amount: How much.\n    ", ""),
        ("Args:\n        amount: How much.\n\n    In cents.\n    ", "In cents."),
        ("Pay.\n    Args:\n        amount (int): How much.\n    In cents.", "Pay.\nIn cents."),
        (
            "Pay.\n\nArgs:\n  amount: How much.\n\nReturns:\n  Id.\n\nNote:\n  Final.",
            "Pay.\n\nNote:\n  Final.",
        ),
        ("Pay.\n\n:param amount: How much.\n:returns: An id.\n\nIn cents.", "Pay.\n\nIn cents."),
        ("Pay.\n\nParameters\n---\namount : int\n    How much.\n\nIn cents.", "Pay.\n\nIn cents."),
        (
            "Pay.\n\nParameters\n---\namount\n    How much.\n\nNotes\n---\nFinal.",
            "Pay.\n\nNotes\n---\nFinal.",
        ),
    ],
)
def test_a_docstring_keeps_its_text(docstring, description):
    def pay(amount: int): ...

    pay.__doc__ = docstring
    [tool] = Toolbox([pay])
    assert tool.description == description
    assert tool.input_schema["properties"]["amount"]["description"] == "How much."


def test_annotated_text_describes_a_parameter():
    def find(
        a: Annotated[int, "A."], b: Annotated[int, Doc("B.")], c: Annotated[int, "C."] | None = None
    ): ...

    [tool] = Toolbox([find])
    assert [field["description"] for field in tool.input_schema["properties"].values()] == ["A.", "B.", "C."]


@pytest.mark.parametrize(
    ("texts", "structured", "expected"),
    [
        (["Found 1."], {"boards": ["A"]}, 'Found 1.\n{"boards":["A"]}'),
        (['{"a": 1}'], {"a": 1}, '{"a": 1}'),
        (["hi"], {"result": "hi"}, "hi"),
        (["1", "2"], {"result": [1, 2]}, "1\n2"),
    ],
)
def test_structured_content_is_in_the_text_once(texts, structured, expected):
    assert ToolResult([{"type": "text", "text": text} for text in texts], structured).text == expected
