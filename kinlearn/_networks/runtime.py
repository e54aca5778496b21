"""ONNX Runtime sessions, which cannot be pickled and are therefore kept apart from estimators."""

import os
import threading
from functools import lru_cache
from typing import Any

from .files import NetworkFile

Shape = tuple[int | None, ...]

_building = threading.Lock()
_ERRORS_ONLY = 3


@lru_cache(maxsize=8)
def _session(file: NetworkFile, shape: Shape, **part: Any) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read on import.
    from onnxruntime import InferenceSession, SessionOptions

    from .graphs import plain_model, with_input_shape, without_prelu

    model = without_prelu(with_input_shape(plain_model(file, **part), shape))
    options = SessionOptions()
    # One face is too small a job to divide, so workers each take their own faces.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])


def session(file: NetworkFile, shape: Shape, **part: object) -> Any:
    """Return the process's one session for this shape of input, and a ``plain_model``'s part."""
    with _building:
        return _session(file, shape, **part)
