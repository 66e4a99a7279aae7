"""Importing this keeps the frameworks off the network. Processes that are started later inherit it."""

import os

# The OpenAI Agents SDK uploads traces unless told not to.
os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
# A developer's own settings must not send LangChain's traces anywhere. This name is read first.
os.environ["LANGSMITH_TRACING_V2"] = "false"

# LiteLLM fetches each of these unless told to use its own copy.
for name in (
    "MODEL_COST_MAP",
    "ANTHROPIC_BETA_HEADERS",
    "AUTOROUTER_PRESETS",
    "BLOG_POSTS",
    "POLICY_TEMPLATES",
):
    os.environ[f"LITELLM_LOCAL_{name}"] = "True"
