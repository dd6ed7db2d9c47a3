"""Which of several copies to keep, and why."""

import math
import re
from functools import cache
from typing import NamedTuple

from lookalike.collection.duplicates.companions import Companions
from lookalike.collection.duplicates.shelf import File, Shelf
from lookalike.collection.labels import labels_of
from lookalike.copies import provenance_of

_LEVEL = re.compile(r"folder\d+")
_SAME_SIZE = 0.02
_REASONS = (
    "not a link",
    "least edited",
    "largest size",
    "best quality",
    "lies in the folder itself",
    "has companion files",
    "has more labels",
    "oldest",
    "shortest path",
    "first by name",
)


class Rank(NamedTuple):
    """The smallest is kept. The fields are in the order of `_REASONS`."""

    link: bool
    lossy: bool
    smallness: int
    coarseness: float
    elsewhere: bool
    alone: bool
    bareness: int
    modified: int
    length: int
    path: str


class Ranking:
    """Orders the files of a shelf. `lossy` holds the contents known to be made from another.

    `columns` are the labels that count: by default all but the levels, so that train/cat and test/cat agree.
    """

    def __init__(self, shelf: Shelf, columns: set[str] | None) -> None:
        self._shelf, self._columns = shelf, columns
        self.companions = Companions(shelf.folder)
        self.lossy: set[bytes] = set()
        self._ranks = cache(self._read_ranks)
        self._is_linked = cache(lambda parent: parent.resolve() != parent)

    def files(self, digest: bytes) -> list[tuple[Rank, File]]:
        """A content's files, the best first."""
        return [(rank._replace(lossy=digest in self.lossy), file) for rank, file in self._ranks(digest)]

    def best(self, digest: bytes) -> Rank:
        return self._ranks(digest)[0][0]._replace(lossy=digest in self.lossy)

    def labels(self, file: File) -> dict[str, str]:
        return {
            name: value
            for name, value in labels_of(self._shelf.database, file.image).items()
            if (not _LEVEL.fullmatch(name) if self._columns is None else name in self._columns)
        }

    def _read_ranks(self, digest: bytes) -> list[tuple[Rank, File]]:
        shelf, ranked = self._shelf, []
        area = sum(math.prod(sketch.size) for sketch in shelf.sketches([digest]).values()) or 1
        made = provenance_of(shelf.folder / shelf.entries[digest].files[0].path)
        for file in shelf.entries[digest].files:
            path = shelf.folder / file.path
            rank = Rank(
                link=path.is_symlink(),
                lossy=False,
                smallness=-round(math.log(area) / _SAME_SIZE),
                coarseness=math.inf if made.palette else made.coarseness,
                elsewhere=self._is_linked(path.parent),
                alone=not self.companions.of(file.path),
                bareness=-len(self.labels(file)),
                modified=int(file.stamp.split(":")[1]) // 10**9,
                length=len(file.path),
                path=file.path,
            )
            ranked.append((rank, file))
        return sorted(ranked)


def reason_for(keeper: Rank, rival: Rank) -> str:
    """The first respect in which the keeper beats its best rival."""
    return next(reason for reason, one, other in zip(_REASONS, keeper, rival, strict=True) if one != other)
