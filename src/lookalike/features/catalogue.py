"""Finding a feature from what a user typed, or from stored settings."""

import os
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, cast

from lookalike.base.errors import InputError
from lookalike.base.types import Bytes, FilePath
from lookalike.features.custom import CallableFeature, OnnxFeature, import_function
from lookalike.features.feature import LOCATION, MASKED, Feature, settings_key
from lookalike.features.given import GivenVectors

FeatureSpec = FilePath | Callable[[Bytes], Any] | Feature

_BUILT_IN = {
    "dinov2": "Dinov2",
    "dinov2-grid": "Dinov2Grid",
    "gist": "Gist",
    "color": "Color",
    "texture": "Texture",
    "edges": "Edges",
    "boxes": "Boxes",
}
FEATURE_NAMES = tuple(_BUILT_IN)
# These need a silhouette or a mask. They live in a higher layer, so they are known here only by name.
_OF_SHAPES = {"shape": "lookalike.shapes.feature:Shape", "mask": "lookalike.shapes.global_shape:GlobalShape"}
_MASKED = "lookalike.shapes.cutouts:Masked"
DEFAULT_FEATURE = "dinov2"


def get_feature(spec: FeatureSpec) -> Feature:
    """The feature for a built-in name, a path to an .onnx file, "package.module:function" or a callable."""
    if isinstance(spec, Feature):
        return spec
    if callable(spec):
        return CallableFeature(spec)
    text = os.fspath(spec).strip() if isinstance(spec, str | os.PathLike) else ""
    if (name := text.lower()) in _BUILT_IN:
        module = import_module(f"lookalike.features.{name.replace('-', '_')}")
        feature: Feature = getattr(module, _BUILT_IN[name])()
        return feature
    if name in _OF_SHAPES:
        return cast(Feature, resolve_name(_OF_SHAPES[name])())
    if name.endswith(".onnx"):
        return OnnxFeature(Path(text))
    if ":" in text:
        return CallableFeature(import_function(text))
    names = ", ".join([*_BUILT_IN, *_OF_SHAPES])
    raise InputError(f"unknown feature {spec!r}; use {names}, an .onnx file or package.module:function")


def restore_feature(settings: dict[str, Any]) -> Feature:
    """The feature that had these `settings`. Stored settings never cause Python code to be imported."""
    name, kind = settings.get("name"), settings.get("kind")
    feature: Feature
    if kind == "onnx":
        feature = OnnxFeature(Path(settings[LOCATION]), settings["sha256"])
    elif kind == "given":
        feature = GivenVectors(settings["name"], settings["metric"], settings["sha256"])
    elif kind is None and name in _BUILT_IN | _OF_SHAPES:
        feature = get_feature(name)
    elif kind == "callable":
        raise InputError(
            f"these vectors were made by the Python function {name}, and stored code is never run; "
            f"pass the function again, or --features {name}"
        )
    else:
        raise InputError(
            f"these vectors were made by the feature {name!r}; pass it again, or upgrade Lookalike"
        )
    if MASKED in settings:
        feature = resolve_name(_MASKED)(feature)
    if feature.key != settings_key(settings):
        raise InputError(
            f"these vectors were made by another version of {name}; "
            f"upgrade Lookalike, or describe the images again with --features {settings.get(LOCATION, name)}"
        )
    return feature
