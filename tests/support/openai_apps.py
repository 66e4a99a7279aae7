"""What applications built on the OpenAI SDK write, for the tests of toolrank-openai."""

import json
from functools import cache

import httpx2
import openai

from support.conversations import catalogue
from toolrank import Retriever
from toolrank_openai import with_tool_search

# Loading the certificates takes longer than most tests.
_tls = cache(httpx2.create_ssl_context)


def wrapped(kind=openai.OpenAI, **options):
    # The SDK's own HTTP client closes itself when it is collected, on whichever event loop runs then.
    http = (httpx2.Client if kind is openai.OpenAI else httpx2.AsyncClient)(verify=_tls())
    return with_tool_search(kind(http_client=http), **{"retriever": Retriever(mode="keyword"), **options})


def functions(tools=None, **fields):
    return [
        {"type": "function", "name": t.name, "description": t.description, "parameters": t.input_schema}
        | fields
        for t in tools or catalogue()
    ]


def chat_functions(tools=None):
    return [{"type": tool.pop("type"), "function": tool} for tool in functions(tools)]


def hosted():
    return [{"type": "tool_search"}, *functions(defer_loading=True)]


def user(text):
    return {"role": "user", "content": text}


def results(response, run=lambda name, arguments: "ok"):
    return [
        {
            "type": "function_call_output",
            "call_id": item.call_id,
            "output": run(item.name, json.loads(item.arguments)),
        }
        for item in response.output
        if item.type == "function_call"
    ]
