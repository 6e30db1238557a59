"""The margin distribution of a fitted classifier, or of scores that are given."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from genbound.adapters import Adapter, adapt
from genbound.adapters.base import Function, are_probabilities
from genbound.adapters.inputs import cell_text, count_rows, take_rows
from genbound.certificate.plan import Plan
from genbound.core.arrays import Array, Floats, Labels, row_chunks
from genbound.core.diagnostic import KIND, Diagnostic
from genbound.core.errors import InputError, check_count, refusing
from genbound.core.frames import column_names, is_module
from genbound.core.layout import headed
from genbound.core.notebook import card
from genbound.core.rounding import percent
from genbound.core.sample import Sample
from genbound.diagnostics.models import scorer_of
from genbound.diagnostics.scorer import Scorer, positions, shares
from genbound.evaluate.labels import told_apart
from genbound.evaluate.spellings import check_truth
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.learners._inputs import as_input_errors
from genbound.learners.table_model import TableModel
from genbound.learners.vote_evidence import training_bound
from genbound.procedures.in_memory import as_frame, as_labels
from genbound.sampling.choosing import as_table, before_training, named
from genbound.sampling.designs import AnySampling, Columns
from genbound.studies.margin_bounds import MarginBounds, Measured, OwnTraining
from genbound.tables.labels import answer_key
from genbound.tables.wording import counted, listed_texts

_SCORES_AT_ONCE = 1 << 22
_MOST_STEPS = 2_000
_SHOWN_THETAS = (0.0, 0.05, 0.1, 0.25, 0.5)


@dataclass(frozen=True, eq=False, repr=False)
class MarginDistribution:
    """One margin in [−1, 1] for each row: the lead of its own class over the best rival.

    A margin is positive where the model is right and negative where it is wrong. A tie shows as
    1e-30 if the model broke it rightly, and as −1e-30 if not. `numpy.asarray` gives the margins in
    the order of the rows. Everything here is a diagnostic, except what `bounds` certifies.

    Examples:
        >>> margins = genbound.margins(genbound.AdaBoostClassifier().fit(X, y), X, y)
        >>> margins.minimum, margins.mean, margins.error(0.5)
        (1.0, 1.0, 0.0)
    """

    values: Floats
    _measured: Measured

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: Any) -> Any:
        return self.values[rows]

    @property
    def rounds(self) -> int | None:
        """How many rounds or members gave these margins, if the model has any."""
        return self._measured.scorer.rounds or None

    @property
    def minimum(self) -> float:
        return self.kth(1)

    @property
    def mean(self) -> float:
        return float(self.values.mean())

    @property
    def variance(self) -> float:
        return float(self.values.var())

    def kth(self, k: int) -> float:
        """The k-th smallest margin, counted from 1."""
        return float(self._ordered[check_count("k", k, 1, len(self)) - 1])

    def error(self, theta: ArrayLike = 0.0) -> Any:
        """The share of rows with a margin of at most θ. At 0 it is the model's error rate."""
        with as_input_errors():
            levels = np.asarray(theta, np.float64)
        if np.isnan(levels).any():
            raise InputError("theta is not a number; give a margin from -1 to 1")
        shares = np.searchsorted(self._ordered, levels, side="right") / len(self)
        return shares if levels.ndim else float(shares)

    def bounds(
        self,
        delta: float = 0.05,
        *,
        grid: int | None = None,
        independent: bool = False,
        declare: Any = (),
    ) -> MarginBounds | Diagnostic:
        """Every margin bound on the model's error or, if no theorem covers it, a `Diagnostic`.

        The theorems cover votes of trees, and linear classifiers of two classes.
        The model may have been trained on these rows. `grid` declares that each feature is a bin
        number below it, under a binning that was fixed beforehand, which tightens the bounds.
        No theorem covers rows that look dependent, unless they are declared `independent`, or
        columns that were made from them, as by target encoding.
        `declare` is as in `certify`.
        """
        plan = Plan(delta=delta, sampling=named(independent=independent), declared=declare)
        scorer, sample = self._measured.scorer, self._measured.sample
        if not isinstance(scorer.parts, str):
            apart = told_apart(map(cell_text, scorer.classes))
            written = Counter(map(cell_text, sample.labels))
            check_truth(written, lambda text: answer_key(text, exact=text in apart), plan)
            refuse_weighted_rows([as_table(sample.features)], sample.labels, plan)
            plan = plan if independent else replace(plan, sampling=self._sampling)
        return self._bounds(plan, grid)

    def _bounds(self, plan: Plan, grid: int | None) -> MarginBounds | Diagnostic:
        if isinstance(found := self._measured.bounds(plan, grid), MarginBounds):
            return found
        values = {"error": self.error(), "minimum": self.minimum, "mean": self.mean}
        return Diagnostic("margins", values, f"No theorem covers {found}.")

    def training_bound(self) -> Diagnostic | None:
        """For discrete AdaBoost, its own bound on the share of these rows with a low margin."""
        if (steps := self._measured.scorer.total_step) is None:
            return None
        return training_bound(2 * self._measured.own_scores - 1, steps, self.rounds or 1)

    def plot(self, ax: Any = None, **style: Any) -> Any:
        """Draw the cumulative distribution, and return the axes. `style` goes to `ax.plot`."""
        ax = import_module("matplotlib.pyplot").gca() if ax is None else ax
        steps = np.linspace(0, len(self) - 1, min(len(self), _MOST_STEPS)).astype(np.intp)
        levels = np.concatenate([[-1], self._ordered[steps], [1]])
        ax.plot(levels, self.error(levels), **{"drawstyle": "steps-post", **style})
        ax.set(xlim=(-1.02, 1.02), ylim=(-0.02, 1.02), xlabel="margin θ")
        ax.set_ylabel("share of rows with a margin of at most θ")
        ax.grid(visible=True, alpha=0.3)
        if style.get("label"):
            ax.legend(loc="upper left")
        return ax

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self._measured.scorer.description,
            "kind": self._measured.scorer.kind,
            "rounds": self.rounds,
            "n_rows": len(self),
            "error": self.error(),
            "minimum": self.minimum,
            "median": float(np.median(self._ordered)),
            "mean": self.mean,
            "variance": self.variance,
            "margin_error": {f"{theta:g}": self.error(theta) for theta in _SHOWN_THETAS},
        }

    def __str__(self) -> str:
        return headed(*self._summary())

    def _repr_html_(self) -> str:
        return card(KIND, *self._summary(), proved=False)

    def _summary(self) -> tuple[str, list[tuple[str, str]]]:
        found = self.to_dict()
        lines = [
            (name.capitalize(), f"{found[name]:.4f}")
            for name in ("minimum", "median", "mean", "variance")
        ]
        low = (f"{percent(share)} at {theta}" for theta, share in found["margin_error"].items())
        title = f"Margins of {found['model']}, on {len(self):,} rows (diagnostics)."
        return title, [*lines, ("Margin error", ", ".join(low))]

    def __repr__(self) -> str:
        return (
            f"<MarginDistribution: {len(self):,} rows, minimum {self.minimum:.3f}, "
            f"mean {self.mean:.3f}>"
        )

    @cached_property
    def _sampling(self) -> AnySampling:
        sample = self._measured.sample
        return before_training(named(), Columns(as_table(sample.features)), sample.labels)

    @cached_property
    def _ordered(self) -> Floats:
        return np.sort(self.values)


