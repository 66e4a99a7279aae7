"""What the vendors would refuse in a tool as it is written."""

import re
from collections.abc import Iterator

import orjson

from toolrank._errors import UsageError
from toolrank._legal.gemini import gemini_faults
from toolrank._legal.names import MAX_DESCRIPTION, MAX_NAME, encodable, suits_gemini
from toolrank._legal.repairs import repair
from toolrank._tool import Tool, canonical_json


def refusals(tool: Tool) -> list[str]:
    """What Claude, OpenAI or Gemini would refuse in a tool, a sentence each."""
    return list(dict.fromkeys([*_in_text(tool), *_in_schema(tool)]))


def _in_text(tool: Tool) -> Iterator[str]:
    if len(tool.name) > MAX_NAME:
        yield f"the name has {len(tool.name)} characters; OpenAI and Bedrock allow {MAX_NAME}"
    if re.search(r"[^a-zA-Z0-9_-]", tool.name):
        yield "the name holds characters other than ASCII letters, digits, '_' and '-'"
    if not suits_gemini(tool.name):
        yield "Gemini refuses a name that does not start with a letter or '_'"
    if len(tool.description) > MAX_DESCRIPTION:
        yield f"the description has {len(tool.description)} characters; OpenAI allows {MAX_DESCRIPTION}"
    if encodable(tool.description) != tool.description:
        yield "the description holds half of a character, such as a cut emoji"


def _in_schema(tool: Tool) -> list[str]:
    try:
        repaired = repair(tool.input_schema, "any")
    except UsageError as error:
        return [str(error)]
    return [*repaired.problems, *gemini_faults(orjson.loads(canonical_json(repaired.schema)))]
