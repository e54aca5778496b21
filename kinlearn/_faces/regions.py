"""The names that digiKam, Lightroom, Picasa and Windows keep for faces, as regions in XMP."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from scipy.optimize import linear_sum_assignment

from .._utils.typing import Array, PathLike
from .decoding import read_metadata

SIDECAR_SUFFIXES = (".xmp", ".XMP")
_MAX_BYTES = 2**24
_MWG, _AREA = (
    "{http://www.metadataworkinggroup.com/schemas/regions/}",
    "{http://ns.adobe.com/xmp/sType/Area#}",
)
_MICROSOFT = "{http://ns.microsoft.com/photo/1.2/t/Region#}"
_ITEM = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}li"
# For each EXIF orientation, the axes of the upright picture that run backwards. From 5 on, the two
# axes are swapped first.
_REVERSED = {2: [0], 3: [0, 1], 4: [1], 6: [0], 7: [0, 1], 8: [1]}
_FIRST_SIDEWAYS = 5


def _regions(xmp: bytes) -> Iterator[tuple[str, Array]]:
    """Yield each named face, with its centre and its extent as shares of the picture's sides."""
    for item in ElementTree.fromstring(xmp.strip(b"\0 \r\n")).iter(_ITEM):
        # A field may be written as an attribute or as an element, at any depth.
        fields = {part.tag: part.text or "" for part in item.iter()}
        fields |= {name: value for part in item.iter() for name, value in part.attrib.items()}
        name = fields.get(f"{_MWG}Name", fields.get(f"{_MICROSOFT}PersonDisplayName", "")).strip()
        if name and fields.get(f"{_MWG}Type", "Face") == "Face" and f"{_AREA}w" in fields:
            area = [fields.get(_AREA + side, "") for side in "xywh"]
            yield name, np.array(area, dtype=float).reshape(2, 2)
        elif name and (rectangle := fields.get(f"{_MICROSOFT}Rectangle")):
            corner, extent = np.array(rectangle.split(","), dtype=float).reshape(2, 2)
            yield name, np.array([corner + extent / 2, extent])


def _sidecar(photo: Path) -> bytes:
    for suffix in SIDECAR_SUFFIXES:
        for path in (photo.with_name(photo.name + suffix), photo.with_suffix(suffix)):
            if os.path.isfile(path):
                with path.open("rb") as file:
                    return file.read(_MAX_BYTES)
    return b""


def _upright(regions: Array, orientation: int) -> Array:
    turned = regions[:, :, ::-1].copy() if orientation >= _FIRST_SIDEWAYS else regions.copy()
    for axis in _REVERSED.get(orientation, ()):
        turned[:, 0, axis] = 1 - turned[:, 0, axis]
    return turned


def _matches(faces: Array, regions: Array) -> list[tuple[int, int]]:
    """Pair faces with regions, where each holds the other's centre."""
    reach = np.minimum(faces[:, None, 1], regions[:, 1]) / 2
    gaps = (np.abs(faces[:, None, 0] - regions[:, 0]) / np.maximum(reach, 1e-9)).max(axis=2)
    pairs = zip(*linear_sum_assignment(np.minimum(gaps, 1)), strict=True)
    return [(face, region) for face, region in pairs if gaps[face, region] < 1]


def region_names(photo: PathLike, boxes: Array, size: Sequence[int]) -> dict[int, str]:
    """Return the names of a photo's faces, by their rows in ``boxes``. A sidecar's come first."""
    embedded, orientation = read_metadata(photo)
    corners = boxes.reshape(-1, 2, 2) / size
    faces = np.stack([corners.mean(axis=1), corners[:, 1] - corners[:, 0]], axis=1)
    found: dict[int, str] = {}
    for xmp in filter(None, (embedded, _sidecar(Path(photo)))):
        if named := {(name, area.round(3).tobytes()): area for name, area in _regions(xmp)}:
            names, regions = [name for name, _ in named], np.array(list(named.values()))
            # The standard puts regions on the pixels as stored, but some programs turn them.
            readings = (_matches(faces, r) for r in (_upright(regions, orientation), regions))
            found |= {face: names[region] for face, region in max(readings, key=len)}
    return found
