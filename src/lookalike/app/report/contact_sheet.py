"""A page with a row for each query: the query, then its matches."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path

from lookalike.app.report.page import check_target, thumbnail, write_page
from lookalike.base.progress import notice, task
from lookalike.base.threads import parallel_map
from lookalike.base.types import FilePath
from lookalike.collection import Collection, Match

MOST_PICTURES = 12_000
"""About 100 MB, beyond which browsers struggle."""


@dataclass(frozen=True)
class _Row:
    query: Path
    name: str
    matches: list[Match]


class ContactSheet:
    """Gathers search results, and writes them as a page. A bad `path` is refused before any searching."""

    def __init__(self, path: Path, *, force: bool = False) -> None:
        check_target(path, force=force)
        self._path, self._force = path, force
        self._rows: list[_Row] = []
        self._pictures = 0

    def add(self, query: FilePath, matches: list[Match], *, name: str | None = None) -> None:
        """Add a row. `name` is the query's caption, by default its path."""
        if (room := MOST_PICTURES - self._pictures) > 1:
            self._rows.append(_Row(Path(query), name or str(query), matches[: room - 1]))
        self._pictures += 1 + len(matches)

    def write(self, collection: Collection, *, note: str = "") -> None:
        """Write the page. The matches are images of `collection`."""
        state, feature = collection.info(), collection.features[0]
        name, measure = feature.name, f"the {feature.metric} distance"
        if state.learned and state.learned.feature in [each.name for each in collection.features]:
            name, measure = state.learned.feature, f"the distance learned from {state.learned.target}"
        about = (
            f"{state.images:,} images, described with {name}. "
            f"The number is {measure}: smaller is more alike. {note}"
        )
        if self._pictures > MOST_PICTURES:
            cut = f"The contact sheet stops at {MOST_PICTURES:,} pictures, in row {len(self._rows):,}."
            notice(cut)
            about += f" {cut}"
        paths = list(
            {row.query for row in self._rows}
            | {collection.folder / match.path for row in self._rows for match in row.matches}
        )
        pictures = {}
        with task("Making thumbnails", len(paths)) as advance:
            made = parallel_map(lambda path: thumbnail(path, state.range), paths)
            for path, picture in zip(paths, made, strict=True):
                pictures[path] = picture
                advance(1)

        def body() -> Iterator[str]:
            yield f"<p>{escape(about)}</p>\n"
            for row in self._rows:
                yield "<section>\n" + _figure(pictures[row.query], "Query", row.name, "", "query")
                yield '<div class="matches">\n'
                for match in row.matches:
                    picture = pictures[collection.folder / match.path]
                    yield _figure(picture, f"{match.distance:.3f}", match.path, caption(match), "match")
                yield ("" if row.matches else "<p>No matches.</p>") + "</div>\n</section>\n"

        write_page(self._path, f"Lookalikes in {collection.folder.name}", body(), force=self._force)


def caption(match: Match) -> str:
    """A match's labels as text, less those that its path already shows."""
    folders = match.path.split("/")[:-1]
    return ", ".join(
        f"{name}={value}"
        for name, value in match.labels.items()
        if not (re.fullmatch(r"folder\d*", name) and value in folders)
    )


def _figure(picture: str | None, heading: str, name: str, labels: str, kind: str) -> str:
    image = f'<img src="{picture}" alt="">' if picture else '<div class="absent">cannot be read</div>'
    text = f"<b>{heading}</b><span>{escape(name)}</span><small>{escape(labels)}</small>"
    return f'<figure class="{kind}">{image}<figcaption>{text}</figcaption></figure>\n'
