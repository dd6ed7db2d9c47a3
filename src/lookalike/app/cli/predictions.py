"""What `lookalike predict` prints and writes for classes, numbers and angles."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Inputs
from lookalike.app.report.cards import MOST_PICTURES, Card, card_rows
from lookalike.app.report.evaluation import shown
from lookalike.app.report.page import write_page
from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.files.outputs import write_csv
from lookalike.predict.predictor import Prediction, Predictor


def show_predictions(
    model: Predictor,
    inputs: Inputs,
    answers: Iterator[Prediction | InputError],
    folder: Path | None,
    *,
    as_json: bool,
    csv: Path | None,
    html: Path | None,
    force: bool,
) -> None:
    """Print each answer, write the files asked for, and finish `inputs`. `folder` holds the examples."""
    table = []
    cards: list[list[Card]] = []
    for image, found in inputs.each("Predicting", answers):
        if as_json:
            say_json({"image": image.path, **asdict(found)})
        else:
            say(f"{image.path}: {_verdict(found)}, confidence {found.confidence:.2f}")
            for path in _cue_paths(found):
                say(f"  {path}")
            width = max((len(example.path) for example in found.examples), default=0)
            for example in found.examples:
                labels = _words(example.labels, found.margin)
                say(f"  {example.distance:8.4f}  {example.path:{width}}  {labels}")
        if csv:
            values = [(found.prediction or {}).get(column) for column in model.columns]
            nearest = found.examples[0].path if found.examples else None
            table.append([image.path, *values, round(found.confidence, 4), nearest])
        if html and len(cards) * (1 + len(found.examples)) < MOST_PICTURES:
            cards.append(_cards(image.path, found, folder))
    if csv and table:
        write_csv(csv, ["image", *model.columns, "confidence", "nearest"], table, force=force)
        notice(f"Wrote {csv}")
    if html and cards:
        write_page(html, "Predictions", card_rows(cards, model.value_range), force=force)
        notice(f"Wrote {html}" + f", with the first {len(cards):,} images" * (len(cards) < inputs.answered))
    inputs.finish()


def _words(values: dict[str, Any], margins: dict[str, float], plus_minus: bool = False) -> str:
    return ", ".join(
        (f"{column} " if len(values) > 1 or isinstance(value, float) else "")
        + shown(value, margin := margins.get(column, 0.0))
        + f" ± {shown(margin, margin)}" * (plus_minus and isinstance(value, float))
        for column, value in values.items()
    )


def _verdict(found: Prediction) -> str:
    if found.prediction is None:
        return f"unknown (nearest to {_words(found.guess, found.margin)})"
    return _words(found.prediction, found.margin, plus_minus=True)


def _cue_paths(found: Prediction) -> list[str]:
    paths = getattr(found, "cues", {}).values()
    return [" > ".join(f"{step.cue}: {step.leader}" for step in path) for path in paths]


def _cards(path: str, found: Prediction, folder: Path | None) -> list[Card]:
    about, margins = "; ".join([f"confidence {found.confidence:.2f}", *_cue_paths(found)]), found.margin
    return [Card(Path(path), _verdict(found), path, about)] + [
        Card(
            folder and folder / each.path,
            _words(each.labels, margins),
            each.path,
            f"distance {each.distance:.3f}",
        )
        for each in found.examples
    ]
