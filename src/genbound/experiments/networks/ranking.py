"""Which measures, built in or a user's own, rank a grid of networks as their real gaps do?"""

import copy
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genbound.core.errors import InputError, check_count, require
from genbound.core.progress import listening, report_progress
from genbound.experiments.data import Rows
from genbound.experiments.experiment import FITTED, Outcome, all_fitted, declared, in_words
from genbound.experiments.networks.data import ImageSet, own_images, usual_images, with_label_noise
from genbound.experiments.report import Report
from genbound.images import from_arrays

OwnMeasure = Callable[[Any, Any, Any, Any], Any]
"""From the trained module, the module before training, and the training rows' X and y."""

_WIDTHS, _DEPTHS, _LABEL_NOISE = (64, 128, 256, 512), (1, 2, 3), (0.0, 0.25, 0.5)
_ROWS = 1_000

_TEST_ROWS = 10_000  # networks that differ in width alone have nearly equal gaps
_AXES = ["width", "depth", "label_noise"]
_NORMS = [
    "log10_frobenius_product_over_margin",
    "log10_spectral_product_over_margin",
    "log10_spectral_complexity_over_margin",
    "log10_path_norm_1_over_margin",
    "log10_path_norm_2_over_margin",
]
_MEASURES = [
    "parameters",
    "vc_dimension",
    "weight_norm",
    "distance_from_initial",
    *_NORMS,
    "worst_case_sharpness",
    "noise_sharpness",
    "pac_bayes_sharpness",
]
_COLUMNS = (*_AXES, "epochs", "training_error", "test_error", "gap", *_MEASURES)
_STRONG, _WEAK = 0.8, 0.2


@declared(
    "neyshabur-2017",
    "norms over the margin rank networks by their real gap as label noise grows, size does not, "
    "and no measure does along every axis.",
    f"Every network's training error ends at {FITTED:.1%} or less",
    f"Along label noise, each of the five norms over the margin has a τ of {_STRONG} or more",
    f"Over the whole grid, the number of parameters has a τ of {_WEAK} or less",
    f"None of the built-in measures has a τ of {_STRONG} or more along all three axes",
)
def neyshabur(
    images: ImageSet,
    rows: int = _ROWS,
    widths: Sequence[int] = _WIDTHS,
    depths: Sequence[int] = _DEPTHS,
    label_noise: Sequence[float] = _LABEL_NOISE,
    epochs: int = 500,
    own: Mapping[str, OwnMeasure] | None = None,
) -> Outcome:
    own, parts = own or {}, images.sample(rows, _TEST_ROWS)
    grid, found = list(product(widths, depths, label_noise)), []
    for done, (width, depth, share) in enumerate(grid):
        report_progress(f"Width {width}, depth {depth}, {share:.0%} label noise", done, len(grid))
        train, test = (with_label_noise(part, share, images.n_classes) for part in parts)
        with listening(None):
            measured = _network(train, test, [width] * depth + [images.n_classes], epochs, own)
        found.append({"width": width, "depth": depth, "label_noise": float(share), **measured})
    networks = pd.DataFrame(found)
    ranks = correlations(networks, [*_MEASURES, *own])
    by_noise, counted = ranks.label_noise[_NORMS], ranks.whole_grid["parameters"]
    weakest = ranks.loc[_MEASURES, _AXES].min(axis=1)
    whole = all(len(axis) > 1 for axis in (widths, depths, label_noise))
    return Outcome(
        f"{len(grid)} dense networks are trained on {len(parts[0].y):,} images until their loss is "
        f"under 0.01: widths {_listed(widths)}; {_listed(depths)} hidden layers; shares "
        f"{_listed(label_noise)} of the labels redrawn, in the test rows too. The gap is test "
        "error less training error. The table gives Kendall's τ between each measure and the "
        "gap, over all pairs of networks and over the pairs that differ on one axis alone.",
        networks,
        ranks.reset_index(),
        [
            all_fitted(networks),
            (by_noise.min() >= _STRONG, f"the least is {by_noise.min():.2f}")
            if len(label_noise) > 1
            else (None, "there is one share of noise"),
            (counted <= _WEAK, f"{counted:.2f}"),
            (weakest.max() < _STRONG, f"{weakest.max():.2f} at best on a measure's worst axis")
            if whole
            else (None, "an axis has one value"),
        ],
        [partial(_draw_ranks, ranks), partial(_draw_best, images.name, networks, ranks)],
    )


