"""Certificates for a model that was trained elsewhere, and the shortcuts that would break them.

Predictions are drawn with known error rates. Where claims hold together, a trial gives the one that
comes closest to failing.
"""

from functools import partial

import numpy as np

from benchmarks.coverage.simulation import Case
from genbound import AnytimeBound, bounds, certify, transfer
from genbound.certificate.gate import GateFailed


def _answers(rng, n, risk):
    """Truth, and predictions that are wrong with this chance (one for all rows, or for each)."""
    truth = rng.integers(2, size=n)
    return truth, truth ^ (rng.random(n) < risk)


def _together(certificate, risk):
    joint = [claim.bound for claim in certificate.claims if claim.holds == "together"]
    return min([certificate.risk_bound, *joint]), risk


def _errors(truth, said):
    return int(np.sum(truth != said))


def _candidates(rng):
    truth = rng.integers(2, size=200)
    return truth, list(truth ^ (rng.random((100, 200)) < 0.3))


def _best_of_columns(rng, delta):
    truth, columns = _candidates(rng)
    return certify(columns, y=truth, delta=delta).risk_bound, 0.3


def _best_declared(rng, delta, tried=100):
    truth, columns = _candidates(rng)
    best = min(columns, key=lambda said: _errors(truth, said))
    return certify(best, y=truth, delta=delta, tried=tried).risk_bound, 0.3


def _lower(rng, delta):
    truth, said = _answers(rng, 300, 0.2)
    return 1 - certify(said, y=truth, delta=delta).lower_bound, 0.8


def _patients(rng):
    """A fifth of the patients are hard, and have few rows. The mean patient's error is 0.2."""
    hard = rng.random(60) < 0.2
    groups = np.repeat(np.arange(60), np.where(hard, 3, 20))
    return *_answers(rng, len(groups), np.where(hard, 0.96, 0.01)[groups]), groups


def _grouped(rng, delta):
    truth, said, groups = _patients(rng)
    return certify(said, y=truth, groups=groups, delta=delta).risk_bound, 0.2


def _copies(rng, delta, grouped=True):
    truth, said = (np.repeat(column, 10) for column in _answers(rng, 80, 0.3))
    how = {"groups": np.repeat(np.arange(80), 10)} if grouped else {"independent": True}
    return certify(said, y=truth, delta=delta, **how).risk_bound, 0.3


def _grouped_classes(rng, delta):
    truth, said, groups = _patients(rng)
    return _together(certify(said, y=truth, groups=groups, per_class=True, delta=delta), 0.2)


def _slices(rng, delta):
    truth, said = _answers(rng, 600, 0.3)
    by = rng.geometric(0.25, 600)
    return _together(certify(said, y=truth, by=by, per_class=True, delta=delta), 0.3)


def _slices_at_the_whole_delta(rng, delta):
    truth, said = _answers(rng, 600, 0.3)
    return bounds.holdout((truth != said).reshape(10, 60).sum(axis=1), 60, delta).min(), 0.3


def _rare_events(rng):
    """A tenth are positive. The model misses 30% of them and flags 5% of the others."""
    truth = (rng.random(600) < 0.1).astype(int)
    return truth, truth ^ (rng.random(600) < np.where(truth, 0.3, 0.05))


def _class_rate(metric, risk):
    def trial(rng, delta):
        truth, said = _rare_events(rng)
        return certify(said, y=truth, metric=metric, delta=delta).risk_bound, risk

    return trial


def _miss_rate_with_all_rows(rng, delta):
    truth, said = _rare_events(rng)
    return bounds.holdout(round(np.mean(1 - said[truth == 1]) * 600), 600, delta), 0.3


def _top_two(rng, delta):
    scores, truth = rng.random((200, 5)), rng.integers(5, size=200)
    return certify(scores, y=truth, metric="top-2", delta=delta).risk_bound, 0.6


def _costs(rng, delta):
    truth, said = _rare_events(rng)
    certificate = certify(said, y=truth, costs=[[0, 0.1], [1, 0]], delta=delta)
    return certificate.risk_bound, 0.1 * 0.3 + 0.9 * 0.05 * 0.1


def _regression(risk, **options):
    def trial(rng, delta):
        misses = rng.exponential(0.2, 100)
        return certify(misses, y=np.zeros(100), delta=delta, **options).risk_bound, risk

    return trial


def _cap_read_off_the_rows(rng, delta):
    misses = np.where(rng.random(50) < 0.01, 1.0, rng.random(50) / 1000)
    certificate = certify(misses, y=np.zeros(50), metric="mae", clip=misses.max(), delta=delta)
    return certificate.risk_bound, 0.01 + 0.99 / 2000


def _pair(rng):
    """The new model errs on 20% of rows and the old one on 15%; they share 10%."""
    truth, draw = rng.integers(2, size=400), rng.random(400)
    return truth, truth ^ (draw < 0.2), truth ^ ((draw > 0.1) & (draw < 0.25))


