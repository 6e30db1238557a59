"""`certify`, on predictions that are drawn with known error rates.

Many rows make a bound tight as a share of itself. A betting bound adds more than an exact one
there, and is nearest to exact where a sample often has no error at all.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from benchmarks.coverage import faults
from benchmarks.coverage.simulation import DOUBLED, DROPPED, UNDIVIDED, Case, Twin, checked
from genbound import AnytimeBound, certify, transfer
from genbound.certificate.gate import GateFailed
from genbound.certificate.plan import THRESHOLDS
from genbound.tables.batch import GROUP, Coded

_certify = partial(certify, independent=True)


def _answers(rng, n, risk, n_classes=2):
    """Predictions that err with this chance (one for all rows, or one each), and the truth."""
    truth = rng.integers(n_classes, size=n)
    return (truth + (rng.random(n) < risk)) % n_classes, truth


def _one_model(rng, delta):
    said, truth = _answers(rng, 4000, 0.3)
    return checked(_certify(said, y=truth, delta=delta), 0.3)


def _coin_flipping(rng, delta):
    def model(X):
        return X[:, 0] ^ (rng.random(len(X)) < 0.3)

    truth = rng.integers(2, size=4000)
    certificate = _certify(model, truth[:, None], truth, delta=delta)
    if certificate.predictor != "randomized":
        raise RuntimeError("the model's own draws went unnoticed")
    return checked(certificate, 0.3)


def _candidates(rng, delta):
    truth = rng.integers(2, size=2000)
    columns = list(truth ^ (rng.random((12, len(truth))) < 0.3))
    return checked(_certify(columns, y=truth, delta=delta), 0.3)


def _best_declared(rng, delta):
    truth, wrong = rng.integers(2, size=1000), rng.random((100, 1000)) < 0.3
    best = truth ^ wrong[wrong.sum(axis=1).argmin()]
    return checked(_certify(best, y=truth, tried=len(wrong), delta=delta), 0.3)


def _class_rate(metric, risk, rng, delta):
    """A fifth are positive. The model misses 40% of them and flags 20% of the others."""
    truth = (rng.random(10_000) < 0.2).astype(int)
    said = truth ^ (rng.random(len(truth)) < np.where(truth, 0.4, 0.2))
    return checked(_certify(said, y=truth, metric=metric, delta=delta), risk)


def _classes_and_slices(rng, delta):
    said, truth = _answers(rng, 4000, 0.3, n_classes=4)
    by = rng.integers(8, size=len(truth))
    return checked(_certify(said, y=truth, by=by, per_class=True, delta=delta), 0.3)


def _in_groups(rng, n_groups, risk, n_classes=2):
    """A group's rows are copies, and those that the model gets wrong come in smaller groups."""
    said, truth = _answers(rng, n_groups, risk, n_classes)
    groups = np.repeat(np.arange(n_groups), np.where(said == truth, 3, 2))
    return {"model": said[groups], "y": truth[groups], "groups": groups}


def _groups(n_groups, risk, rng, delta):
    return checked(certify(**_in_groups(rng, n_groups, risk), delta=delta), risk)


def _grouped_classes(rng, delta):
    rows = _in_groups(rng, 1200, 0.06, n_classes=20)
    return checked(certify(**rows, per_class=True, delta=delta), 0.06)


def _recall_in_groups(rng, delta):
    """Most groups have one positive row in five, and it is caught. Some have five, all missed."""
    is_hard = np.repeat(rng.random(3000) < 0.2, 5)
    groups, place = np.divmod(np.arange(len(is_hard)), 5)
    truth = (is_hard | (place == 0)).astype(int)
    found = certify(truth * ~is_hard, y=truth, groups=groups, metric="recall", delta=delta)
    return checked(found, 0.2 / (0.2 + 0.8 / 5))


def _rare_misses_in_groups(rng, delta):
    """A group's rows are nearly all positive or none are, and all of them are missed or none."""
    groups, place = np.divmod(np.arange(8000), 20)
    truth = ((rng.random(400) < 0.5)[groups] & (place > 0)).astype(int)
    said = truth * (rng.random(400) > 0.0113)[groups]
    return checked(certify(said, y=truth, groups=groups, metric="recall", delta=delta), 0.0113)


def _vanishing_class(rng, delta):
    """One class in four is never answered with confidence, and so counts as always wrong."""
    said, truth = _answers(rng, 8000, 0.3, n_classes=4)
    confidence = np.where(truth == 0, 0.5, 0.9)
    options = {"metric": "balanced-error", "confidence": confidence, "threshold": 0.8}
    return checked(_certify(said, y=truth, delta=delta, **options), 0.475, abstention=0.25)


def _cost(n, risk, rng, delta):
    said, truth = _answers(rng, n, risk)
    return checked(_certify(said, y=truth, costs=[[0, 3], [3, 0]], delta=delta), 3 * risk)


def _absolute_error(rng, delta):
    misses = rng.exponential(0.3, 20_000)
    found = _certify(misses, y=0 * misses, metric="absolute-error", clip=1, delta=delta)
    return checked(found, 0.3 * (1 - np.exp(-1 / 0.3)))


