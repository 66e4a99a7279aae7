"""A whole agent in one call. For a real model, drop `ScriptedModel` and the client's arguments."""

import openai

from scripted_model import ScriptedModel
from standup import FUNCTIONS, SCRIPT, SERVERS, TASK, show
from toolrank import Toolbox
from toolrank_openai import run_agent

with ScriptedModel(*SCRIPT) as model, Toolbox(FUNCTIONS, sources=SERVERS) as toolbox:
    print(f"The model is scripted, so no key is needed. The {len(toolbox.tools)} tools are real.")
    client = openai.OpenAI(base_url=model.openai_url, api_key="scripted")
    result = run_agent(client, toolbox, TASK, model="gpt-5.4")  # Add api="chat" for Chat Completions.

show(result)
