import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp, softmax

from genbound import InputError
from genbound.online import AdaHedge, Hedge, RandomizedWeightedMajority, WeightedMajority

FOLLOWERS = [partial(k, random_state=1) for k in (RandomizedWeightedMajority, Hedge, AdaHedge)]
ALL = [WeightedMajority, *FOLLOWERS]


def game(rounds=600, experts=19, classes=3, seed=0):
    rng = np.random.default_rng(seed)
    outcomes = rng.integers(classes, size=rounds)
    honest = rng.random((rounds, experts)) < np.linspace(0, 0.1, experts)
    return np.where(honest, outcomes[:, None], rng.integers(classes, size=honest.shape)), outcomes


@pytest.mark.parametrize("make", ALL)
def test_the_batch_equals_the_stream(make):
    advice, outcomes = game()
    stream, wrong = make(19), 0
    for said, outcome in zip(advice, outcomes, strict=True):
        wrong += stream.predict(said) != outcome
        stream.update(said, outcome)
    batch = make(19).run(advice[:77], outcomes[:77]).run(advice[77:], outcomes[77:])
    assert batch.to_dict() == stream.to_dict()
    assert np.array_equal(batch.weights, stream.weights)
    assert batch.mistakes == wrong
    assert batch.best_loss < batch.loss <= batch.bound


@pytest.mark.parametrize("make", ALL)
def test_text_labels_and_gaps_play_as_numbers_do(make):
    advice, outcomes = game(200)
    names = np.array(["sun", "rain", None], object)
    outcomes %= 2
    by_name = make(19).run(pd.DataFrame(names[advice]), pd.Series(names[outcomes]))
    by_number = make(19).run(np.where(advice == 2, np.nan, advice), outcomes)
    assert by_name.to_dict() == by_number.to_dict()
    assert by_name.expert_losses.tolist() == (advice != outcomes[:, None]).sum(axis=0).tolist()


@pytest.mark.parametrize("shrink", [0.5, 0.9])
def test_weighted_majority_against_the_textbook(shrink):
    advice, outcomes = game()
    totals, mistakes = np.zeros(19), 0
    for said, outcome in zip(advice, outcomes, strict=True):
        support = np.bincount(said, shrink ** (totals - totals.min()))
        mistakes += said[support[said].argmax()] != outcome
        totals += said != outcome
    assert WeightedMajority(19, shrink).run(advice, outcomes).mistakes == mistakes


@pytest.mark.parametrize("rate", [0.01, 0.7, 30])
def test_hedge_against_the_textbook(rate):
    losses = np.random.default_rng(0).random((300, 7))
    weights = softmax(-rate * (losses.cumsum(axis=0) - losses), axis=1)
    expected = pytest.approx((weights * losses).sum(), rel=1e-11)
    assert Hedge(7, rate).run(losses=losses).loss == expected
    assert RandomizedWeightedMajority(7, math.exp(-rate)).run(losses=losses).loss == expected


@pytest.mark.parametrize("rounded", [False, True])
def test_adahedge_against_the_textbook(rounded):
    losses = np.random.default_rng(0).random((300, 7))
    losses = losses.round() if rounded else losses
    totals, gap, loss = np.zeros(7), 0.0, 0.0
    for row in losses:
        if gap:
            rate = math.log(7) / gap
            weights = softmax(-rate * totals)
            mixed = -logsumexp(-rate * row, b=weights) / rate
        else:
            weights = (totals == totals.min()) / np.sum(totals == totals.min())
            mixed = (totals + row).min() - totals.min()
        totals, gap, loss = totals + row, gap + weights @ row - mixed, loss + weights @ row
    assert AdaHedge(7).run(losses=losses).loss == pytest.approx(loss, rel=1e-10)


