"""What a session does with a server's questions and log messages."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mcp import MCPError, types

from toolrank._paths import expand_home
from toolrank._sources.mcp_relay import Calls, Offer, current_call
from toolrank._sources.settings import Settings


class Answers:
    """The SDK client's callbacks. A server's own `roots` setting comes before any that are offered to all."""

    def __init__(self, calls: Calls, offer: Offer, settings: Settings) -> None:
        self._calls, self._offer, self._settings = calls, offer, settings

    def callbacks(self) -> dict[str, Any]:
        has_roots = self._settings.roots or self._offer.roots is not None
        return {
            "elicitation_callback": self._elicit if self._offer.elicitation else None,
            "list_roots_callback": self._list_roots if has_roots else None,
        }

    def pass_on(self, message: types.LoggingMessageNotification | types.ElicitCompleteNotification) -> None:
        if (call := self._calls.sender()) and call.relay:
            call.relay.notify(message.method, _wire(message.params))

    async def _elicit(self, _: object, params: types.ElicitRequestParams) -> Any:
        if (call := await self._calls.asker()) is None:
            return _refusal("toolrank cannot tell which client this question is for. Try the call again")
        if not call.relay or params.mode not in call.relay.answers:
            return _refusal(f"The client does not support {params.mode} elicitation")
        try:
            return types.ElicitResult.model_validate(await call.ask("elicitation/create", _wire(params)))
        except MCPError as error:
            return error.error
        except (TimeoutError, ValueError):
            return _refusal("The client gave no valid answer in time")

    async def _list_roots(self, _: object) -> types.ListRootsResult:
        given, call = self._settings.roots or self._offer.roots, current_call.get()
        if not given and call and call.relay and "roots" in call.relay.answers:
            return types.ListRootsResult.model_validate(await call.ask("roots/list", {}))
        return types.ListRootsResult.model_validate({"roots": _roots(given or (), self._settings.cwd)})


def _roots(given: Sequence[str], folder: str) -> list[dict[str, str]]:
    uris = (
        one if one.startswith("file://") else Path(folder, expand_home(one)).resolve().as_uri()
        for one in given
    )
    return [{"uri": uri} for uri in uris]


def _wire(params: Any) -> dict[str, Any]:
    return dict(params.model_dump(mode="json", by_alias=True, exclude_none=True))


def _refusal(message: str) -> types.ErrorData:
    return types.ErrorData(code=types.INVALID_REQUEST, message=message)