def margins(
    model: Any, X: Any = None, y: Any = None, rounds: int | None = None, *, classes: Any = None
) -> MarginDistribution:
    """The normalised margins of a fitted classifier on these rows.

    Args:
        model: a classifier that has scores, a PyTorch module, a function from `X` to scores, or the
            scores themselves, as in `margins(scores, y)`. A single score is the second class's.
        X: the rows as the model takes them. A module also takes a dict, as from a tokenizer.
        y: the true labels.
        rounds: keeps the first rounds or members of an ensemble.
        classes: the label of each column of scores, for a model that does not name them. By default
            0, 1, 2, ... if the labels are such numbers, and otherwise the sorted labels.

    Returns:
        One margin for each row.

    Raises:
        InputError: if the model's scores cannot be rebuilt, or disagree with its predictions.

    Examples:
        >>> genbound.margins([[0.75, 0.25], [0.1, 0.9]], ["no", "yes"]).minimum
        0.5
    """
    with as_input_errors():
        y = X if y is None and _are_scores(model) else y
        labels = as_labels(y.detach().cpu().numpy() if hasattr(y, "detach") else y)
    if X is None and not _are_scores(model):
        raise InputError("X is missing; pass the rows, between the model and y")
    if (given := _given_scores(model, X, labels, classes)) is not None:
        scorer, X = given[0].at(rounds), given[1]
    elif classes is not None:
        raise InputError("the model has names for its classes; leave out `classes`")
    else:
        scorer = scorer_of(model, rounds)
        if isinstance(getattr(model, "estimator_", model), TableModel):
            X = as_frame(X, getattr(model, "estimator_", model).encoder.columns)
        elif not type(model).__module__.startswith("genbound.") or isinstance(model, Adapter):
            X = adapt(model).conformed(X)
    truth = positions(scorer.classes, labels)
    strange = truth < 0
    truth[strange] = _by_spelling(scorer.classes, labels[strange])
    found = measured(scorer, Sample(X, labels), truth)
    if (respelt := strange & (truth >= 0)).any():
        warnings.warn(f"read {_shown(labels[respelt])} as the model spells it", stacklevel=2)
    for warning in unknown_label_warnings(labels, truth):
        warnings.warn(warning, stacklevel=2)
    return found


