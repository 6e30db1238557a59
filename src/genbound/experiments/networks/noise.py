"""One network on true labels, random labels and noise.

Zhang et al., 2017: it fits them all alike, so fitting explains nothing. Bartlett et al., 2017:
margins say how hard a task was only once they are divided by the network's spectral norms.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.progress import report_progress
from genbound.experiments.data import Rows
from genbound.experiments.experiment import FITTED, Outcome, against, all_fitted, declared, lines
from genbound.experiments.networks.data import ImageSet, Part, with_label_noise

_NOISES = (0.2, 0.4, 0.6, 0.8)
_CORRUPTED = [f"{share:.0%} of labels redrawn" for share in _NOISES]
_TRUE, _RANDOM = "true labels", "random labels"
_SHUFFLED, _SCRAMBLED = "pixels shuffled alike", "pixels shuffled per image"
_EASY, _HARD = "easy", "hard"
_PERCENTILES, _USUAL = np.arange(1, 100), 10
_APART = 1.25
_OVERLAY = 0.45


@declared(
    "zhang-2017",
    "one network fits true labels, corrupted labels, random labels and shuffled pixels; "
    "only its test error differs.",
    f"On every version the training error ends at {FITTED:.1%} or less",
    "The test error rises with each step in the share of labels redrawn",
    "With random labels it is within three standard errors of chance",
    "Shuffling each image's pixels takes it at least a quarter of the way to chance",
)
def zhang(images: ImageSet, rows: int = 4_000, width: int = 256, epochs: int = 300) -> Outcome:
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
    leeway = 3 * math.sqrt(chance * (1 - chance) * (1 / len(test.y) + 1 / len(train.y)))
    true, scrambled = end.test_error[[_TRUE, _SCRAMBLED]]
    falling = lines(numbers, "epoch", "training_error", by="task", title=images.name)
    random, rising = by_noise[_RANDOM], ", ".join(f"{error:.1%}" for error in by_noise)
    return Outcome(
        f"One network, {train.X.shape[1]}-{width}-{width}-{images.n_classes}, is trained from the "
        f"same initial weights on {len(tasks)} versions of {len(train.y):,} images, by SGD with "
        f"momentum and no regulariser, until its loss is under 0.01 or for {epochs} epochs. The "
        f"{len(test.y):,} test images keep their true labels, and are shuffled as the others are.",
        numbers,
        end.reset_index(),
        [
            all_fitted(end),
            ((by_noise.diff().dropna() > 0).all(), rising),
            (abs(random - chance) <= leeway, f"{random:.1%} against {chance:.1%} ± {leeway:.1%}"),
            (scrambled - true >= (chance - true) / 4 > 0, f"{scrambled:.1%} against {true:.1%}"),
        ],
        [falling, partial(_draw_ends, chance, end)],
    )


def _tasks(train: Rows, test: Rows, n_classes: int) -> Iterator[tuple[str, list[Rows]]]:
    for name, share in zip([_TRUE, *_CORRUPTED, _RANDOM], [0, *_NOISES, 1], strict=True):
        yield name, [with_label_noise(train, share, n_classes), test]
    rng = np.random.default_rng(2)
    order = rng.permutation(train.X.shape[1])
    yield _SHUFFLED, [Rows(X.take(order, axis=1), y) for X, y in (train, test)]
    yield _SCRAMBLED, [Rows(rng.permuted(X, axis=1), y) for X, y in (train, test)]


def _draw_ends(chance: float, end: pd.DataFrame, ax: Any) -> None:
    drawn = ax.barh(end.index, end.test_error, color=[f"C{at}" for at in range(len(end))])
    ax.bar_label(drawn, fmt="{:.1%}", padding=4, bbox={"color": "white", "pad": 1})
    ax.plot(end.training_error, end.index, "ko", markersize=4, clip_on=False, label="training")
    ax.axvline(chance, color="k", linestyle=":", label="chance")
    ax.set(title="test error at the end", xlim=(0, 1.08))
    ax.xaxis.set_major_formatter("{x:.0%}")
    ax.invert_yaxis()
    ax.legend(loc="upper center", bbox_to_anchor=(0.68, 1))


@declared(
    "bartlett-2017",
    "spectrally normalised margins tell true labels from random ones, and easy data from hard, "
    "where raw margins do not.",
    f"On every task the training error ends at {FITTED:.1%} or less",
    f"The raw margins of the three tasks lie within a factor of {_APART}",
    "The normalised margin is at least twice as large for true labels as for random ones",
    f"It is at least {_APART} times as large for easy images as for hard ones, on which the "
    "network errs more",
)
def bartlett(images: ImageSet, rows: int = 4_000, width: int = 512, epochs: int = 300) -> Outcome:
    from genbound.experiments.networks.training import Trainee
    from genbound.nn import measure

    train, test = images.sample(rows)
    rng = np.random.default_rng(3)
    blended = replace(images, train=_overlaid(images.train, rng), test=_overlaid(images.test, rng))
    tasks = {
        _EASY: (train, test),
        _HARD: blended.sample(rows),
        _RANDOM: (with_label_noise(train, 1, images.n_classes), test),
    }
    found = []
    for done, (task, parts) in enumerate(tasks.items()):
        trainee = Trainee(*parts, [width, width, images.n_classes])
        for epoch, _ in trainee.fit(epochs):
            report_progress(f"Training on the task '{task}', epoch {epoch}", done, len(tasks))
        measured = measure(trainee.model, trainee.train, sharpness=False)
        assert measured.normalised_margins is not None  # the bounds cover a perceptron
        margins = {
            "percentile": _PERCENTILES,
            "margin": np.percentile(measured.margins, _PERCENTILES),
            "normalised_margin": np.percentile(measured.normalised_margins, _PERCENTILES),
        }
        found.append(pd.DataFrame({"task": task, "epochs": epoch, **trainee.errors(), **margins}))
    numbers = pd.concat(found, ignore_index=True)
    low = numbers[numbers.percentile == _USUAL].set_index("task").drop(columns="percentile")
    easy, hard, random = low.normalised_margin
    summary = low.reset_index()
    summary["normalised_margin"] = summary.normalised_margin.map("{:.2e}".format)
    raw, errors = low.margin, low.test_error
    with_errors = f", with test errors of {errors[_EASY]:.1%} and {errors[_HARD]:.1%}"
    is_harder = easy >= _APART * hard > 0 and errors[_HARD] > errors[_EASY]
    return Outcome(
        f"A {train.X.shape[1]}-{width}-{width}-{images.n_classes} network is trained on "
        f"{len(train.y):,} images until its loss is under 0.01: as they are (easy), each blended "
        f"with {_OVERLAY:.0%} of a random other image (hard), and with random labels. A normalised "
        "margin is a margin over the spectral complexity and the inputs' norm. The table and the "
        f"criteria use the {_USUAL}th percentile of the training margins.",
        numbers,
        summary,
        [
            all_fitted(low),
            (0 < raw.max() < _APART * raw.min(), ", ".join(f"{margin:.2f}" for margin in raw)),
            (easy >= 2 * random > 0, against(easy, random, ".2e")),
            (is_harder, against(easy, hard, ".2e") + with_errors),
        ],
        [
            lines(numbers, "percentile", margin, by="task", title=images.name)
            for margin in ("margin", "normalised_margin")
        ],
    )


def _overlaid(part: Part, rng: np.random.Generator) -> Part:
    others = part.images[rng.permutation(len(part.y))]
    blend = np.float32(1 - _OVERLAY) * part.images + np.float32(_OVERLAY) * others
    return Part(np.rint(blend).astype(np.uint8), part.y)
