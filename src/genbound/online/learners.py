"""Weighted Majority, its randomized form, Hedge and AdaHedge."""

import math
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from genbound import bounds
from genbound.certificate.certificate import Certificate
from genbound.certificate.issue import Offer, issue
from genbound.certificate.plan import Plan
from genbound.certificate.records import ConstantGuess, ModelRecord
from genbound.core.arrays import Array, Floats
from genbound.core.budget import Budget
from genbound.core.errors import InputError, check_count, check_positive
from genbound.core.frames import as_pandas
from genbound.core.notebook import ShowsCertificate
from genbound.core.provenance import Provenance
from genbound.core.rounding import number, number_up
from genbound.core.seeding import as_seed
from genbound.evaluate.spellings import check_truth
from genbound.evaluate.weights import refuse_weighted_rows
from genbound.learners.progressive import tradeoffs
from genbound.online import _kernels
from genbound.online._inputs import as_losses, as_table, comparable, comparable_pair
from genbound.online._kernels import EXPECTED, MISTAKES, ROUNDS, Ledger
from genbound.sampling.choosing import after_scoring, named
from genbound.store.archive import digest
from genbound.tables.digest import split_seed


@dataclass(frozen=True, eq=False)
class CertifiedExperts(ShowsCertificate):
    """Fixed `weights` on the experts, and the certificate of predicting with them.

    Examples:
        >>> labels = online.AdaHedge(2).certify(X > 0, y > 0).predict(X > 0)
    """

    weights: Floats
    certificate_: Certificate

    def predict(self, advice: Any, random_state: int | None = None) -> Array:
        """A label for each row of advice. If randomized, each row draws its own expert."""
        table = as_table(advice, len(self.weights), "advice")
        if self.certificate_.predictor == "deterministic":
            return _votes(self.weights, table)
        rng, rows = np.random.default_rng(random_state), np.arange(len(table))
        return table[rows, rng.choice(len(self.weights), len(table), p=self.weights)]


def certified_average(
    ledger: Ledger, learner: str, rows: Provenance, plan: Plan, randomized: bool, counts: pd.Series
) -> CertifiedExperts:
    """Online to batch, for the weights averaged over one pass. `counts` are of the outcomes."""
    n, weights = rows.certifying, ledger.weight_sums / ledger.weight_sums.sum()
    weights.flags.writeable = False
    theorem = "online-to-batch" if randomized else "online-to-batch-vote"
    # Padded for the rounding of n additions, here and in the weights.
    risk = min(1.0, ledger.totals[EXPECTED] / n * (1 + n * 1e-15))
    rule = "one drawn from" if randomized else "the vote of"
    description = f"{rule} {len(weights):,} experts, by {learner}'s average weights"
    certificate = issue(
        Offer(theorem, {"risk": risk, "n": n, "tradeoffs": tradeoffs(n)}, theorem),
        Budget.equal(plan.delta, [theorem]),
        plan=plan,
        rows=rows,
        model=ModelRecord(description, digest(weights.tobytes()), "model file"),
        constant_guess=ConstantGuess(str(counts.index[0]), float(1 - counts.iloc[0] / n)),
    )
    return CertifiedExperts(weights, certificate)


def _votes(weights: Floats, table: Array) -> Array:
    """Each row's heaviest label. If all abstain, so does the vote."""
    leaders = np.empty(len(table), np.intp)
    _kernels.pluralities(weights.copy(), comparable(table), np.empty(len(weights)), leaders)
    return table[np.arange(len(table)), leaders]