def _by_spelling(classes: Array, labels: Array) -> Labels:
    """The position of the one class that differs from each label only in its spelling, or −1."""
    keys = [answer_key(cell_text(label), exact=False) for label in classes]
    sharing = Counter(keys)
    place = {key: position for position, key in enumerate(keys) if sharing[key] == 1}
    codes, distinct = pd.factorize(labels, use_na_sentinel=False)
    found = [place.get(answer_key(cell_text(label), exact=False), -1) for label in distinct]
    return np.array(found, np.intp)[codes]


def _shown(labels: Array) -> str:
    return listed_texts([cell_text(label) for label in pd.unique(labels)])


def unknown_label_warnings(labels: Array, truth: Labels) -> list[str]:
    if not len(unknown := labels[truth < 0]):
        return []
    return [
        f"the model has no class {_shown(unknown)}, so it is wrong on "
        f"{counted(len(unknown), 'row')}; check the spelling"
    ]


def measured(
    scorer: Scorer, sample: Sample, truth: Labels, training: OwnTraining | None = None
) -> MarginDistribution:
    """`truth` has the position of each row's label among the model's classes, or −1."""
    X, labels = sample.features, sample.labels
    if (n_rows := count_rows(X)) != len(labels) or n_rows == 0:
        raise InputError(f"X has {n_rows:,} rows and y has {len(labels):,}; give one label a row")
    if (truth < 0).all():
        raise InputError(
            f"no label in y, such as {labels.tolist()[0]!r}, is one of the model's, such as "
            f"{scorer.classes.tolist()[0]!r}; write the labels as they were in training"
        )
    # Boosted trees are rebuilt from a table with a leaf for each row, round and class.
    leaves = (scorer.rounds or 1) if scorer.kind == "scores" else 1
    step = max(64, _SCORES_AT_ONCE // max(64, len(scorer.classes) * leaves))
    parts = [scorer.measure(take_rows(X, rows), truth[rows]) for rows in row_chunks(n_rows, step)]
    found = Measured(scorer, sample, training, *map(np.concatenate, zip(*parts, strict=True)))
    found.margins.flags.writeable = False
    return MarginDistribution(found.margins, found)


def _are_scores(given: Any) -> bool:
    return isinstance(given, list | tuple) or (hasattr(given, "__array__") and not callable(given))


def _given_scores(model: Any, X: Any, labels: Array, classes: Any) -> tuple[Scorer, Floats] | None:
    """For an array, a function or a network: its scores, and a scorer whose rows those are."""
    if (found := _output_of(model, X)) is None:
        return None
    description, output = found
    scores = _as_shares(description, output)
    if classes is None:
        named = getattr(getattr(model, "config", None), "id2label", None) or {}
        own = column_names(output) or [named[number] for number in sorted(named)]
        classes = _classes(scores.shape[1], list(own), set(labels.tolist()))
    if np.ndim(classes) != 1 or not len(classes) == len(set(classes)) == scores.shape[1]:
        raise InputError(
            f"there are scores for {scores.shape[1]} classes; pass as many different labels as "
            "`classes`, in the order of the columns"
        )
    return Scorer(description, np.array(list(classes), object), np.asarray), scores


def _output_of(model: Any, X: Any) -> tuple[str, Any] | None:
    if _are_scores(model):
        return "the given scores", model
    if is_module(model):
        return _of_module(model, X)
    if isinstance(model, BaseEstimator | type) or hasattr(model, "classes_"):
        return None
    for method in ("predict_proba", "decision_function"):
        if hasattr(model, method):
            return _called(f"the {type(model).__name__}", getattr(model, method), X)
    if not callable(model) or getattr(adapter := adapt(model), "classes", None) is not None:
        return None
    name = adapter.description if isinstance(adapter, Function) else f"the {type(model).__name__}"
    return _called(name, model, X)


def _called(description: str, function: Any, X: Any) -> tuple[str, Any]:
    with refusing(f"{description} failed on these rows", "give it rows that it takes", Exception):
        return description, function(X)


def _of_module(module: Any, X: Any) -> tuple[str, Any]:
    from genbound.nn.inputs import as_inputs
    from genbound.nn.running import own_copy, scores_of

    if any(type(part).__name__ == "StochasticNetwork" for part in module.modules()):
        raise InputError("a randomized model has no margins; choose a deterministic network")
    scores = scores_of(own_copy(module), as_inputs(X))
    is_single = scores.shape[1] == 2 and not scores[:, 0].any()  # it may be a probability
    return f"the PyTorch {type(module).__name__}", scores[:, 1] if is_single else scores


def _as_shares(description: str, output: Any) -> Floats:
    """Probabilities as they are, and the softmax of anything else."""
    output = output if isinstance(output, pd.DataFrame) else getattr(output, "logits", output)
    remedy = "give a number for each row, or for each row and class"
    with refusing(f"{description} cannot be read as numbers", remedy, TypeError, ValueError):
        raw = np.array(
            output.detach().cpu().double().numpy() if hasattr(output, "detach") else output, float
        )
    if raw.ndim not in (1, 2) or not raw.size:
        raise InputError(f"the scores have the shape {raw.shape}; {remedy}")
    raw = raw.reshape(len(raw), -1)
    if not np.isfinite(raw.max(axis=1)).all():  # the log of a probability may be −∞
        raise InputError("some scores are NaN or infinite; fill missing features as in training")
    if raw.shape[1] == 1:
        if (raw >= -1).all() and not (raw % 1).any():
            raise InputError(f"these are whole numbers, so labels and not scores; {remedy}")
        if ((raw >= 0) & (raw <= 1)).all():
            return np.hstack([1 - raw, raw])
    return raw if are_probabilities(raw) else shares(raw)


def _classes(count: int, named: list[Any], present: set[Any]) -> list[Any]:
    """The model's own names, or else the columns' numbers, or else the sorted labels."""
    if len(named) == count and present <= set(named):
        return named
    return list(range(count)) if present <= set(range(count)) else sorted(present)
