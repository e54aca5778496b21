"""Accuracies that papers report, in percent as they print them."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

from .._names import dataset_name
from .._utils.parameters import check_option

NO_THRESHOLD = "threshold not stated"
_SSML = "Fang et al. (2016), Table {}"
_DSMM = "Li et al. (2021), Table {}"
_RESTRICTED = f"restricted, no outside weights, {NO_THRESHOLD}"
_UNRESTRICTED = f"unrestricted, no outside weights, {NO_THRESHOLD}"
_MINED = f"negatives mined, initial weights and {NO_THRESHOLD}"
_MINING_BASELINES = ("NRML", "LMNN", "GSML")

# F-S, F-D, M-S, M-D and their mean.
_SSML_TABLES = {
    ("KinFaceW-I", "I"): {
        "NRML, LBP": (81.43, 69.76, 67.23, 72.87, 72.82),
        "NRML, HOG": (83.68, 74.64, 71.56, 79.96, 77.46),
        "ITML, LBP": (79.49, 71.28, 69.84, 70.10, 72.68),
        "ITML, HOG": (82.40, 75.01, 72.83, 78.73, 77.24),
        "LMNN, LBP": (76.92, 69.42, 69.82, 67.76, 70.98),
        "LMNN, HOG": (79.82, 75.00, 75.40, 76.39, 76.65),
        "GSML, LBP": (75.01, 67.17, 66.81, 68.87, 69.47),
        "GSML, HOG": (76.95, 76.55, 71.58, 76.81, 75.47),
        "LDML, LBP": (78.20, 70.17, 69.37, 70.50, 72.06),
        "LDML, HOG": (78.21, 75.75, 74.53, 77.19, 76.42),
        "SSML, LBP": (81.74, 75.36, 71.49, 77.93, 76.63),
        "SSML, HOG": (84.63, 75.00, 76.27, 82.30, 79.55),
    },
    ("KinFaceW-II", "II"): {
        "NRML, LBP": (79.20, 71.60, 72.20, 68.40, 72.85),
        "NRML, HOG": (80.80, 72.80, 74.80, 70.40, 74.70),
        "ITML, LBP": (77.00, 73.00, 69.80, 69.60, 72.35),
        "ITML, HOG": (81.00, 74.60, 75.40, 73.20, 76.05),
        "LMNN, LBP": (77.80, 73.20, 70.60, 70.40, 73.00),
        "LMNN, HOG": (83.20, 75.60, 77.60, 77.40, 78.45),
        "GSML, LBP": (75.60, 72.00, 69.20, 71.80, 72.15),
        "GSML, HOG": (83.38, 75.20, 75.80, 76.40, 77.70),
        "LDML, LBP": (77.40, 74.40, 71.40, 71.20, 73.60),
        "LDML, HOG": (80.00, 71.80, 72.80, 71.60, 74.05),
        # As printed: M-D repeats Table I's figure, which 500 pairs cannot give.
        "SSML, LBP": (82.40, 78.60, 79.80, 77.93, 79.68),
        "SSML, HOG": (85.00, 77.00, 80.40, 78.40, 80.15),
    },
}
# F-D, F-S, M-D, M-S and their mean.
_DSMM_TABLES = {
    ("KinFaceW-I", 6): (76.7, 81.7, 89.0, 82.3, 82.4),
    ("KinFaceW-II", 7): (89.8, 92.6, 95.8, 93.6, 93.0),
    ("TSKinFace", 8): (91.4, 92.4, 93.9, 93.2, 92.7),
    ("Cornell KinFace", 9): (88.0, 87.0, 94.0, 93.0, 90.5),
}


# RFIW's first track, by the entrants' names: the pooled accuracy, and then that of each relation.
_RFIW_RELATIONS = ("bb", "sibs", "ss", "fd", "fs", "md", "ms", "gfgd", "gfgs", "gmgd", "gmgs")
_RFIW_LEADERS = {
    "TeamCNU": (80, 82, 80, 84, 75, 82, 80, 77, 76, 71, 75, 59),
    "vuvko": (78, 80, 77, 80, 75, 81, 78, 74, 78, 69, 76, 60),
    "nc2893": (77, 79, 75, 79, 76, 78, 75, 74, 70, 67, 70, 59),
    "DeepBlueAI": (76, 77, 75, 77, 74, 81, 75, 74, 72, 73, 67, 68),
    "ustc-nelslip": (76, 75, 72, 74, 76, 82, 75, 75, 79, 69, 76, 67),
}
_RFIW_SOURCE = "'Top 3 in FG 2021 Families In the Wild Kinship Verification Challenge' (2021)"


class Published(NamedTuple):
    """An accuracy that a paper reports, in percent, as a row for :class:`ResultsTable`.

    Examples
    --------
    >>> from kinlearn.evaluation import Published
    >>> row = Published("Theirs", 81.5, {"fs": 82.0}, "restricted", "Doe (2026), Table 2")
    """

    method: str
    accuracy: float
    by_relation: Mapping[str, float] = MappingProxyType({})
    setting: str = "setting not stated"
    source: str = ""
    is_baseline: bool = False


def _all_rows() -> dict[str, list[Published]]:
    rows: dict[str, list[Published]] = {benchmark: [] for benchmark, _ in _DSMM_TABLES}
    for (benchmark, table), methods in _SSML_TABLES.items():
        for method, (*figures, mean) in methods.items():
            by_relation = dict(zip(("fs", "fd", "ms", "md"), figures, strict=True))
            setting = _UNRESTRICTED if method.startswith(_MINING_BASELINES) else _RESTRICTED
            facts = (setting, _SSML.format(table), not method.startswith("SSML"))
            rows[benchmark].append(Published(method, mean, by_relation, *facts))
    for (benchmark, number), (*figures, mean) in _DSMM_TABLES.items():
        by_relation = dict(zip(("fd", "fs", "md", "ms"), figures, strict=True))
        rows[benchmark].append(Published("DSMM", mean, by_relation, _MINED, _DSMM.format(number)))
    setting = "the organisers' leaderboard of 2020 and 2021, to a whole point"
    rows["RFIW test"] = [
        Published(
            name,
            float(pooled),
            dict(zip(_RFIW_RELATIONS, map(float, each), strict=True)),
            setting,
            _RFIW_SOURCE,
        )
        for name, (pooled, *each) in _RFIW_LEADERS.items()
    ]
    setting = "the winner of 2021, a fine-tuned ArcFace ResNet-100, as others reran it"
    rows["RFIW test"].append(
        Published("TeamCNU, rerun", 79.0, {}, setting, "github.com/Zhangxm520/RFIW2021")
    )
    return rows


PUBLISHED = _all_rows()


def published_results(benchmark: str) -> list[Published]:
    """Return the accuracies that papers report on a benchmark, in percent.

    They include every row of the SSML paper's tables, DSMM's rows of its paper's tables, and the
    leading entries of the challenge RFIW.

    Parameters
    ----------
    benchmark : {"kinfacew-i", "kinfacew-ii", "tskinface", "cornell", "rfiw"}
        A data set's ``name`` will do too.

    Returns
    -------
    list of Published
        Each has the ``method``, its ``accuracy``, a dict ``by_relation``, the ``setting``, the
        ``source``, and ``is_baseline`` for a method that the paper only compares with.

    Examples
    --------
    >>> from kinlearn.evaluation import published_results
    >>> row = published_results("KinFaceW-II")[-1]
    >>> row.method, row.accuracy, row.by_relation["md"], row.source
    ('DSMM', 93.0, 95.8, 'Li et al. (2021), Table 7')
    """
    by_name = {dataset_name(title): rows for title, rows in PUBLISHED.items()}
    check_option("benchmark", name := dataset_name(benchmark), by_name)
    return [row._replace(by_relation=dict(row.by_relation)) for row in by_name[name]]


def published_beside(dataset: str, benchmark: str | None) -> list[Published]:
    """Return the rows for a benchmark. A user's list that is named like one has none."""
    return [] if benchmark is None else PUBLISHED.get(dataset, [])
