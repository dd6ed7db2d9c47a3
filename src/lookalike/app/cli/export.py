"""`lookalike export`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from lookalike.app.cli import options
from lookalike.app.cli.console import counted, say, say_json
from lookalike.base.errors import InputError
from lookalike.base.progress import notice

_DEFAULT_OUTPUT = Path("lookalike-export")


def export(
    folder: options.Folder,
    output: Annotated[
        Path | None,
        Option(
            "-o",
            "--output",
            metavar="DIR",
            help=f"For the arrays and the table; by default {_DEFAULT_OUTPUT}.",
        ),
    ] = None,
    bits: Annotated[
        int | None,
        Option(metavar="N", help="ITQ codes of this length. By default the learned codes, or 256."),
    ] = None,
    tree: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="Copy the images into a folder for each label instead, or with -o as well."
        ),
    ] = None,
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="The label that names the tree's folders; by default folder."),
    ] = None,
    where: options.Where = None,
    force: options.Force = False,
    store: options.StoreDir = None,
    features: options.Features = None,
    value_range: options.ValueRange = None,
    no_sync: options.NoSync = False,
    device: options.Device = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Write vectors, codes and labels for other tools, or a folder of images for each label."""
    collection = options.open_collection(
        folder, store=store, features=features, value_range=value_range, threads=threads, no_sync=no_sync
    )
    if (target and not tree) or (bits is not None and tree and not output):
        raise InputError("--target is for --tree, and --bits is for the arrays, which -o adds to a tree")
    if not (tree or output) and _DEFAULT_OUTPUT.resolve().is_relative_to(collection.folder):
        raise InputError(f"nothing is written into {collection.folder} unasked: give -o DIR")
    wanted = options.parse_where(where)
    record: dict[str, Any] = {}
    lines = []
    if output or not tree:
        written = collection.export(output or _DEFAULT_OUTPUT, where=wanted, bits=bits, force=force)
        record |= asdict(written)
        lines += [
            f"{counted(written.images, 'image')}: {written.dimensions:,} numbers of {written.feature} "
            f"({written.metric} distance), and {written.codes} codes of {written.bits} bits",
            *(f"  {file}" for file in written.files),
        ]
    if tree:
        copied = collection.export_tree(tree, target or "folder", where=wanted, force=force)
        record |= asdict(copied)
        lines.append(
            f"{counted(copied.copies, 'image')} in {counted(len(copied.folders), 'folder')} of {tree}"
        )
        if copied.removed:
            notice(f"Files of the earlier export that have moved or gone: {copied.removed:,}")
        if copied.unlabelled:
            notice(f"Left out for having no label: {copied.unlabelled:,}")
        for item in copied.skipped:
            notice(f"Skipped {item.path}: {item.reason}")
    if as_json:
        say_json(record)
    else:
        for line in lines:
            say(line)
    if record.get("skipped"):
        raise Exit(1)
