"""The tools that some text names. Whoever wrote "then use create_refund" expects that tool to be there."""

import re
from collections.abc import Iterable

from toolrank._planner.conversation import Cue, text_of
from toolrank._planner.roster import Allow, Roster
from toolrank._shorten import shorten
from toolrank._tool import canonical_json

MAX_MENTIONS = 8
_MENTION_TOKENS = 6000
_MAX_CHARACTERS = 16_000
# A plain word, such as "search", counts only in backticks or before brackets.
_NAME = re.compile(r"`([\w./-]+)`|([\w./-]+)(\()?")


def named_in(texts: Iterable[str], roster: Roster, allow: Allow | None) -> list[str]:
    """The permitted tools that the texts name, in order."""
    words: dict[str, None] = {}
    for text in texts:
        for quoted, bare, bracket in _NAME.findall(shorten(text, _MAX_CHARACTERS)):
            word = quoted or bare.strip("./-")
            if quoted or bracket or not (word.isalpha() and word[1:].islower()):
                words[word] = None
    # Prompts written for OpenAI say `functions.create_refund`.
    names = roster.names(word.removeprefix("functions.") for word in words)
    return roster.permitted(names, allow)


def bounded(names: Iterable[str], roster: Roster) -> list[str]:
    """The first few, so that text from outside cannot load the whole list."""
    kept: list[str] = []
    tokens = _MENTION_TOKENS
    for name in names:
        tokens -= roster.entries[name].tool.tokens
        if len(kept) == MAX_MENTIONS or (kept and tokens < 0):
            break
        kept.append(name)
    return kept


def named_by_cue(cue: Cue, roster: Roster, allow: Allow | None) -> list[str]:
    """The tools that a user's messages and tools' results name."""
    texts = [turn.text for turn in cue.turns]
    texts += [_result_text(result.content) for result in cue.results]
    return bounded(named_in(texts, roster, allow), roster)


def named_by_prompt(instructions: str, roster: Roster, allow: Allow | None) -> list[str]:
    """The tools that a system prompt relies on. One that names many is only listing them."""
    names = named_in([instructions], roster, allow)
    return names if len(names) <= MAX_MENTIONS else []


def named_by_tools(names: Iterable[str], roster: Roster, allow: Allow | None) -> list[str]:
    """The other tools that these tools' descriptions name."""
    shown = dict.fromkeys(names)
    named = named_in((roster.entries[name].tool.description for name in shown), roster, allow)
    return bounded((name for name in named if name not in shown), roster)


def _result_text(content: object) -> str:
    text = canonical_json(content).decode() if isinstance(content, dict) else text_of(content)
    # In JSON text, a line break would run into the name after it.
    return shorten(text, _MAX_CHARACTERS).replace("\\n", " ")