def correlations(networks: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """Kendall's τ with the gap: the share of pairs ordered alike, less the share ordered apart."""
    first, second = np.triu_indices(len(networks), 1)
    # Ranks, since infinite measures have no difference.
    ranks = networks[[*measures, "gap"]].rank().to_numpy()
    order = np.sign(ranks[first] - ranks[second])
    agreement = pd.DataFrame(order[:, :-1] * order[:, -1:], columns=measures)
    places = networks[_AXES].to_numpy()
    differs = places[first] != places[second]
    alone = differs & (differs.sum(axis=1, keepdims=True) == 1)
    within = {axis: agreement[pairs].mean() for axis, pairs in zip(_AXES, alone.T, strict=True)}
    return pd.DataFrame({"whole_grid": agreement.mean(), **within}).rename_axis("measure")


def _network(
    train: Rows, test: Rows, widths: list[int], epochs: int, own: Mapping[str, OwnMeasure]
) -> dict[str, Any]:
    from genbound.experiments.networks.training import Trainee
    from genbound.nn import measure

    trainee = Trainee(train, test, widths)
    *_, (epochs, _) = trainee.fit(epochs)
    found = {"epochs": epochs, **trainee.errors()}
    found["gap"] = found["test_error"] - found["training_error"]
    values = measure(trainee.model, train, initial=trainee.initial).measures.values
    # Sharpness is missing where no noise raises the error enough, which is as flat as can be.
    found |= {name: values[name] or 0.0 for name in _MEASURES}
    for name, function in own.items():
        # Copies, so that one measure cannot change what the next is given.
        given = copy.deepcopy((trainee.model, trainee.initial, trainee.X, trainee.y))
        found[name] = _one_number(name, function(*given))
    return found


def _one_number(name: str, value: Any) -> float:
    try:
        number = float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, RuntimeError):
        number = math.nan
    if math.isnan(number):
        raise InputError(f"the measure {name} gave NaN or no single number; return one number")
    return number


def _listed(values: Sequence[float]) -> str:
    return ", ".join(f"{value:g}" for value in values)


def _in_words(name: str) -> str:
    return in_words(name.removeprefix("log10_")) if name in _MEASURES else name


def _draw_ranks(ranks: pd.DataFrame, table: Any) -> None:
    table.figure.set_figheight(1 + 0.26 * len(ranks))
    table.imshow(ranks, cmap="RdBu", vmin=-1, vmax=1, aspect="auto")
    for (row, column), tau in np.ndenumerate(ranks.to_numpy()):
        text, colour = "–" if np.isnan(tau) else f"{tau:.2f}", "w" if abs(tau) > 0.6 else "k"
        table.text(column, row, text, ha="center", va="center", color=colour)
    table.set_xticks(range(4), [column.replace("_", "\n") for column in ranks])
    table.set_yticks(range(len(ranks)), map(_in_words, ranks.index))
    table.set(title="rank correlation with the gap")


def _draw_best(name: str, networks: pd.DataFrame, ranks: pd.DataFrame, best: Any) -> None:
    winner = str(ranks.whole_grid.idxmax())
    sizes = 12 + 24 * networks.width.rank(method="dense").sub(1)
    for depth, own in networks.assign(area=sizes).groupby("depth"):
        best.scatter(own[winner], own.gap, own.area, alpha=0.7, label=f"depth {depth}")
    scale = "log₁₀ of " if winner in _NORMS else ""
    best.set(title=f"{name}: the best measure", xlabel=scale + _in_words(winner), ylabel="gap")
    best.yaxis.set_major_formatter("{x:.0%}")
    best.legend(title="larger dots are wider")


