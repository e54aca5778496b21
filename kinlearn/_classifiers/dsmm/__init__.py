"""Discriminative sample meta-mining. Everything here needs torch."""

from ..._utils.extras import require_extra

require_extra("torch", "DSMMClassifier")
