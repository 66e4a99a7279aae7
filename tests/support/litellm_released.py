"""LiteLLM conversations that were recorded on 769b93c.

To record them again, use a Python that has that version and LiteLLM 1.114 or later:

    PYTHONPATH=tests:tests/scripted-model/src PYTHON -m support.litellm_released
"""

from dataclasses import replace
from pathlib import Path

from support import released
from support.routes import ROUTES, THINKING

RECORDINGS = Path(__file__).parents[1] / "litellm" / "769b93c.jsonl"
_CHAT, _CLAUDE = ROUTES["litellm on chat"], ROUTES["litellm on claude"]
CASES = {
    "chat": (_CHAT, None),
    "chat with hosted search": (replace(_CHAT, model="anthropic/claude-opus-5-5", settings=THINKING), None),
    "chat with hosted search, no thinking": (replace(_CHAT, model="anthropic/claude-haiku-4-5"), "native"),
    "messages": (_CLAUDE, None),
    "messages with hosted search": (replace(_CLAUDE, model="claude-sonnet-5-5"), None),
    "stored responses": (replace(ROUTES["litellm on responses"], stored=True), None),
}

if __name__ == "__main__":
    from released import record

    def with_last_history(model, name, cache, record_one=record.record):
        """LiteLLM wraps the id under which the model holds it."""
        recording = record_one(model, name, cache)
        recording["model"]["histories"] = dict(list(model.memory["histories"].items())[-1:])
        return recording

    record.record = with_last_history
    released.CASES.clear()
    released.CASES.update(CASES)
    record.main(RECORDINGS)
