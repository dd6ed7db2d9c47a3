"""The names that exporters give to an image's sidecars, where these do not simply start with its own."""

import re
from collections.abc import Iterator

# Google Photos exports an edit under the original's name plus a word in the account's language.
_EDIT_WORDS = (
    *("edited", "effects", "smile", "mix", "bearbeitet", "bewerkt", "edytowane", "modificato", "modifié"),
    *("ha editado", "editado", "editada", "editat", "redigerad", "redigeret", "redigert", "muokattu"),
    *("upraveno", "szerkesztett", "düzenlendi", "изменено", "измененный", "編集済み", "已修改", "수정됨"),
)
_NUMBERED = re.compile(r"(.+?)(\(\d+\))?")
_TAKEOUT_ENDING = ".supplemental-metadata"
_CLIPPED = 43  # Takeout cuts a name to 46 characters before .json, or in some years a few less.
_APPLE = re.compile(r"([a-z]{3,4}_?)[eo]?(\d{4})o?( ?\(\d+\))?")
_MASK_ENDINGS = ("_mask", "-mask", ".mask", "_label", "_seg", "_segmentation", "_gt", "_depth", "_matte")
_CITYSCAPES = re.compile(r"(.+)_(leftimg8bit|gt(fine|coarse)_[a-z]+)")
_CITYSCAPES_ENDINGS = "_leftimg8bit", "_gtfine_labelids", "_gtfine_polygons", "_gtcoarse_polygons"


def takeout_names(stem: str, suffix: str) -> Iterator[str]:
    """What Google Takeout may have called the JSON file of an image. Names are in lower case.

    The number of `x(1).jpg` moves to the end, as in `x.jpg(1).json`. A long name is cut off anywhere, and
    `x-edited.jpg` shares the file of `x.jpg`.
    """
    for version in {stem, unedited(stem)}:
        numbered = _NUMBERED.fullmatch(version)
        for name, number in {(version, ""), numbered.groups("") if numbered else (version, "")}:
            for original in {name, unedited(name)}:
                whole = original + suffix + _TAKEOUT_ENDING
                for length in range(1, len(whole) + 1):
                    if length >= len(original) or len(whole[:length].encode(errors="replace")) >= _CLIPPED:
                        yield f"{whole[:length]}{number}.json"


def unedited(stem: str) -> str:
    """The stem of the original, if this is that of an edit from Google Photos."""
    start, _, ending = stem.rpartition("-")
    clipped = len(stem) >= _CLIPPED
    is_edit = any(word == ending or (clipped and word.startswith(ending)) for word in _EDIT_WORDS)
    return start if start and is_edit else stem


def apple_stems(stem: str) -> set[str]:
    """The other stems of one iPhone shot: IMG_E0001 is the edit of IMG_0001, and IMG_O0001.AAE its recipe."""
    if not (found := _APPLE.fullmatch(stem)):
        return set()
    start, number, repeat = found.groups("")
    forms = number, f"e{number}", f"o{number}", f"{number}o"
    return {start + form + repeat for form in forms} - {stem}


def mask_stems(stem: str) -> set[str]:
    """The stems of an image's masks, or of a mask's image."""
    if cityscapes := _CITYSCAPES.fullmatch(stem):
        return {cityscapes[1] + ending for ending in _CITYSCAPES_ENDINGS} - {stem}
    return {stem.removesuffix(end) if stem.endswith(end) else stem + end for end in _MASK_ENDINGS} - {""}
