"""Every bound that applies to one model, side by side."""

from dataclasses import dataclass, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import clone

from genbound.certificate.claim import Claim
from genbound.certificate.issue import issue
from genbound.certificate.rung import Rung
from genbound.certificate.theorems import Evidence
from genbound.checks.sketch import Sketch
from genbound.core.diagnostic import Diagnostic
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance, holdout_rows
from genbound.core.sample import Sample
from genbound.core.seeding import as_seed
from genbound.learners.catalog import can_save
from genbound.learners.grid_vote import GridVote
from genbound.learners.self_certifying import SelfCertifying
from genbound.learners.table_model import TableModel
from genbound.learners.tuned_boosters import BOOSTERS
from genbound.procedures.in_memory import own_sample
from genbound.procedures.labelled import LabelledRows
from genbound.procedures.measuring import measure
from genbound.procedures.no_holdout import training_rows, untrained_model
from genbound.procedures.outside.arguments import Beside
from genbound.procedures.scoring import constant_guess, error_count, model_record, sketch_of
from genbound.procedures.training import Training
from genbound.report.diagnostics import SPLIT_PARTS
from genbound.results.result import Result
from genbound.store import archive
from genbound.studies.rungs import Rungs, best_rung, part_of, training_text


@dataclass(frozen=True)
class Ladder(Rungs):
    """The rungs of a model that was trained for them."""

    model: TableModel
    training_bound: Diagnostic | None
    """AdaBoost's bound on its own margin error, which is about the training rows alone."""
    seen: Sketch | None

    def to_dict(self) -> dict[str, Any]:
        training = self.training_bound and self.training_bound.to_dict()
        return {**super().to_dict(), "split": self.diagnostics.split, "training_bound": training}

    def save(self, folder: str | PathLike[str] | None, *, overwrite: bool = False) -> Path:
        """Write the model, its certificate and the report as a result folder."""
        result = Result(self.model, self.certificate, self.diagnostics, self.seen)
        return result.save(folder, overwrite=overwrite)

    def __str__(self) -> str:
        text = super().__str__()
        return f"{text}\n\n{training_text(self.training_bound)}" if self.training_bound else text

    def _details(self) -> list[tuple[str, str]]:
        fixing, training, held_out = (self.diagnostics.split[part] for part in SPLIT_PARTS)
        rows = f"{fixing:,} fixed the encoding and the class of models; " * bool(fixing)
        rows += f"{training:,} trained the model and gave the training bounds; "
        rows += f"{held_out:,} were held out"
        return [(head, rows if head == "Rows" else text) for head, text in super()._details()]


def explain(
    X: Any,
    y: Any,
    learner: str | None = None,
    *,
    delta: float = 0.05,
    random_state: Any = 0,
    groups: Any = None,
    independent: bool = False,
    declare: Any = (),
) -> Ladder:
    """Train one model on `X` and `y`, and evaluate every bound that applies to it.

    `learner` names one of genbound's; None is boosted stumps. `groups` is as in `certify`, and the
    other arguments are those of `CertifiedClassifier`.

    Returns:
        The bounds as `rungs`, with a `certificate` and `save(folder)`.

    Examples:
        >>> text = genbound.explain(X, y).table()
    """
    beside = Beside.of(X, groups)
    plan = beside.plan(y, independent=independent, declared=declare, delta=delta)
    table = LabelledRows.of(own_sample(X, y), plan, beside)
    return climb(Training(learner, plan, as_seed(random_state)), table)


def climb(training: Training, table: LabelledRows) -> Ladder:
    drawn = table.drawn(training.plan, training.seed)
    sample, delta, seed = drawn.independent_rows(), training.plan.delta, drawn.seed
    outer = holdout_rows(len(sample), seed)
    train, held = (sample.take(part) for part in outer.split())
    if isinstance(estimator := _estimator(training), SelfCertifying):
        rows = training_rows(train, seed)
        blank, share = untrained_model(train, rows)  # what the choice of rows leaves of δ
        encoded = blank.bound_rows(*(train.take(part) for part in rows.split()))
        fitted = clone(estimator).fit_bound(encoded, delta)
        model, theorems = replace(blank, learner=fitted), fitted.theorems(encoded.n_classes)
        evidence = {name: one for name, one in fitted.evidence(encoded).items() if name in theorems}
    else:
        model, rows = TableModel.fit(estimator, train), Provenance(0, len(train), seed)
        evidence, theorems, share = _described(model, train), ("occam",), Fraction(1)
    holdout, predictions = _holdout_theorem(model), model.predict(held.features, seed)
    evidence[holdout] = error_count(predictions, held)
    seen, guess, alone = sketch_of(model, train), constant_guess(held), part_of(delta, share)
    rungs = tuple(
        Rung(Claim(name, found, delta if name == holdout else alone), name == holdout, guess.error)
        for name, found in evidence.items()
    )
    # A theorem that turned out not to apply was still tried, so it keeps its share. The list of
    # theorems can depend on the labels, so the hold-out's share must not depend on it.
    best, budget = best_rung(evidence, theorems, delta, share / 2, (holdout, Fraction(1, 2)))
    is_held_out = best.theorem == holdout
    about = drawn.on_training_rows("ladder", outer if is_held_out else rows, sample)
    certificate = issue(
        best,
        budget,
        **about,
        model=model_record(model, about["rows"], budget, drawn.plan, seen=seen),
        constant_guess=guess if is_held_out else constant_guess(train.take(rows.split()[1])),
        warnings=tuple(drawn.warnings(sample, *outer.split())),
    )
    split = dict(zip(SPLIT_PARTS, (rows.fixing, rows.certifying, outer.certifying), strict=True))
    diagnostics = replace(measure(model, train, held, predictions), ladder=rungs, split=split)
    training_bound = getattr(model.learner, "training_bound_", None)
    return Ladder(certificate, diagnostics, model, training_bound, seen)


def replayed(result: Result, sample: Sample) -> tuple[Evidence | None, Sample]:
    """The evidence for a saved ladder's certificate, measured again, and the rows that gave it."""
    model, theorem, rows = result.model, result.certificate.theorem, result.certificate.rows
    outer = holdout_rows(len(sample), rows.seed or 0)
    train, held = (sample.take(part) for part in outer.split())
    is_outer = (rows.fixing, rows.total) == (outer.fixing, outer.total)
    if is_outer and theorem == _holdout_theorem(model):
        return error_count(model.predict(held.features, rows.seed), held), held
    if rows.total != len(train):
        return None, held
    if not isinstance(model.learner, SelfCertifying):
        return _described(model, train).get(theorem), train
    fixing, certifying = (train.take(part) for part in rows.split())
    return model.learner.evidence(model.bound_rows(fixing, certifying)).get(theorem), certifying


def _holdout_theorem(model: TableModel) -> str:
    return "holdout-randomized" if model.randomized else "holdout"


def _estimator(training: Training) -> Any:
    if isinstance(training.learner, str | None) and training.learner in (None, *BOOSTERS):
        return GridVote(booster=training.learner or "adaboost")
    if not can_save(estimator := training.estimator()):
        raise InputError("the ladder needs one of genbound's own learners; give its name")
    return estimator


def _described(model: TableModel, train: Sample) -> dict[str, Evidence]:
    """Any saved model has a description: its file, after 64 bits that give the file's length."""
    bits = 64 + 8 * len(archive.pack(model.to_state()))
    return {"occam": {**error_count(model.predict(train.features), train), "bits": bits}}
