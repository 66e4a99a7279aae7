"""The signatures of users' functions."""

import inspect
import sys
from collections.abc import Callable
from typing import Any

from typing_extensions import Format


def signature_of(function: Callable[..., Any]) -> inspect.Signature:
    """Also where an annotation names something imported only for type checking."""
    if sys.version_info >= (3, 14):
        # Such names need no quotes from 3.14 on, and by default raise `NameError` here.
        return inspect.signature(function, annotation_format=Format.FORWARDREF)
    return inspect.signature(function)