def _paired(risk, rng, delta, **options):
    """The new model errs on 35% of the rows and the old one on 10%; they share 5%."""
    truth, draw = rng.integers(2, size=8000), rng.random(8000)
    new, old = truth ^ (draw < 0.35), truth ^ (abs(draw - 0.35) < 0.05)
    return checked(_certify(new, y=truth, baseline=old, delta=delta, **options), risk)


def _abstaining(rng, delta):
    """Confidence tells nothing, so any threshold that meets the target does so by luck.

    Each threshold keeps three quarters of the rows of the one before, for a new try.
    """
    said, truth = _answers(rng, 10_000, 0.3, n_classes=10)
    levels = np.array([level for level in THRESHOLDS if level > 0.1])
    chances = 0.75 ** np.arange(len(levels))
    chances /= chances.sum()
    confidence = rng.choice(levels, len(truth), p=chances)
    try:
        found = _certify(said, y=truth, confidence=confidence, max_error=0.2999, delta=delta)
    except GateFailed as failure:
        found = failure.certificate
    return checked(found, 0.3, abstention=chances[levels < found.threshold].sum())


def _watching(rng, delta):
    watch, seen = AnytimeBound(delta=delta), []
    for size in 20 * 2 ** np.arange(10):
        seen += checked(watch.update(*_answers(rng, size, 0.3)).certificate, 0.3)
    return seen


def _watching_groups(rng, delta):
    rows, seen = _in_groups(rng, 4000, 0.3), []
    for count in (60, 250, 1000, 4000):
        early = {name: column[rows["groups"] < count] for name, column in rows.items()}
        seen += checked(certify(**early, anytime=True, delta=delta), 0.3)
    return seen


def _transfer(rng, delta):
    """The new model keeps every error of the old one and adds more: the worst case."""
    said, truth = _answers(rng, 5000, 0.002)
    unlabelled, draw = rng.integers(2, size=5000), rng.random(5000)
    old, new = unlabelled ^ (draw < 0.002), unlabelled ^ (draw < 0.3)
    return checked(transfer(_certify(said, y=truth, delta=delta), new, original=old), 0.3)


def _balanced_rows(rng, per_class):
    """Equally many of three classes, on which the model errs by 0.3 on average."""
    truth = rng.permutation(np.arange(3).repeat(per_class))
    return (truth + (rng.random(len(truth)) < np.array([0.2, 0.3, 0.4])[truth])) % 3, truth


def _balanced_sample(rng, delta):
    said, truth = _balanced_rows(rng, 1300)
    return checked(_certify(said, y=truth, delta=delta), 0.3)


def _balanced_transfer(rng, delta):
    """From a flawless model, so that the disagreement is the whole risk."""
    truth, (new, old) = _balanced_rows(rng, 1700)[1], _balanced_rows(rng, 1700)
    original = _certify(truth, y=truth, delta=delta)
    return checked(transfer(original, new, original=old, declare="balanced"), 0.3)


_DAY = np.repeat(np.arange(200), 200)


def _good_and_bad_days(rng, delta, *, dated):
    said, truth = _answers(rng, len(_DAY), rng.uniform(0.2, 0.6, 200)[_DAY])
    X = pd.DataFrame({"date": pd.to_datetime(_DAY, unit="D")}) if dated else None
    return checked(certify(said, X, truth, delta=delta), 0.4)


def _a_lasting_rise(rng, delta):
    """The risk is that from the last quarter on."""
    said, truth = _answers(rng, len(_DAY), np.where(_DAY < 140, 0.05, 0.6))
    return checked(certify(said, y=truth, time=_DAY, delta=delta), 0.6)


def _rows_as_groups(roles, self, plan, n_rows):
    return roles(self, plan, n_rows) | {GROUP: Coded.from_numbers(np.arange(n_rows))}


def _all_rows_concerned(term, self, answers):
    found = term(self, answers)
    return found._replace(loss=found.loss * found.concerned, concerned=True)


def _rounded_down(histogram, values, counts, *, exact):
    levels, _ = histogram(values, counts, exact=exact)
    return histogram(levels[np.searchsorted(levels, values, "right") - 1], counts, exact=exact)


def _for_one_look(mean, self, *cells):
    return mean(replace(self, plan=replace(self.plan, anytime=False)), *cells)


def _rate(metric, risk, measure):
    fault = faults.around(f"measures.rates.{measure}.term", _all_rows_concerned)
    twins = (Twin("the rate is taken over all rows", fault, 5),)
    trial = partial(_class_rate, metric, risk)
    return Case("class rates", metric, trial, 100, slack=0.5, twins=twins)


def _undivided(trials):
    return (Twin(UNDIVIDED, faults.whole_delta, trials),)


