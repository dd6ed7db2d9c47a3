"""`lookalike evaluate`"""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.reports import check_reports, spare_labels
from lookalike.base.progress import notice

if TYPE_CHECKING:
    from lookalike.predict.scoring import Score

_HEADER = "image", "target", "label", "prediction", "guess", "confidence", "error", "suspect", "nearest"


def evaluate(
    folder: options.Folder,
    target: options.Target = None,
    kind: options.Kind = None,
    group: options.Group = None,
    test: Annotated[
        Path | None, Option(metavar="FOLDER", help="Score on these images, not by cross-validation.")
    ] = None,
    test_labels: Annotated[Path | None, Option(metavar="TABLE", help="The test folder's labels.")] = None,
    masks: Annotated[Path | None, Option(metavar="DIR", help="The test folder's masks.")] = None,
    method: options.Cues = None,
    folds: Annotated[
        int | None,
        Option(
            metavar="N",
            help="Folds; by default one for each of up to 20 groups, or else 10, or 5 from 5,000 images.",
        ),
    ] = None,
    html: options.Html = None,
    csv: options.Csv = None,
    force: options.Force = False,
    store: options.StoreDir = None,
    features: options.Features = None,
    value_range: options.ValueRange = None,
    no_sync: options.NoSync = False,
    device: options.Device = None,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Say how far predict can be trusted, by scoring it on images that it did not learn from."""
    from lookalike.app.report.evaluation import evaluation_body, summary
    from lookalike.app.report.page import write_page
    from lookalike.files.outputs import write_csv

    collection = options.open_collection(
        folder, store=store, features=features, value_range=value_range, threads=threads, no_sync=no_sync
    )
    check_reports(csv, html, force=force)
    spare_labels(collection, [csv, html], test_labels)
    scores = collection.evaluate(
        target,
        kind=kind,
        group=group,
        folds=folds,
        test=test,
        test_labels=test_labels,
        test_masks=masks,
        method=method,
    )
    for score in scores:
        if as_json:
            say_json({name: value for name, value in vars(score).items() if name != "cases"})
            continue
        headline, *details = summary(score)
        recall = sorted(getattr(score, "recall", {}).items(), key=lambda item: item[1])
        details += ["Recall:"] * bool(recall) + [f"  {share:6.1%}  {name}" for name, share in recall]
        say(headline)
        for line in details:
            say(f"  {line}")
    if csv:
        write_csv(csv, _HEADER, (row for score in scores for row in _rows(score)), force=force)
        notice(f"Wrote {csv}")
    if html:
        body = evaluation_body(scores, test or collection.folder, collection.folder, collection.info().range)
        write_page(html, f"Evaluation of {collection.folder.name}", body, force=force)
        notice(f"Wrote {html}")


def _rows(score: "Score") -> Iterator[list[object]]:
    cases = score.cases
    suspects = set(cases.suspects().tolist())
    for row, path in enumerate(cases.paths):
        guess, nearest = cases.guesses[row], cases.examples[cases.neighbours[row][0]]
        answer = [guess if cases.known[row] else None, guess, round(cases.confidence[row], 4)]
        yield [
            path,
            score.target,
            cases.labels[row],
            *answer,
            cases.errors[row],
            int(row in suspects),
            nearest,
        ]
