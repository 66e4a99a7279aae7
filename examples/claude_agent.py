"""A whole agent in one call. For Claude itself, drop `ScriptedModel` and the client's arguments."""

import anthropic

from scripted_model import ScriptedModel
from standup import FUNCTIONS, SCRIPT, SERVERS, TASK, show
from toolrank import Toolbox
from toolrank_anthropic import run_agent

with ScriptedModel(*SCRIPT) as model, Toolbox(FUNCTIONS, sources=SERVERS) as toolbox:
    print(f"The model is scripted, so no key is needed. The {len(toolbox.tools)} tools are real.")
    client = anthropic.Anthropic(base_url=model.url, api_key="scripted")
    result = run_agent(client, toolbox, TASK, model="claude-opus-5-5")

show(result)
