"""ONNX Runtime sessions, which cannot be pickled and are therefore kept apart from estimators."""

import threading
from functools import lru_cache
from typing import Any

from .files import NetworkFile
from .telemetry import RUNTIME_VARIABLE, opt_out

Shape = tuple[int | None, ...]

_building = threading.Lock()
_ERRORS_ONLY = 3


def start_session(model: Any) -> Any:
    """Return a session that runs on the calling thread.

    One face is too small a job to divide, so workers each take their own faces.
    """
    opt_out(RUNTIME_VARIABLE)
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _ERRORS_ONLY
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


@lru_cache(maxsize=8)
def _session(file: NetworkFile, shape: Shape, **part: Any) -> Any:
    from .graphs import plain_model, with_input_shape, without_prelu

    return start_session(without_prelu(with_input_shape(plain_model(file, **part), shape)))


def session(file: NetworkFile, shape: Shape, **part: object) -> Any:
    """Return the process's one session for this shape of input, and a ``plain_model``'s part."""
    with _building:
        return _session(file, shape, **part)
