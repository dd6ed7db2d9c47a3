"""Features that users bring: an ONNX file, or a Python function."""

import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from functools import partial
from pathlib import Path
from pkgutil import resolve_name
from types import CodeType
from typing import Any

import numpy as np

from lookalike.base.digests import digest_of
from lookalike.base.errors import InputError, LookalikeError
from lookalike.base.types import Array, Bytes, Floats
from lookalike.features.feature import LOCATION, METRICS, Feature, resized
from lookalike.features.runtime import IMAGENET_DEVIATION, IMAGENET_MEAN, open_session

_INPUT_TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}


class OnnxFeature(Feature):
    """A network with one image input. Its shape says the size, and whether channels come first or last."""

    metric = "cosine"
    side = 512

    def __init__(self, path: Path, expected_digest: str | None = None) -> None:
        self.path = path.expanduser().absolute()
        self.name = self.path.name
        self._digest = expected_digest or self._read_digest()
        self._lock = threading.Lock()
        self._session: Any = None

    @property
    def settings(self) -> dict[str, Any]:
        return {"kind": "onnx", "recipe": self.recipe, "sha256": self._digest, LOCATION: str(self.path)}

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self._digest)  # A session cannot be pickled.

    def _read_digest(self) -> str:
        try:
            return digest_of(self.path).hex()
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}; name it with --features") from None

    def prepare(self) -> None:
        with self._lock:
            if self._session is not None:
                return
            if self._read_digest() != self._digest:
                raise InputError(
                    f"{self.path} has changed since it made these vectors; "
                    f"describe the images again with --features {self.path}"
                )
            try:
                session = open_session(self.path)
            except LookalikeError:
                raise
            except Exception as error:  # ONNX Runtime's errors share no other base.
                raise InputError(f"cannot load {self.path}: {_one_line(error)}") from None
            self._read_layout(session)
            self._session = session

    def _read_layout(self, session: Any) -> None:
        inputs = session.get_inputs()
        shape = inputs[0].shape if len(inputs) == 1 and inputs[0].type in _INPUT_TYPES else []
        # Some exporters leave even the channel count open. Those put channels first.
        self._channels_last = len(shape) == 4 and shape[3] in (1, 3) and shape[1] not in (1, 3)
        sizes = [*shape[3:], *shape[1:3]] if self._channels_last else shape[1:]
        if len(shape) != 4 or (isinstance(sizes[0], int) and sizes[0] not in (1, 3)):
            found = ", ".join(f"{each.type} {each.shape}" for each in inputs)
            raise InputError(f"{self.path} must take one input, a batch of RGB or grey images, not {found}")
        self._input, self._grey = inputs[0], sizes[0] == 1
        self._height, self._width = (size if isinstance(size, int) else 224 for size in sizes[1:])
        outputs = session.get_outputs()
        self._output = next((each for each in outputs if len(each.shape) == 2), outputs[0]).name

    def describe(self, pixels: Bytes) -> Floats:
        self.prepare()
        image = resized(pixels, self._width, self._height)
        values: Array = np.asarray(image.convert("L"))[..., None] if self._grey else np.asarray(image)
        number = _INPUT_TYPES[self._input.type]
        if number is not np.uint8:
            values = values / 255 if self._grey else (values / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
        batch = (values if self._channels_last else values.transpose(2, 0, 1))[None]
        try:
            (output,) = self._session.run([self._output], {self._input.name: batch.astype(number)})
        except Exception as error:
            raise InputError(f"cannot run {self.path}: {_one_line(error)}") from None
        if np.ndim(output) == 4:  # A map of features
            output = output.mean(axis=(1, 2) if self._channels_last else (2, 3))
        elif np.ndim(output) == 3:  # A sequence of tokens
            output = output.mean(axis=1)
        return _vector(output, self.name)


class CallableFeature(Feature):
    """A function from RGB pixels to numbers. It may carry the attributes `metric`, `side` and `version`."""

    def __init__(self, function: Callable[[Bytes], Any]) -> None:
        self._function = function
        inner = function.func if isinstance(function, partial) else function
        named = inner if hasattr(inner, "__qualname__") else type(inner)
        self.name = f"{named.__module__}:{named.__qualname__}"
        self.metric = getattr(function, "metric", "l2")
        self.side = getattr(function, "side", 1024)
        if self.metric not in METRICS:
            raise InputError(f"{self.name}.metric must be l2, l1, cosine, chi2 or intersection")
        version = getattr(function, "version", None)
        self._version = str(version) if version is not None else _fingerprint(function)
        self._length: int | None = None

    @property
    def settings(self) -> dict[str, Any]:
        return super().settings | {"kind": "callable", "version": self._version, "side": self.side}

    def describe(self, pixels: Bytes) -> Floats:
        vector = _vector(self._function(pixels.copy()), self.name)  # Other features may read the same pixels.
        self._length = self._length or len(vector)
        if len(vector) != self._length:
            raise InputError(
                f"{self.name} gave {self._length} numbers for one image and {len(vector)} for another; "
                "it must give the same count for all"
            )
        return vector


def import_function(text: str) -> Callable[[Bytes], Any]:
    """The function that "package.module:function" names. The current folder is searched last."""
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        function: Callable[[Bytes], Any] = resolve_name(text)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise InputError(f"cannot import the feature {text}: {_one_line(error)}") from None
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(here)]
    if not callable(function):
        raise InputError(f"the feature {text} is not a function")
    return function


def _fingerprint(function: Callable[..., Any]) -> str:
    """A digest of a function's own code and plain parameters, so that an edit does not meet old vectors."""

    def parts(value: Any, depth: int = 0) -> Any:
        if value is None or isinstance(value, str | bytes | int | float | np.generic):
            return value
        if depth > 8:  # A closure may hold itself.
            return None
        if isinstance(value, np.ndarray) and not value.dtype.hasobject:
            return hashlib.sha256(value.tobytes()).hexdigest()
        if isinstance(value, CodeType):
            value = value.co_code, value.co_consts, value.co_names
        elif isinstance(value, partial):
            value = value.func, value.args, tuple(sorted(value.keywords.items()))
        elif inspect.ismethod(value):
            owned = getattr(value.__self__, "__dict__", {}).items()
            value = value.__func__, tuple(item for item in owned if not item[0].startswith("_"))
        elif inspect.isfunction(value):
            closed = tuple(cell.cell_contents for cell in value.__closure__ or ())
            value = value.__code__, value.__defaults__, tuple((value.__kwdefaults__ or {}).items()), closed
        # Lists and other objects are left out, since they may change as the function runs.
        return [parts(each, depth + 1) for each in value] if isinstance(value, tuple) else None

    subject = function if inspect.isroutine(function) or isinstance(function, partial) else function.__call__  # type: ignore[operator]
    return hashlib.sha256(repr(parts(subject)).encode()).hexdigest()[:16]


def _vector(output: Any, name: str) -> Floats:
    try:
        vector = np.asarray(output).astype(np.float32).ravel()
    except (TypeError, ValueError):
        raise InputError(f"{name} must give an array of numbers, not {type(output).__name__}") from None
    if not vector.size or not np.isfinite(vector).all():
        raise InputError(f"{name} gave nothing, NaN or infinity; it must give finite numbers")
    return vector


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
