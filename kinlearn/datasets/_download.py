"""Downloading and unpacking an archive, all or nothing."""

import shutil
import urllib.request
import zipfile
import zlib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

from tqdm.auto import tqdm

from .._utils.files import scratch_folder


def download(url: str, file: Path) -> None:
    try:
        with urllib.request.urlopen(url, timeout=30) as response, file.open("wb") as output:
            size = int(response.headers.get("Content-Length", 0)) or None
            with tqdm.wrapattr(response, "read", total=size, desc=file.name) as source:
                shutil.copyfileobj(source, output)
    except HTTPException as error:
        raise OSError(f"the transfer broke off: {error!r}") from error


def unpack(archive: Path, target: Path, marker: str, check: Callable[[Path], object]) -> None:
    """Move the archive's folder that holds ``marker`` to ``target``, once ``check`` accepts it."""
    with scratch_folder(target.parent) as scratch:
        content = Path(scratch, "content")
        try:
            with zipfile.ZipFile(archive) as file:
                file.extractall(content)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise OSError(f"{archive.name} is damaged or not a zip archive") from error
        found = [path.parent for path in content.rglob(marker) if "__MACOSX" not in path.parts]
        if len(found) != 1:
            raise OSError(f"{archive.name} does not hold one {marker} folder")
        check(found[0])
        found[0].rename(target)
