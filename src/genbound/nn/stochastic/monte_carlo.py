"""Estimating a posterior's error on the rows, with an honest count of independent draws.

If every stochastic layer is sampled row by row, each row of each full pass is a draw. Otherwise a
draw is one call on a block of rows picked at random, and the blocks' spread narrows the bound.
"""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from genbound import bounds
from genbound.core.errors import InputError
from genbound.core.progress import report_progress
from genbound.nn.rows import Rows
from genbound.nn.running import DOUBT, class_scores, is_wrong
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import Distribution
from genbound.nn.stochastic.noisy import Moments, NeedsRealDraw, NoisyModule
from genbound.nn.stochastic.plan import blocks

Rate = dict[str, Any]
"""As `certificate.theorems.stochastic` describes it."""

ROWS_IN_BLOCK = 16
_ROWS_AT_ONCE = 1024
_CALLS_BETWEEN_REPORTS = 20


def events(wrong: Tensor, was_wrong: Tensor | None) -> Tensor:
    """One line for each event that is counted, with an entry for each row."""
    if was_wrong is None:
        return wrong[None]
    return torch.stack([wrong | ~was_wrong, wrong, wrong & ~was_wrong])


@dataclass(frozen=True)
class MonteCarlo:
    noisy: NoisyModule
    rows: Rows
    """Features, on the device."""
    posterior: Distribution
    previous: Distribution | None = None
    """In a recursive stage, the posterior to compare with, by an independent draw."""

    def rates(
        self, draws: int, seed: int, doubt: float = DOUBT, stage: str | None = None
    ) -> dict[str, Rate]:
        """From at least `draws` draws. The same seed gives the same draws on every device."""
        calls, counts = self._calls(draws), []
        with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            for done, found in enumerate(self._outcomes(draws, seed, doubt)):
                counts.append([*found.sum(1).tolist(), found.shape[1]])
                if stage and done % _CALLS_BETWEEN_REPORTS == 0:
                    report_progress(stage, done, calls)
        if stage:
            report_progress(stage, calls, calls)
        *counted, scored = torch.tensor(counts, dtype=torch.float64).T
        names = ("wrong",) if self.previous is None else ("not_better", "wrong", "worse")
        return {name: self._rate(c, scored) for name, c in zip(names, counted, strict=True)}

    def announced_rates(self, draws: int, seed: int) -> dict[str, Rate]:
        """`rates`, after saying how long it will take."""
        stage = f"Monte Carlo (about {math.ceil(self._seconds(draws)):,} s)"
        report_progress(stage, 0, self._calls(draws))
        return self.rates(draws, seed, stage=stage)

    def _rate(self, counted: Tensor, scored: Tensor) -> Rate:
        mean = float(counted.sum() / scored.sum())
        if not self.noisy.shared:
            return {"mean": mean, "draws": int(scored.sum())}
        return {"mean": mean, "draws": len(counted), "variance": float((counted / scored).var())}

    def _layout(self, draws: int) -> tuple[int, int]:
        """How many copies of a few rows fill a batch, and how many passes are made over them."""
        passes = math.ceil(draws / len(self.rows))
        copies = max(1, min(passes, _ROWS_AT_ONCE // len(self.rows)))
        return copies, math.ceil(passes / copies)

    def _calls(self, draws: int) -> int:
        if self.noisy.shared:
            return max(draws, 2)
        return self._layout(draws)[1] * math.ceil(len(self.rows) / _ROWS_AT_ONCE)

    def _batches(self, draws: int, generator: torch.Generator) -> Iterator[Rows]:
        n = len(self.rows)
        if self.noisy.shared:
            for _ in range(self._calls(draws)):
                yield self.rows.take(torch.randint(n, (ROWS_IN_BLOCK,), generator=generator))
            return
        copies, passes = self._layout(draws)
        for positions in torch.arange(n).repeat(copies).split(_ROWS_AT_ONCE):
            yield from [self.rows.take(positions)] * passes

    def _outcomes(self, draws: int, seed: int, doubt: float) -> Iterator[Tensor]:
        generator = torch.Generator().manual_seed(seed)
        kept: Moments = {}
        kept_before: Moments = {}

        def errors(batch: Rows, law: Distribution, moments: Moments, doubt: float) -> Tensor:
            try:
                output = self.noisy(batch.X, law, generator, None if self.noisy.shared else moments)
            except NeedsRealDraw as found:
                raise InputError(
                    f"the network uses {found} in another way on some batches than in training; "
                    "keep that layer fixed, or make its use the same for every row"
                ) from None
            return is_wrong(class_scores(output, len(batch)), batch.y, doubt)

        for batch in self._batches(draws, generator):
            wrong, previous = errors(batch, self.posterior, kept, doubt), self.previous
            yield events(wrong, errors(batch, previous, kept_before, DOUBT) if previous else None)

    def _seconds(self, draws: int) -> float:
        """A batch's first pass is timed apart, since later ones reuse some of its work."""
        calls, times = self._calls(draws), [time.perf_counter()]
        with torch.no_grad():
            for found in islice(self._outcomes(draws, 0, DOUBT), 4):
                found.cpu()  # waits for a GPU
                times.append(time.perf_counter())
        batches = 1 if self.noisy.shared else math.ceil(len(self.rows) / _ROWS_AT_ONCE)
        later = (times[-1] - times[1]) / max(len(times) - 2, 1)
        return batches * (times[1] - times[0]) + (calls - batches) * later


def samplers(noisy: NoisyModule, chain: Chain, features: Rows) -> list[MonteCarlo]:
    """Each stage is scored on the rows that its prior has not seen."""
    stages = zip(blocks(len(features), len(chain.posteriors)), chain.links(), strict=True)
    return [
        MonteCarlo(noisy, features.take(slice(block.start, None)), law, prior if stage else None)
        for stage, (block, (prior, law)) in enumerate(stages)
    ]


def draws_for(slack: float, pilot: dict[str, Rate], delta: float) -> int:
    """About the draws that put each upper bound within `slack` of its estimate."""
    return max(math.ceil(_draws_for(slack, rate, delta)) for rate in pilot.values())


def _draws_for(slack: float, rate: Rate, delta: float) -> float:
    if "variance" in rate:
        # The positive root of the Bernstein term, as a quadratic in 1/√draws.
        nats = math.log(2 / delta)
        linear, square = math.sqrt(2.4 * rate["variance"] * nats), 7 / 3 * nats
        return 1 + (2 * square / (math.sqrt(linear**2 + 4 * square * slack) - linear)) ** 2
    # The pilot may be off, and a rate nearer one half needs more draws.
    error, to_half = 1.5 / math.sqrt(rate["draws"]), (1 - slack) / 2 - rate["mean"]
    mean = rate["mean"] + min(max(to_half, -error), error)
    mean = min(mean, 1 - 1.01 * slack)
    return -math.log(delta) / float(bounds.kl_bernoulli(mean, mean + slack))
