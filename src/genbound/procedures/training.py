"""What to train and how to certify it: the settings that the command line and Python share."""

from dataclasses import dataclass, replace
from typing import Any

from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import get_tags, indexable

from genbound.certificate.plan import Plan
from genbound.core.errors import InputError
from genbound.core.frames import for_estimator
from genbound.core.provenance import check_seed
from genbound.core.sample import Sample
from genbound.core.seeding import seeded
from genbound.learners.blend.regressor import BlendRegressor
from genbound.learners.boosting.regressor import BoostedRegressor
from genbound.learners.catalog import (
    DEFAULT_LEARNER,
    is_ours,
    make_learner,
    self_certifying_learners,
)
from genbound.learners.compression.pick_to_learn import PickToLearn
from genbound.learners.self_certifying import SelfCertifying
from genbound.procedures.holdout import fit_with_holdout
from genbound.procedures.in_memory import as_labels, own_sample, regression_sample
from genbound.procedures.labelled import LabelledRows
from genbound.procedures.no_holdout import fit_without_holdout, holdout_advice
from genbound.procedures.outside.arguments import Beside
from genbound.results.result import Result

EFFORTS = ("low", "normal", "high")
_MADE_OF_ROWS = ("pick-to-learn", "svm")
_STAND_INS = ("pick-to-learn-fourier",)  # for those, so not worth a share of δ beside them


def check_training(plan: Plan, holdout: bool, effort: str) -> None:
    """Refuse the choices that have no meaning, or no theorem, when genbound trains the model."""
    if effort not in EFFORTS:
        raise InputError(f"the effort is {effort!r}; choose from {', '.join(EFFORTS)}")
    if plan.measure.reads_grades:
        raise InputError("grades come from a model that you already have; use certify --grade")
    if plan.anytime:
        raise InputError(
            "--anytime holds one model fixed from look to look, and each fit trains another; "
            "fit once, and watch that model with certify --anytime"
        )
    if not holdout and not plan.is_plain:
        raise InputError(
            "the theorems for training rows bound the plain error alone; use a hold-out for "
            "numbers, another measure, classes, slices, strata, a baseline or abstention"
        )


@dataclass(frozen=True)
class Training:
    """Checked on construction, so that a bad setting is refused before a table is read."""

    learner: Any
    """The name of a learner, an estimator, or `None` for the default."""
    plan: Plan
    seed: int
    holdout: bool = True
    effort: str = "normal"
    keep_rows: bool = False
    """Whether the model may hold training rows, identifiers and rare categories."""
    backbone: str | None = None
    is_regression: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", check_seed(self.seed))
        # A randomized learner exists for its own bound, so naming it is enough.
        if getattr(own := self.estimator(), "randomized", False) is True:
            object.__setattr__(self, "holdout", False)
        check_training(self.plan, self.holdout, self.effort)
        if self.backbone is not None and not (is_ours(own) or isinstance(own, BlendRegressor)):
            raise InputError(
                "a backbone goes with genbound's own learners; leave out the estimator"
            )
        if not self.holdout:
            if not isinstance(self.learner, str | SelfCertifying | None):
                object.__setattr__(self, "learner", PickToLearn(self.learner, effort=self.effort))
            self._self_certifying()

    def estimator(self) -> Any:
        """An unfitted estimator in which every `random_state` left open is the seed."""
        if self.is_regression and self.learner is None:
            is_squared = self.plan.metric == "squared-error"
            return BlendRegressor(None, self.effort, self.keep_rows, is_squared, self.seed)
        if self.learner is None or isinstance(self.learner, str):
            return self._named(self.learner or DEFAULT_LEARNER)
        if not hasattr(self.learner, "get_params") or isinstance(self.learner, type):
            raise InputError("the estimator must be a scikit-learn classifier or a learner's name")
        parts = (self.learner, *self.learner.get_params().values())
        if any(isinstance(part, FrozenEstimator) for part in parts):
            raise InputError(
                "a frozen estimator is already fitted and may have seen the rows that certify; "
                "pass it unfrozen, or give genbound.certify rows that it has never seen"
            )
        return seeded(clone(self.learner), self.seed)

    def rows(self, y: Any, beside: Beside) -> LabelledRows:
        """From arrays. A user's estimator alone knows what its features may be."""
        if get_tags(own := self.estimator()).input_tags.pairwise:
            raise InputError("a precomputed kernel cannot be split by rows; pass the features")
        if self.is_regression:
            is_foreign = self.learner is not None and type(own) is not BoostedRegressor
            sample = regression_sample(
                beside.X, y, foreign=is_foreign, encoded=self.learner is None
            )
        elif is_ours(own):
            sample = own_sample(beside.X, y)
        else:
            sample = Sample(*indexable(for_estimator(beside.X), as_labels(y)))
        return LabelledRows.of(sample, self.plan, beside, numeric=self.is_regression)

    def run(self, table: LabelledRows) -> Result:
        sample = replace(table.sample, keep_rows=self.keep_rows, backbone=self.backbone)
        drawn = replace(table, sample=sample).drawn(self.plan, self.seed)
        if self.holdout:
            return fit_with_holdout(self.estimator(), drawn)
        result = fit_without_holdout(self._self_certifying(), drawn)
        quick = Training(None, self.plan, self.seed, effort="low").estimator()
        advice = holdout_advice(quick, drawn, result.certificate.risk_bound)
        warnings = (*result.certificate.warnings, *advice)
        return replace(result, certificate=replace(result.certificate, warnings=warnings))

    def _self_certifying(self) -> dict[str, SelfCertifying]:
        offered = self_certifying_learners()
        if self.learner is None or (isinstance(self.learner, str) and self.learner == "auto"):
            left_out = _STAND_INS if self.keep_rows else _MADE_OF_ROWS
            menu = (name for name in offered if not (offered[name].randomized or name in left_out))
            return {name: self._named(name) for name in menu}
        estimator = self.estimator()
        name = self.learner if isinstance(self.learner, str) else type(estimator).__name__
        if not isinstance(estimator, SelfCertifying):
            raise InputError(
                f"{name} needs a hold-out; without one, choose from {', '.join(offered)}"
            )
        return {name: estimator}

    def _named(self, name: str) -> Any:
        estimator = make_learner(name)
        for setting in {"effort", "keep_rows"} & set(estimator.get_params()):
            estimator.set_params(**{setting: getattr(self, setting)})
        return seeded(estimator, self.seed)
