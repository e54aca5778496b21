"""Reading ``.npz`` files that may be damaged, or may not be ours."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from numpy.lib.npyio import NpzFile

from ..exceptions import MissingModuleError
from .typing import PathLike

MAX_BYTES = 2**33


@contextmanager
def reading(path: PathLike, kind: str) -> Iterator[None]:
    """Turn whatever goes wrong with a file's content into an error that names the file."""
    try:
        yield
    except ImportError, MissingModuleError:
        raise
    except Exception as error:  # Bytes that are not ours can fail in any way.
        raise ValueError(f"{path} is damaged or not {kind} ({error}).") from error


def checked_archive(file: BinaryIO) -> NpzFile:
    archive = NpzFile(file, allow_pickle=False)
    assert archive.zip is not None
    if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
    if archive.zip.testzip() is not None:
        raise ValueError("a checksum is wrong")
    return archive
