"""From frozen posteriors to a certificate: pick one, draw, and write down what was paid."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from genbound import bounds
from genbound.certificate.claim import Claim
from genbound.certificate.issue import Offer
from genbound.certificate.theorems import THEOREMS, Evidence
from genbound.core.progress import report_progress
from genbound.nn.certified import CertifiedNetwork
from genbound.nn.predictor import Predictor, Weights
from genbound.nn.running import error_evidence, with_weights
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import kl_divergence
from genbound.nn.stochastic.monte_carlo import ROWS_IN_BLOCK, Rate, draws_for, samplers
from genbound.nn.stochastic.networks import DrawnNetwork, RandomizedNetwork
from genbound.nn.stochastic.parameters import listed
from genbound.nn.stochastic.plan import MONTE_CARLO
from genbound.nn.stochastic.start import Start

_PILOT_ROWS, _ROWS_TO_COMPARE = 4000, 30_000
# The least slack by default, and its share of what the bound adds to the observed error.
_SLACK_BY_ROW, _SLACK_BY_BLOCK = (0.001, 0.02), (0.003, 0.05)


@dataclass(frozen=True)
class Issuer:
    start: Start
    slack: float | None

    def certify(self, chains: list[Chain]) -> CertifiedNetwork:
        start = self.start
        chain = min(chains, key=self._likely_bound) if len(chains) > 1 else chains[0]
        predictor: Predictor
        if chain.plan.deterministic:
            predictor = self._best_draw(chain)
            evidence = dict(predictor.evidence(start.free.rows))
        else:
            predictor, evidence = self._sampled(chain)
        if chain.plan.prior == "learnt":
            evidence["prior_errors"] = self._errors_at(start.wrapped.centres)
        offer = Offer(chain.theorem, evidence, chain.share)
        assumed = (*start.declared, *self._method_in_words(chain, evidence))
        result = start.given.certified(predictor, offer, start.rows, chain.budget, assumed)
        return start.free.checked(result)

    def _errors_at(self, weights: Weights) -> int:
        scores = self.start.wrapped.scores_at(weights, self.start.features.X)
        return error_evidence(scores, self.start.features.y.cpu())["errors"]

    def _best_draw(self, chain: Chain) -> DrawnNetwork:
        count, found = chain.plan.draws(chain.share), []
        for index in range(count):
            weights, ratio = chain.draw(index)
            errors = self._errors_at(weights)
            found.append(bounds.occam_hammer(errors, ratio, len(self.start.features), chain.delta))
            report_progress("drawing networks", index + 1, count)
        index = found.index(min(found))
        return DrawnNetwork(
            with_weights(self.start.wrapped.module, chain.draw(index)[0]), chain, index
        )

    def _pilots(self, chain: Chain, rows: int) -> Iterator[dict[str, Rate]]:
        """Rates from about `rows` predictions. These draws only guide, and are never counted."""
        rows = min(rows, math.ceil(0.5 / (self.slack or _SLACK_BY_ROW[0]) ** 2))
        seed = chain.plan.seed_for("pilot")
        for sampler in samplers(self.start.wrapped.noisy, chain, self.start.features):
            if sampler.noisy.shared:
                yield sampler.rates(max(rows // ROWS_IN_BLOCK, 8), seed)
            else:
                some = sampler.rows.take(slice(None, None, max(1, len(sampler.rows) // rows)))
                yield replace(sampler, rows=some).rates(rows, seed)

    def _likely(self, chain: Chain, pilots: list[dict[str, Rate]]) -> Evidence:
        """The evidence if endless draws bore the pilots out."""
        endless = [
            {name: {"mean": rate["mean"], "draws": 10**9} for name, rate in pilot.items()}
            for pilot in pilots
        ]
        return chain.sampled_evidence(endless, len(self.start.features))

    def _likely_bound(self, chain: Chain) -> float:
        n, ((prior, posterior),) = len(self.start.features), chain.links()
        (pilot,) = self._pilots(chain, max(_ROWS_TO_COMPARE, n))
        if not chain.plan.deterministic:
            return Claim(chain.theorem, self._likely(chain, [pilot]), chain.delta).bound
        errors, kl = round(pilot["wrong"]["mean"] * n), kl_divergence(posterior, prior)
        return Claim(chain.theorem, {"errors": errors, "log_ratio": kl, "n": n}, chain.delta).bound

    def _sampled(self, chain: Chain) -> tuple[RandomizedNetwork, dict[str, Any]]:
        noisy, slack = self.start.wrapped.noisy, self.slack
        pilots = list(self._pilots(chain, _PILOT_ROWS))
        if slack is None:
            theorem, likely = THEOREMS[chain.theorem], self._likely(chain, pilots)
            least, share = _SLACK_BY_BLOCK if noisy.shared else _SLACK_BY_ROW
            added = theorem.unclipped(likely, chain.delta) - theorem.observed(likely)
            slack = max(least, share * added)
        each = chain.budget.delta_for(MONTE_CARLO) / sum(map(len, pilots))
        draws, rates = [], []
        for stage, sampler in enumerate(samplers(noisy, chain, self.start.features)):
            # An earlier stage counts for half as much as the next.
            room = min(slack * 2 ** (len(pilots) - 1 - stage), 0.5)
            draws.append(draws_for(room, pilots[stage], each))
            rates.append(sampler.announced_rates(draws[-1], chain.plan.seed_for("draws", stage)))
        predictor = RandomizedNetwork(self.start.wrapped.module, chain, sorted(noisy.shared), draws)
        return predictor, chain.sampled_evidence(rates, len(self.start.features))

    def _method_in_words(self, chain: Chain, evidence: Evidence) -> Iterator[str]:
        every = dict(self.start.wrapped.module.named_parameters())
        layers = {name.rpartition(".")[0] for name in chain.centres}
        if fixed := [name for name in every if name not in chain.centres]:
            # A layer is named whole unless some of it is random.
            owners = ((name, name.rpartition(".")[0]) for name in fixed)
            named = (owner if owner and owner not in layers else name for name, owner in owners)
            yield f"These layers are not random, and stay as the prior has them: {listed(named)}."
        if not chain.plan.deterministic:
            draws = sum(stage["wrong"]["draws"] for stage in evidence.get("stages", [evidence]))
            scored = "one row"
            if shared := sorted(self.start.wrapped.noisy.shared):
                scored = f"{ROWS_IN_BLOCK} random rows, as {listed(shared)} need real draws"
            yield f"The Monte Carlo made {draws:,} independent draws, each scored on {scored}."
