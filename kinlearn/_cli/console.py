"""Printing text that holds users' names, on any console or pipe."""

import re
import sys
from typing import TextIO

# Control codes, the marks that reorder text, and the bytes of a name that is not UTF-8.
_HARMFUL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(name: object) -> str:
    """Return one line of text, with an escape sequence for whatever a terminal would obey."""
    return _HARMFUL.sub(lambda found: ascii(found[0])[1:-1], str(name))


def show(text: object, stream: TextIO | None = None) -> None:
    """Print lines, with an escape sequence for whatever the stream's encoding lacks."""
    stream = stream or sys.stdout
    lines = "\n".join(map(printable, str(text).removesuffix("\n").split("\n")))
    encoding = stream.encoding or "utf-8"
    print(lines.encode(encoding, "backslashreplace").decode(encoding), file=stream)


def say(kind: str, message: object) -> None:
    """Print a note or an error, as one line on standard error."""
    show(f"kinlearn: {kind}: {' '.join(str(message).split())}", sys.stderr)
