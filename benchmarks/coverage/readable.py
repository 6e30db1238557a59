"""Trees and stumps under Occam's bound, and what a code that charges too little would do."""

from functools import partial

from benchmarks.coverage import worlds
from benchmarks.coverage.simulation import Case
from genbound import bounds
from genbound.learners.readable.stump_search import ShortStumps
from genbound.learners.readable.tree_search import ShortTree
from genbound.procedures.in_memory import as_frame, own_sample
from genbound.procedures.no_holdout import fit_without_holdout


def fitted(learner, world, n_rows, rng, delta):
    seed, sample = int(rng.integers(2**32)), own_sample(*world.draw(n_rows, rng))
    learners = {"learner": learner(effort="low", random_state=seed)}
    return fit_without_holdout(learners, worlds.as_independent(sample, delta, seed))


def certified(learner, world, n_rows, rng, delta):
    result = fitted(learner, world, n_rows, rng, delta)
    return result.certificate.risk_bound, world.risk(result.model.predict(as_frame(world.points)))


class _NearlyFreeBits:
    def _search(self, menu, work, rng):
        menu.bound = lambda errors, bits: errors
        menu.errors_per_bit = lambda errors, bits: 0.02
        return super()._search(menu, work, rng)


class _UnrestrainedTree(_NearlyFreeBits, ShortTree):
    pass


class _UnrestrainedStumps(_NearlyFreeBits, ShortStumps):
    pass


def _without_bits(learner, rng, delta):
    found = fitted(learner, worlds.PURE_NOISE, 60, rng, delta).certificate.evidence
    return bounds.occam(found["errors"], found["n"], delta, bits=0), 0.5


def _cases(procedure, learner, twin):
    def case(situation, world, n_rows):
        return Case(
            procedure, situation, partial(certified, learner, world, n_rows), quick_trials=12
        )

    uncharged = partial(_without_bits, twin)
    return [
        case("three classes, 20% label noise", worlds.THREE_CLASSES, 200),
        case("risk near 0", worlds.NEARLY_CLEAN, 500),
        case("pure noise", worlds.PURE_NOISE, 200),
        case("20 rows", worlds.NEARLY_CLEAN, 20),
        Case(procedure, "no charge for the bits", uncharged, broken=True, quick_trials=12),
    ]


CASES = [
    *_cases("tree", ShortTree, _UnrestrainedTree),
    *_cases("stumps", ShortStumps, _UnrestrainedStumps),
]
