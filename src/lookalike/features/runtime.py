"""Running an ONNX graph on the calling thread."""

import hashlib
from pathlib import Path
from typing import Any

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def open_session(graph: Path | bytes) -> Any:
    """An ONNX Runtime session with no threads of its own: one image a core beats one image on all cores."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = 4  # Failures arrive as exceptions.
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def file_digest(path: Path) -> str:
    """The SHA-256 of a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
