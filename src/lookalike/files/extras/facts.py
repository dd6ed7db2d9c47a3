"""One piece of information in a file, in a form that can be compared between files and formats."""

import hashlib
import numbers
from collections.abc import Set
from typing import NamedTuple

TRAILER = "a video or other data after the picture"
UNKNOWN = "a program's own data"
UNREADABLE = "metadata that cannot be read"


class Fact(NamedTuple):
    kind: str
    """What messages call it, such as "a location"."""
    key: str
    digest: bytes


def fact(kind: str, key: object, value: object) -> Fact:
    """Only a digest of the value is kept, since it may be a whole video."""
    return Fact(kind, str(key), hashlib.sha256(plain(value)).digest())


def plain(value: object) -> bytes:
    """A value without what writers differ in: padding, text or bytes, and the type of a number."""
    if isinstance(value, str):
        value = value.encode(errors="replace")
    if isinstance(value, bytes):
        return value.strip(b"\0 \t\r\n")
    if isinstance(value, tuple | list):
        return b",".join(map(plain, value))
    return (f"{float(value):.12g}" if isinstance(value, numbers.Real) else repr(value)).encode()


def kinds_beyond(facts: Set[Fact], others: Set[Fact]) -> list[str]:
    """The kinds of the facts that `others` lacks, or has with another value."""
    return sorted({each.kind for each in facts - others})
