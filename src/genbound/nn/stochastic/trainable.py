"""A stochastic copy of any module, for a training loop of the user's own."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

import torch
from torch import Tensor, nn

from genbound.core.budget import check_delta
from genbound.core.errors import InputError, check_positive
from genbound.core.seeding import as_seed
from genbound.nn.certified import CertifiedNetwork, NetworkRows
from genbound.nn.inputs import given_to_forward, parts_of
from genbound.nn.rows import Rows
from genbound.nn.running import seeded
from genbound.nn.stochastic.chain import Chain
from genbound.nn.stochastic.gaussian import Gaussian, moved
from genbound.nn.stochastic.issuing import Issuer
from genbound.nn.stochastic.plan import BOUND, CALIBRATED, Scheme
from genbound.nn.stochastic.priors import calibrated_place
from genbound.nn.stochastic.start import Start, Trainer, check_effort

_HALF_THE_NATURAL_SIZE = -2


@dataclass
class _Loop:
    """What all copies of one network share, so that their certificates divide one δ."""

    start: Start
    plan: Scheme
    places: list[int]
    prior: dict[str, Gaussian]

    def __deepcopy__(self, _: object) -> "_Loop":
        return self

    def __reduce__(self) -> Any:
        raise InputError("a Stochastic cannot be pickled; save its state_dict(), or certify it")


class Stochastic(nn.Module):
    """A copy of `model` with Gaussian weights. Train it as you like, then call `certify`.

    Its parameters are the posterior's: how far each weight's mean is from the prior's, and the
    logarithm of each deviation. The prior is no parameter, so training cannot reach it. Each call
    draws new weights and gives class scores. The other arguments are those of `fit_stochastic`.

    Args:
        prior_std: the deviation of every weight in the prior. Left out, it is half of each tensor's
            root mean square or, for a learnt prior, what that prior tolerates.

    Attributes:
        n: the number of rows that the bound counts.
        bound_rows: those rows, as `(X, y)`. The posterior may train on any others too.
        prior_rows: the rows that made the prior, which the bound leaves out.

    Examples:
        >>> net = genbound.nn.Stochastic(network, (X, y), prior_std=0.1)
        >>> inputs, labels = net.bound_rows
        >>> (torch.nn.functional.cross_entropy(net(inputs), labels) + net.kl() / net.n).backward()
        >>> result = net.certify()
    """

    def __init__(
        self,
        model: nn.Module,
        data: Any,
        *,
        prior: Literal["data-free", "learnt"] = "data-free",
        prior_std: float | None = None,
        prior_share: float | None = None,
        train_prior: Trainer | None = None,
        fixed: Iterable[str] | None = None,
        keep_weights: bool = False,
        delta: float = 0.05,
        random_state: Any = 0,
        independent: bool = False,
        declare: Any = (),
    ) -> None:
        super().__init__()
        if prior not in ("data-free", "learnt"):
            raise InputError(f"prior is {prior!r}, but must be data-free or learnt")
        std = None if prior_std is None else check_positive("prior_std", prior_std)
        plan = Scheme(prior, False, check_delta(delta), as_seed(random_state), prior_std=std)
        given = NetworkRows.of(data, independent, declare)
        with seeded(plan.seed_for("weights", 1)), torch.enable_grad():
            start = Start.of(model, given, plan, prior_share, train_prior, fixed, keep_weights)
        centres = start.wrapped.centres
        places = [_HALF_THE_NATURAL_SIZE] * plan.groups(len(centres))
        if prior == "learnt" and prior_std is None:
            places = [calibrated_place(start, plan)]
        self._loop = _Loop(start, plan, places, plan.prior_at(centres, places))
        self.shifts = nn.ParameterList(g.shift.clone() for g in self._loop.prior.values())
        self.log_stds = nn.ParameterList(g.spread.log() for g in self._loop.prior.values())
        self.n = start.rows.certifying
        self.prior_rows, self.bound_rows = map(Rows.copies, given.drawn.split(start.rows))

    def forward(self, *inputs: Any, **named: Tensor) -> Tensor:
        X, wrapped = given_to_forward(inputs, named), self._loop.start.wrapped
        generator = torch.Generator(wrapped.device).manual_seed(int(torch.randint(2**62, ())))
        scores = wrapped.scores(wrapped.features_of(X), self._posterior(), generator)
        return scores.to(parts_of(X)[0].device)

    def kl(self) -> Tensor:
        """KL(posterior ‖ prior) in nats, with a gradient. `certify` recomputes it in float64."""
        terms = []
        for prior, own in zip(self._loop.prior.values(), self._posterior().values(), strict=True):
            wider = (own.spread / prior.spread).log()
            moved = (own.shift / prior.spread).square()
            terms.append(((moved + torch.expm1(2 * wider)) / 2 - wider).sum())
        return torch.stack(terms).sum().clamp(min=0)

    def certify(
        self, *, deterministic: bool = False, slack: float | None = None
    ) -> CertifiedNetwork:
        """Certify the posterior as it is now, or one draw of it. Training may go on afterwards.

        The k-th call spends δ/(k(k+1)), so all the certificates hold together, and the best may
        be kept. The arguments are those of `fit_stochastic`.
        """
        check_effort(None, slack)
        frozen = {
            name: replace(gaussian, shift=gaussian.shift.clone())
            for name, gaussian in moved(self._posterior(), self._loop.start.wrapped.device).items()
        }
        if not self.kl().isfinite():
            raise InputError("training left NaN or infinity in the posterior; lower the rate")
        self._loop.plan = replace(self._loop.plan, look=self._loop.plan.look + 1)
        plan = replace(self._loop.plan, deterministic=bool(deterministic))
        shares = (BOUND, CALIBRATED) if plan.prior == "learnt" else (BOUND,)
        chains = [Chain(plan, share, self._loop.places, [frozen]) for share in shares]
        with seeded(plan.seed_for("weights", 1)):
            return Issuer(self._loop.start, slack).certify(chains)

    def _posterior(self) -> dict[str, Gaussian]:
        each = zip(self._loop.prior.items(), self.shifts, self.log_stds, strict=True)
        return {
            name: Gaussian(prior.centre, shift.to(prior.centre), log_std.to(prior.centre).exp())
            for (name, prior), shift, log_std in each
        }
