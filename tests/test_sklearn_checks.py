"""scikit-learn's estimator checks, through subclasses that make pairs or images of its tables.

The subclasses validate nothing. What is not a table of numbers reaches the estimator as it is.
"""

import numpy as np
import pytest
from sklearn.base import is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kinlearn
from kinlearn import Pairs, features, preprocessing
from kinlearn._utils.extras import has_extra
from kinlearn.base import as_pairs

from .helpers import vector_pairs


def is_table(X):
    return np.asarray(X).ndim == 2


def as_2d_pairs(X):
    """Pair each row with itself, so that the checks' arbitrary labels cannot look swapped."""
    return np.stack([np.asarray(X)] * 2, axis=1) if is_table(X) else X


def eight_wide(X):
    is_filled = is_table(X) and np.asarray(X).size
    return np.asarray(X).take(range(8), axis=1, mode="wrap") if is_filled else X


def first_faces(result):
    return np.asarray(result)[:, 0] if isinstance(result, Pairs) else result


class Adapter:
    def fit(self, X, y=None):
        return super().fit(as_2d_pairs(X), y)


class ClassifierAdapter(Adapter):
    def decision_function(self, X):
        return super().decision_function(as_2d_pairs(X))

    def pair_similarity(self, X):
        # A face is exactly as like itself as any other is, so its first feature breaks the tie.
        pairs = as_pairs(X)
        return super().pair_similarity(pairs) + np.tanh(pairs.faces[pairs.index[:, 0], 0])

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # The checks' labels are not about resemblance.
        return tags


class CorrectionAdapter(ClassifierAdapter):
    """The frozen model takes eight features, so each row is repeated or cut to that many."""

    def fit(self, X, y=None):
        return super().fit(eight_wide(X), y)

    def decision_function(self, X):
        return super().decision_function(eight_wide(X))


class PipelineAdapter(ClassifierAdapter):
    """Its last step does not transform."""

    fit_transform = property()


class IncrementalAdapter(ClassifierAdapter):
    def partial_fit(self, X, y, classes=None):
        return super().partial_fit(as_2d_pairs(X), y)


class TransformerAdapter(Adapter):
    def fit_transform(self, X, y=None):
        if y is not None and not is_classifier(self):
            y = np.arange(len(np.asarray(y))) % 2  # The checks give transformers three classes.
        return first_faces(super().fit_transform(as_2d_pairs(X), y))

    def transform(self, X):
        return first_faces(super().transform(as_2d_pairs(X)))


class ImageAdapter:
    def transform(self, X):
        images = [np.resize(np.sin(row) ** 2, (64, 64)) for row in np.asarray(X, float)]
        return super().transform(images).reshape(len(images), -1).astype(float)


def adapt(cls, *adapters):
    # Pickle finds a class by its name in this module.
    globals()[cls.__name__] = type(cls.__name__, (*adapters, cls), {"__module__": __name__})
    return globals()[cls.__name__]


LOOK_ALIKES = kinlearn.CalibratedPipeline([("a", kinlearn.CosineClassifier())], look_alikes=True)
LOOK_ALIKES.fit(*vector_pairs())
METRIC = ClassifierAdapter, TransformerAdapter
ESTIMATORS = [
    adapt(kinlearn.CosineClassifier, *METRIC)(),
    adapt(kinlearn.SSMLClassifier, *METRIC)(),
    adapt(kinlearn.SSMLClassifierCV, *METRIC)((2,), (0.1,), cv=2),
    adapt(kinlearn.NRMLClassifier, *METRIC)(),
    adapt(kinlearn.FusionClassifier, ClassifierAdapter)([("a", kinlearn.CosineClassifier())]),
    adapt(kinlearn.CalibratedPipeline, PipelineAdapter)(
        [("a", kinlearn.FusionClassifier([("b", kinlearn.CosineClassifier())]))], n_splits=2
    ),
    adapt(kinlearn.CorrectedClassifier, CorrectionAdapter)(FrozenEstimator(LOOK_ALIKES)),
    adapt(preprocessing.IntraClassWhitening, TransformerAdapter)(),
    adapt(preprocessing.ChannelWhitening, TransformerAdapter)(1),
    adapt(preprocessing.PerFace, TransformerAdapter)(StandardScaler()),
    adapt(preprocessing.FlattenPairs, TransformerAdapter)(),
    adapt(preprocessing.FaceCropper, ImageAdapter)(8, keep_crops=True),
    *(
        adapt(getattr(features, name), ImageAdapter)()
        for name in features.__all__
        if name != "DeepFeatures"
    ),
]
if has_extra("torch"):
    import torch

    ESTIMATORS += [
        adapt(kinlearn.DSMMClassifier, IncrementalAdapter)(max_epochs=1),
        adapt(features.DeepFeatures, ImageAdapter)(torch.nn.Identity()),
    ]


def expected_failures(estimator):
    failures = {}
    if is_classifier(estimator):
        failures["check_classifiers_classes"] = "String labels are refused: they could swap."
    if isinstance(estimator, PipelineAdapter):
        for check in ("check_estimators_overwrite_params", "check_dont_overwrite_parameters"):
            failures[check] = "A Pipeline fits its steps in place."
    if isinstance(estimator, CorrectionAdapter):
        for check in (
            "check_n_features_in",
            "check_n_features_in_after_fitting",
            "check_classifiers_train",
        ):
            failures[check] = "The adapter gives the frozen model its width, whatever the table's."
    if isinstance(estimator, ImageAdapter):
        failures["check_estimator_sparse_tag"] = "fit does not look at the images."
    if type(estimator).__name__ == "DSMMClassifier":
        failures["check_no_attributes_set_in_init"] = "skorch sets its history in __init__."
    return failures


# scikit-learn 1.6 hands pytest a generator, which pytest deprecates.
CHECKS = parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)


# skorch builds its callbacks in set_params, so nonsense there fails at once and not in fit.
@pytest.mark.filterwarnings("ignore:TypeError occurred during set_params.*DSMM")
@pytest.mark.parametrize(("estimator", "check"), list(CHECKS.args[1]), **CHECKS.kwargs)
def test_estimator_checks(estimator, check):
    check(estimator)
