"""Evidence for a vote whose voters are each scored on the rows outside their bag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import softmax

from genbound import bounds
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.core.arrays import Array, Floats, Mask, row_chunks

FIRST_ORDER = "out-of-bag-first-order"
TANDEM = "out-of-bag-tandem"
CANTELLI = "out-of-bag-cantelli"
C_BOUND = "out-of-bag-c-bound"
QUORUM = "out-of-bag-quorum"

_SMALLEST_PANEL = 3
_ROWS_PER_CHUNK = 1 << 13  # single precision counts these exactly, in any order
_SHARPNESS = 2.0 ** np.arange(-4, 5)  # times √n
_SHIFTS = (0.0, -0.25, 0.1)  # Cantelli centres: below 0 for voters that err together
_DESCENT_STEPS = 40


def pac_bayes_theorems(n_classes: int) -> tuple[str, ...]:
    return (FIRST_ORDER, TANDEM, CANTELLI, *([C_BOUND] if n_classes == 2 else []))


@dataclass(frozen=True)
class BaggedErrors:
    """Counts for each pair of voters, over the rows that are in neither one's bag."""

    rows: Floats
    both_wrong: Floats
    first_wrong: Floats

    @classmethod
    def count(cls, wrong: Mask, outside: Mask) -> Self:
        """Both arrays are indexed by voter and row."""
        counts = np.zeros((3, len(wrong), len(wrong)))
        for chunk in row_chunks(wrong.shape[1], _ROWS_PER_CHUNK):
            scored = outside[:, chunk].astype(np.float32)
            erred = scored * wrong[:, chunk]
            counts += [scored @ scored.T, erred @ erred.T, erred @ scored.T]
        return cls(*counts)

    @property
    def risks(self) -> Floats:
        return _rate(self.both_wrong.diagonal(), self.rows.diagonal())

    @property
    def tandem_risks(self) -> Floats:
        return _rate(self.both_wrong, self.rows)

    def evidence(self, weights: Floats, theorems: Sequence[str]) -> dict[str, Evidence]:
        """For each of `theorems` that covers the vote with these weights, which sum to 1."""
        n, n_pairs = int(self.rows.diagonal().min()), int(self.rows.min())
        kl = bounds.kl_discrete(weights)
        single = {"risk": min(1.0, float((weights * self.risks).sum())), "kl": kl, "n": n}
        tandem = _pair_mean(self.tandem_risks, weights)
        # Differing in being right, not in the label: that stays valid on a label outside the list.
        one_wrong = self.first_wrong + self.first_wrong.T - 2 * self.both_wrong
        disagreement = _pair_mean(one_wrong / np.maximum(self.rows, 1), weights)
        found: dict[str, Evidence] = {
            FIRST_ORDER: single,
            TANDEM: {"tandem_risk": tandem, "kl": kl, "n": n_pairs},
            CANTELLI: {**single, "tandem_risk": tandem, "n_pairs": n_pairs},
            C_BOUND: {**single, "disagreement": disagreement, "n_pairs": n_pairs},
        }
        panel = weights > 0
        if n > 0 and np.ptp(weights[panel]) == 0:
            # All of a voter's errors count against the fewest rows, which can only raise its bound.
            errors = np.minimum(self.both_wrong.diagonal()[panel], n).astype(int)
            found[QUORUM] = {"errors": errors.tolist(), "n": n, "models": len(weights)}
        return {theorem: found[theorem] for theorem in theorems if theorem in found}

    def best_weights(self, theorems: Sequence[str], delta: float) -> Floats:
        """The weights with the least bound, among those that let no voter decide alone.

        Each theorem holds for all weights at once, so the search costs nothing.
        """

        def bound(proposal: tuple[Floats, Sequence[str]]) -> float:
            weights, aims = proposal
            found = self.evidence(weights, [aim for aim in aims if aim in theorems])
            values = (THEOREMS[aim].formula(**found[aim], delta=delta) for aim in found)
            return min(values, default=1.0)

        equal = np.full(len(self.rows), 1 / len(self.rows))
        shared = [proposal for proposal in self._proposals() if proposal[0].max() < 0.5]
        return min([(equal, theorems), *shared], key=bound)[0]

    def _proposals(self) -> Iterator[tuple[Floats, Sequence[str]]]:
        """Weights, each with the theorems that they aim at."""
        risks, tandem_risks = self.risks, self.tandem_risks
        panel = np.zeros(len(risks))
        panel[np.argsort(risks, kind="stable")[:_SMALLEST_PANEL]] = 1
        yield panel / panel.sum(), [QUORUM, FIRST_ORDER]
        for sharpness in _SHARPNESS * np.sqrt(self.rows.diagonal().min()):
            yield bounds.gibbs_posterior(risks, sharpness), [FIRST_ORDER]
        sharpnesses = _SHARPNESS[2::2] * np.sqrt(self.rows.min())
        for shift in _SHIFTS:
            for weights in _least_moment(tandem_risks, 2 * shift * risks, sharpnesses):
                yield weights, [TANDEM, CANTELLI, C_BOUND]


def _least_moment(tandem_risks: Floats, reward: Floats, sharpnesses: Floats) -> Floats:
    """For each sharpness s, weights w that make `s·(w'Tw − reward·w) + KL` small."""
    sharpness = sharpnesses[:, None]
    logits = np.zeros((len(sharpness), len(reward)))
    # Damped by the curvature, so that the fixed-point iteration cannot oscillate.
    step = 1 / (1 + sharpness * np.ptp(tandem_risks) / np.sqrt(len(reward)))
    for _ in range(_DESCENT_STEPS):
        slope = 2 * np.einsum("si,ij->sj", softmax(logits, axis=1), tandem_risks) - reward
        logits -= step * (logits + sharpness * slope)
    return softmax(logits, axis=1)


def _rate(count: Array, rows: Array) -> Floats:
    return np.where(rows > 0, count / np.maximum(rows, 1), 1.0)


def _pair_mean(rates: Floats, weights: Floats) -> float:
    return min(1.0, float(np.einsum("i,ij,j", weights, rates, weights)))
