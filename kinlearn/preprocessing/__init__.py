"""Steps between photos, features and a classifier."""

from ._adapters import FlattenPairs, PerFace
from ._cropper import FaceCropper, add_cropper
from ._whitening import ChannelWhitening, IntraClassWhitening

__all__ = [
    "ChannelWhitening",
    "FaceCropper",
    "FlattenPairs",
    "IntraClassWhitening",
    "PerFace",
    "add_cropper",
]
