"""The bounds that follow from the margins of a vote of trees, or of a linear classifier."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd

from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.issue import issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import ModelRecord
from genbound.certificate.rung import Rung
from genbound.certificate.theorems import Evidence
from genbound.checks.label_means import made_from_labels, may_be_label_mean
from genbound.core.arrays import Array, Floats, Labels
from genbound.core.errors import InputError, check_count
from genbound.core.provenance import Provenance
from genbound.core.sample import Sample
from genbound.diagnostics.parts import Halfspace, TreeVoters
from genbound.diagnostics.scorer import Scorer
from genbound.learners import vote_evidence
from genbound.learners.gaussian.posterior import OFFSETS
from genbound.learners.table_model import TableModel
from genbound.procedures.no_holdout import choice_share, training_rows
from genbound.procedures.scoring import constant_guess, predictions_digest
from genbound.report.diagnostics import Diagnostics
from genbound.sampling.choosing import as_table
from genbound.studies.rungs import Rungs, best_rung, part_of
from genbound.tables.digest import split_seed
from genbound.tables.wording import quoted

_MOST_BINS = 1 << 24  # single precision holds every whole number up to here
_ROWS_SEARCHED, _LENGTHS = 2000, 100
_SPARSE_COLUMNS_READ = 200
_OWN_QUANTILES = (
    "the bins are so even that they seem to be quantiles of these rows, so the grid was not "
    f"used; if they were fixed beforehand, add --declare {UNSEEN}"
)
_NAMED_BEFOREHAND = (
    "The columns and the list of labels could have been named without these rows, even if the "
    "model read them there."
)
_UNSETTLED = (
    "A rare label or a column's kind was read from the certifying rows, and could have been named "
    "without them."
)


class MarginBounds(Rungs):
    """The rungs that follow from a model's margins."""


@dataclass(frozen=True)
class OwnTraining:
    """How a model that genbound trained on all the rows gets a class that is fixed beforehand.

    The bounds hold for every vote in a class at once. So the model may have seen the certifying
    rows, as long as the fixing rows alone give its kinds of columns and its list of labels.
    """

    rows: Provenance
    is_settled: bool

    @classmethod
    def of(cls, model: TableModel, sample: Sample, seed: int) -> "OwnTraining":
        rows = training_rows(sample, split_seed(seed, sample.features, sample.labels))
        rows = replace(rows, given_seed=seed)
        blank = TableModel.untrained(replace(sample.take(rows.split()[0]), keep_rows=True))
        kinds = [one.encoder.to_state()["kinds"] for one in (blank, model)]
        return cls(rows, kinds[0] == kinds[1] and np.array_equal(blank.classes_, model.classes_))


@dataclass(frozen=True)
class Measured:
    """A model on some rows: each row's margin, score for its own class, and predicted class."""

    scorer: Scorer
    sample: Sample
    training: OwnTraining | None
    margins: Floats
    own_scores: Floats
    predicted: Labels

    def bounds(self, plan: Plan, grid: int | None) -> MarginBounds | str:
        """Or else what no theorem covers, and why."""
        parts, sampling, X = self.scorer.parts, plan.sampling, self.sample.features
        if isinstance(parts, str):
            return f"the model: {parts}"
        if sampling.group:
            return f"these rows: they are {sampling.in_words}, since {sampling.evidence}"
        if grid is not None:
            _check_grid(X, grid, parts)
        if UNSEEN not in plan.declared and (doubt := _made_from_rows(self.sample, parts)):
            return f"these rows: {doubt}, or if it is not so, add --declare {UNSEEN}"
        if isinstance(parts, Halfspace):
            return self._linear_bounds(parts, plan)
        if grid is not None and UNSEEN not in plan.declared and _are_own_quantiles(X):
            return self._vote_bounds(parts, plan, None, _OWN_QUANTILES)
        return self._vote_bounds(parts, plan, grid)

    def _vote_bounds(
        self, voters: TreeVoters, plan: Plan, grid: int | None, *warnings: str
    ) -> MarginBounds:
        # The number of leaves is read off the model. These shares add up to 1 over all sizes.
        share = Fraction(1, voters.leaves * (voters.leaves - 1))
        share *= choice_share(self.training.rows) if self.training else 1
        wrong_weight, log_size = (1 - self.own_scores[self._kept]).clip(0, 1), voters.log_size(grid)
        countable = log_size <= vote_evidence.LARGEST_LOG_SIZE
        weights = voters.merged_weights(grid) if countable else np.ones(1)
        growth = voters.log_growth(len(wrong_weight))
        vote = vote_evidence.VoteOnRows(wrong_weight, weights, log_size, voters.n_classes, growth)
        evidence = {
            theorem: measure(vote, part_of(plan.delta, share))
            for theorem, measure in vote_evidence.VOTE_EVIDENCE.items()
            if countable or theorem not in vote_evidence.NEED_CLASS_SIZE
        }
        return self._certified(evidence, plan, share, voters.in_words(grid), *warnings)

    def _linear_bounds(self, halfspace: Halfspace, plan: Plan) -> MarginBounds | str:
        """Scaling the weights changes no prediction, and the bound holds for every length."""
        cosines = halfspace.cosines(self.sample.features)
        if (cosines * (2 * self.predicted - 1) < -self.scorer.tolerance).any():
            return "the model: its weights do not give its predictions"
        margins, n = np.sign(self.margins) * np.abs(cosines), len(cosines)
        lengths, offsets = np.geomspace(0.5, 2 * math.sqrt(n), _LENGTHS), np.array(OFFSETS)[:, None]
        some = np.quantile(margins, (np.arange(_ROWS_SEARCHED) + 0.5) / _ROWS_SEARCHED)
        risks = bounds.gaussian_linear_loss(lengths[:, None] * some, offsets[..., None]).mean(-1)
        # Rows gain a 1 only if the model has an intercept, which is read off the model.
        choice = {"distance": lengths, "offset": offsets, "grid_size": 2 * len(OFFSETS)}
        tried = bounds.gaussian_linear(risks, **choice, n=n, delta=plan.delta, clip=False)
        row, column = np.unravel_index(np.argmin(tried), np.shape(tried))
        offset, length = OFFSETS[row], float(lengths[column])
        losses = bounds.gaussian_linear_loss(length * margins, offset)
        risk = float(np.where(np.isfinite(self.own_scores), losses, 1).mean())
        found = {"risk": risk, "n": n, **choice, "distance": length, "offset": offset}
        members = f"linear classifier on the {len(halfspace.weights):,} columns"
        return self._certified({"linear-margin": found}, plan, Fraction(1), members)

    def _certified(
        self, evidence: dict[str, Evidence], plan: Plan, share: Fraction, members: str, *warned: str
    ) -> MarginBounds:
        assumed = [f"The class is every {members}."]
        if self.training is None or not self.training.is_settled:
            assumed.append(_UNSETTLED if self.training else _NAMED_BEFOREHAND)
        digest = predictions_digest(self.scorer.classes[self.predicted[self._kept]])
        guess = constant_guess(replace(self.sample, features=None).take(self._kept))
        certificate = issue(
            *best_rung(evidence, evidence, plan.delta, share),
            plan=plan,
            rows=self.training.rows if self.training else Provenance(0, len(self.sample), None),
            model=ModelRecord(self.scorer.description, digest, "predictions"),
            constant_guess=guess,
            also_assumes=tuple(assumed),
            warnings=warned,
        )
        claims = (Claim(*rung, part_of(plan.delta, share)) for rung in evidence.items())
        rungs = tuple(Rung(claim, False, guess.error) for claim in claims)
        return MarginBounds(certificate, Diagnostics(ladder=rungs))

    @property
    def _kept(self) -> Array:
        """The certifying rows."""
        return self.training.rows.split()[1] if self.training else np.arange(len(self.sample))


