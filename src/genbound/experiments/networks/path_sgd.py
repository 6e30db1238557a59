"""Neyshabur, Salakhutdinov and Srebro, 2015: rescaling units stalls SGD, and not Path-SGD."""

import math
import warnings
from collections.abc import Callable
from functools import partial
from itertools import pairwise, product
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import report_progress
from genbound.experiments.data import Rows
from genbound.experiments.experiment import Outcome, against, declared, lines
from genbound.experiments.networks.data import ImageSet

_SGD, _PATH = "SGD", "Path-SGD"
_EXPONENTS = range(1, -13, -1)
# More than makes up for the cost of the path sums.
_EXTRA_FOR_SGD = 1.5

Curve = list[dict[str, float]]


@declared(
    "path-sgd",
    "on an unbalanced initialisation SGD stalls and Path-SGD does not.",
    "From the most unbalanced start, SGD ends at twice its balanced training loss or more",
    "Path-SGD ends at its balanced loss from that start too, to within 1%",
    "From that start, Path-SGD ends at half of SGD's loss or less",
)
def experiment(
    images: ImageSet, rows: int = 1_000, width: int = 128, epochs: int = 100, octaves: int = 12
) -> Outcome:
    train, test = images.sample(rows, 2_000)
    lengths = {_SGD: math.ceil(_EXTRA_FOR_SGD * epochs), _PATH: epochs}
    trials, settings = [], list(product(lengths, sorted({0, octaves // 2, octaves})))
    for done, (optimiser, imbalance) in enumerate(settings):
        report_progress(f"Choosing a rate for {optimiser}", done, len(settings))
        start = partial(_unbalanced, train, test, [width, width, images.n_classes], imbalance)
        curves = _search(partial(_trial, start, optimiser, lengths[optimiser]))
        for exponent, curve in curves.items():
            about = {"optimiser": optimiser, "imbalance": imbalance, "log10_rate": exponent}
            trials += [about | {"best": exponent == _best(curves)} | row for row in curve]
    numbers = pd.DataFrame(trials)
    best = numbers[numbers.best].drop(columns="best")
    ends = best.groupby(["optimiser", "imbalance"], sort=False).last()
    sgd, stalled, path, steady = (ends.training_loss[key] for key in product(lengths, (0, octaves)))
    runs = best.assign(run=best.optimiser + ", imbalance " + best.imbalance.astype(str))
    return Outcome(
        f"A {train.X.shape[1]}-{width}-{width}-{images.n_classes} ReLU network trains on "
        f"{len(train.y):,} images from starts that are all the same function. At imbalance k, "
        "each hidden unit is rescaled by a random power of two from 2^−k to 2^k. Path-SGD has "
        f"{epochs} epochs, and SGD {lengths[_SGD]} since its steps are cheaper. For each start, "
        "each optimiser gets the rate that ends at the least training loss, to half a power of "
        "ten.",
        numbers,
        ends.reset_index().rename(columns={"epoch": "epochs"}),
        [
            (stalled >= 2 * sgd, against(stalled, sgd, ".3g")),
            (math.isclose(steady, path, rel_tol=0.01), against(steady, path, ".3g")),
            (steady <= stalled / 2, against(steady, stalled, ".3g")),
        ],
        [
            lines(runs, "epoch", "training_loss", by="run", title=images.name, yscale="log"),
            lines(runs, "epoch", "test_error", by="run"),
        ],
    )


def _search(trial: Callable[[float], Curve]) -> dict[float, Curve]:
    """Lower the rate until that has twice made matters worse, then try beside the best."""
    curves: dict[float, Curve] = {}
    for exponent in _EXPONENTS:
        curves[exponent] = trial(exponent)
        last = [_end(curves.get(exponent + back, [])) for back in (2, 1, 0)]
        if last[0] < last[1] < last[2]:
            break
    return curves | {near: trial(near) for near in (_best(curves) - 0.5, _best(curves) + 0.5)}


def _end(curve: Curve) -> float:
    return curve[-1]["training_loss"] if curve else math.inf


def _best(curves: dict[float, Curve]) -> float:
    return min(curves, key=lambda exponent: _end(curves[exponent]))


def _unbalanced(train: Rows, test: Rows, widths: list[int], octaves: int) -> Any:
    from genbound.experiments.networks.training import Trainee

    trainee, rng = Trainee(train, test, widths, bias=True), np.random.default_rng(0)
    layers: list[Any] = list(trainee.model)[::2]
    for before, after in pairwise(layers):
        # Powers of two round nothing, so the function stays the same to the last bit.
        factors = before.bias.new_tensor(2.0 ** rng.integers(-octaves, octaves + 1, widths[0]))
        before.weight.data *= factors[:, None]
        before.bias.data *= factors
        after.weight.data /= factors
    return trainee


def _trial(start: Callable[[], Any], optimiser: str, epochs: int, exponent: float) -> Curve:
    """A run's curve, which is empty if it diverges."""
    from genbound.nn import PathSGD

    trainee, rate, curve = start(), 10**exponent, []
    stepper = trainee.sgd(rate, 0) if optimiser == _SGD else PathSGD(trainee.model, trainee.X, rate)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "some path sums")
        for epoch, loss in trainee.epochs(stepper, epochs):
            if not math.isfinite(loss):
                return []
            if epoch % 5 == 0 or epoch in (1, epochs):
                curve.append({"epoch": epoch, "training_loss": loss, **trainee.errors()})
    return curve
