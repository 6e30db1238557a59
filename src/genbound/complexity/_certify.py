"""Certificates for a predictor that may have trained on every row, from its class's complexity."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.declarations import UNSEEN
from genbound.certificate.issue import Offer, issue, least
from genbound.certificate.records import ConstantGuess, ModelRecord
from genbound.certificate.theorems import Evidence
from genbound.complexity import _inputs
from genbound.complexity._base import (
    HypothesisClass,
    Member,
    agreed_labels,
    check_class,
    check_member,
)
from genbound.complexity._counted import Trees
from genbound.complexity._custom import Custom
from genbound.complexity._listed import Finite, Stumps
from genbound.complexity._measure import Draws
from genbound.complexity._on_points import chained_bound
from genbound.complexity.support import Support
from genbound.core.arrays import Array, Labels, Mask
from genbound.core.budget import Budget
from genbound.core.errors import InputError
from genbound.core.frames import as_pandas, column_names, take_columns
from genbound.core.notebook import ShowsCertificate
from genbound.core.progress import report_progress
from genbound.core.provenance import Provenance
from genbound.core.seeding import as_seed
from genbound.store.archive import digest
from genbound.tables.digest import split_seed

THETAS = (1.0, 0.5, 0.25)

# The draws' error shrinks with their number, so a small share of δ is enough for it.
_SIGNS = "signs"
_SIGNS_SHARE = Fraction(1, 10)

_TREES = tuple(Trees(2**depth) for depth in range(1, 7))


def certify(
    member: Member,
    X: Any,
    y: Any,
    *,
    delta: float = 0.05,
    bound: str = "best",
    labels: Sequence[Any] | None = None,
    thetas: Sequence[float] = THETAS,
    draws: int = 200,
    random_state: Any = 0,
    n_jobs: int | None = None,
    independent: bool = False,
    declare: Any = (),
) -> Certificate:
    """Bound the error of `member`, which may have been trained on these very rows.

    Args:
        member: from the `member` method of a class that was settled without looking at the rows.
        X: the rows, with their labels in `y`.
        delta: the chance allowed for the certificate to be false.
        bound: "finite", "vc", "vc-relative", "rademacher", "discrepancy" or "chaining". "best"
            splits δ equally among those that suit the class, and takes the smallest.
        labels: every label of the population; of two, a positive score means the second. By default
            the member's own, or else those of `y` in sorted order.
        thetas: for a class of real scores, the margins θ to try, chosen beforehand. They share δ.
        draws: how many vectors of random signs to fit, from `random_state`, on `n_jobs` threads.
        independent: declares the rows independent. Otherwise rows that look dependent are refused.
        declare: settles a doubt that stopped a run, by the name that its message gives.

    Returns:
        The member's certificate.

    Examples:
        >>> bound = cx.certify(cx.Stumps().member(0, 0.0), X, y).risk_bound
    """
    hypotheses = check_member(member).hypotheses
    signs = {"draws": draws, "random_state": random_state, "n_jobs": n_jobs}
    declared = {"independent": independent, "declare": declare}
    choices = ERMClassifier(
        hypotheses, delta=delta, bound=bound, thetas=thetas, **signs, **declared
    )
    encoded = _inputs.encode_labels(y, agreed_labels([hypotheses], labels, member.labels))
    return _Trial(choices, X, *encoded).certificate(member)


class _Trial:
    """The bounds to try on some classes under one δ, settled before any error is counted.

    `X` is `None` for a class that is a matrix.
    """

    def __init__(self, choices: "_Minimiser", X: Any, labels: Array, codes: Labels) -> None:
        seed, classes = split_seed(as_seed(choices.random_state), X, codes), choices._classes()
        self.X, self.labels, self.codes = X, labels, codes
        self.draws = Draws(choices.draws, seed, choices.n_jobs)
        if X is not None:
            _inputs.check_same_rows(_inputs.count_rows(X), codes)
        declared = choices.independent, choices.declare
        self.plan = _inputs.checked_plan(X, labels[codes], *declared, "a class's bound")
        self.thetas = np.unique(_inputs.as_vector("thetas", choices.thetas)).tolist()
        if self.thetas[0] <= 0:
            raise InputError("every one of the thetas must be above 0")
        self.bounds = [self._bounds(hypotheses, choices.bound) for hypotheses in classes]
        self.prefixes = [f"class {index}: " * (len(classes) > 1) for index in range(len(classes))]
        shares = tuple(
            (prefix + name, share / len(classes))
            for prefix, hypotheses, names in zip(self.prefixes, classes, self.bounds, strict=True)
            for name, share in self._shares(hypotheses, names).items()
        )
        self.budget = Budget(choices.delta, shares)

    def _bounds(self, hypotheses: HypothesisClass, bound: str) -> list[str]:
        """The one that is named or, for "best", those that are worth a share of δ."""
        if hypotheses._is_searched():
            raise InputError(
                f"{hypotheses} is known only through a search that can miss the best fit, which "
                "proves no bound; `rademacher` gives a diagnostic, and a Custom class can declare "
                "exact, vc_dimension or size"
            )
        usable, best = ["rademacher", "chaining"], ["rademacher"]
        if hypotheses.binary:
            finite = ["finite"] if hypotheses._size() else []
            growth = hypotheses._log_growth(self.X, len(self.codes), len(self.labels))
            counted = [] if growth is None else ["vc", "vc-relative"]
            fitted = ["rademacher", "discrepancy", "chaining"] if hypotheses.exact else []
            usable, best = finite + counted + fitted, (finite or counted) + fitted[:1]
        if bound not in ("best", *usable):
            raise InputError(
                f"the bound {bound!r} does not apply to {hypotheses}; "
                f"choose from best, {', '.join(usable)}"
            )
        return best if bound == "best" else [bound]

    def _shares(self, hypotheses: HypothesisClass, names: list[str]) -> dict[str, Fraction]:
        """Fractions that add up to 1."""
        if hypotheses.binary:
            return dict.fromkeys(names, Fraction(1, len(names)))
        signs = {_SIGNS: _SIGNS_SHARE} if "rademacher" in names else {}
        each = Fraction(1 - sum(signs.values()), len(self.thetas))
        return {f"margin {theta!r}": each for theta in self.thetas} | signs

    def certificate(self, member: Member, index: int = 0) -> Certificate:
        """For a member of the class at this place in the list."""
        X, codes, labels, hypotheses = self.X, self.codes, self.labels, member.hypotheses
        if not member._is_multiclass:
            _inputs.check_two_labels(hypotheses, len(labels))
        answers, prefix, names = member._codes(X), self.prefixes[index], self.bounds[index]
        _inputs.check_same_rows(len(answers), codes)
        wrong, parts = answers != codes, hypotheses._family()
        if hypotheses.binary:
            offers = [Offer(*self._counted(hypotheses, n, wrong), prefix + n) for n in names]
        else:
            offers = list(self._by_margin(member, names, prefix))
        own = [part for part in parts if isinstance(part, Custom)]
        if own and not np.array_equal(answers, member._codes(X)):
            raise InputError(
                "the predictor's answers changed while its class was measured; make each member "
                "a fixed function that shares nothing with later calls of best_fit"
            )
        belongs = (f"As you declared, each member given for {part} lies in it." for part in own)
        description = f"{member.description}, in {hypotheses}"
        if member.labels is None:
            negative, positive = labels.tolist()
            description += f", with {positive!r} for a positive score and {negative!r} otherwise"
        counts, n = np.bincount(codes), len(codes)
        certificate = issue(
            least(offers, self.budget),
            self.budget,
            plan=self.plan,
            rows=Provenance(0, n, None),
            model=ModelRecord(description, digest(answers.astype("<i8").tobytes()), "predictions"),
            also_assumes=(*hypotheses._vouched(), *belongs),
            constant_guess=ConstantGuess(str(labels[counts.argmax()]), int(n - counts.max()) / n),
        )
        is_listed = any(isinstance(part, Finite) for part in parts)
        if is_listed and X is not None and UNSEEN not in self.plan.declared:
            what = "a member of the finite class"
            Support.of(X, codes).check(what, float(wrong.mean()), certificate.risk_bound)
        return certificate

    def _counted(self, hypotheses: HypothesisClass, name: str, wrong: Mask) -> tuple[str, Evidence]:
        """The theorem and the evidence for a class of classifiers."""
        X, n = self.X, len(wrong)
        observed = {"risk": wrong.mean(), "n": n}
        if name == "finite":
            return "finite-class", {"errors": wrong.sum(), "n": n, "models": hypotheses._size()}
        if name == "rademacher":
            correlation = np.clip(self.draws.mean(hypotheses._on(X).suprema, n), -1, 1)
            return "rademacher-monte-carlo", {**observed, "correlation": correlation}
        if name == "discrepancy":
            gap, even = self.draws.discrepancy(hypotheses._on(X), self.codes), wrong[: n - n % 2]
            return "maximum-discrepancy", {"risk": even.mean(), "n": len(even), "discrepancy": gap}
        if name == "chaining":
            # The 0/1 losses are half as complex as the ±1 answers.
            losses = chained_bound(hypotheses, X) / 2
            return "rademacher-empirical", {**observed, "rademacher": losses}
        log_growth = partial(hypotheses._log_growth, X, n_labels=len(self.labels))
        if name == "vc":
            return "vc-agnostic", {**observed, "log_growth": log_growth(n)}
        return "vc-relative", {**observed, "log_growth_2n": log_growth(2 * n)}

    def _by_margin(self, member: Member, names: list[str], prefix: str) -> Iterator[Offer]:
        """Scores may be unbounded off these rows, so the draws' error takes its own share of δ."""
        X, hypotheses = self.X, member.hypotheses
        if "chaining" in names:
            theorem, found = "margin-rademacher", {"rademacher": chained_bound(hypotheses, X)}
        else:
            theorem, found = "margin-rademacher-sampled", self.draws.complexity(hypotheses._on(X))
            found["sampling_delta"] = self.budget.delta_for(prefix + _SIGNS)
        margins = (2 * self.codes - 1) * member.decision_function(X)
        for theta in self.thetas:
            ramp = np.mean(bounds.ramp_cost(margins, theta))
            evidence = {"margin_risk": ramp, "theta": theta, **found, "n": len(margins)}
            yield Offer(theorem, evidence, f"{prefix}margin {theta!r}")


