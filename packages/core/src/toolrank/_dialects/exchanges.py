"""The exchange for each API."""

from toolrank._dialects.chat_exchange import ChatExchange
from toolrank._dialects.claude_exchange import ClaudeExchange
from toolrank._dialects.messages import Json
from toolrank._dialects.request import Route
from toolrank._dialects.responses_exchange import ResponsesExchange
from toolrank._dialects.rounds import Exchange
from toolrank._dialects.unanswered import BackgroundExchange, LegacyExchange
from toolrank._planner.models import Api
from toolrank._planner.planner import Planner

_EXCHANGES: dict[Api, type[Exchange]] = {
    "chat": ChatExchange,
    "claude": ClaudeExchange,
    "responses": ResponsesExchange,
}


def open_exchange(api: Api, planner: Planner, body: Json, route: Route | None = None) -> Exchange:
    """Plan a request. One that only fetches a response has an empty body. It blocks."""
    kind = _EXCHANGES[api]
    if api == "responses" and (body.get("background") or not body):
        kind = BackgroundExchange
    elif api == "chat" and body.get("functions") and planner.options.get("allow"):
        kind = LegacyExchange
    return kind(planner, body, route or Route())
