"""The page of `lookalike evaluate`, and its summary in words."""

import math
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np

from lookalike.app.report import plots
from lookalike.app.report.cards import Card, card_grid, card_rows
from lookalike.files.depth import Range
from lookalike.predict.scoring import ClassScore, NumberScore, Score

_MISTAKES, _SUSPECTS, _COLUMNS_WITH_PICTURES = 12, 36, 8


def shown(value: object, error: float = 0.0) -> str:
    """A label or an answer as text. A number keeps its whole digits, and more down to its error's second."""
    if not isinstance(value, float):
        return "unknown" if value is None else str(value)
    scale = min(error, abs(value)) or abs(value) / 1e4 or 1
    return np.format_float_positional(round(value, max(1 - math.floor(math.log10(scale)), 0)), trim="-")


def summary(score: Score) -> list[str]:
    """A headline, then what is needed to judge it."""
    if isinstance(score, ClassScore):
        low, high = score.bayes_error
        lines = [
            f"{score.target}: accuracy {score.accuracy:.1%} on {score.images:,} images",
            f"Always answering the majority class: {score.baseline:.1%}",
            f"Bayes error: {low:.1%} to {high:.1%} by the Cover–Hart bounds, which are asymptotic",
            f"Unknown, and counted as wrong: {score.unknown:,}",
        ]
    else:
        assert isinstance(score, NumberScore)

        def size(error: float) -> str:
            return shown(error, error / 10) + "°" * (score.kind == "angle")

        lines = [
            f"{score.target}: mean absolute error {size(score.mae)} on {score.images:,} images",
            f"Median error: {size(score.median_error)}",
            f"Always answering the middle value: {size(score.baseline)}",
            "By rule: " + ", ".join(f"{name} {size(error)}" for name, error in score.rules.items()),
            f"Unknown, and counted by their guess: {score.unknown:,}",
        ]
    return [*lines[: None if score.unknown else -1], f"Chosen: {score.method}"]


def evaluation_body(
    scores: list[Score], scored: Path, examples: Path, value_range: Range | None
) -> Iterator[str]:
    """`scored` and `examples` are the folders that the paths are relative to."""
    for position, score in enumerate(scores):
        headline, *details = map(escape, summary(score))
        yield f"<h2>{headline}</h2>\n<p>{'<br>'.join(details)}</p>\n"
        cases = score.cases
        if isinstance(score, ClassScore):
            answers = [
                guess if known else None for guess, known in zip(cases.guesses, cases.known, strict=True)
            ]
            yield plots.confusion_matrix(cases.labels.tolist(), answers)
            yield '<h3>Recall</h3>\n<ul class="recall">'
            for name, recall in sorted(score.recall.items(), key=lambda item: item[1]):
                yield f"<li><b>{recall:.0%}</b> {escape(name)}</li>"
            yield "</ul>\n"
        else:
            turns = np.rint((cases.guesses - cases.labels) / 360) * (
                score.kind == "angle"
            )  # 359° is near 1°.
            yield plots.scatter(cases.labels, cases.guesses - 360 * turns) + plots.error_curve(cases.errors)
        if position < _COLUMNS_WITH_PICTURES:
            yield from _pictures(score, scored, examples, value_range)


def _pictures(score: Score, scored: Path, examples: Path, value_range: Range | None) -> Iterator[str]:
    cases, error = score.cases, float(np.median(score.cases.errors))

    def card(row: int) -> Card:
        answer = f"answered {shown(cases.guesses[row], error)}, confidence {cases.confidence[row]:.2f}"
        return Card(scored / cases.paths[row], shown(cases.labels[row], error), cases.paths[row], answer)

    def neighbour(at: int) -> Card:
        return Card(examples / cases.examples[at], shown(cases.example_labels[at], error), cases.examples[at])

    worst, suspects = cases.worst()[:_MISTAKES], cases.suspects()
    yield "<h3>The worst mistakes</h3>\n"
    yield f"<p>{'Each is beside its nearest examples, with labels in bold.' if len(worst) else 'None.'}</p>\n"
    yield from card_rows([[card(row), *map(neighbour, cases.neighbours[row])] for row in worst], value_range)
    more = f" These are the first {_SUSPECTS} of {len(suspects):,}." * (len(suspects) > _SUSPECTS)
    yield "<h3>Labels most likely to be wrong</h3>\n"
    yield f"<p>{'The other examples agree on something else.' + more if len(suspects) else 'None.'}</p>\n"
    yield card_grid([card(row) for row in suspects[:_SUSPECTS]], value_range)