class _Learner:
    """In each round every expert names a label, the learner predicts, and the outcome shows.

    An expert who gives `None` or NaN abstains, which counts as wrong.
    """

    name: str
    randomized: bool
    n_experts: int
    _ledger: Ledger

    def __init__(self, n_experts: int) -> None:
        self.n_experts = check_count("n_experts", n_experts)
        self._ledger = Ledger.blank(self.n_experts)

    def predict(self, advice: Any) -> Any:
        """The label for the coming round, from one label for each expert."""
        raise NotImplementedError

    def update(self, advice: Any = None, outcome: Any = None, *, losses: Any = None) -> Self:
        """End a round, with its advice and outcome or with each expert's loss in [0, 1]."""
        return self._play(advice, None if outcome is None else [outcome], losses, one_row=True)

    def run(self, advice: Any = None, outcomes: Any = None, *, losses: Any = None) -> Self:
        """`update` for each row of a table, in compiled code."""
        return self._play(advice, outcomes, losses, one_row=False)

    def certify(
        self,
        advice: Any,
        outcomes: Any,
        *,
        delta: float = 0.05,
        randomized: bool = True,
        random_state: Any = 0,
        independent: bool = False,
        beside: Any = None,
        declare: Any = (),
    ) -> CertifiedExperts:
        """A predictor for new rows and its certificate, from a fresh pass over shuffled rows.

        The predictor follows an expert drawn by the weights averaged over the pass or, if not
        `randomized`, takes their vote, which doubles the bound. Rows that look dependent are
        refused, unless they are declared `independent`. The check also reads any columns `beside`
        the advice, such as an id or a date. `declare` settles a doubt that a refusal names.
        """
        table, beside = as_table(advice, self.n_experts, "advice"), as_pandas(beside)
        if beside is not None and len(beside) != len(table):
            raise InputError(f"beside must have a row for each of the {len(table):,} rounds")
        coded, labels = comparable_pair(table, outcomes)
        seed, plan = as_seed(random_state), Plan(delta=delta, declared=declare)
        counts = pd.Series(np.asarray(outcomes, object)).value_counts()
        check_truth({str(label): rows for label, rows in counts.items()}, str, plan)
        refuse_weighted_rows([beside] * isinstance(beside, pd.DataFrame), None, plan)
        rows = Provenance(0, len(table), split_seed(seed, table, outcomes), given_seed=seed)
        order = rows.split()[1]
        fresh = deepcopy(self)  # its draws bear on `mistakes` alone
        fresh._ledger = Ledger.blank(self.n_experts)
        fresh._on_advice(coded[order], labels[order])
        wrong = coded[:, fresh._ledger.weight_sums.argmax()] != labels
        sampling = after_scoring(named(independent=independent), beside, wrong, labels)
        if sampling.group is not None:
            raise sampling.refusal("this bound needs independent rows", "certify one expert")
        plan = replace(plan, sampling=sampling)
        return certified_average(fresh._ledger, self.name, rows, plan, randomized, counts)

    @property
    def weights(self) -> Floats:
        """For the coming round, adding up to 1."""
        return self._ledger.weights / self._ledger.weights.sum()

    @property
    def rounds(self) -> int:
        return int(self._ledger.totals[ROUNDS])

    @property
    def mistakes(self) -> float:
        """The loss of the predictions made. For a randomized learner it depends on the draws."""
        return float(self._ledger.totals[MISTAKES])

    @property
    def loss(self) -> float:
        """What `bound` limits: the mistakes, averaged over the draws if there are any."""
        return float(self._ledger.totals[EXPECTED]) if self.randomized else self.mistakes

    @property
    def expert_losses(self) -> Floats:
        return self._ledger.losses.copy()

    @property
    def best_loss(self) -> float:
        return float(self._ledger.losses.min())

    @property
    def regret(self) -> float:
        return self.loss - self.best_loss

    @property
    def bound(self) -> float:
        """The most that `loss` can be, on any sequence where the best expert has `best_loss`."""
        return float(self._bound()) if self.rounds else 0.0

    def to_dict(self) -> dict[str, Any]:
        names = ("name", "randomized", "rounds", "mistakes", "loss", "bound", "best_loss", "regret")
        return {name: getattr(self, name) for name in names}

    def __str__(self) -> str:
        kind = "expected mistakes" if self.randomized else "mistakes"
        return (
            f"{self.name}: {number(self.loss)} {kind} in {self.rounds:,} rounds, and provably at "
            f"most {number_up(self.bound)}; the best expert made {number(self.best_loss)}."
        )

    def _play(self, advice: Any, outcomes: Any, losses: Any, one_row: bool) -> Self:
        if losses is not None and advice is None and outcomes is None:
            self._on_losses(as_losses(as_table(losses, self.n_experts, "losses", one_row=one_row)))
        elif losses is None and advice is not None and outcomes is not None:
            table = as_table(advice, self.n_experts, "advice", one_row=one_row)
            self._on_advice(*comparable_pair(table, outcomes))
        else:
            raise InputError("give the advice with its outcome, or else losses=...")
        return self

    def _on_advice(self, advice: Array, outcomes: Array) -> None:
        raise NotImplementedError

    def _on_losses(self, losses: Array) -> None:
        raise InputError(f"{self.name} votes on labels; give it the advice and the outcome")

    def _bound(self) -> Any:
        raise NotImplementedError


