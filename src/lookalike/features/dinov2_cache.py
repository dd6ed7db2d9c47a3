"""Getting DINOv2's weights once, and keeping the graph that is built from them."""

import os
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from lookalike.base.atomic import replacing
from lookalike.base.digests import digest_of
from lookalike.base.errors import LookalikeError
from lookalike.base.progress import notice, task
from lookalike.features.runtime import open_session

MODEL = "facebook/dinov2-small"
WEIGHTS_SHA256 = "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
_FILE = "model.safetensors"
_REMEDY = (
    f"set LOOKALIKE_WEIGHTS to a folder with {_FILE} of {MODEL}, or use --features gist "
    "(patches for a detector, pixels for a segmenter)"
)


def load_session(path: Path, in_floats: bool = False) -> Any:
    """A session for the graph cached at `path`, which is built first if it is missing or damaged."""
    if session := _cached_session(path):
        return session
    from filelock import FileLock

    with ExitStack() as stack:
        with suppress(OSError):  # Where the cache cannot be written, each run builds its own graph.
            path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(path.with_suffix(".lock")))
        if session := _cached_session(path):  # Another process built it while this one waited.
            return session
        graph = _build(in_floats)
        try:
            with replacing(path) as file:
                file.write(graph)
        except OSError as error:
            notice(f"cannot keep dinov2 in {path.parent}: {error.strerror}; LOOKALIKE_CACHE moves the cache")
    return open_session(graph)


def _cached_session(path: Path) -> Any:
    try:
        return open_session(path) if path.is_file() else None
    except LookalikeError:
        raise
    except Exception:  # ONNX Runtime's errors share no other base.
        return None


def _build(in_floats: bool) -> bytes:
    weights = find_weights()
    with task("Preparing dinov2"):
        from safetensors.numpy import load_file

        from lookalike.features.dinov2_graph import build_graph

        return build_graph(load_file(weights), in_floats)


def find_weights() -> Path:
    """The published weights: from the folder `LOOKALIKE_WEIGHTS` if that is set, or else downloaded."""
    if place := os.environ.get("LOOKALIKE_WEIGHTS"):
        path = Path(place).expanduser()
        path = path if path.is_file() else path / _FILE
    else:
        path = _download()
    try:
        digest = digest_of(path).hex()
    except OSError as error:
        raise LookalikeError(f"cannot read the dinov2 weights {path}: {error.strerror}; {_REMEDY}") from None
    if digest != WEIGHTS_SHA256:
        raise LookalikeError(f"{path} is damaged, or is not the weights that dinov2 was made for; {_REMEDY}")
    return path


def _download() -> Path:
    from huggingface_hub import hf_hub_download

    try:
        with task(f"Fetching {MODEL} (88 MB, once)"):
            return Path(hf_hub_download(MODEL, _FILE))
    except Exception as error:  # The client's errors depend on its version and on its HTTP library.
        cause = type(error.__cause__ or error).__name__
        raise LookalikeError(f"cannot download the dinov2 weights ({cause}); {_REMEDY}") from error