def _made_from_rows(sample: Sample, parts: TreeVoters | Halfspace) -> str | None:
    """How a column shows that it was made from these rows, and the remedy."""
    X = parts.select(sample.features) if isinstance(parts, Halfspace) else sample.features
    labels = pd.Series(sample.labels).infer_objects()
    # An encoder writes a column for each class, or for all but one, or averages the labels.
    targets = [labels == label for label in labels.value_counts().index[:2]]
    targets += [labels] * (labels.dtype.kind in "iuf")
    encoded = made_from_labels(as_table(X), sample.labels)
    for name, column in _number_columns(X):
        if str(name) == encoded or any(
            may_be_label_mean(column, target.to_numpy(float)) for target in targets
        ):
            return (
                f"column {quoted(str(name))} seems to be a mean of their own labels, as by target "
                "encoding; certify the model on rows that the encoding never saw"
            )
        if isinstance(parts, Halfspace) and _is_scaled_on_itself(column):
            return (
                f"column {quoted(str(name))} seems to be scaled by its own mean or range; pass "
                "the raw columns, with the scaler in a pipeline"
            )
    return None


def _number_columns(X: Any) -> Iterator[tuple[Any, Floats]]:
    """Of a sparse matrix only the fullest, among which is any that was encoded or centred."""
    if hasattr(X, "tocsc"):
        fullest = np.argsort(-np.diff((X := X.tocsc()).indptr))[:_SPARSE_COLUMNS_READ]
        yield from ((at, X[:, [at]].toarray().ravel().astype(float)) for at in fullest)
        return
    for name, cells in as_table(X).items():
        with suppress(TypeError, ValueError):
            yield name, np.asarray(cells, float)


def _is_scaled_on_itself(column: Floats) -> bool:
    """Whether it has fractions, and a mean of 0 or a range from a single 0 to a single 1."""
    is_centred = abs(column.sum()) < 1e-5 * np.linalg.norm(column)
    has_ends = all((np.abs(column - end) < 1e-12).sum() == 1 for end in (0, 1))
    return bool((is_centred or (has_ends and np.ptp(column) < 1 + 1e-9)) and (column % 1).any())


def _are_own_quantiles(X: Any) -> bool:
    """Whether the sizes of the bins agree, in more columns than chance allows."""
    sizes = [column.value_counts(dropna=False).to_numpy() for _, column in as_table(X).items()]
    # The chance that each of k bins is within one row of its mean, where chance spreads it by √m.
    logs = [(len(s) - 1) * math.log(1.2 / math.sqrt(s.mean())) for s in sizes if np.ptp(s) <= 2]
    return sum(logs) < math.log(1e-4 / max(1, len(sizes)))


def _check_grid(X: Any, grid: Any, parts: TreeVoters | Halfspace) -> None:
    if isinstance(parts, Halfspace):
        raise InputError("a grid tightens only the bounds for trees; leave it out")
    check_count("grid, the number of bins,", grid, 2, _MOST_BINS)
    try:
        cells = np.asarray(X.tocoo().data if hasattr(X, "tocoo") else X, np.float64)
    except (TypeError, ValueError):
        cells = np.array([-1.0])
    if ((cells < 0) | (cells >= grid) | (cells > np.floor(cells))).any():
        raise InputError(
            f"a grid of {grid:,} bins needs every feature to be a whole number from 0 to "
            f"{grid - 1:,}; bin the columns before training, or leave the grid out"
        )
