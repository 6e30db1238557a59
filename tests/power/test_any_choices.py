"""Every claim, under any accepted choices, against the quantity that its sentence names.

δ is so small that one false claim is a fault, and the tables are large enough for that to bite.
"""

import re
from ast import literal_eval
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, seed, settings
from hypothesis import strategies as st
from scipy.stats import binom
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from benchmarks.coverage import faults
from benchmarks.coverage.simulation import DOUBLED, DROPPED, LEAKED, UNDIVIDED
from genbound import CertifiedClassifier, CertifiedRegressor, certify
from genbound.certificate.gate import GateFailed
from tests.power import oracle
from tests.power.oracle import CLASSES, NUMERIC, POSITIVE, STRANGER, Population

DELTA = 1e-5
EXAMPLES = 16
SETTINGS = {
    "recall": {"positive": POSITIVE},
    "precision": {"positive": POSITIVE},
    "false-positive-rate": {"positive": POSITIVE},
    "top-k": {"metric": "top-2"},
    "tolerance": {"tolerance": oracle.TOLERANCE},
    "absolute-error": {"clip": oracle.CLIP},
    "squared-error": {"clip": oracle.CLIP},
    "loss": {"metric": None, "clip": oracle.CLIP, "loss": lambda y, said: abs(y - said) ** 0.5},
}
# How many groups, and their size if it is fixed. The product cuts periods by counting rows.
DESIGNS = {
    "rows": (16_000, 1),
    "groups": (4000, None),
    "periods": (400, 40),
    "groups in periods": (4000, 4),
}


@dataclass(frozen=True)
class Choices:
    metric: str
    seed: int
    design: str
    fit: bool
    as_scores: bool
    candidates: int
    tried: int
    threshold: float | str | None
    """Fixed, or "chosen"."""
    by: bool
    per_class: bool
    baseline: bool
    anytime: bool
    gaps: bool
    stranger: bool
    """Whether the models name a class that no row has."""
    shy_class: bool
    """Whether one class is never answered with confidence."""


@st.composite
def accepted(draw, metric):
    def flag(allowed=True):
        return allowed and draw(st.booleans())

    is_numeric, fit = metric in NUMERIC, flag() and flag()
    design = draw(st.sampled_from(["rows", "groups", *DESIGNS]))
    as_scores = not is_numeric and (fit or metric == "top-k" or flag())
    thresholds = [None] if fit and is_numeric else [None, None, 0.6, "chosen"]
    threshold = draw(st.sampled_from(thresholds))
    return Choices(
        metric,
        draw(st.integers(0, 2**32)),
        design,
        fit,
        as_scores,
        candidates=1 + 2 * flag(not fit and (as_scores or threshold is None)),
        tried=1 + 9 * flag(),
        threshold=threshold,
        by=flag(),
        per_class=flag(not is_numeric),
        baseline=flag() and flag(),
        anytime=flag(not fit and "periods" not in design),
        gaps=flag(not as_scores and not fit),
        stranger=flag(not is_numeric and not fit),
        shy_class=flag(threshold is not None),
    )


class Memoriser(BaseEstimator):
    """Right on the rows that it was trained on, and otherwise a model of the population."""

    def __init__(self, answers=None):
        self.answers = answers

    def fit(self, X, y):
        self.seen_ = pd.Series(np.asarray(y), X["noise"])
        self.classes_ = np.array(CLASSES, object)
        return self

    def predict(self, X):
        recalled = self.seen_.reindex(X["noise"]).to_numpy()
        return np.where(pd.isna(recalled), self._usual(X), recalled)


