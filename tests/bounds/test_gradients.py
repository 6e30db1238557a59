import numpy as np
import pytest

torch = pytest.importorskip("torch")

from genbound import InputError, bounds  # noqa: E402
from genbound.bounds.catalog import CATALOG  # noqa: E402
from tests.bounds.examples import example  # noqa: E402

FAMILIES = ("PAC-Bayes", "Divergences")
COUNTS_ERRORS = "occam_hammer"
SMOOTH = [n for n, e in CATALOG.items() if e.family.startswith(FAMILIES) and n != COUNTS_ERRORS]


def leaf(value, dtype=torch.float64):
    return torch.tensor(value, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("name", SMOOTH)
def test_a_tensor_gives_the_same_value_and_the_slope_of_finite_differences(name):
    function, given = CATALOG[name].function, example(name)
    free = [p.name for p in CATALOG[name].parameters if p.name in given and not p.accepts.whole]
    for argument in free:
        start = np.array(given[argument], float)
        found = function(**given | {argument: (tensor := leaf(start))})
        assert np.array_equal(found.detach().numpy(), function(**given))
        weights = np.arange(1.0, found.numel() + 1).reshape(found.shape)
        (found * torch.tensor(weights)).sum().backward()
        step = 1e-6 * start * np.cos(np.arange(start.size)).reshape(start.shape)
        up, down = (function(**given | {argument: start + way * step}) for way in (1, -1))
        change = np.sum(weights * (up - down)) / 2
        assert np.sum(tensor.grad.numpy() * step) == pytest.approx(change, 1e-3, 1e-13), argument


@pytest.mark.parametrize("inverse", [bounds.kl_upper, bounds.kl_lower])
def test_the_kl_inverse_has_finite_slopes_at_its_edges(inverse):
    risk, divergence = leaf([[0.0], [0.3], [1.0]]), leaf([0.0, 0.1, 50.0, np.inf])
    inverse(risk, divergence).sum().backward()
    assert risk.grad.isfinite().all()
    assert divergence.grad.isfinite().all()


def test_single_precision_is_read_exactly_and_the_result_is_not_rounded_back():
    risk = leaf(0.1, torch.float32)
    found = bounds.pac_bayes_kl(risk, 30, 1000, 0.05)
    assert found.dtype == torch.float64
    assert found.item() == bounds.pac_bayes_kl(risk.item(), 30, 1000, 0.05)
    assert bounds.kl_discrete(torch.linspace(0, 9, 5000).softmax(0)) > 0


def test_a_layer_of_any_shape_is_compared_with_one_prior():
    mean = leaf([[1.0, 2.0], [0.0, -1.0]])
    (found := bounds.kl_gaussian(mean, torch.full((2, 2), 0.5), 0, 0.5)).backward()
    assert found.item() == pytest.approx(6)
    assert mean.grad.allclose(mean / 0.5)


def test_tensors_are_checked_and_a_missing_gradient_is_named():
    with pytest.raises(InputError, match="risk must be between 0 and 1"):
        bounds.pac_bayes_kl(leaf(2.3), 1, 100, 0.05)
    with pytest.raises(InputError, match="holdout has no gradient"):
        bounds.holdout(leaf(3.0), 100, 0.05)
    assert bounds.holdout(torch.tensor(3), 100, 0.05) == bounds.holdout(3, 100, 0.05)


@pytest.mark.parametrize("name", CATALOG)
def test_no_formula_gives_a_wrong_slope_or_a_traceback(name):
    function, given = CATALOG[name].function, example(name)
    for p in CATALOG[name].parameters:
        if p.name in given and p.form == "number" and not p.accepts.whole:
            try:
                found = function(**given | {p.name: (tensor := leaf(given[p.name]))})
            except InputError as error:
                assert "no gradient" in str(error)  # noqa: PT017
                continue
            found.sum().backward()
            step = 1e-5 * given[p.name] * (1 if p.name == "loss_cap" else -1)
            change = np.sum(function(**given | {p.name: given[p.name] + step}) - function(**given))
            assert step * tensor.grad.item() == pytest.approx(change, 0.02, 1e-11), p.name


def test_lists_may_mix_numbers_and_tensors_of_any_shape():
    layers = [leaf([[1.0, 2.0]]), leaf([3.0])]
    assert bounds.kl_gaussian(layers, 1, 0, 1).item() == pytest.approx(7)
    assert bounds.gibbs_objective([leaf(0.1), 0.2], 3).item() == bounds.gibbs_objective(
        [0.1, 0.2], 3
    )


@pytest.mark.parametrize(("risk", "slope"), [(0, 1 / 0.75), (1, -4)])
def test_the_binary_kl_has_a_slope_at_a_risk_of_0_or_1(risk, slope):
    bounds.kl_bernoulli(risk, other := leaf(0.25)).backward()
    assert other.grad.item() == pytest.approx(slope)
