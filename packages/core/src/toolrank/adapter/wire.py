"""For packages that see request bodies and make the hidden rounds. Internal: it may change in any release."""

from toolrank._dialects.exchanges import open_exchange
from toolrank._dialects.request import Route
from toolrank._dialects.rounds import Exchange, Send
from toolrank._steps import aiterate, iterate

__all__ = ["Exchange", "Route", "Send", "aiterate", "iterate", "open_exchange"]
