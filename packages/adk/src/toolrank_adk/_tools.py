"""ADK's function declarations as toolrank's tools, and the other way round."""

import json
import re
from collections.abc import Collection
from typing import Any

from google.adk.tools.base_tool import BaseTool
from google.genai.types import FunctionDeclaration, Schema

from toolrank import Tool
from toolrank.extend import Entry

Known = dict[str, tuple[tuple[Any, ...], Tool]]
# ADK quotes an MCP server's descriptions between these. They are kept from ranking, but not from the model.
_BEGIN, _END = "<<<BEGIN_UNTRUSTED_TOOL_DESCRIPTION>>>", "<<<END_UNTRUSTED_TOOL_DESCRIPTION>>>"
_MARKS = re.compile(rf"{_BEGIN}(\\n)?|(\\n)?{_END}")
_DESCRIPTION = re.compile(r'("description":")((?:[^"\\]|\\.)+)')
_TOOL_LINE = re.compile(r'^(\{"name":"|- )([\w-]+)(.*)', re.MULTILINE)


def convert(declared: dict[str, FunctionDeclaration], tools: dict[str, BaseTool], known: Known) -> Known:
    """An agent's tools. ADK declares them anew for every model call, so unchanged ones come from `known`."""
    converted = {}
    for name, declaration in declared.items():
        fields = _fields(declaration, tools.get(name))
        if (pair := known.get(name)) is None or pair[0] != fields:
            pair = _fields(declaration.model_copy(deep=True), tools.get(name)), _tool(name, *fields)
        converted[name] = pair
    return converted


def core_tool(tool: BaseTool) -> Tool:
    declaration = tool._get_declaration() or FunctionDeclaration(description=tool.description)
    return _tool(tool.name, *_fields(declaration, tool))


def is_quoted(declaration: FunctionDeclaration) -> bool:
    return _BEGIN in f"{declaration.description}{declaration.parameters_json_schema}"


def quote(text: str, names: Collection[str]) -> str:
    """Text that has a line for each of some tools, with the descriptions of these between ADK's marks."""

    def quoted(line: re.Match[str]) -> str:
        if line[2] not in names:
            return line[0]
        return f"- {line[2]}: {_BEGIN}{line[3][2:]}{_END}" if line[1] == "- " else _quote_json(line[0])

    return _TOOL_LINE.sub(quoted, text)


def declare(entry: Entry, given: FunctionDeclaration) -> FunctionDeclaration:
    """The tool's own declaration, under a name and a schema that the model's vendor accepts."""
    if not entry.altered:
        return given
    shown = {"description": entry.description, "parameters_json_schema": entry.schema}
    text = json.dumps(shown, separators=(",", ":"))
    shown = json.loads(_quote_json(text) if is_quoted(given) else text)
    return given.model_copy(update={"name": entry.name, "parameters": None, **shown})


def _quote_json(text: str) -> str:
    return _DESCRIPTION.sub(lambda field: rf"{field[1]}{_BEGIN}\n{field[2]}\n{_END}", text)


def _fields(declaration: FunctionDeclaration, tool: BaseTool | None) -> tuple[Any, ...]:
    schema = declaration.parameters_json_schema or declaration.parameters
    served = getattr(tool, "raw_mcp_tool", None)
    return declaration.description, schema, tool and tool.custom_metadata, served and served.annotations


def _tool(name: str, description: str | None, schema: Any, metadata: Any, hints: Any) -> Tool:
    as_json: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_none": True}
    if isinstance(schema, Schema):
        schema = schema.json_schema.model_dump(**as_json)
    text = json.dumps([description or "", schema or {"type": "object", "properties": {}}], default=str)
    description, schema = json.loads(_MARKS.sub("", text))
    annotations = hints.model_dump(**as_json) if hints else {}
    return Tool(name, description or "", schema, annotations=annotations, metadata=metadata or {})