def test_an_adversary_doubles_the_deterministic_rule_and_not_the_randomized_one():
    rule, outcomes = WeightedMajority(2, 0.9), []
    for _ in range(2000):
        outcomes.append(1 - rule.predict([0, 1]))
        rule.update([0, 1], outcomes[-1])
    assert rule.mistakes == 2 * rule.best_loss == 2000 <= rule.bound
    drawn = RandomizedWeightedMajority(2, 0.9, random_state=0).run([[0, 1]] * 2000, outcomes)
    assert drawn.best_loss == 1000
    assert drawn.loss <= drawn.bound < 1100
    assert drawn.mistakes < 1100


@pytest.mark.parametrize("make", ALL)
def test_an_expert_comes_back_from_a_weight_below_the_smallest_float(make):
    learner = make(2).run([[0, 1]] * 9000, [0] * 3000 + [1] * 6000)
    assert learner.weights[1] > 0.99
    assert learner.loss <= learner.bound


@pytest.mark.parametrize("make", ALL)
def test_one_expert_and_no_rounds(make):
    assert make(1).bound == make(1).loss == 0
    learner = make(1).run([[0], [1], [1]], [0, 0, 0])
    assert learner.mistakes == learner.loss == 2 <= learner.bound


def test_a_vote_of_abstainers_is_a_mistake():
    learner = WeightedMajority(2)
    assert learner.predict([None, None]) is None
    assert learner.update([None, None], "sun").mistakes == 1


@pytest.mark.parametrize("make", ALL)
def test_the_certified_predictor_has_the_average_weights_of_a_fresh_shuffled_pass(make):
    advice, outcomes = game(150)
    used = make(19).run(advice, outcomes)
    found = used.certify(advice, outcomes, random_state=3)
    replay, weights = make(19), []
    order = found.certificate_.rows.split()[1]
    for row in order:
        weights.append(replay.weights)
        replay.update(advice[row], outcomes[row])
    np.testing.assert_allclose(found.weights, np.mean(weights, axis=0), rtol=1e-10)
    online_loss = np.sum(weights * (advice != outcomes[:, None])[order]) / 150
    assert found.certificate_.empirical_risk == pytest.approx(online_loss)
    assert found.certificate_.predictor == "randomized"
    assert used.rounds == 150


def test_the_vote_pays_a_factor_of_two():
    advice, outcomes = game()
    advice[:, 4] = outcomes
    drawn, vote = (AdaHedge(19).certify(advice, outcomes, randomized=r) for r in (True, False))
    assert vote.certificate_.risk_bound == 2 * drawn.certificate_.risk_bound < 0.1
    assert vote.certificate_.predictor == "deterministic"
    assert np.array_equal(vote.predict(advice), outcomes)
    followed = drawn.predict(np.tile(np.arange(19), (20_000, 1)), random_state=0)
    np.testing.assert_allclose(np.bincount(followed, minlength=19) / 2e4, drawn.weights, atol=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Hedge(0), "n_experts"),
        (lambda: Hedge(2, -1), "learning_rate"),
        (lambda: WeightedMajority(2, 1), "shrink"),
        (lambda: Hedge(2).update([0, 1, 1], 1), "each of the 2 experts"),
        (lambda: Hedge(2).update([0, 1]), "with its outcome"),
        (lambda: Hedge(2).update([0, 1], np.nan), "outcome is missing"),
        (lambda: Hedge(2).update([0.2, 0.9], 1), "probabilities"),
        (lambda: Hedge(2).update(losses=[0, 2]), "from 0 to 1"),
        (lambda: Hedge(2).update(losses=[0, np.nan]), "from 0 to 1"),
        (lambda: Hedge(2).run([[0, 1], [0]], [0, 0]), "differ in length"),
        (lambda: Hedge(2).run([[0, 1]], [0, 0]), "one label for each"),
        (lambda: WeightedMajority(2).update(losses=[0, 1]), "votes on labels"),
        (lambda: Hedge(2).certify([[0, 1]], [0], delta=2), "delta"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(InputError, match=message):
        call()
