"""For the commands that other packages add. Internal: it may change in any release."""

from toolrank._cli.options import RetrieverOptions
from toolrank._cli.terminal import progress, show, show_table
from toolrank._sources.secrets import Redactor

__all__ = ["Redactor", "RetrieverOptions", "progress", "show", "show_table"]
