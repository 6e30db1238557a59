"""From frozen posteriors to a certificate: pick one, draw, and write down what was paid."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from genbound.certificate.claim import Claim
from genbound.certificate.issue import Offer
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.core.provenance import Provenance
from genbound.nn.certified import CertifiedNetwork, NetworkRows, certified_network
from genbound.nn.predictor import Predictor
from genbound.nn.rows import Rows
from genbound.nn.running import error_evidence
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.drawn import best_draw
from genbound.nn.stochastic.gaussian import kl_divergence
from genbound.nn.stochastic.monte_carlo import ROWS_IN_BLOCK, MonteCarlo, Rate, draws_for
from genbound.nn.stochastic.parameters import listed
from genbound.nn.stochastic.plan import MONTE_CARLO
from genbound.nn.stochastic.randomized import RandomizedNetwork, sampled_evidence, samplers
from genbound.nn.stochastic.wrapped import Wrapped

_PILOT_ROWS, _ROWS_TO_COMPARE = 4000, 30_000
# The least slack by default, and its share of what the bound adds to the observed error.
_SLACK_BY_ROW, _SLACK_BY_BLOCK = (0.001, 0.02), (0.003, 0.05)


def certify(
    wrapped: Wrapped,
    chains: Sequence[Chain],
    data: NetworkRows,
    rows: Provenance,
    features: Rows,
    *,
    slack: float | None,
    declared: Sequence[str],
    warnings: tuple[str, ...] = (),
) -> CertifiedNetwork:
    """`features` are those of the certifying rows, in the order that `rows` gives."""
    chain = chains[0]
    if len(chains) > 1:
        chain = min(chains, key=lambda some: _likely_bound(wrapped, some, features, slack))
    predictor: Predictor
    if chain.plan.deterministic:
        predictor = best_draw(wrapped, chain, features)
        evidence = dict(predictor.evidence(data.drawn.split(rows)[1]))
    else:
        predictor, evidence = _sample(wrapped, chain, features, slack)
    if chain.plan.prior == "learnt":
        counts = error_evidence(wrapped.scores_at(wrapped.centres, features.X), features.y.cpu())
        evidence["prior_errors"] = counts["errors"]
    return certified_network(
        predictor,
        data,
        Offer(chain.plan.theorem(chain.share), evidence, chain.share),
        rows,
        chain.budget,
        also_assumes=(*declared, *_method_in_words(wrapped, chain, evidence)),
        warnings=warnings,
    )


def _pilot(sampler: MonteCarlo, rows: int, seed: int, slack: float | None) -> dict[str, Rate]:
    """Rates from about `rows` predictions. These draws only guide, and are never counted."""
    rows = min(rows, math.ceil(0.5 / (slack or _SLACK_BY_ROW[0]) ** 2))
    if sampler.noisy.shared:
        return sampler.rates(max(rows // ROWS_IN_BLOCK, 8), seed)
    some = sampler.rows.take(slice(None, None, max(1, len(sampler.rows) // rows)))
    return replace(sampler, rows=some).rates(rows, seed)


def _likely_bound(wrapped: Wrapped, chain: Chain, features: Rows, slack: float | None) -> float:
    (sampler,), ((prior, posterior),) = samplers(wrapped, chain, features), chain.links()
    rows = max(_ROWS_TO_COMPARE, len(features))
    risk = _pilot(sampler, rows, chain.plan.seed_for("pilot"), slack)["wrong"]["mean"]
    kl, n = kl_divergence(posterior, prior), len(features)
    evidence: Evidence = {"errors": round(risk * n), "log_ratio": kl, "n": n}
    if not chain.plan.deterministic:
        evidence = sampled_evidence(chain, [{"wrong": {"mean": risk, "draws": 10**9}, "n": n}])
    delta = chain.budget.delta_for(chain.share)
    return Claim(chain.plan.theorem(chain.share), evidence, delta).bound


def _sample(
    wrapped: Wrapped, chain: Chain, features: Rows, slack: float | None
) -> tuple[RandomizedNetwork, dict[str, Any]]:
    plan, every = chain.plan, list(samplers(wrapped, chain, features))
    seed = plan.seed_for("pilot")
    pilots = [_pilot(sampler, _PILOT_ROWS, seed, slack) for sampler in every]
    if slack is None:
        endless = [
            {name: {"mean": rate["mean"], "draws": 10**9} for name, rate in pilot.items()}
            | {"n": len(sampler.rows)}
            for pilot, sampler in zip(pilots, every, strict=True)
        ]
        theorem, delta = THEOREMS[plan.theorem(chain.share)], chain.budget.delta_for(chain.share)
        likely = sampled_evidence(chain, endless)
        least, share = _SLACK_BY_BLOCK if wrapped.noisy.shared else _SLACK_BY_ROW
        slack = max(least, share * (theorem.unclipped(likely, delta) - theorem.observed(likely)))
    each = chain.budget.delta_for(MONTE_CARLO) / sum(map(len, pilots))
    # An earlier stage counts for half as much as the next.
    slacks = [min(slack * 2 ** (len(every) - 1 - stage), 0.5) for stage in range(len(every))]
    draws = [draws_for(room, pilot, each) for room, pilot in zip(slacks, pilots, strict=True)]
    stages = [
        sampler.announced_rates(draws[stage], plan.seed_for("draws", stage))
        | {"n": len(sampler.rows)}
        for stage, sampler in enumerate(every)
    ]
    predictor = RandomizedNetwork(wrapped.module, chain, sorted(wrapped.noisy.shared), draws)
    return predictor, sampled_evidence(chain, stages)


def _method_in_words(wrapped: Wrapped, chain: Chain, evidence: Evidence) -> Iterator[str]:
    every = dict(wrapped.module.named_parameters())
    layers = {name.rpartition(".")[0] for name in chain.centres}
    if fixed := [name for name in every if name not in chain.centres]:
        # A layer is named whole unless some of it is random.
        owners = ((name, name.rpartition(".")[0]) for name in fixed)
        named = (owner if owner and owner not in layers else name for name, owner in owners)
        yield f"These layers are not random, and stay as the prior has them: {listed(named)}."
    if not chain.plan.deterministic:
        draws = sum(stage["wrong"]["draws"] for stage in evidence.get("stages", [evidence]))
        scored = "one row"
        if shared := wrapped.noisy.shared:
            scored = f"{ROWS_IN_BLOCK} random rows, as {listed(sorted(shared))} need real draws"
        yield f"The Monte Carlo made {draws:,} independent draws, each scored on {scored}."
