"""What a collection has learned: one model file, written first and then committed by name."""

import secrets
from contextlib import suppress
from dataclasses import asdict
from typing import TYPE_CHECKING

from lookalike.base.errors import InputError, LookalikeError
from lookalike.collection.results import Learned
from lookalike.collection.store import Database, Store
from lookalike.files import saved

if TYPE_CHECKING:
    from lookalike.learn.space import Space

_KIND = "learned space"


def summary(database: Database) -> Learned | None:
    record = database.setting("learned")
    return Learned(**record["summary"]) if record else None


def model_for(database: Database, feature: int | None) -> str | None:
    """The name of the model, if one was learned on this feature."""
    record = database.setting("learned")
    return record["model"] if record and record["feature"] == feature else None


def load(store: Store, model: str) -> "Space":
    """Use it within the transaction that gave the name."""
    from lookalike.learn.space import Space

    path = store.models / f"{model}.model"
    try:
        file = saved.read(path)
        with saved.checking(path):
            saved.require(file.kind == _KIND, "it holds something else")
            return Space.restore(file.contents)
    except InputError as error:
        raise LookalikeError(
            f"{error}; `lookalike learn` does that, and `learn --reset` does without it"
        ) from error


def keep(store: Store, database: Database, feature: int, space: "Space", about: Learned) -> None:
    """Replace what was learned. The caller holds the writer's lock."""
    model = f"m{secrets.token_hex(8)}"
    store.models.mkdir(exist_ok=True)
    saved.save(store.models / f"{model}.model", _KIND, space.contents())
    database.set("learned", {"model": model, "feature": feature, "summary": asdict(about)})
    _remove_others(store, model)


def forget(store: Store, database: Database) -> bool:
    """Return to the plain distance, and say whether anything had been learned. The caller holds the lock."""
    had = bool(database.setting("learned"))
    database.set("learned", None)
    _remove_others(store, None)
    return had


def _remove_others(store: Store, model: str | None) -> None:
    ours = "m" + "[0-9a-f]" * 16
    for path in (*store.models.glob(f"{ours}.model"), *store.indexes.glob(f"*-{ours}-*.index")):
        if model is None or model not in path.name:
            with suppress(OSError):  # Windows keeps a file while a reader maps it.
                path.unlink()