@dataclass(frozen=True, repr=False)
class MeasureRanking:
    """How well each measure orders networks by their gap. A diagnostic: it bounds nothing."""

    _report: Report

    @property
    def correlations(self) -> pd.DataFrame:
        """Kendall's τ by measure: `whole_grid`, and along `width`, `depth` and `label_noise`."""
        return self._report.outcome.summary.set_index("measure")

    @property
    def networks(self) -> pd.DataFrame:
        """One network a row: its place on the grid, its errors, its gap and every measure."""
        return self._report.outcome.numbers.copy()

    def save(self, folder: str | PathLike[str], *, overwrite: bool = False) -> None:
        """Write the figure and the numbers, as `genbound reproduce` does."""
        self._report.save(Path(folder), overwrite=overwrite)

    def __repr__(self) -> str:
        return str(self._report)


def rank_measures(
    measures: Mapping[str, OwnMeasure],
    data: str | PathLike[str] | tuple[Any, Any] | None = None,
    *,
    widths: Iterable[int] = _WIDTHS,
    depths: Iterable[int] = _DEPTHS,
    label_noise: Iterable[float] = _LABEL_NOISE,
    rows: int = _ROWS,
) -> MeasureRanking:
    """Train a grid of networks, and rank them by your measures, the built-in ones and their gap.

    Args:
        measures: by name, functions of `(model, initial, X, y)` that return one number, larger for
            a network that should generalise worse. They get copies of the trained module, of the
            module before training, and of the training rows as tensors.
        data: a path that `genbound reproduce --data` takes, or `(images, labels)`. Left out, it is
            Fashion-MNIST.
        widths: the grid's numbers of units in a hidden layer.
        depths: its numbers of hidden layers.
        label_noise: its shares of the labels that are drawn anew.
        rows: the most images to train on.

    Returns:
        Each measure's `correlations` with the gap between test and training error.

    Examples:
        >>> own = {"norm": lambda model, *_: sum(p.norm().item() for p in model.parameters())}
        >>> data = np.random.default_rng(0).random((100, 8, 8)), y[:100]
        >>> ranking = genbound.rank_measures(own, data, widths=[4, 8], depths=[1], label_noise=[0])
    """
    _check_measures(measures)
    widths = _axis("widths", widths, "whole numbers from 1 up", Integral, 1, math.inf)
    depths = _axis("depths", depths, "whole numbers from 1 up", Integral, 1, math.inf)
    label_noise = _axis("label_noise", label_noise, "shares from 0 to 1", Real, 0, 1)
    if len(widths) * len(depths) * len(label_noise) < 2:
        raise InputError("the grid holds one network; give an axis two values or more")
    check_count("rows", rows, 2)
    require("torch", "rank_measures", '"genbound[torch]"')
    images, notes = usual_images(offline=False) if data is None else (_given(data), [])
    outcome = neyshabur.run(images, rows, widths, depths, label_noise, own=measures)
    return MeasureRanking(Report(neyshabur, [images], notes, outcome))


def _check_measures(measures: Any) -> None:
    if not isinstance(measures, Mapping) or not all(map(callable, measures.values())):
        raise InputError('give the measures as a dict of functions, as in {"mine": function}')
    for name in measures:
        # A name heads a column of numbers.csv, where a spreadsheet would run one like "=a".
        if not (isinstance(name, str) and name[:1].isalnum()):
            raise InputError(f"a measure is named {name!r}; start its name with a letter or digit")
        if name in _COLUMNS:
            raise InputError(f"the name {name!r} is taken; give your measure another")


def _axis(name: str, values: Any, wanted: str, kind: Any, least: float, most: float) -> list[Any]:
    listed = list(values) if isinstance(values, Iterable) else [values]
    if not listed or not all(isinstance(one, kind) and least <= one <= most for one in listed):
        raise InputError(f"{name} is {values!r}; give a list of {wanted}")
    return sorted(set(listed))


def _given(data: Any) -> ImageSet:
    if isinstance(data, str | PathLike):
        return own_images(Path(data))
    if not (isinstance(data, tuple | list) and len(data) == 2 and data[1] is not None):
        raise InputError(f"data is a {type(data).__name__}; give a path, or (images, labels)")
    return ImageSet.of("your images", "arrays", from_arrays(*data))
