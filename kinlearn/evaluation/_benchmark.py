"""A model's result beside the colour baseline and the published figures."""

from dataclasses import dataclass
from typing import Any

from sklearn.utils import Bunch

from ._audit import ShortcutAudit, audit_shortcuts, colour_baseline, crop_first
from ._evaluate import evaluate
from ._result import Evaluation, format_table, percent

# Mean accuracies in percent, from Fang et al. (2016), Tables I and II, and Li et al. (2021),
# Tables 6 to 9. Neither paper says how its thresholds were set.
PUBLISHED = {
    "KinFaceW-I": {"SSML, LBP": 76.63, "SSML, HOG": 79.55, "DSMM": 82.4},
    "KinFaceW-II": {"SSML, LBP": 79.68, "SSML, HOG": 80.15, "DSMM": 93.0},
    "TSKinFace": {"DSMM": 92.7},
    "Cornell KinFace": {"DSMM": 90.5},
}


@dataclass(frozen=True)
class Benchmark:
    data: Bunch
    model: Any
    recipe: str
    result: Evaluation
    colour: Evaluation
    audit: ShortcutAudit | None

    @property
    def title(self) -> str:
        return f"{self.recipe} on {self.data.name}"

    @property
    def setting(self) -> str:
        params = self.model.get_params()
        listed = any(k.endswith("negatives") and v == "listed" for k, v in params.items())
        outside = self.recipe.startswith(("dsmm", "fusion"))
        return (
            f"{self.result.setting}, "
            f"{'restricted (listed pairs only)' if listed else 'unrestricted (negatives mined)'}, "
            f"{'with' if outside else 'no'} outside weights"
        )

    def notes(self) -> list[str]:
        lines = [f"Colour alone (six numbers a face) scores {percent(self.colour.accuracy)}."]
        if self.audit is not None:
            lines = str(self.audit).splitlines()
        if untested := len(self.data.y) - len(self.result.rows):
            lines.append(f"{untested:,} pairs lie in no test fold, and were not tested.")
        if published := PUBLISHED.get(self.data.name):
            figures = "; ".join(f"{method} {value}" for method, value in published.items())
            lines.append(
                f"Published: {figures}. With each test fold's own best threshold, which "
                f"flatters, this run gives {percent(self.result.best_threshold_accuracy)}."
            )
        if self.data.paths is None:
            lines.append(self.data.notes[0])
        return lines

    def as_dict(self) -> dict[str, Any]:
        found = {
            "dataset": self.data.name,
            "recipe": self.recipe,
            "setting": self.setting,
            **self.result.summary(),
            "best_threshold_accuracy": self.result.best_threshold_accuracy,
            "color_only_accuracy": self.colour.accuracy,
            "by_relation": self.result.table("relation")[:-1],
            "by_fold": self.result.table("fold")[:-1],
        }
        if self.audit is not None and self.audit.model_matched is not None:
            found["audit"] = {
                "flagged": self.audit.flagged,
                "matched_accuracy": self.audit.model_matched.accuracy,
                "color_only_matched_accuracy": self.audit.color_matched.accuracy,
                "near_copies": len(self.audit.near_copies),
            }
        return found

    def __str__(self) -> str:
        table = format_table(self.result.table(), "simple")
        return "\n".join([self.title, self.setting, "", table, "", *self.notes()])


def run_benchmark(
    data: Bunch,
    model: Any,
    recipe: str,
    *,
    per_relation: bool = False,
    audit: bool = False,
    n_jobs: int | None = None,
) -> Benchmark:
    options: dict[str, Any] = {"per_relation": per_relation, "n_jobs": n_jobs}
    rest, X = crop_first(model, data.X)
    crops = Bunch(**{**data, "X": X})
    if audit:
        found = audit_shortcuts(crops, rest, **options)
        assert found.model is not None
        return Benchmark(data, model, recipe, found.model, found.color, found)
    result = evaluate(rest, crops, **options)
    return Benchmark(data, model, recipe, result, evaluate(colour_baseline(), crops), None)
