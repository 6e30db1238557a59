"""One network fits true labels, random labels and noise alike, so fitting explains nothing."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import report_progress
from genbound.experiments.data import Rows
from genbound.experiments.experiment import FITTED, ImageExperiment, Outcome, all_fitted
from genbound.experiments.networks.data import ImageSet, with_label_noise

_NOISES = (0.2, 0.4, 0.6, 0.8)
_CORRUPTED = [f"{share:.0%} of labels redrawn" for share in _NOISES]
_TRUE, _RANDOM = "true labels", "random labels"
_SHUFFLED, _SCRAMBLED = "pixels shuffled alike", "pixels shuffled per image"


@ImageExperiment.declared(
    "zhang-2017",
    "one network fits true labels, corrupted labels, random labels and shuffled pixels; "
    "only its test error differs.",
    f"On every version the training error ends at {FITTED:.1%} or less",
    "The test error rises with each step in the share of labels redrawn",
    "With random labels it is within three standard errors of chance",
    "Shuffling each image's pixels takes it at least a quarter of the way to chance",
)
def experiment(images: ImageSet, rows: int = 4_000, width: int = 256, epochs: int = 300) -> Outcome:
    from genbound.experiments.networks.training import Trainee

    train, test = images.sample(rows)
    tasks, curves = dict(_tasks(train, test, images.n_classes)), []
    for done, (task, (fitted, tested)) in enumerate(tasks.items()):
        trainee = Trainee(fitted, tested, [width, width, images.n_classes])
        for epoch, last in trainee.fit(epochs):
            report_progress(f"Training on {task}, epoch {epoch}", done, len(tasks))
            if last or epoch < 10 or epoch % 5 == 0:
                curves.append({"task": task, "epoch": epoch, **trainee.errors()})
    numbers = pd.DataFrame(curves)
    end = numbers.groupby("task", sort=False).last().rename(columns={"epoch": "epochs"})
    by_noise = end.test_error[[_TRUE, *_CORRUPTED, _RANDOM]]
    chance = 1 - 1 / images.n_classes
    # The network's luck with its training labels varies too, not only its luck on the test rows.
    tolerance = 3 * math.sqrt(chance * (1 - chance) * (1 / len(test.y) + 1 / len(train.y)))
    true, scrambled = end.test_error[[_TRUE, _SCRAMBLED]]
    return Outcome(
        f"One network, {train.X.shape[1]}-{width}-{width}-{images.n_classes}, is trained from the "
        f"same initial weights on {len(tasks)} versions of {len(train.y):,} images, by SGD with "
        f"momentum and no regulariser, until its loss is under 0.01 or for {epochs} epochs. The "
        f"{len(test.y):,} test images keep their true labels, and are shuffled as the others are.",
        numbers,
        end.reset_index(),
        [
            all_fitted(end),
            (
                (by_noise.diff().dropna() > 0).all(),
                ", ".join(f"{error:.1%}" for error in by_noise),
            ),
            (
                abs(by_noise[_RANDOM] - chance) <= tolerance,
                f"{by_noise[_RANDOM]:.1%} against {chance:.1%} ± {tolerance:.1%}",
            ),
            (scrambled - true >= (chance - true) / 4 > 0, f"{scrambled:.1%} against {true:.1%}"),
        ],
        partial(_draw, images.name, chance, numbers, end),
    )


def _tasks(train: Rows, test: Rows, n_classes: int) -> Iterator[tuple[str, list[Rows]]]:
    for name, share in zip([_TRUE, *_CORRUPTED, _RANDOM], [0, *_NOISES, 1], strict=True):
        yield name, [with_label_noise(train, share, n_classes), test]
    rng = np.random.default_rng(2)
    order = rng.permutation(train.X.shape[1])
    yield _SHUFFLED, [Rows(X.take(order, axis=1), y) for X, y in (train, test)]
    yield _SCRAMBLED, [Rows(rng.permuted(X, axis=1), y) for X, y in (train, test)]


def _draw(name: str, chance: float, numbers: pd.DataFrame, end: pd.DataFrame, figure: Any) -> None:
    curves, bars = figure.subplots(1, 2)
    colours = ["#2166ac", "#67a9cf", "#bdbdbd", "#f4a582", "#d6604d", "#8b0a1a", "C2", "C4"]
    for colour, (task, own) in zip(colours, numbers.groupby("task", sort=False), strict=True):
        style = "--" if task == _SHUFFLED else "-"
        curves.plot(own.epoch, own.training_error, style, color=colour)
    curves.set(title=f"{name}: training error", xlabel="epoch")
    curves.yaxis.set_major_formatter("{x:.0%}")
    drawn = bars.barh(end.index, end.test_error, color=colours)
    bars.bar_label(drawn, fmt="{:.1%}", padding=4, bbox={"color": "white", "pad": 1})
    bars.plot(end.training_error, end.index, "ko", markersize=4, clip_on=False, label="training")
    bars.axvline(chance, color="k", linestyle=":", label="chance")
    bars.set(title="test error at the end", xlim=(0, 1.08))
    bars.xaxis.set_major_formatter("{x:.0%}")
    bars.invert_yaxis()
    bars.legend(loc="upper center", bbox_to_anchor=(0.68, 1))
