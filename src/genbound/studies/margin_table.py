"""The margins of a table on disk, at chosen rounds, and the files that keep them."""

import io
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from genbound.adapters import Adapter
from genbound.adapters.inputs import cell_text
from genbound.certificate.plan import Plan
from genbound.checks.columns import data_warnings
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError
from genbound.core.layout import columns
from genbound.core.rounding import percent
from genbound.core.sample import Sample
from genbound.diagnostics.models import scorer_of
from genbound.diagnostics.scorer import positions
from genbound.learners.table_model import TableModel
from genbound.learners.tuned_boosters import BOOSTERS
from genbound.procedures.labelled import LabelledRows
from genbound.procedures.outside.models import refuse_other_numbering
from genbound.procedures.outside.own_models import OwnModel
from genbound.procedures.training import Training
from genbound.studies.margin_bounds import MarginBounds, OwnTraining
from genbound.studies.margins import MarginDistribution, measured, unknown_label_warnings
from genbound.studies.rungs import training_text
from genbound.tables.labels import answer_key

FILES = ("margins.csv", "bounds.csv", "margins.png")
_DEFAULT_ROUNDS = 100
_STATISTICS = ("minimum", "median", "mean", "variance")
_RUNG_KEYS = ("theorem", "risk_bound", "unclipped", "delta", "vacuous")
_TERMS = ("empirical", "complexity", "confidence")


def trained(training: Training, sample: Sample, rounds: Sequence[int], depth: int | None) -> Any:
    """A booster is trained as its paper has it, without the tuning that `fit` adds."""
    sample = replace(sample, keep_rows=True)  # the model is not saved
    if (kind := BOOSTERS.get(training.learner)) is not None:
        booster = kind(max(rounds, default=_DEFAULT_ROUNDS), max_depth=depth)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ConvergenceWarning)  # the rounds are the user's choice
            return TableModel.fit(booster, sample)
    if depth is not None or rounds:
        raise InputError(f"{training.learner} has no rounds or depth to set; leave them out")
    order = np.random.RandomState(training.seed).permutation(len(sample))
    return TableModel.fit(training.estimator(), sample.take(order))


@dataclass(frozen=True)
class MarginReport:
    stages: tuple[MarginDistribution, ...]
    bounds: tuple[MarginBounds | Diagnostic, ...]
    warnings: tuple[str, ...]

    @classmethod
    def of(
        cls,
        model: Any,
        file: LabelledRows,
        rounds: Sequence[int],
        plan: Plan,
        grid: int | None,
        seed: int | None = None,
    ) -> "MarginReport":
        """`seed` is that of the training, where `model` was `trained` on this very file."""
        sample = file.sample
        if isinstance(model, Adapter):
            sample = replace(sample, features=file.read_for(model, plan))
        training = None if seed is None else OwnTraining.of(model, sample, seed)
        key_of = partial(answer_key, exact=plan.exact_labels)
        codes, labels = pd.factorize(sample.labels)
        keys, stages = np.array([key_of(label) for label in labels], object), {}
        counts: Sequence[int | None] = sorted(rounds)
        for count in counts or [None]:
            scorer = scorer_of(model.model if isinstance(model, OwnModel) else model, count)
            classes = np.array([key_of(cell_text(label)) for label in scorer.classes], object)
            if len(set(classes)) < len(classes):
                raise InputError(
                    "the model has classes that differ only in their spelling; add --exact-labels"
                )
            if (truth := positions(classes, keys)).max() < 0:
                raise InputError(
                    f"the model's classes, such as {classes[0]!r}, are not the table's, such as "
                    f"{keys[0]!r}; name them in the model's order with --classes"
                )
            if isinstance(model, Adapter):
                refuse_other_numbering(model, None, keys.tolist())
            stages[scorer.rounds] = measured(scorer, sample, truth[codes], training)
        everything = np.arange(len(sample))
        doubts = data_warnings(file.sample.features, sample.labels, everything, everything[:0])
        doubts += unknown_label_warnings(sample.labels, truth[codes])
        # The table's own check also reads the columns that were dropped.
        plan, found = file.drawn(plan, 0).plan, []
        for stage in stages.values():
            if isinstance(one := stage._bounds(plan, grid), MarginBounds):
                rows = replace(one.certificate.rows, unlabelled=file.unlabelled)
                warned = (*file.warnings, *doubts, *one.certificate.warnings)
                one = replace(one, certificate=replace(one.certificate, rows=rows, warnings=warned))
            found.append(one)
        return cls(tuple(stages.values()), tuple(found), (*file.warnings, *doubts))

    def to_dict(self) -> dict[str, Any]:
        """The last stage's keys, and every stage under `stages`."""
        stages = [
            {
                **stage.to_dict(),
                "bounds": found.to_dict() if isinstance(found, MarginBounds) else None,
                "no_bounds_because": found.caveat if isinstance(found, Diagnostic) else None,
                "training_bound": (training := stage.training_bound()) and training.to_dict(),
            }
            for stage, found in zip(self.stages, self.bounds, strict=True)
        ]
        return {**stages[-1], "stages": stages, "warnings": list(self.warnings)}

    def __str__(self) -> str:
        rows = [stage.to_dict() for stage in self.stages]
        thetas = list(rows[0]["margin_error"])
        table = [["rounds", *_STATISTICS, "error", *(f"≤ {theta}" for theta in thetas[1:])]] + [
            [
                "" if row["rounds"] is None else f"{row['rounds']:,}",
                *(f"{row[name]:.3f}" for name in _STATISTICS),
                *map(percent, row["margin_error"].values()),
            ]
            for row in rows
        ]
        last = self.bounds[-1]
        parts = [f"Margins of {rows[-1]['model']}. These are diagnostics."]
        parts.append(columns(table, ">" * len(table[0])))
        if isinstance(last, MarginBounds):
            parts.append(str(last))
        else:
            parts += [last.caveat, *(f"Warning: {warning}" for warning in self.warnings)]
        if training := self.stages[-1].training_bound():
            parts.append(training_text(training))
        return "\n\n".join(parts)

    def files(self) -> dict[str, bytes]:
        from matplotlib.figure import Figure

        figure, picture, margins, rungs = Figure(layout="constrained"), io.BytesIO(), [], []
        axes = figure.subplots()
        for stage, found in zip(self.stages, self.bounds, strict=True):
            stage.plot(axes, label=stage.rounds and f"round {stage.rounds:,}")
            rows = np.arange(1, len(stage) + 1)
            margins.append(pd.DataFrame({"rounds": stage.rounds, "row": rows, "margin": stage[:]}))
            for rung in found.to_dict().get("rungs", ()):
                figures = [*(rung[key] for key in _RUNG_KEYS), *rung["terms"].values()]
                rungs.append([stage.rounds, *figures, rung["evidence"].get("theta")])
        figure.savefig(picture, format="png", dpi=150)
        bounds = pd.DataFrame(rungs, columns=["rounds", *_RUNG_KEYS, *_TERMS, "theta"])
        tables = [frame.to_csv(index=False).encode() for frame in (pd.concat(margins), bounds)]
        return dict(zip(FILES, [*tables, picture.getvalue()], strict=True))