_UNPAID_CHOICE = faults.replaced("certificate.plan.Plan.choices", lambda self, count: 1)
_ROWS_AS_GROUPS = faults.around("procedures.outside.arguments.Beside.roles", _rows_as_groups)
_ROUNDED_DOWN = faults.around("evaluate.evidence.histogram", _rounded_down)
_ONE_LOOK = faults.around("evaluate.evidence.Counting.evidence", _for_one_look)
_UNCHECKED = faults.replaced("sampling.choosing.dependence_in_losses", lambda *_, **__: None)
_POOLED = faults.replaced("evaluate.aims.Aim.latest", None)
_UNBALANCED = faults.replaced("measures.rates.BalancedError.averages_classes", False)
_SUBTRACTED_TWICE = faults.around(
    "evaluate.evidence.records.Paired",
    lambda record, first, second, n: record(first - second, second, n),
)

_EVERY = (UNDIVIDED, DOUBLED, DROPPED)
_RARE = {"trials": 250, "cut": 0.5, "slack": 0.5}

_FREE_CHANGES = Twin(
    "disagreement is not paid for", faults.uncharged("transfer", disagreements=0), 5
)
CASES = [
    Case("certify", "one model", _one_model, 600, slack=0.7, catches=(DOUBLED, DROPPED)),
    Case("certify", "a model that flips coins", _coin_flipping, 100, slack=0.5),
    Case(
        "certify",
        "the best of 12 columns",
        _candidates,
        100,
        slack=0.7,
        catches=_EVERY,
        twins=(Twin("the choice is not paid for", _UNPAID_CHOICE, 50),),
    ),
    Case("certify", "the best of 100, declared", _best_declared, 100, slack=0.8, catches=_EVERY),
    _rate("recall", 0.4, "Recall"),
    _rate("precision", 4 / 7, "Precision"),
    _rate("false-positive-rate", 0.2, "FalsePositiveRate"),
    Case(
        "class rates",
        "balanced-error",
        partial(_class_rate, "balanced-error", 0.3),
        100,
        twins=(Twin("classes weigh as their rows do", _UNBALANCED, 5),),
    ),
    Case(
        "classes and slices",
        "4 classes and 8 slices",
        _classes_and_slices,
        100,
        slack=0.7,
        catches=_EVERY,
        twins=_undivided(40),
    ),
    Case(
        "classes and slices",
        "20 classes, in groups",
        _grouped_classes,
        60,
        cut=0.7,
        slack=0.4,
        catches=(UNDIVIDED,),
        twins=_undivided(50),
    ),
    Case(
        "groups",
        "of uneven size",
        partial(_groups, 4000, 0.3),
        30,
        twins=(Twin("each row counts as a group", _ROWS_AS_GROUPS, 5),),
    ),
    Case("groups", "rare errors", partial(_groups, 200, 0.0105), **_RARE, catches=(DOUBLED,)),
    Case(
        "groups",
        "recall, lost where positives are many",
        _recall_in_groups,
        40,
        twins=(Twin("each group's own rate weighs the same", faults.groups_alike, 5),),
    ),
    Case("groups", "recall, rare misses", _rare_misses_in_groups, **_RARE, catches=()),
    Case(
        "graded losses",
        "a cost, rare errors",
        partial(_cost, 200, 0.0105),
        **_RARE,
        catches=(DOUBLED,),
    ),
    Case(
        "graded losses",
        "clipped absolute error",
        _absolute_error,
        60,
        twins=(Twin("losses are rounded down to a level", _ROUNDED_DOWN, 5),),
    ),
    Case(
        "baseline",
        "error",
        partial(_paired, 0.25),
        200,
        slack=0.4,
        twins=(Twin("the baseline's errors are subtracted twice", _SUBTRACTED_TWICE, 5),),
    ),
    Case("baseline", "precision", partial(_paired, 0.25, metric="precision"), 60),
    Case(
        "abstention",
        "the threshold is chosen",
        _abstaining,
        200,
        slack=0.5,
        catches=(UNDIVIDED, DROPPED),
        twins=_undivided(60),
    ),
    Case(
        "abstention",
        "a class is never answered",
        _vanishing_class,
        40,
        twins=(Twin("only answered classes count", faults.answered_classes_only, 5),),
    ),
    Case(
        "anytime",
        "ten looks",
        _watching,
        50,
        slack=0.5,
        twins=(Twin("the bound for one look is used", _ONE_LOOK, 70),),
    ),
    Case("anytime", "four looks at groups", _watching_groups, 20),
    Case(
        "transfer",
        "every change is for the worse",
        _transfer,
        60,
        twins=(_FREE_CHANGES,),
    ),
    Case("transfer", "balanced classes", _balanced_transfer, 60, twins=(_FREE_CHANGES,)),
    Case("certify", "balanced classes", _balanced_sample, 100),
    Case(
        "periods",
        "good and bad days, found by date",
        partial(_good_and_bad_days, dated=True),
        30,
        twins=(Twin("the rows are not checked", _UNCHECKED, 50),),
    ),
    Case(
        "periods", "good and bad days, with no date", partial(_good_and_bad_days, dated=False), 30
    ),
    Case(
        "periods",
        "a lasting rise",
        _a_lasting_rise,
        30,
        twins=(Twin("all periods are pooled", _POOLED, 5),),
    ),
]
