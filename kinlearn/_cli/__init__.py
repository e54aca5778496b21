"""The ``kinlearn`` command."""

import atexit
import gc
import os
import warnings
from argparse import Namespace
from collections.abc import Sequence
from importlib import import_module

from .._names import CACHE_VARIABLE
from .arguments import parse
from .console import say

ALL_CORES = -1
_INTERRUPTED = 130
# OpenBLAS's idle threads spin for two to this power of cycles, on the cores that workers need.
_SPINNING = "18"


def _show_warning(message: object, *_: object, **__: object) -> None:
    say("note", message)


def _run(args: Namespace) -> None:
    from .._utils.workers import showing_progress, using_workers

    if args.cache:
        os.environ[CACHE_VARIABLE] = os.path.abspath(os.path.expanduser(args.cache))
    with warnings.catch_warnings(), showing_progress(), using_workers(args.n_jobs or ALL_CORES):
        warnings.showwarning = _show_warning
        import_module(f".{args.command}", __name__).run(args)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = parse(argv)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", _SPINNING)  # Before NumPy loads.
    # A last search for garbage among all of the libraries' objects would only delay the exit.
    atexit.register(gc.freeze)
    try:
        _run(args)
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        say("error", error)
        return 1
    except KeyboardInterrupt:
        warnings.filterwarnings("ignore", module="joblib")  # It would list the cancelled jobs.
        return _INTERRUPTED
    return 0
