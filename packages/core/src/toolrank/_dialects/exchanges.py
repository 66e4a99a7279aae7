"""The exchange for each API."""

from toolrank._dialects.chat_exchange import ChatExchange
from toolrank._dialects.claude_exchange import ClaudeExchange
from toolrank._dialects.messages import Json
from toolrank._dialects.request import Route
from toolrank._dialects.responses_exchange import ResponsesExchange
from toolrank._dialects.rounds import Exchange
from toolrank._planner.models import Api
from toolrank._planner.planner import Planner

_EXCHANGES: dict[Api, type[Exchange]] = {
    "chat": ChatExchange,
    "claude": ClaudeExchange,
    "responses": ResponsesExchange,
}


def open_exchange(api: Api, planner: Planner, body: Json, route: Route | None = None) -> Exchange:
    """Plan a request. It blocks."""
    return _EXCHANGES[api](planner, body, route or Route())
