"""Masks of classes. What their values mean is decided over the whole set: one mask may show too little."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lookalike.base.errors import InputError
from lookalike.base.progress import notice, task
from lookalike.base.threads import parallel_map, spans
from lookalike.base.types import Bytes
from lookalike.files.annotations.locating import IMAGE_FOLDERS, Locator, folders_up
from lookalike.files.annotations.mask_files import pair_masks, read_mask
from lookalike.files.annotations.parts import part_named
from lookalike.files.annotations.reading import class_name, naming, read_lines, some_of
from lookalike.files.labelled.legend import (
    LARGEST_VALUE,
    UNLABELLED,
    WHITE,
    LabelledImage,
    LabelledSet,
    Legend,
    distinct_colour,
)
from lookalike.files.labelled.mask_survey import STRIP_ROWS, Survey, survey

_NAMED_COLOUR = re.compile(r"#([0-9a-f]{6})\b", re.IGNORECASE)


class _Listing(NamedTuple):
    """A classes.txt, and its lines that are not empty."""

    path: Path
    lines: list[str]


def read_masks(
    masks: Sequence[Path], locator: Locator, ignore: Sequence[int | str] | None, like: Legend | None
) -> LabelledSet:
    """The image of each mask. A key, here, is a mask's value, or its colour if colours tell classes apart."""
    frames, surveys = pair_masks(masks, locator), []
    with task("Reading masks", len(frames)) as advance:
        for each in parallel_map(lambda mask: survey(mask, frames[mask]), frames):
            surveys.append(each)
            advance(1)
    by_look = _need_colours(surveys)
    grey = all(each.colour_of(value) % 0x010101 == 0 for each in surveys for value in each.counts)
    by_colour = (by_look and not grey) or (like is not None and _shows_colours(surveys, like))
    step = 1 if by_colour else 0x010101  # Greys in a palette stand for their levels.
    keys = {
        each.path: {
            value: each.colour_of(value) // step if by_look or by_colour else value for value in each.counts
        }
        for each in surveys
    }
    totals: Counter[int] = Counter()
    for each in surveys:
        for value, key in keys[each.path].items():
            totals[key] += each.counts[value]
    listing, one_bit = _listing(masks[0].parent, locator), all(each.one_bit for each in surveys)
    one_bit &= totals.keys() <= {0, 1, WHITE if by_colour else 255}  # Two colours a file may be many in all.
    if like is None:
        legend, numbers = _legend(surveys, totals, by_colour, listing, ignore, one_bit)
    else:
        legend, numbers = _matched(like, sorted(totals), by_colour, listing, one_bit)
    images = []
    for each in surveys:
        table = {value: numbers.get(key, UNLABELLED) for value, key in keys[each.path].items()}
        counts = np.zeros(UNLABELLED + 1, np.int64)
        np.add.at(counts, list(table.values()), [each.counts[value] for value in table])
        labels = partial(_labels, each, table)
        images.append(
            LabelledImage(each.frame.path, each.frame.size, counts[: len(legend)], labels, each.path)
        )
    return LabelledSet(legend, images)


def _listing(folder: Path, locator: Locator) -> _Listing | None:
    """The set's classes.txt. One that merely lies above the set may belong to another."""
    for place in folders_up(folder):
        if found := locator.child(place, "classes.txt"):
            with naming(found):
                lines = [class_name(line) for line in read_lines(found) if line]
            return _Listing(found, lines) if lines else None
        is_root = place != folder and any(locator.child(place, name) for name in IMAGE_FOLDERS)
        if is_root and not part_named([place.absolute().name]):
            break
    return None


def _need_colours(surveys: list[Survey]) -> bool:
    """An optimiser gives each PNG a palette of its own, and then only the colours agree between masks."""
    pairs = {pair for each in surveys for pair in each.palette.items()}
    reused = len({value for value, _ in pairs}) < len(pairs)
    moved = len({colour for _, colour in pairs}) < len(pairs)
    trimmed = all(each.trimmed for each in surveys if each.palette)
    levels = {value * 0x010101 for each in surveys if not each.palette for value in each.counts}
    were_grey = any(colour in levels and colour != value * 0x010101 for value, colour in pairs)
    return any(each.coloured for each in surveys) or (reused and moved) or (trimmed and (reused or were_grey))


def _shows_colours(surveys: list[Survey], like: Legend) -> bool:
    """Whether palette or grey masks look like the colour masks that a model was trained on."""
    shown = {each.colour_of(value) for each in surveys for value in each.counts}
    return like.source == "colours" and 2 * len(shown & {*like.colours, *like.ignored}) > len(shown)


