"""The activity record, for the gateway and the web page. Internal: it may change in any release."""

from toolrank._record.event import Event
from toolrank._record.record import Record

__all__ = ["Event", "Record"]
