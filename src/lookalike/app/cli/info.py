"""`lookalike info`"""

from dataclasses import asdict
from typing import TYPE_CHECKING

from lookalike.app.cli import options
from lookalike.app.cli.console import counted, say, say_json

if TYPE_CHECKING:
    from lookalike.collection import Learned


def info(
    folder: options.Folder,
    store: options.StoreDir = None,
    features: options.Features = None,
    value_range: options.ValueRange = None,
    no_sync: options.NoSync = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Show where a collection is stored and what it holds."""
    state = options.open_collection(
        folder, store=store, features=features, value_range=value_range, threads=threads, no_sync=no_sync
    ).info()
    if as_json:
        say_json(asdict(state))
        return
    sections = {
        "Folder": [state.folder],
        "Store": [state.store],
        "Size": [f"{state.store_bytes / 1e6:,.1f} MB"],
        "Images": [f"{state.images:,}"],
        "Missing": [f"{state.missing:,}, remembered until `index --prune`"] if state.missing else [],
        "Features": [
            f"{feature.name}: {counted(feature.images, 'image')}, {feature.dimensions or 'no'} dimensions, "
            f"{feature.metric} distance{'' if feature.in_use else ' (used only with --features)'}"
            for feature in state.features
        ],
        "Labels": [f"{name}: {counted(count, 'value')}" for name, count in state.labels.items()],
        "Learned": [_learned(state.learned)] if state.learned else [],
        "Table": [state.table] if state.table else [],
        "Range": [f"{state.range[0]:g} to {state.range[1]:g}"] if state.range else [],
    }
    for heading, lines in sections.items():
        for position, line in enumerate(lines):
            say(f"{'' if position else heading:10}{line}")


def _learned(learned: "Learned") -> str:
    codes = f" with {learned.bits} bits" if learned.bits else ""
    limit = "" if learned.in_use else f" (used only with --features {learned.feature})"
    return f"{learned.target}, by {learned.method} on {learned.feature}{codes}{limit}"
