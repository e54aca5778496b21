"""Headlines, intervals, tables and files of an ``Evaluation``."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from kinlearn.evaluation import Evaluation, ResultsTable, compare, published_results

from .helpers import result_of

KIN = np.arange(400) % 2 == 0
RELATION = np.repeat(["fd", "fs", "md", "ms"], 100)


def margins(kin, seed=0, mean=1.0):
    return np.where(kin, 1, -1) * np.random.default_rng(seed).normal(mean, size=len(kin))


def on_kinfacew(seed=0):
    result = result_of(KIN, margins(KIN, seed), relation=RELATION)
    facts = {"dataset": "KinFaceW-II", "benchmark": "KinFaceW-II", "setting": "5 folds"}
    return replace(result, headline="relations", **facts)


def test_only_a_benchmark_that_defines_it_gets_the_mean_over_relations():
    scores = np.where(KIN, 1.0, -1) * np.where(np.arange(400) < 2, -1, 1)
    result = result_of(KIN, scores, relation=["parnet"] * 2 + ["parent"] * 398)
    assert result.accuracy == pytest.approx(0.995)
    assert [row["relation"] for row in result.table()] == ["parent", "parnet", "pooled"]
    pooled, mean = replace(result, headline="relations").table()[-2:]
    assert (pooled["relation"], pooled["accuracy"]) == ("pooled", pytest.approx(0.995))
    assert (mean["relation"], mean["accuracy"], mean["auc"]) == ("mean", pytest.approx(0.5), 0.5)


def test_the_plain_headline_counts_every_pair_once():
    result = result_of(np.arange(100) < 20, np.ones(100))
    assert (result.accuracy, replace(result, headline="plain").accuracy) == pytest.approx(
        (0.5, 0.2)
    )


def test_one_large_family_does_not_decide_the_figures():
    family = np.append(np.arange(200), np.full(1800, 200)).repeat(2)
    kin = np.arange(4000) % 2 == 0
    families = np.column_stack([family, np.where(kin, family, np.arange(4000) // 2 % 200)])
    wrong = family == 200
    result = result_of(kin, np.where(kin != wrong, 1.0, -1), families)
    assert result.accuracy == pytest.approx(0.9, abs=0.01)
    assert result.summary()["auc"] == pytest.approx(0.9, abs=0.01)
    official = replace(result, headline="plain")
    assert official.accuracy == pytest.approx(0.1)
    assert np.isnan([*official.interval, compare(official, official).p_value]).all()


def test_intervals_and_the_test_hold_with_very_uneven_families():
    rng = np.random.default_rng(0)
    family = np.arange(42).repeat([2] * 40 + [40, 100])
    kin, families = np.arange(220) % 2 == 0, np.column_stack([family, family])

    def run():
        margin = 1 + 0.7 * rng.normal(size=42)[family] + np.sqrt(0.51) * rng.normal(size=220)
        return replace(result_of(kin, margin * (2 * kin - 1), families), headline="plain")

    low, high = np.transpose([run().interval for _ in range(300)])
    assert np.mean((low < 0.8413) & (high > 0.8413)) >= 0.92
    assert np.median(high - low) < 0.6
    assert np.mean([compare(run(), run()).p_value < 0.05 for _ in range(300)]) <= 0.08


def test_results_by_the_users_labels_follow_the_data_sets_rows():
    result = result_of(np.arange(8) % 2 == 0, np.array([9.0, 9, 1, 1, 1, -1, -1, -1]))
    labels = ["skipped"] * 2 + ["near"] * 2 + ["far"] * 4
    far, near, _ = result.subset(slice(2, None)).table(labels)
    assert (far["group"], far["true_accepts"], far["false_accepts"]) == ("far", 0.5, 0)
    assert (near["group"], near["true_accepts"], near["false_accepts"]) == ("near", 1, 1)
    assert "false accepts" in result.to_markdown(labels)
    with pytest.raises(ValueError, match="one label for each pair"):
        result.table(labels[1:])


def test_a_result_is_saved_with_its_setting():
    result = replace(on_kinfacew(), notes=("é",), relation=RELATION.astype(object))
    result.save("result")
    for name, value in vars(Evaluation.load("result")).items():
        assert_array_equal(value, getattr(result, name))
    Path("result").write_bytes(Path("result").read_bytes()[:-40])
    with pytest.raises(ValueError, match="damaged"):
        Evaluation.load("result")


def test_odd_names_stay_one_cell_of_text():
    result = result_of(KIN, margins(KIN), relation=np.repeat(["[a]\r\nb", "*<i>"], 200))
    assert len(result.to_markdown().splitlines()) == 5
    assert r"| \[a\] b " in result.to_markdown()
    assert "\n{[}a{]} b & 200" in result.to_latex()
    assert "\n{*}\\textless{}i" in result.to_latex()
    assert "<i>" not in result._repr_html_()


def test_notebooks_get_short_views(faces):
    assert "160, of which 80 are kin" in repr(faces)
    assert max(map(len, [repr(faces), faces._repr_html_(), on_kinfacew()._repr_html_()])) < 2000


def test_the_papers_table_sets_runs_beside_published_rows():
    runs = [on_kinfacew(seed) for seed in range(3)]
    table = ResultsTable({"mine_1": runs, "once": runs[0]})
    frame = table.to_frame()
    assert list(frame.index) == ["SSML, LBP", "SSML, HOG", "DSMM", "mine_1", "once"]
    assert frame.loc["SSML, HOG", ["fs", "fd", "mean"]].tolist() == [85.0, 77.0, 80.15]
    accuracies = [100 * run.accuracy for run in runs]
    assert frame.loc["mine_1", "mean"] == pytest.approx(np.mean(accuracies))
    assert frame.loc["mine_1", "SD"] == pytest.approx(np.std(accuracies, ddof=1))
    assert frame.loc["once", "md"] == pytest.approx(100 * runs[0].groups()["md"].accuracy)
    assert r"mine\_1$^{3}$ &" in table.to_latex()
    assert "(2) Li et al. (2021), Table 7" in table.to_markdown()
    assert len(ResultsTable({"once": runs[0]}, published=["ITML, HOG"]).to_frame()) == 2
    assert len(ResultsTable({"once": replace(runs[0], benchmark=None)}).to_frame()) == 1
    with pytest.raises(ValueError, match="One table holds one data set"):
        ResultsTable({"a": runs[0], "b": replace(runs[0], dataset="other")})


@pytest.mark.parametrize("name", ["KinFaceW-I", "KinFaceW-II", "TSKinFace", "Cornell KinFace"])
def test_each_published_mean_is_the_mean_of_its_row(name):
    for row in published_results(name):
        assert np.mean([*row.by_relation.values()]) == pytest.approx(row.accuracy, abs=0.051)


def test_a_gap_between_the_classes_does_not_widen_the_interval():
    family = np.arange(40).repeat(10)
    families = np.column_stack([family, np.where(KIN, family, (family + 1) % 40)])
    low, high = result_of(KIN, margins(KIN, mean=0) + 2, families).interval
    assert high - low < 0.05


def test_a_file_that_is_damaged_anywhere_is_named_or_reads_the_same():
    result = result_of(np.arange(6) < 3, np.linspace(1, -1, 6))
    result.save("whole.npz")
    whole = Path("whole.npz").read_bytes()
    for i in range(0, len(whole), 7):
        Path("hurt.npz").write_bytes(whole[:i] + bytes([whole[i] ^ 255]) + whole[i + 1 :])
        try:
            outcome = Evaluation.load("hurt.npz").scores.tolist()
        except ValueError as error:
            outcome = str(error).split()[0]
        assert outcome in ("hurt.npz", result.scores.tolist())
