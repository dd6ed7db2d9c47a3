"""`lookalike predict`"""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from lookalike.app.cli import options
from lookalike.app.cli.console import say, say_json
from lookalike.app.cli.inputs import Inputs
from lookalike.app.cli.reports import check_reports, spare_labels
from lookalike.base.errors import InputError
from lookalike.base.progress import notice
from lookalike.base.threads import set_threads

if TYPE_CHECKING:
    from lookalike.app.report.cards import Card
    from lookalike.predict.predictor import Prediction, Predictor

_PREDICTORS = "predictor", "cue tree"


def predict(
    source: options.FolderOrModel,
    images: options.Images,
    target: options.Target = None,
    kind: options.Kind = None,
    group: options.Group = None,
    normal: options.Normal = None,
    method: options.Cues = None,
    masks: options.QueryMasks = None,
    k: Annotated[int, Option("-k", metavar="N", help="Examples to show for each image.")] = 5,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Write heat maps or skeleton overlays here."),
    ] = None,
    html: options.Html = None,
    csv: options.Csv = None,
    force: options.Force = False,
    store: options.StoreDir = None,
    features: options.Features = None,
    value_range: options.ValueRange = None,
    no_sync: options.NoSync = False,
    threads: options.Threads = None,
    as_json: options.Json = False,
) -> None:
    """Predict classes, numbers or angles from labelled examples, and show the examples behind each answer."""
    from lookalike.features.feature import MASKED, settings_key

    # Whatever can be refused is refused before a sync that may take hours.
    inputs = Inputs(images)
    check_reports(csv, html, force=force)
    model: Any
    if source.is_file():
        from lookalike.models import load

        if any(value is not None for value in (target, kind, group, normal, method, store, value_range)):
            raise InputError("a model has its target and range already: those options are for a folder")
        set_threads(threads)
        model = load(source)
        if features and model.kind not in _PREDICTORS:
            raise InputError(f"{source} has its own feature: leave out --features")
    else:
        collection = options.open_collection(
            source, store=store, features=features, value_range=value_range, threads=threads, no_sync=no_sync
        )
        spare_labels(collection, [csv, html])
        if normal is None:
            _refuse_pictures(output)
            model = collection.predictor(target, kind=kind, group=group, method=method)
            _mention_examples(inputs, collection.folder, model)
        elif method or masks:
            raise InputError("--normal takes no --method or --masks")
        elif kind or features:
            raise InputError("--normal always compares dinov2's patches: leave out --as and --features")
        elif output and output.resolve().is_relative_to(collection.folder):
            raise InputError(f"heat maps in {output} would become examples: write them outside {source}")
        else:
            model = collection.inspector(normal, target, group)

    if model.kind in _PREDICTORS:
        _refuse_pictures(output)
        masked = MASKED in model.settings[0]
        if features and source.is_file():
            from lookalike.collection.choice import FeatureChoice
            from lookalike.collection.masks import under_masks

            named = under_masks(FeatureChoice(features).named or [], masked)
            needed = {settings_key(own) for each in model.settings for own in each.get("cues", [each])}
            if needed.isdisjoint(feature.key for feature in named):
                raise InputError(f"{source} was made with {model.feature_names[0]}, not with this {features}")
            model.using(named)
        answers = options.answers_for(
            inputs, masks, partial(model.predict_many, k=k), masked=masked, value_range=model.value_range
        )
        _answer(model, inputs, answers, source if source.is_dir() else None, as_json, csv, html, force)
    elif masks:
        raise InputError(f"a {model.kind} model takes no masks")
    elif model.kind == "inspector":
        from lookalike.app.cli.inspection import inspect

        inspect(model, inputs, as_json=as_json, csv=csv, heat_maps=output, html=html, force=force)
    elif model.kind == "body pose":
        from lookalike.app.cli.pose import estimate

        if html:
            raise InputError("a body-pose model writes no report; -o DIR writes its skeleton overlays")
        estimate(model, inputs, as_json=as_json, csv=csv, overlays=output, force=force)
    else:
        raise InputError(f"{source} is a {model.kind} model, which predict does not take")


def _refuse_pictures(output: Path | None) -> None:
    if output:
        raise InputError(
            "-o is for heat maps and skeletons; --csv FILE writes a table, and --html FILE a page"
        )


def _mention_examples(inputs: Inputs, folder: Path, model: "Predictor") -> None:
    """A sub-folder of unsorted images is a class like any other, which is easy to overlook."""
    examples = {str(folder / path) for paths in model.paths for path in paths}
    if own := [path for path in inputs.paths if str(Path(path).resolve()) in examples]:
        notice(f"Images that are examples, and so get their own label: {len(own):,}, such as {own[0]}")


def _answer(
    model: "Predictor",
    inputs: Inputs,
    answers: "Iterator[Prediction | InputError]",
    folder: Path | None,
    as_json: bool,
    csv: Path | None,
    html: Path | None,
    force: bool,
) -> None:
    from lookalike.app.report.cards import MOST_PICTURES, card_rows
    from lookalike.app.report.page import write_page
    from lookalike.files.outputs import write_csv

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
    from lookalike.app.report.evaluation import shown

    return ", ".join(
        (f"{column} " if len(values) > 1 or isinstance(value, float) else "")
        + shown(value, margin := margins.get(column, 0.0))
        + f" ± {shown(margin, margin)}" * (plus_minus and isinstance(value, float))
        for column, value in values.items()
    )


def _verdict(found: "Prediction") -> str:
    if found.prediction is None:
        return f"unknown (nearest to {_words(found.guess, found.margin)})"
    return _words(found.prediction, found.margin, plus_minus=True)


def _cue_paths(found: "Prediction") -> list[str]:
    paths = getattr(found, "cues", {}).values()
    return [" > ".join(f"{step.cue}: {step.leader}" for step in path) for path in paths]


def _cards(path: str, found: "Prediction", folder: Path | None) -> "list[Card]":
    from lookalike.app.report.cards import Card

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
