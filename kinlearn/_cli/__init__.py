"""The ``kinlearn`` command."""

import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from .arguments import make_parser


def _say(kind: str, message: object) -> None:
    print(f"kinlearn: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def _show_warning(message: object, *_: Any, **__: Any) -> None:
    _say("note", message)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    args = make_parser().parse_args(argv)
    from .._utils.progress import showing_progress

    try:
        with warnings.catch_warnings(), showing_progress():
            warnings.showwarning = _show_warning
            import_module(f".{args.command}", __name__).run(args)
    except (ValueError, OSError, ImportError, FloatingPointError) as error:
        _say("error", error)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
