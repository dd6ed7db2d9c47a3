"""The errors that Lookalike raises. A message is one line that names the cause and the remedy."""

from numbers import Integral


class LookalikeError(Exception):
    """Something that the user can put right."""


class InputError(LookalikeError, ValueError):
    """A bad argument, array, row or file."""


def whole_number(name: str, value: object, least: int = 1) -> int:
    """Return the argument called `name` as an int, or refuse it."""
    # The first test is a short cut: the check against an abstract class costs as much as a small search.
    whole = type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))
    if not whole or value < least:  # type: ignore[operator]
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)  # type: ignore[call-overload, no-any-return]