class LabelMemoriser(ClassifierMixin, Memoriser):
    def predict_proba(self, X):
        return self.answers[X["kind"]]

    def _usual(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


class NumberMemoriser(RegressorMixin, Memoriser):
    def _usual(self, X):
        return self.answers[X["kind"]]


@dataclass(frozen=True)
class Audited:
    """One claim, and what the oracle says of it."""

    about: str
    bound: float
    n_rows: int
    holds_with: str
    truth: float
    draws: int
    """The most independent draws that the table has for it."""
    counts: tuple[int, int] | None
    """The errors and the rows, where those are binomial."""


class Run:
    """A population, one table from it, and the product's certificate for that table."""

    def __init__(self, choices):
        self.choices, rng = choices, np.random.default_rng(choices.seed)
        self.population = Population.drawn(
            rng,
            n_models=choices.candidates,
            known=(*CLASSES, *[STRANGER] * (choices.stranger and choices.as_scores)),
            gaps=0.15 * choices.gaps,
            strangers=0.15 * (choices.stranger and not choices.as_scores),
            shy_class=choices.shy_class,
        )
        self.kinds, self.groups = self.population.sample(rng, *DESIGNS[choices.design])
        self.is_held = np.ones(len(self.kinds), bool)
        self.certificate = self._fitted(rng) if choices.fit else self._certified()
        name = re.search(r"model (\d)", self.certificate.model.description)
        self.model = self.population.models[int(name[1]) if name else 0]

    def _answers(self, model, *, is_baseline=False):
        if self.choices.metric in NUMERIC:
            return model.numbers
        wants_scores = self.choices.metric == "top-k" or not is_baseline
        return model.scores if self.choices.as_scores and wants_scores else model.labels

    def _settings(self):
        choices = self.choices
        settings = {"metric": choices.metric, "delta": DELTA, "tried": choices.tried}
        settings |= {"independent": choices.design == "rows", **SETTINGS.get(choices.metric, {})}
        if choices.metric == "cost":
            settings["costs"] = self.population.costs
        if choices.threshold == "chosen":
            settings |= {"abstain": True, "max_error": 0.3}
        elif choices.threshold:
            settings["threshold"] = choices.threshold
        return settings | ({"per_class": True} if choices.per_class else {})

    def _columns(self):
        choices, population = self.choices, self.population
        truth = population.truth
        columns = {"y": oracle.as_numbers(truth) if choices.metric in NUMERIC else truth}
        if choices.by:
            columns["by"] = population.slices
        if choices.baseline:
            columns["baseline"] = self._answers(population.baseline, is_baseline=True)
        columns = {name: column[self.kinds] for name, column in columns.items()}
        if "groups" in choices.design:
            columns["groups"] = self.groups
        if "periods" in choices.design:
            columns["time"] = np.arange(len(self.kinds)) // 40
        return columns

    def _certified(self):
        choices, models = self.choices, self.population.models
        answers = {f"model {i}": self._answers(one)[self.kinds] for i, one in enumerate(models)}
        more = {"anytime": choices.anytime}
        if choices.as_scores:
            more["classes"] = self.population.known
        elif choices.threshold:
            more["confidence"] = models[0].confidence[self.kinds]
        try:
            return certify(answers, **self._columns(), **self._settings(), **more)
        except GateFailed as failure:
            return failure.certificate

    def _fitted(self, rng):
        X = pd.DataFrame({"kind": self.kinds, "noise": rng.random(len(self.kinds))})
        answers = self._answers(self.population.models[0])
        if self.choices.metric in NUMERIC:
            model = CertifiedRegressor(NumberMemoriser(answers), random_state=0, **self._settings())
        else:
            model = CertifiedClassifier(LabelMemoriser(answers), random_state=0, **self._settings())
        with suppress(GateFailed):
            model.fit(X, **self._columns())
        self.is_held = ~X["noise"].isin(model.estimator_.seen_.index).to_numpy()
        return model.certificate_

    def claims(self):
        certificate = self.certificate
        yield self._audited("headline", "", certificate.risk_bound, certificate.n_rows)
        for claim in certificate.claims:
            yield self._audited(claim.kind, claim.about, claim.bound, claim.n_rows)

    def _audited(self, kind, about, bound, n_rows):
        population, choices, named = self.population, self.choices, self.certificate.measure
        metric, positive = named.name, named.label
        among = self.model.confidence >= (named.threshold or 0)
        if kind == "slice":
            among &= population.slices == literal_eval(about.partition(" = ")[2])
        elif kind == "class" and metric in ("recall", "precision"):
            positive = literal_eval(about)
        elif kind == "class":
            among &= population.truth == literal_eval(about)
            metric = metric.removeprefix("balanced-")
        losses, concerned = population.losses(self.model, metric, positive, worst=kind != "lower")
        is_binomial = metric in oracle.RATES and not named.baseline

        def value(among):
            own = population.mean(losses, among & concerned)
            if not named.baseline:
                return own
            rival, its_rows = population.losses(population.baseline, metric, positive, worst=False)
            has_rows = (among & its_rows).any()
            return own - (population.mean(rival, among & its_rows) if has_rows else 0)

        if kind == "abstention":
            losses, among, is_binomial = ~among, np.ones_like(among), True
            concerned, truth = among, population.mean(losses, among)
        elif metric == "balanced-error":
            parts = (among & (population.truth == label) for label in CLASSES)
            truth = np.mean([value(part) if part.any() else 1 for part in parts])
        else:
            truth = value(among)
        rows = self.is_held & (among & concerned)[self.kinds]
        counts = int(losses[self.kinds[rows]].sum()), int(rows.sum())
        return Audited(
            f"{kind} {about}",
            bound,
            n_rows,
            kind if kind in ("lower", "abstention") else "headline",
            truth,
            len(np.unique(self.groups[rows])),
            counts if is_binomial and choices.design == "rows" else None,
        )


def the_claims_are_those_asked_for(run):
    choices, named = run.choices, run.certificate.measure
    assert named.name == choices.metric
    assert named.label == SETTINGS.get(choices.metric, {}).get("positive")
    assert bool(named.baseline) == choices.baseline
    assert choices.threshold in (named.threshold, "chosen")
    kinds = {claim.kind for claim in run.certificate.claims}
    assert ("abstention" in kinds) == bool(choices.threshold)
    # Periods whose latest quarter is worse get a headline alone.
    if "periods" not in choices.design:
        assert ("slice" in kinds, "class" in kinds) == (choices.by, choices.per_class)


def every_claim_is_true(run):
    for claim in run.claims():
        side = -1 if claim.holds_with == "lower" else 1
        assert side * (claim.bound - claim.truth) >= -1e-12, claim


def no_draw_counts_twice(run):
    for claim in run.claims():
        assert claim.n_rows <= claim.draws, claim


def no_more_than_delta_is_spent(run):
    """A bound on a binomial rate spends at least the tail that it cuts off, by any theorem."""
    choices, spent = run.choices, {}
    for claim in (claim for claim in run.claims() if claim.counts):
        errors, n = claim.counts
        if claim.holds_with == "lower":
            tail = binom.sf(errors - 1, n, claim.bound) * (claim.bound > 0)
        else:
            tail = binom.cdf(errors, n, claim.bound) * (claim.bound < 1)
        spent[claim.holds_with] = spent.get(claim.holds_with, 0) + tail
    tries = max(choices.tried, choices.candidates) * (20 if choices.threshold == "chosen" else 1)
    assert tries * max(spent.values(), default=0) <= DELTA * (1 + 1e-6), spent


CHECKS = (
    the_claims_are_those_asked_for,
    every_claim_is_true,
    no_draw_counts_twice,
    no_more_than_delta_is_spent,
)


def audit(metric, checks):
    # Any table is as simple as any other, so shrinking would only take time.
    @seed(metric)
    @settings(max_examples=EXAMPLES, phases=[Phase.generate], report_multiple_bugs=False)
    @given(accepted(metric))
    def holds(choices):
        run = Run(choices)
        for check in checks:
            check(run)

    holds()


@pytest.mark.parametrize("metric", oracle.MEASURES)
def test_every_claim_holds_under_any_accepted_choices(metric):
    audit(metric, CHECKS)


def test_a_missing_answer_may_be_a_false_alarm_for_any_class():
    truth, said = ["a"] * 300 + ["b"] * 700, ["a"] * 300 + ["b"] * 400 + [None] * 300
    settings = {"metric": "precision", "positive": "a", "per_class": True, "independent": True}
    claims = certify(said, y=truth, **settings).claims
    assert next(claim.bound for claim in claims if claim.about == "'a'") >= 0.5


def test_slices_of_too_few_groups_are_left_out():
    truth = np.tile([1] + [0] * 9, 3)
    found = certify(truth, y=truth, metric="recall", groups=np.arange(30) // 10, by=["x"] * 30)
    assert "slice" not in {claim.kind for claim in found.claims}


def counted_twice(count, self, batch):
    count(self, batch)
    count(self, batch)


def a_tenth_dropped(costing, self, losses):
    found = costing(self, losses)
    return replace(found, loss=0.9 * found.loss)


def always_from_above(score, *arguments, from_below=False):
    return score(*arguments)


COUNTED_TWICE = faults.around("evaluate.tally.Tally.count", counted_twice)
TENTH_DROPPED = faults.around("evaluate.cells.Cells.costing", a_tenth_dropped)
DOUBT_AS_WRONG = faults.around("evaluate.aims.score", always_from_above)
MUTANTS = {
    UNDIVIDED: (faults.whole_delta, "error", no_more_than_delta_is_spent),
    DOUBLED: (COUNTED_TWICE, "error", no_draw_counts_twice),
    DROPPED: (TENTH_DROPPED, "error", every_claim_is_true),
    LEAKED: (faults.trained_on_held_rows, "error", every_claim_is_true),
    "groups' own rates weigh the same": (faults.groups_alike, "recall", every_claim_is_true),
    "classes vanish": (faults.answered_classes_only, "balanced-error", every_claim_is_true),
    "doubt is wrong from below": (DOUBT_AS_WRONG, "false-positive-rate", every_claim_is_true),
}


@pytest.mark.parametrize(("fault", "metric", "check"), MUTANTS.values(), ids=MUTANTS)
def test_the_audit_fails_when_a_safeguard_is_removed(fault, metric, check):
    with fault(), pytest.raises(AssertionError):
        audit(metric, [check])
