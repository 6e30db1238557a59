"""A price for each confusion."""

from dataclasses import replace

import numpy as np

from genbound.core.arrays import Floats
from genbound.core.errors import InputError
from genbound.measures.measure import Answers, Measure, Term
from genbound.tables.wording import quoted

_MOST_GUESSES_PRICED = 100


class Cost(Measure):
    wording = "mean cost"
    needs = "costs"
    is_graded = True

    @property
    def cap(self) -> float:
        return max(self._prices)

    @property
    def floor(self) -> float:
        return min(self._prices)

    @property
    def _prices(self) -> list[float]:
        """A right answer that is not listed costs nothing."""
        return [0.0, *(cost for row in (self.costs or {}).values() for cost in row.values())]

    def term(self, answers: Answers) -> Term:
        texts, key_of, rows = answers.texts, answers.key_of, (self.costs or {}).items()
        costs = {(key_of(t), key_of(p)): cost for t, row in rows for p, cost in row.items()}
        priced = {key for pair in costs for key in pair}

        def cost(truth: int, said: int) -> float:
            pair = key_of(texts[truth]), key_of(texts[said])
            if pair in costs or truth == said:
                return costs.get(pair, 0.0)
            if pair[1] not in priced and said not in answers.truth:
                return self.cap
            raise InputError(
                f"the costs lack that of saying {quoted(texts[said])} for "
                f"{quoted(texts[truth])}; add it"
            )

        pairs, at = np.unique(answers.truth * len(texts) + answers.said, return_inverse=True)
        each = np.array([cost(*divmod(pair, len(texts))) for pair in pairs.tolist()])
        return Term((each[at] - self.floor) / self.span)

    def constant_guess(self, sizes: Floats, answers: Answers) -> tuple[int, float] | None:
        classes = np.flatnonzero(sizes)
        guesses = classes[:_MOST_GUESSES_PRICED].tolist()
        always = (replace(answers, truth=classes, guesses=[0 * classes + g]) for g in guesses)
        try:
            each = np.array([self.term(constant).loss for constant in always])
        except InputError:  # a confusion that the model never makes needs no cost
            return None
        means = self.floor + self.span * (each @ sizes[classes]) / sizes.sum()
        return guesses[means.argmin()], float(means.min())
