"""What is settled before a posterior is trained: the prior's centre, and the rows that made it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from genbound.core.errors import InputError, check_count
from genbound.core.progress import report_progress
from genbound.core.provenance import Provenance
from genbound.nn.certified import ARCHITECTURE, KEPT_WEIGHTS, NetworkRows
from genbound.nn.inputs import as_inputs, called
from genbound.nn.rows import Rows
from genbound.nn.running import class_scores, placed, seeded, with_weights
from genbound.nn.soundness import check_network
from genbound.nn.stochastic import parameters
from genbound.nn.stochastic.plan import PRIORS, Scheme
from genbound.nn.stochastic.training import batches
from genbound.nn.stochastic.wrapped import Wrapped
from genbound.nn.unseen import FreeWeights

Trainer = Callable[[nn.Module, Any, Tensor], Any]

_LEAST_SLACK = 1e-4
_PRIOR_EPOCHS, _PRIOR_BATCH, _LEAST_PRIOR_STEPS = 20, 128, 300


@dataclass(frozen=True)
class Start:
    wrapped: Wrapped
    given: NetworkRows
    rows: Provenance
    free: FreeWeights
    declared: list[str]

    @classmethod
    def of(
        cls,
        model: nn.Module,
        given: NetworkRows,
        plan: Scheme,
        prior_share: float | None,
        train_prior: Trainer | None,
        fixed: Iterable[str] | None,
        keep_weights: bool,
    ) -> "Start":
        every = given.drawn
        rows = given.shuffled(_prior_rows(plan, len(every), prior_share, train_prior), plan.seed)
        module = parameters.supported_copy(model)
        fixed = fixed if fixed is None or isinstance(fixed, str) else list(fixed)
        # A misspelt name must not wait for the prior's training.
        parameters.stochastic_names(module, fixed)
        declared = [ARCHITECTURE, *[KEPT_WEIGHTS] * bool(keep_weights)]
        if not keep_weights:
            parameters.reinitialise(module, plan.seed_for("weights"))
        fixing, certifying = every.split(rows)
        name = None if train_prior is None else "the prior from train_prior"
        name = "the kept weights" if keep_weights else name
        free = FreeWeights(name, certifying, given.plan.declared)
        if train_prior is None:
            check_network(module, every)
            free.check(module)
        else:
            declared.append("Your trainer of the prior used only the rows that it was handed.")
        if is_learnt := plan.prior == "learnt":
            with seeded(plan.seed_for("prior")):  # it trains in place, or returns another module
                trained = (train_prior or _default_trainer)(module.train(), *fixing.copies())
            module = parameters.supported_copy(
                trained if isinstance(trained, nn.Module) else module
            )
            check_network(module, every)
            free.check(module)
        names = parameters.stochastic_names(module, fixed, dense_only=is_learnt and fixed is None)
        return cls(
            wrap(module, names, fixing if is_learnt else certifying), given, rows, free, declared
        )

    @cached_property
    def features(self) -> Rows:
        """Those of the certifying rows."""
        return self.wrapped.features(self.free.rows)


def wrap(module: nn.Module, names: list[str], rows: Rows) -> Wrapped:
    wrapped = Wrapped(module, names, rows.X)
    check_network(with_weights(module, wrapped.some_weights), rows)
    return wrapped


def check_effort(steps: object, slack: object) -> None:
    if steps is not None:
        check_count("steps", steps)
    if slack is not None and not (isinstance(slack, Real) and _LEAST_SLACK <= float(slack) <= 0.5):
        raise InputError(f"slack is {slack!r}, but must lie between {_LEAST_SLACK:g} and 0.5")


def _prior_rows(plan: Scheme, n: int, share: object, trainer: object) -> int:
    if plan.prior not in PRIORS:
        raise InputError(f"prior is {plan.prior!r}, but must be one of {', '.join(PRIORS)}")
    if plan.prior == "recursive" and (plan.deterministic or n < 2):
        raise InputError(
            "a recursive prior needs two rows or more and covers only a randomized network; "
            "choose another prior"
        )
    if plan.prior != "learnt":
        if share is not None or trainer is not None:
            raise InputError('prior_share and train_prior are for prior="learnt"; add that')
        return 0
    if trainer is not None and not callable(trainer):
        raise InputError("train_prior must be a function of a module, X and y")
    share = 0.5 if share is None else share
    if not (isinstance(share, Real) and 0 < float(share) < 1 and 0 < round(float(share) * n) < n):
        raise InputError(
            f"prior_share is {share!r}, but must lie between 0 and 1 and leave some of the "
            f"{n:,} rows on each side"
        )
    return round(float(share) * n)


def _default_trainer(module: nn.Module, X: Any, y: Tensor) -> None:
    X, size = as_inputs(X), min(len(y), _PRIOR_BATCH)
    steps = max(_PRIOR_EPOCHS * (len(y) // size), _LEAST_PRIOR_STEPS)
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 3e-3, total_steps=steps)
    for step, chosen in enumerate(islice(batches(len(y), size, torch.default_generator), steps)):
        scores = class_scores(called(module, placed(X[chosen], module)), size)
        optimiser.zero_grad()
        labels = y[chosen].to(scores.device)
        functional.cross_entropy(scores, labels, label_smoothing=0.05).backward()
        optimiser.step()
        schedule.step()
        report_progress("learning the prior", step + 1, steps)
