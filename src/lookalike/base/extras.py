"""Importing what an optional extra brings."""

import re
import shlex
from importlib import import_module
from typing import Any

from lookalike.base.errors import LookalikeError


def from_extra(extra: str, module: str, purpose: str) -> Any:
    """The module, or an error that names the extra that `purpose` needs."""
    try:
        return import_module(module)
    except ImportError as error:
        raise LookalikeError(
            f"{purpose} needs the extra lookalike[{extra}] ({error}): {_installing(extra)}"
        ) from error


def _installing(extra: str) -> str:
    """It names the extra's packages: a pip that lacks Lookalike would fetch whatever has its name on PyPI."""
    from importlib.metadata import distributions

    wanted = re.compile(rf"(.+?) *; extra == .{extra}.")
    lines = (line for each in distributions(name="lookalike") for line in each.requires or [])
    packages = dict.fromkeys(match[1] for line in lines if (match := wanted.fullmatch(line)))
    return "pip install " + shlex.join(packages or [f".[{extra}]"])
