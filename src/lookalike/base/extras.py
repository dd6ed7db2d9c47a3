"""Importing what an optional extra brings."""

from importlib import import_module
from typing import Any

from lookalike.base.errors import LookalikeError


def from_extra(extra: str, module: str, purpose: str) -> Any:
    """The module, or an error that names the extra that `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LookalikeError(
            f"{purpose} needs the extra `{extra}` ({error}): pip install 'lookalike[{extra}]'"
        ) from error
