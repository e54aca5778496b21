"""The ``kinlearn`` command."""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .._names import CACHE_VARIABLE
from .arguments import parse

ALL_CORES = -1
_INTERRUPTED = 130


def _say(kind: str, message: object) -> None:
    print(f"kinlearn: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    _say("note", message)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = parse(argv)
    # A last search for garbage among all of the libraries' objects would only delay the exit.
    atexit.register(gc.freeze)
    from .._utils.progress import showing_progress
    from .._utils.workers import using_workers

    if args.cache:
        os.environ[CACHE_VARIABLE] = os.path.abspath(os.path.expanduser(args.cache))

    try:
        with warnings.catch_warnings(), showing_progress(), using_workers(args.n_jobs or ALL_CORES):
            warnings.showwarning = _show_warning
            import_module(f".{args.command}", __name__).run(args)
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        _say("error", error)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0
