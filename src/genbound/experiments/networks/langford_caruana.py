"""Noise on a trained network's weights buys a bound far below any for the network itself."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import listening, report_progress
from genbound.core.rounding import percent_up
from genbound.experiments.experiment import ImageExperiment, Outcome
from genbound.experiments.networks.data import ImageSet

_DELTA, _RATE = 0.05, 0.01
_NAMES = {
    "spectral": "spectral",
    "pac_bayes": "spectral PAC-Bayes",
    "frobenius": "Frobenius",
    "path": "path norm",
    "vc": "VC",
}
_BY_MARGIN = [f"log10_{name}_bound" for name in _NAMES if name != "vc"]


@ImageExperiment.declared(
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
            (
                orders.min() >= 2,
                f"by {orders.min():.1f} orders of magnitude or more, "
                f"and {below_vc:.1f} below the VC bound",
            ),
            (best < guess, f"{percent_up(best)} against {guess:.1%}"),
            (lowest >= 0, f"the least is about {10**lowest:.3g}"),
        ],
        partial(_draw, images.name, numbers),
    )


def _draw(name: str, numbers: pd.DataFrame, figure: Any) -> None:
    every, near = figure.subplots(1, 2)
    for (key, label), style in zip(_NAMES.items(), ("-", "--", "-.", ":", ".-"), strict=True):
        values = 10 ** numbers[f"log10_{key}_bound"]
        every.plot(numbers.epoch, values, style, color="#8b0a1a", label=f"{label} bound")
    every.plot(numbers.epoch, numbers.stochastic_bound, "o-", color="#2166ac")
    every.axhline(1, color="0.6", linewidth=0.8)
    every.set(title=f"{name}: every bound", yscale="log", ylabel="vacuous from 1 up")
    every.yaxis.set_major_formatter("{x:,.7g}")
    lines = {
        "stochastic_bound": ("stochastic: bound", "o-", "#2166ac"),
        "stochastic_training_error": ("stochastic: training error", "--", "#2166ac"),
        "test_error": ("test error", "-", "k"),
        "training_error": ("training error", "--", "k"),
    }
    for column, (label, style, colour) in lines.items():
        near.plot(numbers.epoch, numbers[column], style, color=colour, label=label)
    near.set(title="the range below 1", ylim=(0, 1))
    near.yaxis.set_major_formatter("{x:.0%}")
    for ax in (every, near):
        ax.set(xscale="log", xlabel="epoch")
        ax.set_xticks(numbers.epoch, numbers.epoch.map(str))
        ax.minorticks_off()
    figure.legend(loc="outside right center")