class WeightedMajority(_Learner):
    """Predicts the label with the most weight. A wrong expert's weight is multiplied by `shrink`.

    There are `n_experts` experts, and a tie goes to the label that the earliest names. `certify`
    rests on the weights alone, which are those of the randomized form, and not on the vote's count
    of mistakes.

    Examples:
        >>> learner = online.WeightedMajority(3).update(["sun", "sun", "rain"], "rain")
        >>> learner.weights.tolist(), learner.mistakes
        ([0.25, 0.25, 0.5], 1.0)
    """

    name = "Weighted Majority"
    randomized = False

    def __init__(self, n_experts: int, shrink: float = 0.5) -> None:
        super().__init__(n_experts)
        self.shrink = check_positive("shrink", shrink, below=1)

    def predict(self, advice: Any) -> Any:
        table = as_table(advice, self.n_experts, "advice", one_row=True)
        return _votes(self._ledger.weights, table).item()

    def _on_advice(self, advice: Array, outcomes: Array) -> None:
        _kernels.majority_rounds(self._ledger, self.shrink, advice, outcomes)

    def _bound(self) -> Any:
        return bounds.weighted_majority_mistakes(self.best_loss, self.n_experts, self.shrink)


class _Follower(_Learner):
    """Follows one expert, drawn anew in each round with a chance of exp(−rate·its total loss)."""

    randomized = True

    def __init__(self, n_experts: int, rate: float, random_state: Any) -> None:
        super().__init__(n_experts)
        self._rate = rate
        self._rng = np.random.default_rng(None if random_state is None else as_seed(random_state))
        # Drawn ahead, so that `update` scores the very prediction that `predict` gave.
        self._next_draw = self._rng.random()

    def predict(self, advice: Any) -> Any:
        table = as_table(advice, self.n_experts, "advice", one_row=True)
        return table.item(_kernels.drawn_expert(self._ledger.weights, self._next_draw))

    def _draws(self, n_rounds: int) -> Floats:
        draws = np.append(self._next_draw, self._rng.random(n_rounds))
        self._next_draw = float(draws[-1])
        return draws

    def _on_advice(self, advice: Array, outcomes: Array) -> None:
        draws = self._draws(len(advice))
        _kernels.hedge_on_advice(self._ledger, self._rate, advice, outcomes, draws)

    def _on_losses(self, losses: Array) -> None:
        _kernels.hedge_on_losses(self._ledger, self._rate, losses, self._draws(len(losses)))


class RandomizedWeightedMajority(_Follower):
    """Follows one of `n_experts` experts, drawn by weight from the seed `random_state`.

    Each weight is `shrink` to the power of the expert's loss.

    Examples:
        >>> loss = online.RandomizedWeightedMajority(2, random_state=0).run(X > 0, y > 0).loss
    """

    name = "Randomized Weighted Majority"

    def __init__(self, n_experts: int, shrink: float = 0.5, *, random_state: Any = None) -> None:
        self.shrink = check_positive("shrink", shrink, below=1)
        super().__init__(n_experts, -math.log(self.shrink), random_state)

    def _bound(self) -> Any:
        return bounds.randomized_majority_loss(self.best_loss, self.n_experts, self.shrink)


class Hedge(_Follower):
    """Exponential weights at a fixed `learning_rate`, by default the best for `horizon` rounds.

    The bound holds after any number of rounds, but is loose far from the horizon. The other
    arguments are those of `RandomizedWeightedMajority`.

    Examples:
        >>> weights = online.Hedge(3, horizon=100).update(losses=[0.2, 0.9, 0.5]).weights
    """

    name = "Hedge"

    def __init__(
        self,
        n_experts: int,
        learning_rate: float | None = None,
        *,
        horizon: int = 1_000,
        random_state: Any = None,
    ) -> None:
        super().__init__(n_experts, 0.0, random_state)
        if learning_rate is None:
            rounds = check_positive("horizon", horizon)
            learning_rate = math.sqrt(8 * math.log(max(2, self.n_experts)) / rounds)
        self._rate = self.learning_rate = check_positive("learning_rate", learning_rate)

    def _bound(self) -> Any:
        return self.best_loss + bounds.hedge_regret(self.n_experts, self.rounds, self._rate)


class AdaHedge(_Follower):
    """Exponential weights that tune their own rate, so that no horizon is needed.

    The arguments are those of `RandomizedWeightedMajority`.

    Examples:
        >>> learner = online.AdaHedge(2, random_state=0).run(X > 0, y > 0)
        >>> learner.best_loss < learner.loss <= learner.bound
        True
    """

    name = "AdaHedge"

    def __init__(self, n_experts: int, *, random_state: Any = None) -> None:
        super().__init__(n_experts, _kernels.SELF_TUNED, random_state)

    def _bound(self) -> Any:
        return self.best_loss + bounds.adahedge_regret(self.best_loss, self.n_experts, self.rounds)
