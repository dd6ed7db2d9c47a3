"""What the readers share: files of bounded size, checked values, and errors that name their place."""

import json
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.types import Doubles

MAX_JSON_BYTES = 2**30  # COCO's own training set takes 450 MB.
MAX_TEXT_BYTES = 16 * 2**20
MAX_COORDINATE = 10**7


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Report whatever is wrong with the data read inside as a fault at `place`."""
    try:
        yield
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f"{place}: {error} is missing") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{place} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, OSError) as error:
        raise InputError(f"{place}: {getattr(error, 'strerror', None) or error}") from error
    except (TypeError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise InputError(f"{place}: it is not laid out as the format requires ({error})") from error


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """The content of a file that is no larger than `limit`."""
    with naming(path):
        if path.stat().st_size > limit:
            raise ValueError(f"it is larger than the limit for such files, {limit >> 20:,} MB")
        return path.read_bytes()


def read_lines(path: Path) -> list[str]:
    """The lines of a small text file, without the spaces around them."""
    with naming(path):
        return [line.strip() for line in read_bytes(path).decode("utf-8-sig").splitlines()]


def read_json(path: Path) -> Any:
    """The value in a JSON file."""
    with naming(path):
        try:
            return json.loads(read_bytes(path, MAX_JSON_BYTES))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON ({error})") from error


def coordinates(values: Any) -> Doubles:
    """Numbers, or text that spells them."""
    numbers = np.array(values, np.float64, ndmin=1)
    if len(wrong := numbers[~(np.abs(numbers) <= MAX_COORDINATE)]):
        raise ValueError(f"{wrong[0]:g} is no coordinate; they are numbers up to {MAX_COORDINATE:,}")
    return numbers


def class_name(name: Any) -> str:
    """A name without stray spaces."""
    if not isinstance(name, str | int) or not str(name).strip():
        raise ValueError("its class has no name")
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def is_true(flag: object) -> bool:
    """Whether a field such as `iscrowd` is set."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def some_of(names: Sequence[object]) -> str:
    """The first few, for a message."""
    return ", ".join(map(str, names[:4])) + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")


def left_out(why: str, names: Sequence[object]) -> None:
    """Tell the user of these, if there are any."""
    if names:
        notice(f"Left out, {why}: {some_of(names)}")
