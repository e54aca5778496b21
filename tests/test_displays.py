import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import kinlearn
from kinlearn import CosineClassifier, SSMLClassifier
from kinlearn.evaluation import (
    ConvergenceDisplay,
    FaceRegionsDisplay,
    MetricDisplay,
    MinerWeightsDisplay,
    RocDisplay,
    ScoreDistributionDisplay,
)
from kinlearn.preprocessing import PerFace

from .helpers import needs_torch, vector_pairs


@pytest.fixture
def ax():
    return Figure().subplots()


def test_roc_labels_each_method_with_its_area(ax):
    RocDisplay.from_predictions([0, 0, 1, 1], {"good": [1, 2, 3, 4], "fair": [1, 3, 2, 4]}, ax=ax)
    assert ax.get_legend_handles_labels()[1][:2] == ["good (AUC 1.000)", "fair (AUC 0.750)"]


def test_kin_scores_lie_to_the_right(ax):
    X, y = vector_pairs()
    ScoreDistributionDisplay.from_estimator(CosineClassifier().fit(X, y), X, y, ax=ax)
    other, kin = (sum(bar.get_x() * bar.get_height() for bar in bars) for bars in ax.containers)
    assert other < 0 < kin


def test_ssml_plots_show_dropped_rows_and_residuals(ax):
    model = make_pipeline(SSMLClassifier(5, 4)).fit(*vector_pairs(150, 12, heritable=4))
    shown = MetricDisplay.from_estimator(model, ax=ax).ax_.images[0].get_array()
    assert_array_equal(shown.mask.all(axis=1), ~model[-1].support_)
    assert shown.mask.any()
    ConvergenceDisplay.from_estimator(model, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), model[-1].history_["residual"])
    with pytest.raises(TypeError, match="needs a DSMMClassifier"):
        MinerWeightsDisplay.from_estimator(model)


@needs_torch
def test_the_miner_plot_follows_the_history(ax):
    net = kinlearn.DSMMClassifier(max_epochs=3, balance=False).fit(*vector_pairs())
    MinerWeightsDisplay.from_estimator(net, ax=ax)
    assert_array_equal(ax.lines[0].get_ydata(), net.history[:, "kin_weight"])


def test_regions_point_at_what_the_model_looks_at(ax, faces):
    def corner_detail(images):
        return np.diff(images[:, 12:24, 12:24, 0].astype(float)).reshape(len(images), -1)

    model = make_pipeline(PerFace(FunctionTransformer(corner_detail)), CosineClassifier())
    face = faces.X.faces[0]
    importance = FaceRegionsDisplay.from_estimator(
        model.fit(faces.X, faces.y), face, face, ax=ax
    ).importance
    assert importance[:, 12:24, 12:24].min() > 0
    assert np.abs(importance[:, 44:]).max() < 1e-9


def test_a_map_of_many_pairs_is_the_mean_of_their_maps(faces):
    model = kinlearn.make_verifier("ssml-hog").fit(faces.X, faces.y)
    single = [FaceRegionsDisplay.from_estimator(model, *faces.X[i]).importance for i in range(3)]
    mean = FaceRegionsDisplay.from_pairs(model, faces.X[:3]).importance
    np.testing.assert_allclose(mean, np.mean(single, axis=0), atol=1e-6)
