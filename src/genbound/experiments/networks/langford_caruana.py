"""Noise on a trained network's weights buys a bound far below any for the network itself."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import listening, report_progress
from genbound.core.rounding import percent_up
from genbound.experiments.experiment import ERRORS, Outcome, declared, lines
from genbound.experiments.networks.data import ImageSet

_DELTA, _RATE = 0.05, 0.01
_NAMES = "spectral", "pac_bayes", "frobenius", "path", "vc"
_BY_MARGIN = [f"log10_{name}_bound" for name in _NAMES if name != "vc"]


@declared(
    "langford-caruana-2001",
    "a stochastic network's bound is orders of magnitude below the deterministic network's.",
    "At every stop, it is at least 100 times below each of the margin bounds",
    "At its best stop, it is below the error of always naming the commonest class",
    "Every bound on the deterministic network is vacuous, the VC bound included",
)
def experiment(
    images: ImageSet,
    rows: int = 30_000,
    width: int = 32,
    epochs: Sequence[int] = (1, 2, 4, 8, 16, 32, 64),
    steps: int = 1_000,
) -> Outcome:
    from genbound.experiments.networks.training import Trainee
    from genbound.nn import certify_trained, measure

    train, test = images.sample(rows)
    trainee, stops = Trainee(train, test, [width, images.n_classes]), []
    model, initial = trainee.model, trainee.initial
    for epoch, _ in trainee.epochs(trainee.sgd(_RATE), max(epochs)):
        if epoch not in epochs:
            continue
        report_progress(f"Searching for noise at epoch {epoch}", epochs.index(epoch), len(epochs))
        with listening(None):
            known: Any = {"delta": _DELTA, "declare": "unseen"}  # `initial` is freshly drawn
            noisy = certify_trained(model, initial, train, steps=steps, **known).certificate_
            plain = measure(model, train, initial=initial, sharpness=False, **known).bounds
        bounds = {
            "stochastic_training_error": noisy.evidence["wrong"]["mean"],
            "kl": noisy.evidence["kl"],
            "stochastic_bound": noisy.risk_bound,
            **{f"log10_{name}_bound": plain[name].log10_bound for name in _NAMES},
        }
        stops.append({"epoch": epoch, **trainee.errors(), **bounds})
    numbers = pd.DataFrame(stops)
    least = numbers[_BY_MARGIN].min(axis=1)
    orders = least - np.log10(numbers.stochastic_bound)
    best, guess = numbers.stochastic_bound.min(), 1 - np.bincount(train.y).max() / len(train.y)
    shown = ["epoch", "test_error", "stochastic_training_error", "stochastic_bound"]
    summary = numbers[shown].assign(log10_margin_bound=least, log10_vc_bound=numbers.log10_vc_bound)
    lowest = min(least.min(), numbers.log10_vc_bound.min())
    below_vc = (numbers.log10_vc_bound - np.log10(numbers.stochastic_bound)).min()
    plain_bounds = {f"{name}_bound": 10 ** numbers[f"log10_{name}_bound"] for name in _NAMES}
    every = numbers[["epoch", "stochastic_bound"]].assign(**plain_bounds)
    near = "stochastic_bound", "stochastic_training_error", *ERRORS
    title = f"{images.name}: every bound, vacuous from 1 up"
    by = f"by {orders.min():.1f} orders of magnitude or more, and {below_vc:.1f} below the VC bound"
    return Outcome(
        f"A {train.X.shape[1]}-{width}-{images.n_classes} network is trained on {len(train.y):,} "
        f"images. At {len(epochs)} stops, a search finds the Gaussian noise that each weight "
        "tolerates, and PAC-Bayes bounds the error of the stochastic network, which draws its "
        "weights anew for each row. That bound does not cover the deterministic network, whose "
        "test error, VC bound and least of four margin bounds stand beside it; those are not cut "
        f"at 1, so a log10 of 0 or more is vacuous. At each stop on its own, each network's "
        f"bounds hold with {1 - _DELTA:.0%} confidence.",
        numbers,
        summary,
        [
            (orders.min() >= 2, by),
            (best < guess, f"{percent_up(best)} against {guess:.1%}"),
            (lowest >= 0, f"the least is about {10**lowest:.3g}"),
        ],
        [
            lines(every, "epoch", *every.columns[1:], title=title, xscale="log", yscale="log"),
            lines(numbers, "epoch", *near, title="the range below 1", xscale="log", ylim=(0, 1)),
        ],
    )
