"""Labels: those that sub-folders give, looking them up, and filtering by them."""

import json
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from lookalike.base.errors import InputError
from lookalike.collection.schema import FROM_FOLDER
from lookalike.collection.store import Database

Where = Mapping[str, object]


@dataclass(frozen=True)
class Filter:
    """An SQL condition on a row of `images`, with its arguments."""

    condition: str = "1"
    arguments: tuple[str, ...] = ()


def set_folder_labels(database: Database, image: int, path: str) -> None:
    """Label an image with its parent, `folder`, and with each level from the top: `folder1`, `folder2`…"""
    levels = unicodedata.normalize("NFC", path).split("/")[:-1]
    labels = {f"folder{depth}": name for depth, name in enumerate(levels, 1)}
    if levels:
        labels["folder"] = levels[-1]
    replace_labels(database, image, FROM_FOLDER, labels)


def replace_labels(database: Database, image: int, source: int, labels: dict[str, str]) -> None:
    """Set all the labels that one source gives an image."""
    database.execute("DELETE FROM labels WHERE image = ? AND source = ?", (image, source))
    database.executemany(
        "INSERT INTO labels VALUES (?, ?, ?, ?)",
        ((image, name, source, text) for name, text in labels.items()),
    )


def labels_of(database: Database, image: int) -> dict[str, str]:
    """An image's labels by column."""
    query = "SELECT name, value FROM current_labels WHERE image = ? ORDER BY source, name"
    return dict(database.execute(query, (image,)))


def columns(database: Database) -> dict[str, int]:
    """The number of distinct values in each column, among the images that can be searched."""
    return dict(
        database.execute(
            """SELECT name, count(DISTINCT value) FROM current_labels
               JOIN images ON images.id = image AND present
               JOIN contents ON contents.id = content AND problem IS NULL GROUP BY name"""
        )
    )


def column_names(database: Database) -> list[str]:
    """Like `columns`, without the time that counting takes."""
    query = """SELECT name FROM (SELECT DISTINCT name FROM labels) AS names WHERE EXISTS
               (SELECT 1 FROM labels JOIN images ON images.id = image AND present WHERE name = names.name)"""
    return [name for (name,) in database.execute(query)]


def make_filter(database: Database, where: Where | None) -> Filter:
    """Images pass if each column holds its value, or one of them where a list is given."""
    conditions, arguments = ["1"], []
    for column, wanted in (where or {}).items():
        values = wanted if isinstance(wanted, list | tuple | set | frozenset) else [wanted]
        conditions.append(
            """EXISTS (SELECT 1 FROM current_labels WHERE image = images.id AND name = ?
                       AND +value IN (SELECT value FROM json_each(?)))"""
        )
        arguments += [column_named(database, column), json.dumps([_plain(value) for value in values])]
    return Filter(" AND ".join(conditions), tuple(arguments))


def _plain(value: object) -> str:
    return unicodedata.normalize("NFC", str(value)).strip()


def column_named(database: Database, wanted: str) -> str:
    """The column that the user means, in any letter case."""
    wanted = _plain(wanted)
    if database.value("SELECT 1 FROM labels WHERE name = ?", wanted):
        return wanted
    names = column_names(database)
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    known = f"the columns are {', '.join(names)}" if names else "labels come from sub-folders or --labels"
    raise InputError(f"no image has a label called {wanted!r}; {known}")
