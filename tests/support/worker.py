"""A scripted model that needs certain tools, and searches for those that it has not been given."""

from scripted_model import parallel, say, search, use
from support.conversations import offered


class Worker:
    """The policy for one user turn. `needs` has each tool's name, and the searches to try for it in order.

    It calls only a tool whose definition it can read, and gives one up when its searches have run out. It
    takes the tools in turn, or else all `at_once`.
    """

    def __init__(self, needs, *, at_once=False):
        self._needs, self._at_once = {name: list(queries) for name, queries in needs.items()}, at_once

    def __call__(self, request):
        given = set(offered(request))
        can_search = request.search_entry or "search_tools" in request.shown
        self._needs = {
            name: left for name, left in self._needs.items() if name in given or (left and can_search)
        }
        names = list(self._needs)[: None if self._at_once else 1]
        if missing := [name for name in names if name not in given]:
            return parallel(*(search(self._needs[name].pop(0)) for name in missing))
        self._needs = {name: left for name, left in self._needs.items() if name not in names}
        return parallel(*map(use, names)) if names else say("That is done.")
