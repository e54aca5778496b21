"""A model's result beside the colour baseline, look-alike strangers and published figures."""

from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator

from ..datasets._data import KinshipData
from ._audit import ShortcutAudit, measure_shortcuts
from ._formats import format_table, percent
from ._guards import given_sets
from ._published import Published, published_beside
from ._result import Evaluation


@dataclass(frozen=True)
class Benchmark:
    """A run of ``kinlearn benchmark``. ``in_full`` says whether all of the audit is shown."""

    data: KinshipData
    train: KinshipData | None
    model: BaseEstimator
    recipe: str
    result: Evaluation
    audit: ShortcutAudit
    in_full: bool

    @property
    def title(self) -> str:
        return f"{self.recipe} on {self.data.name}"

    @property
    def published(self) -> list[Published]:
        rows = published_beside(self.result.dataset, self.result.benchmark)
        return [row for row in rows if not row.is_baseline]

    def _shortcuts(self) -> list[str]:
        if self.in_full:
            return str(self.audit).splitlines()
        lines = [f"Colour alone (six numbers a face) scores {percent(self.audit.color.accuracy)}."]
        if (look_alike := self.audit.model_look_alike) is not None:
            figure = percent(look_alike.accuracy)
            lines.append(f"Against look-alike strangers, the model scores {figure}.")
        return lines

    def notes(self) -> list[str]:
        lines = [*self._shortcuts(), *self.result.notes]
        lines += [
            f"Published: {row.method}, {row.accuracy} ({row.source}; {row.setting})."
            for row in self.published
        ]
        if self.published and self.train is None:
            lines.append(
                "With each test fold's own best threshold, which flatters, this run gives "
                f"{percent(self.result.best_threshold_accuracy)}."
            )
        return lines

    def as_dict(self) -> dict[str, Any]:
        result, audit = self.result, self.audit

        def accuracy(found: Evaluation | None) -> float | None:
            return None if found is None else found.accuracy

        def rows(by: str) -> list[dict[str, Any]]:
            parts = result.groups(by)
            return [{by: name, **part.summary()} for name, part in parts.items() if len(parts) > 1]

        found: dict[str, object] = {
            "dataset": self.data.name,
            "recipe": self.recipe,
            "setting": result.setting,
            **result.summary(),
            "best_threshold_accuracy": result.best_threshold_accuracy,
            "color_only_accuracy": audit.color.accuracy,
            "look_alike_accuracy": accuracy(audit.model_look_alike),
            "by_relation": rows("relation"),
            "by_fold": rows("fold"),
            "notes": list(result.notes),
            "published": [row._asdict() for row in self.published],
        }
        if self.in_full:
            found["audit"] = {
                "flagged": audit.flagged,
                "matched_accuracy": accuracy(audit.model_matched),
                "color_only_matched_accuracy": accuracy(audit.color_matched),
                "near_copies": len(audit.near_copies),
            }
        return found

    def __str__(self) -> str:
        table = format_table(self.result.table(), "simple")
        return "\n".join([self.title, self.result.setting, "", table, "", *self.notes()])


def run_benchmark(
    data: KinshipData,
    model: BaseEstimator,
    recipe: str,
    *,
    audit: bool = False,
    train: KinshipData | None = None,
    validation: KinshipData | None = None,
    **options: Any,
) -> Benchmark:
    """Evaluate a model. The options are those of ``evaluate``, and ``audit`` adds the copies."""
    sets = given_sets(data=data, train=train, validation=validation)
    found = measure_shortcuts(model, sets, copies=audit, **options)
    assert found.model is not None
    return Benchmark(data, train, model, recipe, found.model, found, audit)
