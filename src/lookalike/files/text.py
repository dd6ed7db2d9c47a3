"""Turning the bytes of a text file into text, in the encodings that editors and spreadsheets save."""

import codecs
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lookalike.base.errors import InputError
from lookalike.base.progress import notice

_WIDE = "utf-16", "utf-16-le", "utf-16-be", "utf-32"
# What Excel's "CSV" means on Windows in each part of the world, and on a Mac.
_CODE_PAGES = [f"cp{number}" for number in (*range(1250, 1258), 932, 949)] + ["gb18030", "big5", "mac-roman"]
_COMMONEST = "cp1252"
# A few accents fit many code pages about equally, so the commonest wins unless another is twice as likely.
_HEAD_START = 2
_LEAST_CONFIDENCE = 0.003
_ACCENTED_WORD = re.compile(rb'(?<![^\s,;"])[^\s,;"\x80-\xff]*+[\x80-\xff][^\s,;"]*')
_MOST_WORDS = 20_000
_REMEDY = "save it as UTF-8, which Excel calls 'CSV UTF-8'"


def decode_text(data: bytes, path: Path) -> str:
    """The text of a file without its byte-order mark. `path` only names the file in messages.

    A file does not say which code page it is in, so a notice names the one that was chosen.
    """
    if b"\0" not in data[:4]:  # UTF-16 without a mark can pass for UTF-8.
        with suppress(UnicodeDecodeError):
            return data.decode("utf-8-sig")
    encoding = _wide_encoding(data) if b"\0" in data else _code_page(data, path)
    if encoding is None:
        raise InputError(f"{path} is not text, or its encoding cannot be told; {_REMEDY}")
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not valid {encoding} text at byte {error.start:,}; {_REMEDY}") from error
    if encoding not in _WIDE:
        words = dict.fromkeys(word.decode(encoding, "replace")[:40] for word in _accented_words(data))
        shown = ", ".join(map(repr, islice(words, 3)))
        notice(f"{path} is read as {encoding}, which gives {shown}. If that is wrong, {_REMEDY}")
    return text


def ascii_compatible(data: bytes, path: Path) -> bytes:
    """For formats of keywords and numbers, where code pages differ only in comments but UTF-16 in all."""
    return decode_text(data, path).encode() if b"\0" in data[:4] else data.removeprefix(codecs.BOM_UTF8)


def _wide_encoding(data: bytes) -> str | None:
    import chardet  # It takes a while to load, and most files are UTF-8.

    guess = chardet.detect(data, include_encodings=_WIDE, compat_names=False, no_match_encoding=None)
    return guess["encoding"]


def _code_page(data: bytes, path: Path) -> str | None:
    import chardet

    words = _accented_words(data)
    broken = [word for word in words if word.decode(errors="ignore").encode() != word]
    if data.startswith(codecs.BOM_UTF8) or 2 * len(broken) <= len(words):
        line = len(data[: data.find(broken[0]) + 1].splitlines()) if broken else "?"
        raise InputError(f"{path} is UTF-8 text, but line {line} is not; correct it, and {_REMEDY}")
    # File names and numbers would drown the few words that tell. Without any plain word, one accented letter
    # would pass for a word of another alphabet.
    sample = b" ".join([b"image label", *words, b""])
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        include_encodings=_CODE_PAGES,
        compat_names=False,
        no_match_encoding=None,
    )
    best = max(guesses, key=lambda each: each["confidence"] * _HEAD_START ** (each["encoding"] == _COMMONEST))
    return best["encoding"] if best["confidence"] >= _LEAST_CONFIDENCE else None


def _accented_words(data: bytes) -> list[bytes]:
    return list(dict.fromkeys(match[0] for match in islice(_ACCENTED_WORD.finditer(data), _MOST_WORDS)))
