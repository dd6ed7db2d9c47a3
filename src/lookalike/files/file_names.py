"""Names for new files and folders that work on every system."""

import re
from itertools import count

# What some file system forbids or changes, or sync and training tools skip.
_UNSAFE = re.compile(r'[\x00-\x1f%/\\:*?"<>|]|^\.|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$)).', re.I)
_LONGEST_BYTES = 200


def portable_name(text: str) -> str:
    """The text with unsafe characters escaped as in a URL, so that `a/b` becomes `a%2Fb`."""
    return _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", text)


def free_name(stem: str, suffix: str, taken: set[str]) -> str:
    """A name that differs from those taken even where letter case counts for nothing. It joins them."""
    stem = stem.encode(errors="replace")[:_LONGEST_BYTES].decode(errors="ignore")
    stem = stem if suffix else re.sub("[. ]$", "_", stem)  # The cut may have brought one to the end.
    names = (f"{stem}{f'-{number}' * (number > 1)}{suffix}" for number in count(1))
    taken.add((name := next(name for name in names if name.casefold() not in taken)).casefold())
    return name
