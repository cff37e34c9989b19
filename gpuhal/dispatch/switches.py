"""Features that are `"auto"` or `"off"`, by an environment variable or in a `with` block."""

import os
from contextvars import ContextVar
from typing import Literal, get_args

Mode = Literal["auto", "off"]


def is_auto(mode: str, what: str) -> bool:
    """Check a mode, and say whether it turns the feature on."""
    if mode not in get_args(Mode):
        raise ValueError(f"{what} must be one of {get_args(Mode)}, got {mode!r}")
    return mode == "auto"


def switch(name: str, variable: str) -> ContextVar[bool]:
    """Return whether a feature is on, with a default from this environment variable."""
    default = is_auto(os.environ.get(variable) or "auto", variable)
    return ContextVar(name, default=default)
