"""The one way to every pretrained file: ``$KINLEARN_MODELS``, or else the model hub."""

import hashlib
import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Self

from .._pairs.digests import digests
from .._pairs.pairs import file_stamp
from .._utils.typing import Array, PathLike

FOLDER_VARIABLE = "KINLEARN_MODELS"
# After a layer's name, this means the layer as the tuned weights compute it.
TUNED = "/tuned"


class Pin(NamedTuple):
    """Where a file is published, what it must hold, and what works without it."""

    repository: str
    hub_name: str
    local_name: str
    sha256: str
    without_it: str
    revision: str | None = None


_YUNET = "face_detection_yunet_2023mar_int8bq.onnx"
_SFACE = "face_recognition_sface_2021dec_int8bq.onnx"
_OFFLINE_RECIPES = "The recipes ssml-lbp and ssml-hog need no download."
PINS = {
    "yunet": Pin(
        "opencv/face_detection_yunet",
        _YUNET,
        _YUNET,
        "49f000ec501fef24739071fc7e68267d32209045b6822c0c72dce1da25726f10",
        "The other detector needs no download: use FaceCropper(detector='cascade'), or with the "
        "command --detector cascade, as in train --recipe ssml-lbp --detector cascade.",
    ),
    "sface": Pin(
        "opencv/face_recognition_sface",
        _SFACE,
        _SFACE,
        "fb143eea07838aa532d1c95df5f69899974ea0140e1fba05e94204be13ed74ee",
        "Without it, you can train a model of your own with --recipe ssml-lbp --detector cascade.",
    ),
    "resnet18": Pin(
        "timm/resnet18.tv_in1k",
        "model.safetensors",
        "resnet18.tv_in1k.safetensors",
        "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81",
        _OFFLINE_RECIPES,
        "bbd144b3e5565108aad885f145491d11bc6ce807",
    ),
    "dinov2-small": Pin(
        "facebook/dinov2-small",
        "model.safetensors",
        "dinov2-small.safetensors",
        "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
        _OFFLINE_RECIPES,
        "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    ),
}


@lru_cache
def _sha256(path: Path, stamp: Hashable) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _is_whole(path: Path, pin: Pin) -> bool:
    return _sha256(path, file_stamp(path)) == pin.sha256


def _from_hub(pin: Pin, folder: str | None) -> Path:
    """Return the hub's file from its cache, or download it if that lacks a whole one."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # It is read on import.
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(pin.repository, pin.hub_name, revision=pin.revision)
    if isinstance(cached, str) and _is_whole(Path(cached), pin):
        return Path(cached)
    try:
        path = Path(
            hf_hub_download(
                pin.repository, pin.hub_name, revision=pin.revision, force_download=True
            )
        )
        if _is_whole(path, pin):
            return path
        raise ValueError(f"it arrived damaged; its SHA-256 should be {pin.sha256}")
    except Exception as error:  # The hub passes on the errors of its HTTP client, of any type.
        cause = " ".join(str(error.__cause__ or error).split())
        place = f"the folder {folder}, which" if folder else "a folder that"
        raise OSError(
            f"{pin.hub_name} could not be downloaded from huggingface.co/{pin.repository} "
            f"({cause}). Connect and try again, or save it as {pin.local_name} in {place} "
            f"${FOLDER_VARIABLE} names. {pin.without_it}"
        ) from error


def pinned_path(name: str) -> Path:
    """Return the file of one of ``PINS``, checked against its hash."""
    pin, folder = PINS[name], os.environ.get(FOLDER_VARIABLE)
    path = Path(folder or "", pin.local_name).expanduser().absolute()
    if not (folder and path.exists()):
        return _from_hub(pin, folder)
    if not _is_whole(path, pin):
        raise OSError(
            f"{path} is damaged, or is another version: its SHA-256 should be {pin.sha256}. "
            f"Delete it, and get it again from huggingface.co/{pin.repository}."
        )
    return path


@dataclass(frozen=True)
class NetworkFile:
    """The bytes of an ONNX network. A fitted step holds one, and so needs no file or download."""

    sha256: str
    content: bytes = field(repr=False, compare=False)

    @classmethod
    def of(cls, content: bytes) -> Self:
        return cls(hashlib.sha256(content).hexdigest(), content)

    @property
    def pinned_name(self) -> str | None:
        """Its key in ``PINS``, if it is one of those files."""
        return next((name for name, pin in PINS.items() if pin.sha256 == self.sha256), None)

    def __deepcopy__(self, memo: object) -> Self:
        return self


class TunedWeights(NamedTuple):
    """What training added to a network's weights, and the labels of the families that it saw."""

    changes: Mapping[str, Array]
    families: Sequence[str] = ()

    def __repr__(self) -> str:
        return f"<changes to {len(self.changes)} weights, from {len(self.families)} families>"


@dataclass(frozen=True)
class Tuning:
    """Such changes, by the weights' names in the graph, as a key for caches."""

    digest: str
    changes: Mapping[str, Array] = field(repr=False, compare=False)

    @classmethod
    def of(cls, changes: Mapping[str, Array]) -> Self:
        parts = (name.encode() + digests(change[None])[0] for name, change in changes.items())
        return cls(hashlib.sha256(b"".join(parts)).hexdigest(), changes)


@lru_cache(maxsize=4)
def _read(path: Path, stamp: Hashable) -> NetworkFile:
    return NetworkFile(_sha256(path, stamp), path.read_bytes())


def read_network(path: PathLike) -> NetworkFile:
    file = Path(path).expanduser().absolute()
    return _read(file, file_stamp(file))


def pinned_network(name: str) -> NetworkFile:
    return read_network(pinned_path(name))
