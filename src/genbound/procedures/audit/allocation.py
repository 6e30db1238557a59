"""Strata, and the draws from each, that give the tightest bound if the scores are probabilities.

This is a forecast. Where the scores are wrong, the bound is looser and just as valid.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import expit, logit, ndtri
from scipy.stats import rankdata

from genbound.bounds._search import bisected
from genbound.certificate.certificate import Certificate
from genbound.certificate.claim import Claim
from genbound.certificate.records import ModelRecord
from genbound.certificate.what_if import grown
from genbound.core.arrays import Array, Floats, Rows
from genbound.core.errors import InputError
from genbound.core.provenance import Provenance
from genbound.evaluate.answered import Answered, negative_class
from genbound.evaluate.findings import SHARE, Findings, evaluate
from genbound.evaluate.roles import STRATUM, WEIGHT
from genbound.evaluate.tally import Tally
from genbound.procedures.audit.lock import Design
from genbound.procedures.audit.population import Population
from genbound.tables.batch import TRUTH, Coded

_PILOT_ROWS = 40_000
_FEWEST_IN_A_STRATUM = 5
_MOST_BANDS, _MOST_SEARCHED = 4, 8


def _divided(n: int, shares: Array) -> tuple[int, ...]:
    if (spare := n - _FEWEST_IN_A_STRATUM * len(shares)) < 0:
        raise InputError(
            f"{n:,} rows are too few for {len(shares):,} strata, as each needs "
            f"{_FEWEST_IN_A_STRATUM}; raise --rows, or merge strata"
        )
    ends = np.rint(np.cumsum(shares) / shares.sum() * spare).astype(int)
    return tuple((np.diff(ends, prepend=0) + _FEWEST_IN_A_STRATUM).tolist())


def proportional(population: Population, n: int, design: Design | None = None) -> Design:
    """For about so many rows."""
    design = design or Design((), population.strata, score=population.score)
    units, strata = population.units(design)
    if not strata.any():
        return replace(design, draws=(-(-n * len(strata) // len(units)),))
    return replace(design, draws=_divided(n, np.bincount(strata)))


@dataclass
class Pilot:
    """Large made-up samples with just the positives that the scores expect, counted as any are."""

    population: Population
    prevalence: float | None = None

    @cached_property
    def are_probabilities(self) -> bool:
        return bool(self.population.scores.min() >= 0 and self.population.scores.max() <= 1)

    @cached_property
    def chances(self) -> Floats:
        scores = self.population.scores
        if self.are_probabilities:
            odds = logit(scores).clip(-30, 30)
        elif self.prevalence is None:
            raise InputError(
                "the scores are no probabilities, so only their order can guide the draw; "
                "add --prevalence, the share of positive rows that you expect"
            )
        else:  # as if the model were a good one, with an AUC near 0.9
            odds = 2 * ndtri(rankdata(scores) / (len(scores) + 1))
        if (share := self.prevalence) is None:
            return expit(odds)
        return expit(odds - 60 + bisected(lambda s: expit(odds - 60 + s).mean() >= share, 1, 120))

    def best(self, n: int) -> Design:
        """A random draw, unless strata are forecast to do better."""
        population = self.population
        found = [self._improved(start := proportional(population, n), n)]
        if population.strata is None:
            rest = np.flatnonzero(~population.is_called)
            rest = rest[np.argsort(population.scores[rest])]
            # Bands of equal Σ√p come near those of least variance (Dalenius and Hodges, 1959).
            mass = np.cumsum(np.sqrt(self.chances[rest]))
            for bands in range(1, 1 + min(_MOST_BANDS, len(rest), n // _FEWEST_IN_A_STRATUM - 1)):
                at = rest[np.searchsorted(mass, mass[-1] * np.arange(1, bands) / bands)]
                edges = tuple(np.unique(population.scores[at].clip(-1e300, 1e300)).tolist())
                design = proportional(population, n, replace(start, edges=edges))
                found.append(self._improved(design, n))
                if bands > 1 and found[-1][0] >= found[-2][0]:
                    break
        return min(found, key=lambda one: one[0])[1]

    def certificate(self, design: Design) -> Certificate:
        findings = self._findings(design, self.population.units(design)[1])
        rows, model = Provenance(0, _PILOT_ROWS, None), ModelRecord("", "", "predictions")
        return findings.certificate(randomized=False, rows=rows, model=model)

    def _improved(self, design: Design, n: int) -> tuple[float, Design]:
        strata = self.population.units(design)[1]
        least, shares = self._width(design, strata), np.bincount(strata).astype(float)
        searched = range(len(shares) if 1 < len(shares) <= _MOST_SEARCHED else 0)
        for step, at, sign in product((2.0, 1.4), searched[::-1], (1, -1)):
            while True:
                tried = shares * np.where(np.arange(len(shares)) == at, step**sign, 1)
                other = replace(design, draws=_divided(n, tried))
                if (width := self._width(other, strata)) >= least * 0.995:
                    break
                least, shares, design = width, tried, other
        return least, design

    def _width(self, design: Design, strata: Rows) -> float:
        """From observed to proved, as a share of the room that the hardest requirement leaves."""
        found, widths = self._findings(design, strata), []
        claims = {claim.goal: claim for claim in found.further if claim.kind == "measure"}
        for goal, limit in found.first.one.plan.limits or [(found.first.goal, np.inf)]:
            own = claims.get(goal, found.headline)
            share = str(claims[goal].share) if goal in claims else SHARE
            claim = Claim(own.theorem, own.evidence, found.budget.delta_for(share))
            try:
                small = grown(claim, sum(design.draws) / _PILOT_ROWS)
            except InputError:  # no row of so small a sample would count
                return np.inf
            room = 1.0 if limit == np.inf else max(limit - claim.observed, 0.01)
            widths.append((small.bound - small.observed) / room)
        return max(widths)

    @cached_property
    def _order(self) -> Rows:
        return np.argsort(self.chances, kind="stable")

    def _findings(self, design: Design, strata: Rows) -> Findings:
        population, ranked = self.population, strata[self._order]
        counts = _divided(_PILOT_ROWS, np.array(design.draws, float))
        members = (self._order[ranked == at] for at in range(len(counts)))
        each = zip(members, counts, strict=True)
        rows = np.concatenate([x[(2 * np.arange(m) + 1) * len(x) // (2 * m)] for x, m in each])
        is_positive = np.diff(np.rint(np.cumsum(self.chances[rows])), prepend=0).clip(0, 1)
        positive, key = population.positive, population.key
        negative = negative_class(map(key, population.classes), key(positive), "?")
        truth = Coded(is_positive.astype(int), [negative, positive])
        batch, plan = population.rows.take(rows).having(TRUTH, truth), population.plan(design)
        if plan.strata is not None:
            weights = (np.bincount(strata) * _PILOT_ROWS / counts)[strata[rows]]
            batch = batch.having(STRATUM, Coded.from_numbers(strata[rows])).having(WEIGHT, weights)
        plan = replace(plan, tried=max(plan.tried, len(population.source.candidates)))
        (tally := Tally(plan, 1)).add(batch)
        return evaluate([Answered.of(tally, 0)])