def _legend(
    surveys: list[Survey],
    totals: Counter[int],
    by_colour: bool,
    listing: _Listing | None,
    ignore: Sequence[int | str] | None,
    one_bit: bool,
) -> tuple[Legend, dict[int, int]]:
    """The classes, and the number of each key that is one."""
    folder, top = surveys[0].path.parent, WHITE if by_colour else 255
    if not ignore and (one_bit or set(totals) <= {0, top}):
        listed = listing.lines if listing else []
        ground, figure = (
            ["background", *listed][-2:] if len(listed) in (1, 2) else ("background", "foreground")
        )
        values = (0, 1) if one_bit else (0, 255)
        return Legend((ground, figure), values, (0, WHITE), "figure and ground", ()), {0: 0, 1: 1, top: 1}
    if ignore is None and top not in totals and not listing and 2 * totals[0] > totals.total():
        raise InputError(
            f"{'black' if by_colour else 0} covers {totals[0] / totals.total():.0%} of the masks in "
            f"{folder}. Give --ignore 0 if it means unlabelled, as in ilastik and napari, "
            "or --ignore none if it is a class"
        )
    ignored = (top,) if ignore is None else tuple(_ignored_key(each, surveys, by_colour) for each in ignore)
    if ignore is None and by_colour and top in totals:
        notice(f"White is taken as unlabelled in {folder}; --ignore none makes it a class")
    keys = sorted(totals.keys() - set(ignored))
    if not keys:
        raise InputError(f"the masks in {folder} label no pixel")
    if not by_colour and (stray := [key for key in keys if not 0 <= key <= LARGEST_VALUE]):
        raise InputError(
            f"the masks in {folder} hold {stray[0]}, but classes run from 0 to {LARGEST_VALUE}; "
            f"if it means unlabelled, give --ignore={stray[0]}"
        )
    names = tuple(_names(keys, by_colour, listing))
    if by_colour:
        legend = Legend(names, tuple(range(len(keys))), tuple(keys), "colours", ignored)
    else:
        palette = {value: colour for each in surveys for value, colour in each.palette.items()}
        colours = [palette.get(key, distinct_colour(number)) for number, key in enumerate(keys)]
        if len(set(colours)) < len(keys) or all(colour % 0x010101 == 0 for colour in colours):
            colours = list(map(distinct_colour, range(len(keys))))
        legend = Legend(names, tuple(keys), tuple(colours), "values", ignored)
    return legend, {key: number for number, key in enumerate(keys)}


def _ignored_key(given: int | str, surveys: list[Survey], by_colour: bool) -> int:
    """The key that a value or a "#rrggbb" colour stands for. As a number, pure blue would be 255."""
    if not isinstance(given, str):
        return given * 0x010101 if by_colour and 0 <= given <= 255 else int(given)
    if not (found := _NAMED_COLOUR.fullmatch(given)):
        raise InputError(f"a colour to ignore is written as #ff00ff, not {given!r}")
    colour = int(found[1], 16)
    if by_colour:
        return colour
    values = {value for each in surveys for value in each.counts if each.colour_of(value) == colour}
    if len(values) != 1:
        raise InputError(
            f"{len(values)} of the values in the masks in {surveys[0].path.parent} are shown as {given}: "
            "give --ignore the value itself"
        )
    return values.pop()


def _plain_name(key: int, by_colour: bool) -> str:
    return f"#{key:06x}" if by_colour else str(key)


def _names(keys: list[int], by_colour: bool, listing: _Listing | None) -> list[str]:
    path, lines = listing or (None, [])
    named = {
        int(found[1], 16): line.replace(found[0], "")
        for line in lines
        if (found := _NAMED_COLOUR.search(line))
    }
    if by_colour or not lines:
        if lines and not named:
            notice(f"{path} is not used: for colour masks, write each line as '#ff0000 name'")
        return [named.get(key, "").strip(" ,;:") or _plain_name(key, by_colour) for key in keys]
    if keys[-1] < len(lines):
        return [lines[key] for key in keys]
    if len(keys) == len(lines):  # Labels from 1 up, or grey levels spread out to be visible.
        return lines
    raise InputError(
        f"{path} has {len(lines)} lines, which name the values from 0, but the masks hold "
        f"{some_of([key for key in keys if key >= len(lines)])}: add lines, or give --ignore VALUE"
    )


def _matched(
    like: Legend, keys: list[int], by_colour: bool, listing: _Listing | None, one_bit: bool
) -> tuple[Legend, dict[int, int]]:
    """Read true masks as the model's training masks were read."""
    top = WHITE if by_colour else 255
    known = {key: number for number, key in enumerate(like.colours if by_colour else like.values)}
    ignored = like.ignored if by_colour == (like.source == "colours") else ()
    if one_bit and len(like) == 2:
        known, ignored = {0: 0, 1: 1, top: 1}, ()
    elif like.source == "figure and ground":
        known = {0: 0, 1 if 1 in keys else top: 1}
    keys = [key for key in keys if key not in ignored and (key != top or key in known)]
    if like.source == "polygons" and listing and keys:  # Its own values are arbitrary, so names decide.
        names = dict(zip(keys, _names(keys, by_colour, listing), strict=True))
        known = {key: like.names.index(name) for key, name in names.items() if name in like.names}
        known |= {0: 0} if like.values[0] == 0 and 0 not in known else {}
    strangers = [key for key in keys if key not in known]
    known |= {key: len(like) + number for number, key in enumerate(strangers)}
    legend = like.extended([_plain_name(key, by_colour) for key in strangers])
    return legend, {key: known[key] for key in keys}


def _labels(mask: Survey, numbers: dict[int, int]) -> Bytes:
    values, stored = read_mask(mask.path, mask.frame), np.array(sorted(numbers))
    table = np.array([numbers[value] for value in stored], np.uint8)
    labels = np.empty(values.shape, np.uint8)
    for start, stop in spans(len(values), STRIP_ROWS):
        labels[start:stop] = table[np.searchsorted(stored, values[start:stop])]
    return labels
