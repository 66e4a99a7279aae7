"""Plain tool loops over each API's JSON, which know nothing of tool search.

A loop says one user message and goes on until the model answers. `post(**fields)` makes a model call,
`run(name, arguments)` gives a tool's result, and `held` is all that the application keeps: plain JSON.
"""

import json


def parts(texts, kind="text"):
    return texts[0] if len(texts) == 1 else [{"type": kind, "text": text} for text in texts]


def wire_tool(api, tool):
    named = {"name": tool.name, "description": tool.description}
    function = {**named, "parameters": tool.input_schema}
    return {
        "claude": {**named, "input_schema": tool.input_schema},
        "responses": {"type": "function", **function, "strict": False},
        "chat": {"type": "function", "function": function},
        "gemini": {**named, "parametersJsonSchema": tool.input_schema},
    }[api]


def chat_loop(post, run, held, *texts, force=None):
    held.append({"role": "user", "content": parts(texts)})
    choice = {"tool_choice": {"type": "function", "function": {"name": force}}} if force else {}
    while held[-1]["role"] != "assistant":
        held.append(post(messages=held, **choice)["choices"][0]["message"])
        choice = {}
        for call in held[-1].get("tool_calls") or ():
            result = run(call["function"]["name"], json.loads(call["function"]["arguments"]))
            held.append({"role": "tool", "tool_call_id": call["id"], "content": result})


def claude_loop(post, run, held, *texts, force=None):
    content = parts(texts)
    choice = {"tool_choice": {"type": "tool", "name": force}} if force else {}
    while content:
        held.append({"role": "user", "content": content})
        held.append({"role": "assistant", "content": post(messages=held, **choice)["content"]})
        choice = {}
        content = [
            {"type": "tool_result", "tool_use_id": call["id"], "content": run(call["name"], call["input"])}
            for call in held[-1]["content"]
            if call["type"] == "tool_use"
        ]


def responses_loop(post, run, held, *texts, force=None, stored=False):
    """If the provider has the history `stored`, only the ids of its responses are held."""
    items = [{"role": "user", "content": parts(texts, "input_text")}]
    choice = {"tool_choice": {"type": "function", "name": force}} if force else {}
    while items:
        if stored:
            reply = post(input=items, **({"previous_response_id": held[-1]} if held else {}), **choice)
            held.append(reply["id"])
        else:
            reply = post(input=[*held, *items], **choice)
            held += [*items, *reply["output"]]
        choice = {}
        items = [
            {
                "type": "function_call_output",
                "call_id": call["call_id"],
                "output": run(call["name"], json.loads(call["arguments"])),
            }
            for call in reply["output"]
            if call["type"] == "function_call"
        ]


LOOPS = {"claude": claude_loop, "responses": responses_loop, "chat": chat_loop}
