"""Tools and models in the OpenAI Agents SDK's types. Importing this turns its tracing off."""

import json

import openai
from agents import FunctionTool, OpenAIChatCompletionsModel, OpenAIResponsesModel, set_tracing_disabled

set_tracing_disabled(True)


def function_tools(tools, run, **fields):
    def convert(tool):
        async def invoke(context, arguments):
            try:
                return run(tool.name, json.loads(arguments))
            except ValueError as error:
                return f"An error occurred while running the tool. Please try again. Error: {error}"

        schema = dict(tool.input_schema)
        return FunctionTool(tool.name, tool.description, schema, invoke, strict_json_schema=False, **fields)

    return list(map(convert, tools))


def sdk_model(api, name, wrap=lambda client: client):
    """It finds the scripted model by the variables in `model.environment`. A provider means LiteLLM."""
    if "/" in name:
        from agents.extensions.models.litellm_model import LitellmModel

        return LitellmModel(name, api_key="none")
    kind = OpenAIResponsesModel if api == "responses" else OpenAIChatCompletionsModel
    return kind(name, wrap(openai.AsyncOpenAI(max_retries=0)))
