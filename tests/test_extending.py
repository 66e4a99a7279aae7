"""The adapter that docs/extending.md writes is short, and follows the conversation rules."""

import re
from pathlib import Path

import openai

from support.conversation_suite import ConversationSuite

SOURCE = re.search(
    r"```python\n(.*?)```", (Path(__file__).parents[1] / "docs/extending.md").read_text(), re.S
)[1]


def test_it_is_under_sixty_lines():
    assert len(SOURCE.splitlines()) < 60


class TestTheGuidesAdapter(ConversationSuite):
    can_force = False

    def agent(self, model, tools, run, **options):
        exec(SOURCE, guide := {})

        def outcome(name, arguments):
            try:
                return run(name, arguments)
            except ValueError as error:
                return f"Error: {error}"

        def conversation():
            agent = guide["Agent"](openai.OpenAI(), "gpt-4.1", tools, outcome, **options)
            return lambda *texts: agent("\n".join(texts))

        return conversation