@dataclass(eq=False, repr=False)
class _Minimiser(ShowsCertificate, ClassifierMixin, BaseEstimator):
    hypotheses: Any = None
    _: KW_ONLY
    delta: float = 0.05
    bound: str = "best"
    labels: Sequence[Any] | None = None
    thetas: Sequence[float] = THETAS
    draws: int = 200
    random_state: Any = 0
    n_jobs: int | None = None
    independent: bool = False
    declare: Any = ()

    def _classes(self) -> list[HypothesisClass]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any) -> Self:
        classes = self._classes()
        validate_data(self, as_pandas(X), y, skip_check_array=True)
        y = column_or_1d(y, warn=True)
        labels, codes = _inputs.encode_labels(y, agreed_labels(classes, self.labels))
        check_classification_targets(y)
        trial, self._candidates = _Trial(self, X, labels, codes), []
        for index, hypotheses in enumerate(classes):
            member = replace(hypotheses._fit(X, codes, len(labels)), labels=labels)
            error = float(np.mean(member._codes(X) != codes))
            self._candidates.append((member, trial.certificate(member, index), error))
            report_progress("Fitting classes", index + 1, len(classes))
        # Where every bound is vacuous, this takes the first class, which is the simplest.
        self.member_, self.certificate_, _ = min(self._candidates, key=lambda c: c[1].risk_bound)
        self.classes_ = labels
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self, "member_")
        if (names := column_names(X)) and hasattr(self, "feature_names_in_"):
            if absent := [name for name in self.feature_names_in_ if name not in names]:
                raise InputError(f"X lacks the column {absent[0]!r}, which the model was fitted on")
            X = take_columns(X, list(map(names.index, self.feature_names_in_)))
        if len(getattr(X, "shape", ())) == 2:
            validate_data(self, as_pandas(X), reset=False, skip_check_array=True)
        return self.member_.predict(X)


