"""Populations with finitely many kinds of row, and the true value of every claim about them.

Nothing here comes from the product. A quantity is a sum over the kinds, as its sentence reads.
"""

from dataclasses import dataclass

import numpy as np

CLASSES, STRANGER, POSITIVE = ("a", "b", "c"), "z", "b"
TOLERANCE, CLIP = 0.5, 1.5
COSTS = {
    "a": {"a": 0, "b": 1, "c": 2, "z": 1},
    "b": {"a": 3, "b": 0, "c": 1, "z": 1},
    "c": {"a": 2, "b": 1, "c": 0, "z": 1},
}
NUMERIC = {
    "tolerance": lambda miss: float(miss > TOLERANCE),
    "absolute-error": lambda miss: min(miss, CLIP),
    "squared-error": lambda miss: min(miss, CLIP) ** 2,
    "loss": lambda miss: min(miss**0.5, CLIP),
}
RATES = ("error", "recall", "precision", "false-positive-rate", "top-k", "tolerance")
MEASURES = tuple(dict.fromkeys([*RATES, *NUMERIC, "balanced-error", "cost"]))
"""Those that are a mean loss of answers. `test_scores.py` audits the others."""
_KINDS = 36
_GROUP_SIZES = np.array([1, 2, 4, 9])


@dataclass(frozen=True)
class Model:
    """Its answers for each kind of row. A missing one is None, or NaN for a number."""

    labels: np.ndarray
    numbers: np.ndarray
    scores: np.ndarray
    confidence: np.ndarray

    @classmethod
    def drawn(cls, rng, truth, *, columns, gaps=0.0, strangers=0.0):
        """`columns` are the classes that it has scores for."""
        columns = np.array(columns, object)
        odds = np.exp(1.5 * (rng.normal(size=(_KINDS, len(columns))) + (truth[:, None] == columns)))
        scores = odds / odds.sum(axis=1, keepdims=True)
        labels, confidence = columns[scores.argmax(axis=1)], scores.max(axis=1)
        numbers, luck = as_numbers(truth) + rng.normal(0, 0.8, _KINDS), rng.random(_KINDS)
        labels[luck < strangers] = STRANGER
        is_missing = luck > 1 - gaps
        labels[is_missing], numbers[is_missing], confidence[is_missing] = None, np.nan, 1.0
        if strangers:  # a model that also never says some class is taken to misspell it
            labels[: len(CLASSES)] = CLASSES
        return cls(labels, numbers, scores, confidence)


def as_numbers(labels):
    return np.array([float(CLASSES.index(label)) for label in labels])


@dataclass(frozen=True)
class Population:
    """A group has one of a few types, which sets its size and the chances of its rows' kinds."""

    truth: np.ndarray
    slices: np.ndarray
    models: list[Model]
    baseline: Model
    known: tuple[str, ...]
    """The classes that the table or the model names. Any other answer is doubtful."""
    make_up: np.ndarray

    @classmethod
    def drawn(cls, rng, *, n_models, known, gaps, strangers, shy_class):
        truth = np.array(CLASSES * (_KINDS // len(CLASSES)), object)
        slices = rng.choice(["north", "south", "west"], _KINDS)
        slices[(slices == "west") & (truth == "c")] = "north"
        models = [
            Model.drawn(rng, truth, columns=known, gaps=gaps, strangers=strangers)
            for _ in range(n_models)
        ]
        for model in models if shy_class else ():
            model.scores[truth == "c"] = (model.scores[truth == "c"] + 9 / len(known)) / 10
            model.confidence[truth == "c"] = model.scores[truth == "c"].max(axis=1)
        # Each type of group leans to its own classes, and to easy or to hard rows.
        is_wrong = models[0].labels != truth
        leanings = rng.normal(0, 1.5, (len(_GROUP_SIZES), 1 + len(CLASSES)))
        odds = np.exp(leanings @ np.vstack([is_wrong, *(truth == label for label in CLASSES)]))
        make_up = 0.9 * odds / odds.sum(axis=1, keepdims=True) + 0.1 / _KINDS
        baseline = Model.drawn(rng, truth, columns=known, strangers=strangers)
        return cls(truth, slices, models, baseline, known, make_up)

    @property
    def chances(self):
        """Of each kind, for a random row of a new group."""
        return self.make_up.mean(axis=0)

    @property
    def costs(self):
        """A price would make a doubtful answer a known one."""
        return {truth: {said: row[said] for said in self.known} for truth, row in COSTS.items()}

    def sample(self, rng, n_groups, size=None):
        """Each row's kind and group. Without a `size`, each type of group has its own."""
        types = rng.integers(len(self.make_up), size=n_groups)
        groups = np.repeat(np.arange(n_groups), size or _GROUP_SIZES[types])
        kinds = np.empty(len(groups), int)
        for number, chances in enumerate(self.make_up):
            chosen = types[groups] == number
            kinds[chosen] = rng.choice(_KINDS, chosen.sum(), p=chances)
        return kinds, groups

    def losses(self, model, metric, positive, *, worst):
        """For each kind its loss, and whether the measure concerns it."""
        rows = [self._loss(model, kind, metric, positive, worst) for kind in range(_KINDS)]
        losses, concerned = zip(*rows, strict=True)
        return np.array(losses, float), np.array(concerned, bool)

    def _loss(self, model, kind, metric, positive, worst):
        truth, said = self.truth[kind], model.labels[kind]
        if metric in NUMERIC:
            miss = abs(model.numbers[kind] - CLASSES.index(truth))
            return NUMERIC[metric]((np.inf if worst else 0) if np.isnan(miss) else miss), True
        if metric == "top-k":
            scores = model.scores[kind]
            return np.sum(scores > scores[CLASSES.index(truth)]) >= 2, True
        if said not in self.known:
            if worst and metric == "cost":
                return max(max(row.values()) for row in COSTS.values()), True
            said = truth if not worst else STRANGER if positive in (truth, None) else positive
        return {
            "error": (said != truth, True),
            "balanced-error": (said != truth, True),
            "recall": (said != truth, truth == positive),
            "precision": (said != truth, said == positive),
            "false-positive-rate": (said == positive, truth != positive),
            "cost": (COSTS[truth][said], True),
        }[metric]

    def mean(self, losses, among):
        """On a random row of a new group, given that the row is one of these."""
        return np.average(losses[among], weights=self.chances[among])
