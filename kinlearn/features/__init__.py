"""Descriptors of face crops. Each takes single faces as well as pairs."""

from ._colour import ColorHistogram, ColorStatistics
from ._deep import DeepFeatures
from ._hog import HOG
from ._lbp import LBP

__all__ = ["HOG", "LBP", "ColorHistogram", "ColorStatistics", "DeepFeatures"]
