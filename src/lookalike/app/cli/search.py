"""`lookalike search`"""

import posixpath
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.base.errors import InputError
from lookalike.base.progress import notice, task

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
    wanted, queries = _parse_where(where or []), _find_queries(images)
    sheet = ContactSheet(html, force=force) if html else None

    named, answered, failed, matched = set(images), 0, False, False
    answers = collection.search_many(queries, k, where=wanted)
    with task("Searching", len(queries)) as advance:
        for query, answer in zip(queries, answers, strict=True):
            advance(1)
            if answer.error:
                failed |= query in named
                notice(
                    f"Error: {answer.error}" if query in named else f"Skipped {query}: {answer.error.reason}"
                )
                continue
            answered += 1
            matched |= bool(answer.matches)
            if as_json:
                say_json({"image": query, "matches": [asdict(match) for match in answer.matches]})
            else:
                print_matches(query, answer.matches)
            if sheet:
                sheet.add(query, answer.matches)
    if answered and not matched and where:
        notice(f"No image has the labels {', '.join(where)}")
    if sheet and answered:
        sheet.write(collection, note=f"Only images with {', '.join(where)}." if where else "")
        notice(f"Wrote {html}")
    if failed or not answered:
        raise Exit(1)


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


def _find_queries(arguments: list[str]) -> list[str]:
    from lookalike.files.folders import Found, find_images

    queries = []
    for argument in arguments:
        if not Path(argument).is_dir():
            if not Path(argument).exists():
                raise InputError(f"the query {argument} does not exist")
            queries.append(argument)
            continue
        before = len(queries)
        for entry in sorted(find_images(Path(argument)), key=lambda entry: entry.path):
            path = posixpath.join(argument, entry.path)
            if isinstance(entry, Found):
                queries.append(path)
            else:
                notice(f"Skipped {path}: {entry.reason}")
        if len(queries) == before:
            raise InputError(f"the query folder {argument} holds no images")
    return queries