class ERMClassifier(_Minimiser):
    """Empirical risk minimisation in one class, with the certificate that results.

    `Finite` and `Stumps` are searched exactly. The others are fitted by a convex cost or greedily,
    which can loosen the bound but not break it, since it holds for every member. The other
    arguments are those of `genbound.complexity.certify`.

    Args:
        hypotheses: a class, by default `Stumps()`. It must be settled without looking at the rows,
            as must any scaling of the features.

    Attributes:
        certificate_: the `Certificate`.
        member_: the fitted `Member`.
        classes_: the labels.

    Examples:
        >>> bound = cx.ERMClassifier(cx.Stumps()).fit(X, y).certificate_.risk_bound
    """

    def _classes(self) -> list[HypothesisClass]:
        return [Stumps() if self.hypotheses is None else check_class(self.hypotheses)]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = isinstance(self.hypotheses, Trees)
        return tags


class SRMClassifier(_Minimiser):
    """Structural risk minimisation: fit each class, and keep the fit with the smallest bound.

    δ is split equally among the classes beforehand, so the choice is paid for. The other arguments
    and attributes are those of `ERMClassifier`.

    Args:
        hypotheses: a list of classes, simplest first, which need not be nested. By default, trees
            of 2, 4, 8, 16, 32 and 64 leaves.

    Attributes:
        candidates_: a data frame with a row for each class. All of its bounds hold at once.

    Examples:
        >>> table = cx.SRMClassifier([cx.Stumps(), cx.Trees(4)]).fit(X, y).candidates_
    """

    def _classes(self) -> list[HypothesisClass]:
        listed = _TREES if self.hypotheses is None else self.hypotheses
        if not isinstance(listed, list | tuple) or not listed:
            raise InputError("hypotheses must be a list of classes, such as [Trees(2), Trees(4)]")
        return [check_class(hypotheses) for hypotheses in listed]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        # On few rows the simplest class has the least bound, however badly it fits.
        tags.classifier_tags.poor_score = True
        return tags

    @property
    def candidates_(self) -> pd.DataFrame:
        check_is_fitted(self, "member_")
        return pd.DataFrame(
            {
                "hypotheses": str(member.hypotheses),
                "training_error": error,
                "penalty": certificate.risk_bound - error,
                "risk_bound": certificate.risk_bound,
                "theorem": certificate.theorem,
                "vacuous": certificate.vacuous,
                "chosen": member is self.member_,
            }
            for member, certificate, error in self._candidates
        )