def _paired(rng, delta, copies=1):
    truth, new, old = (np.repeat(column[: 400 // copies], copies) for column in _pair(rng))
    groups = np.arange(400) // copies if copies > 1 else None
    return certify(new, y=truth, baseline=old, groups=groups, delta=delta).risk_bound, 0.05


def _bound_less_the_baselines_count(rng, delta):
    truth, new = _answers(rng, 400, 0.005)
    old = truth ^ (rng.random(400) < 0.5)
    return bounds.holdout(_errors(truth, new), 400, delta) - np.mean(truth != old), -0.495


def _abstaining(rng, delta):
    """The error at confidence c is (1 − c)/2, so from a threshold t on it is (1 − t)/4."""
    confidence = rng.random(800)
    truth, said = _answers(rng, 800, (1 - confidence) / 2)
    chosen = _choose_threshold(said, truth, confidence, delta)
    return chosen.risk_bound, (1 - chosen.measure.threshold) / 4


def _choose_threshold(said, truth, confidence, delta):
    try:
        return certify(said, y=truth, confidence=confidence, max_error=0.2, delta=delta)
    except GateFailed as failure:
        return failure.certificate


def _threshold_at_the_whole_delta(rng, delta):
    wrong = rng.random(800) < 0.3
    answered = np.geomspace(10, 800, 25).astype(int)
    return bounds.holdout(np.cumsum(wrong)[answered - 1], answered, delta).min(), 0.3


def _watching(rng, delta, side):
    watch, seen = AnytimeBound(delta=delta), []
    for size in (20, 40, 80, 160, 320, 640):
        truth, said = _answers(rng, size, 0.3)
        certificate = watch.update(said, truth).certificate
        seen.append(certificate.risk_bound if side == "upper" else 1 - certificate.lower_bound)
    return min(seen), 0.3 if side == "upper" else 0.7


def _looking_again(rng, delta, side="upper", **options):
    """Six looks at a growing table of patients with two rows each, in slices that keep arriving."""
    patient = np.arange(1280) // 2
    truth, draw = rng.integers(2, size=len(patient)), rng.random(640)[patient]
    said, old = truth ^ (draw < 0.3), truth ^ ((draw > 0.2) & (draw < 0.4))
    columns = {"groups": patient, "by": rng.geometric(0.5, 640)[patient], "baseline": old}
    risk = (0.1 if "baseline" in options else 0.3) * (0.75 if "costs" in options else 1)
    seen = []
    for n in (40, 80, 160, 320, 640, 1280):
        # Without groups, one row of each patient.
        rows = slice(0, n, 1 if "groups" in options else 2)
        given = {k: columns[k][rows] if k in columns else v for k, v in options.items()}
        found = certify(said[rows], y=truth[rows], anytime=True, delta=delta, **given)
        seen.append(_together(found, risk)[0] if side == "upper" else 1 - found.lower_bound)
    return min(seen), risk if side == "upper" else 1 - risk


def _peeking(rng, delta):
    looks = np.geomspace(10, 3000, 30).astype(int)
    return bounds.holdout(np.cumsum(rng.random(3000) < 0.3)[looks - 1], looks, delta).min(), 0.3


def _carried(rng):
    """The new model keeps every error of the old one and adds more: the worst case."""
    truth, said = _answers(rng, 400, 0.1)
    unlabelled, draw = rng.integers(2, size=400), rng.random(400)
    return truth, said, unlabelled ^ (draw < 0.1), unlabelled ^ (draw < 0.2)


def _transfer(rng, delta):
    truth, said, old, new = _carried(rng)
    return transfer(certify(said, y=truth, delta=delta), new, original=old).risk_bound, 0.2


def _transfer_for_free(rng, delta):
    truth, said, _, _ = _carried(rng)
    return certify(said, y=truth, delta=delta).risk_bound, 0.2


def _coin(rng, chance):
    """A model that reads the truth off a row's one feature, and flips it with this chance."""
    return lambda X: X[:, 0] ^ (rng.random(len(X)) < chance)


def _coin_flipping(risk, side="upper", rival=None, **options):
    def trial(rng, delta):
        truth, baseline = rng.integers(2, size=200), rival and _coin(rng, rival)
        model = _coin(rng, 0.3)
        found = certify(model, truth[:, None], truth, baseline=baseline, delta=delta, **options)
        return _randomized_bound(found, risk, side)

    return trial


def _randomized_bound(certificate, risk, side="upper"):
    named = [certificate.theorem, *(claim.theorem for claim in certificate.claims)]
    assert all(theorem.endswith("-randomized") for theorem in named), named
    if side == "lower":
        return 1 - certificate.lower_bound, 1 - risk
    return certificate.risk_bound, risk


def _transfer_to_a_coin(rng, delta):
    truth, said = _answers(rng, 400, 0.1)
    unlabelled, old = _answers(rng, 400, 0.1)
    rows = np.column_stack([unlabelled, old])

    def new(X):
        """It keeps the old model's errors, and errs on a ninth of the other rows."""
        return X[:, 0] ^ ((X[:, 0] != X[:, 1]) | (rng.random(len(X)) < 1 / 9))

    found = transfer(certify(said, y=truth, delta=delta), new, rows, original=old)
    return _randomized_bound(found, 0.2)


def _best_of_several_draws(rng, delta):
    truth = rng.integers(2, size=200)
    draws = (_coin(rng, 0.3)(truth[:, None]) for _ in range(10))
    return bounds.holdout(min(_errors(truth, said) for said in draws), 200, delta), 0.3


_COSTS = [[0, 0.5], [1, 0]]
_MEAN_CLIPPED = 0.2 * (1 - np.exp(-5))
_MEAN_SQUARE_CLIPPED = 0.08 * (1 - 6 * np.exp(-5))
_VALID = {
    "candidates": {
        "100 equally bad columns": _best_of_columns,
        "the best of 100, declared": _best_declared,
        "the lower bound": _lower,
    },
    "groups": {
        "hard patients have few rows": _grouped,
        "each row ten times": _copies,
        "per class, with both classes in a group": _grouped_classes,
    },
    "slices": {"classes, and slices of which many are rare": _slices},
    "class rates": {
        "recall": _class_rate("recall", 0.3),
        "precision": _class_rate("precision", 0.045 / 0.115),
        "false-positive rate": _class_rate("false-positive-rate", 0.05),
        "balanced error": _class_rate("balanced-error", 0.175),
        "top-2 of five": _top_two,
    },
    "graded losses": {
        "a cost matrix": _costs,
        "beyond a tolerance": _regression(np.exp(-2), tolerance=0.4),
        "absolute error": _regression(_MEAN_CLIPPED, metric="absolute-error", clip=1),
        "squared error": _regression(_MEAN_SQUARE_CLIPPED, metric="squared-error", clip=1),
    },
    "paired": {"two models": _paired, "each row five times": partial(_paired, copies=5)},
    "abstention": {"the threshold is chosen": _abstaining},
    "anytime": {
        "the lowest of six upper bounds": partial(_watching, side="upper"),
        "the highest of six lower bounds": partial(_watching, side="lower"),
        "groups": partial(_looking_again, groups=True),
        "groups, from below": partial(_looking_again, side="lower", groups=True),
        "slices that keep arriving": partial(_looking_again, by=True),
        "a cost": partial(_looking_again, costs=_COSTS),
        "less a baseline's error": partial(_looking_again, baseline=True),
        "balanced error": partial(_looking_again, metric="balanced-error"),
    },
    "transfer": {"every change is for the worse": _transfer},
    "a model that flips coins": {
        "its error": _coin_flipping(0.3),
        "its error, from below": _coin_flipping(0.3, "lower"),
        "its cost": _coin_flipping(0.225, costs=_COSTS),
        "its cost, from below": _coin_flipping(0.225, "lower", costs=_COSTS),
        "its balanced error": _coin_flipping(0.3, metric="balanced-error"),
        "its precision less another's": _coin_flipping(0.1, rival=0.2, metric="precision"),
        "its error less another's": _coin_flipping(0.1, rival=0.2),
        "its cost less another's": _coin_flipping(0.075, rival=0.2, costs=_COSTS),
        "a bound carried over to it": _transfer_to_a_coin,
    },
}
_BROKEN = {
    "candidates": ("the best of 100, undeclared", partial(_best_declared, tried=1)),
    "groups": ("ten copies counted as ten rows", partial(_copies, grouped=False)),
    "slices": ("ten slices, each at the whole δ", _slices_at_the_whole_delta),
    "class rates": ("recall with n as all rows", _miss_rate_with_all_rows),
    "graded losses": ("the cap is the largest loss seen", _cap_read_off_the_rows),
    "paired": ("the baseline's count taken as exact", _bound_less_the_baselines_count),
    "abstention": ("each threshold at the whole δ", _threshold_at_the_whole_delta),
    "anytime": ("the fixed-size bound, looked at 30 times", _peeking),
    "transfer": ("the bound kept as it was", _transfer_for_free),
    "a model that flips coins": ("the luckiest of ten draws", _best_of_several_draws),
}

CASES = [
    case
    for name, valid in _VALID.items()
    for case in (
        *(
            Case(f"certify: {name}", situation, trial, quick_trials=15)
            for situation, trial in valid.items()
        ),
        Case(f"certify: {name}", *_BROKEN[name], broken=True, quick_trials=100),
    )
]
