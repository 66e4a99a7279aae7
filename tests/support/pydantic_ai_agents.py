"""Pydantic AI models that reach the scripted one, and tools that run through a function."""

import anthropic
import httpx2
import openai
from pydantic_ai import Tool, ToolFailed
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

import toolrank_anthropic
import toolrank_openai


def model_for(api, name, settings=None, wrapped=None):
    """`settings` are the API's own. With `wrapped`, the client has tool search, with those options."""
    settings = settings or {}
    # The default HTTP client closes itself when it is collected, on whichever event loop is running then.
    own_client = {"max_retries": 0, "http_client": httpx2.AsyncClient()}
    if api == "claude":
        client = anthropic.AsyncAnthropic(**own_client)
        client = client if wrapped is None else toolrank_anthropic.with_tool_search(client, **wrapped)
        own = {"max_tokens": 4000, **{f"anthropic_{key}": value for key, value in settings.items()}}
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=client), settings=own)
    client = openai.AsyncOpenAI(**own_client)
    client = client if wrapped is None else toolrank_openai.with_tool_search(client, **wrapped)
    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatModel
    own = {"openai_reasoning_effort": settings["reasoning"]["effort"]} if "reasoning" in settings else None
    return kind(name, provider=OpenAIProvider(openai_client=client), settings=own)


def pydantic_tools(run, tools):
    def convert(tool):
        async def function(**arguments):
            try:
                return run(tool.name, arguments)
            except ValueError as error:
                raise ToolFailed(str(error)) from error

        schema = dict(tool.input_schema)
        converted = Tool.from_schema(function, tool.name, tool.description, schema)
        # Pydantic AI sends a schema that requires an undeclared property as strict, which OpenAI refuses.
        if {*schema.get("required", ())} - {*schema.get("properties", ())}:
            converted.strict = False
        return converted

    return [convert(tool) for tool in tools]
