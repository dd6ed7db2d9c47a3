"""`lookalike search`"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Inputs
from lookalike.base.errors import InputError
from lookalike.base.progress import notice

if TYPE_CHECKING:
    from lookalike.collection import Match


def search(
    folder: options.Folder,
    images: Annotated[list[str], Argument(metavar="IMAGE...", help="Query images, or folders of them.")],
    k: options.Count = 10,
    where: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=VALUE", help="Rank only images with this label. May be repeated."),
    ] = None,
    masks: options.QueryMasks = None,
    html: Annotated[Path | None, Option(metavar="FILE", help="Also write a contact sheet.")] = None,
    force: options.Force = False,
    store: options.StoreDir = None,
    features: options.Features = None,
    value_range: options.ValueRange = None,
    no_sync: options.NoSync = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Find the images in a folder that look most like each query."""
    from lookalike.app.report.contact_sheet import ContactSheet

    collection = options.open_collection(
        folder, store=store, features=features, value_range=value_range, threads=threads, no_sync=no_sync
    )
    # Whatever can be refused is refused before a sync that may take hours.
    wanted, queries = _parse_where(where or []), Inputs(images)
    sheet = ContactSheet(html, force=force) if html else None

    matched = False
    answers = options.answers_for(
        queries,
        masks,
        lambda images: (
            each.error or each.matches for each in collection.search_many(images, k, where=wanted)
        ),
        masked=collection.masks is not None,
        value_range=collection.info().range if masks else None,
    )
    for query, matches in queries.each("Searching", answers):
        matched |= bool(matches)
        if as_json:
            say_json({"image": query.path, "matches": [asdict(match) for match in matches]})
        else:
            print_matches(query.path, matches)
        if sheet:
            sheet.add(query.path, matches)
    if queries.answered and not matched and where:
        notice(f"No image has the labels {', '.join(where)}")
    if sheet and queries.answered:
        sheet.write(collection, note=f"Only images with {', '.join(where)}." if where else "")
        notice(f"Wrote {html}")
    queries.finish()


def print_matches(query: str, matches: "list[Match]") -> None:
    """Print a query with its matches below it."""
    from lookalike.app.report.contact_sheet import caption

    say(query)
    width = max((len(match.path) for match in matches), default=0)
    for match in matches:
        say(f"  {match.distance:8.4f}  {match.path:{width}}  {caption(match)}".rstrip())


def _parse_where(conditions: list[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for condition in conditions:
        column, equals, value = condition.partition("=")
        if not (column and equals):
            raise InputError(f"--where takes COLUMN=VALUE, such as folder=cats, not {condition!r}")
        wanted.setdefault(column, []).append(value)
    return wanted
