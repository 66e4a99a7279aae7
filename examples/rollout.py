"""Twenty conversations for `toolrank report` to describe: `python examples/rollout.py shadow`, or `live`.

The model is a script on loopback, so no key is needed. docs/rollout.md reads the report with you.
"""

import csv
import os
import sys
import tempfile
from pathlib import Path

import anthropic

from scripted_model import ScriptedModel, say, use
from toolrank import Retriever, load_tools
from toolrank_anthropic import with_tool_search

HERE = Path(__file__).parent
TOOLS = [
    {"name": tool.name, "description": tool.description, "input_schema": tool.input_schema}
    for tool in load_tools(HERE / "catalogue")
]
with (HERE / "requests.csv").open() as file:
    TASKS = [(row["request"], row["tools"].split(", ")) for row in csv.DictReader(file)]
# This agent also opens a ticket for some requests, which nothing in their words suggests.
TASKS += [(request, [*names, "create_ticket"]) for request, names in TASKS[1:5]]


def converse(client: anthropic.Anthropic, request: str) -> None:
    messages, content = [], request
    while content:
        messages.append({"role": "user", "content": content})
        reply = client.messages.create(
            model="claude-opus-5-5", max_tokens=1000, tools=TOOLS, messages=messages
        )
        messages.append({"role": "assistant", "content": reply.content})
        calls = [block for block in reply.content if block.type == "tool_use"]
        content = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]


if __name__ == "__main__":
    # Made-up traffic should stay out of the record of your own.
    folder = os.environ["TOOLRANK_CACHE_DIR"] = os.environ.get("TOOLRANK_CACHE_DIR") or tempfile.mkdtemp()
    shadow = sys.argv[1:] != ["live"]
    retriever = Retriever()
    retriever.prepare(TOOLS)
    with ScriptedModel() as model:
        client = anthropic.Anthropic(base_url=model.url, api_key="none")
        pinned = [] if shadow else ["create_ticket"]
        client = with_tool_search(client, shadow=shadow, record=True, pinned=pinned, retriever=retriever)
        for request, names in TASKS:
            model.script(*map(use, names), say("Done."))
            converse(client, request)
    print(f"Recorded {len(TASKS)} {'shadow' if shadow else 'live'} conversations in {folder}.")
