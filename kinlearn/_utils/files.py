"""Writing files without losing any."""

import mimetypes
import os
import platform
import re
import shutil
import tempfile
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
from PIL import Image

from .typing import PathLike

OUR_PICTURE = "A sheet of face crops, drawn by kinlearn"
_SCRATCH = ".kinlearn-scratch"
# Whether a process on another machine still runs is unknown, so its folder is given this long.
_ABANDONED_AFTER_SECONDS = 24 * 3600
_PHOTO_FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "GIF", "BMP")


def _is_stream(path: Path) -> bool:
    return path.is_fifo() or path.is_char_device()


def _holds_image(path: Path) -> bool:
    """Tell whether a file is a picture, other than one that kinlearn drew and may draw again."""
    try:
        with Image.open(path, formats=_PHOTO_FORMATS) as image:
            return image.info.get("comment") not in (OUR_PICTURE, OUR_PICTURE.encode())
    except Image.DecompressionBombError, ValueError:
        return True
    except OSError:
        kind = mimetypes.guess_file_type(path)[0] or ""
        return kind.startswith("image/") and path.stat().st_size > 0


def check_output(
    path: PathLike, inputs: Iterable[PathLike] = (), suffixes: Sequence[str] = ()
) -> Path:
    """Return the file to write, after checking what could be known before a long job.

    ``suffixes`` are those of the formats that can be written. A name without one is accepted too.
    """
    given = Path(path).expanduser()
    if _is_stream(given):
        return given
    target = Path(os.path.realpath(given))
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder; name a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: {target.parent} is not a folder.")
    if target.exists():
        if any(os.path.exists(other) and target.samefile(other) for other in inputs):
            raise FileExistsError(f"{path} is one of the inputs; name another file to write.")
        if _holds_image(target):
            raise FileExistsError(f"{path} holds an image; delete it, or name another file.")
        if not os.access(target, os.W_OK):
            raise PermissionError(f"{path} is read-only; name another file to write.")
    if suffixes and given.suffix.lower() not in ("", *suffixes):
        raise ValueError(f"{path} must be a {' or '.join(suffixes)} file, not {given.suffix}.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise PermissionError(
            f"{path} cannot be written: {target.parent} takes no new file ({error.strerror})."
        ) from None
    return target


def _remove_abandoned(parent: Path, machine: str) -> None:
    for folder in parent.glob(f"{_SCRATCH}-*"):
        if owner := re.match(rf"{re.escape(_SCRATCH)}-(\d+)-(\d+)-", folder.name):
            with suppress(OSError):  # Another process may be removing it too.
                ended = owner[1] == machine and not psutil.pid_exists(int(owner[2]))
                if ended or time.time() - folder.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                    shutil.rmtree(folder)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a temporary folder in ``parent``, and remove any that killed processes left there."""
    machine = str(zlib.crc32(platform.node().encode()))
    _remove_abandoned(parent, machine)
    prefix = f"{_SCRATCH}-{machine}-{os.getpid()}-"
    with tempfile.TemporaryDirectory(dir=parent, prefix=prefix) as folder:
        yield Path(folder)


@contextmanager
def atomic_write(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path, which replaces ``path`` once it has been written in full.

    A replaced file keeps its permissions, and a pipe is written to.
    """
    target = check_output(path)
    is_stream = _is_stream(target)
    with scratch_folder(Path(tempfile.gettempdir()) if is_stream else target.parent) as folder:
        scratch = folder / target.name
        yield scratch
        with scratch.open("rb+") as file:
            if is_stream:
                with target.open("wb") as stream:
                    shutil.copyfileobj(file, stream)
                return
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, scratch)
        scratch.replace(target)


def write_text(path: PathLike, text: str, encoding: str = "utf-8") -> None:
    """Write a whole file. The bytes of a name that is not UTF-8 become escape sequences."""
    with atomic_write(path) as scratch:
        scratch.write_text(text, encoding, "backslashreplace", newline="")
