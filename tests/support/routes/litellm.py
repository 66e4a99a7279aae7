"""LiteLLM's async SDK, with the callback."""

import os
from unittest.mock import patch

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"

import litellm

from support.routes.event_loop import wait_for
from support.routes.sdks import Loop
from toolrank_litellm import ToolrankCallback

_CALLS = {
    "claude": litellm.anthropic.messages.acreate,
    "responses": litellm.aresponses,
    "chat": litellm.acompletion,
}
_LISTS = [
    name
    for name, value in vars(litellm).items()
    if name.endswith(("_callback", "callbacks")) and type(value) is list
]


class Sdk(Loop):
    def connect(self):
        self.callback = ToolrankCallback(**self.options)

    def post(self, **fields):
        # Callbacks are global, and each program has its own.
        with patch.multiple(litellm, **{name: [] for name in _LISTS} | {"callbacks": [self.callback]}):
            reply = wait_for(_CALLS[self.route.api], **fields)
        return reply if isinstance(reply, dict) else reply.model_dump(mode="json", exclude_none=True)
