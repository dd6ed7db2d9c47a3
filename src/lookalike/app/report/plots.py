"""Plots as inline SVG and tables, which take their colours from the page."""

from collections import Counter
from html import escape

import numpy as np

from lookalike.base.types import Array, Doubles

_MOST_CLASSES = 30
_MOST_DOTS = 3000
_SIDE, _LEFT, _BELOW = 300, 52, 40


def confusion_matrix(labels: list[str], answers: list[str | None]) -> str:
    """A table of labels against answers. Of many classes it shows those in the commonest mistakes."""
    counts, sizes = Counter(zip(labels, answers, strict=True)), Counter(labels)
    mistaken = [name for pair, _ in counts.most_common() if pair[0] != pair[1] for name in pair]
    names = [name for name in dict.fromkeys(mistaken + labels) if name is not None]
    shown = sorted(names[:_MOST_CLASSES])
    rest = {label: sizes[label] - sum(counts[label, name] for name in [*shown, None]) for label in sizes}
    columns = [*map(escape, shown), "<i>unknown</i>"] + ["<i>another</i>"] * (len(names) > len(shown))
    rows = []
    for label in filter(sizes.get, shown):
        values = [*(counts[label, name] for name in [*shown, None]), rest[label]][: len(columns)]
        cells = (
            f'<td class="{"right" if name == label else "wrong"}" '
            f'style="--share:{(n / sizes[label]) ** 0.5:.2f}">{n or ""}</td>'
            for name, n in zip([*shown, None, None], values, strict=False)
        )
        rows.append(f"<tr><th>{escape(label)}</th>{''.join(cells)}</tr>\n")
    part = f" Shown are {len(shown)} of {len(names)} classes, from the commonest mistakes." * (
        len(names) > len(shown)
    )
    head = "".join(f"<th><span>{column}</span></th>" for column in columns)
    return (
        f"<p>A row is a label, and a column is an answer.{part}</p>\n"
        f'<div class="wide"><table class="confusion"><tr><th></th>{head}</tr>\n'
        f"{''.join(rows)}</table></div>\n"
    )


def scatter(labels: Doubles, answers: Doubles) -> str:
    """Answers against labels, with the line on which they agree."""
    span = _span(np.concatenate([labels, answers]))
    step = len(labels) // _MOST_DOTS + 1
    places = zip(_scaled(labels[::step], span), _scaled(answers[::step], span), strict=True)
    dots = "".join(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="2.5"/>' for x, y in places)
    return _frame(f'<path d="M0 0L{_SIDE} {_SIDE}"/>{dots}', "label", span, "answer", span)


def error_curve(errors: Doubles) -> str:
    """The share of images within each error."""
    shares, span = np.linspace(0, 1, 201), _span(np.append(errors, 0))
    places = zip(_scaled(np.quantile(errors, shares), span), shares * _SIDE, strict=True)
    line = " ".join(f"{x:.1f},{y:.1f}" for x, y in places)
    return _frame(f'<polyline points="{line}"/>', "error", span, "% of images within it", (0, 100))


def _span(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    return low, high if high > low else low + 1


def _scaled(values: Array, span: tuple[float, float]) -> Doubles:
    return np.asarray((values - span[0]) / (span[1] - span[0]) * _SIDE)


def _ticks(span: tuple[float, float]) -> list[tuple[float, str]]:
    rough = (span[1] - span[0]) / 6
    step = next(size for size in np.array([1, 2, 5, 10]) * 10 ** np.floor(np.log10(rough)) if size >= rough)
    values = np.arange(np.ceil(span[0] / step), np.floor(span[1] / step) + 1) * step + 0.0
    return [(at, f"{value:g}") for at, value in zip(_scaled(values, span), values, strict=True)]


def _frame(marks: str, across: str, xs: tuple[float, float], up: str, ys: tuple[float, float]) -> str:
    text = [f'<text x="{at:.1f}" y="{_SIDE + 18}">{name}</text>' for at, name in _ticks(xs)]
    text += [f'<text x="-8" y="{_SIDE - at + 4:.1f}" class="up">{name}</text>' for at, name in _ticks(ys)]
    text.append(f'<text x="{_SIDE / 2}" y="{_SIDE + 36}">{across}</text>')
    text.append(f'<text transform="translate({12 - _LEFT} {_SIDE / 2}) rotate(-90)">{up}</text>')
    return (
        f'<svg class="plot" viewBox="{-_LEFT} -10 {_SIDE + _LEFT + 20} {_SIDE + _BELOW + 12}">'
        f'<rect width="{_SIDE}" height="{_SIDE}"/><g transform="translate(0 {_SIDE}) scale(1 -1)">{marks}</g>'
        f"{''.join(text)}</svg>\n"
    )
