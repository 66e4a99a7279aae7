"""Tool search for the LiteLLM SDK and proxy.

`callback` takes its settings from the environment, and `ToolrankCallback` takes them in code. `completion`
is `litellm.completion` with `callback`'s tool search, whether or not that is in `litellm.callbacks`.
"""

import litellm

from toolrank_litellm._callback import ToolrankCallback
from toolrank_litellm._environment import read_options, read_rollout

callback = ToolrankCallback(rollout=read_rollout(), **read_options())
completion = callback.wrap(litellm.completion)

__all__ = ["ToolrankCallback", "callback", "completion"]
