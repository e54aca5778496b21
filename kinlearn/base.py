"""What a classifier or a step of your own builds on. :doc:`/extending` is the guide."""

from ._pairs.steps import PairTransformer
from ._pairs.validation import as_pairs
from ._scoring.scorer import PairClassifier
from ._scoring.templates import Templates

__all__ = ["PairClassifier", "PairTransformer", "Templates", "as_pairs"]
