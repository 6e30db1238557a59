import itertools
import math

import pytest

torch = pytest.importorskip("torch")

from genbound.nn.head.features import Features  # noqa: E402
from genbound.nn.head.learner import Contest  # noqa: E402
from genbound.nn.head.model import OPTIONS, Draw  # noqa: E402
from genbound.nn.head.posterior import best_shape, margin_variances, project  # noqa: E402
from genbound.nn.head.prior import MOST_NOTCHES, price  # noqa: E402
from genbound.nn.head.training import Risk  # noqa: E402

ROWS, WIDTH, CLASSES = 40, 7, 3
RESTING = torch.zeros(2)


@pytest.fixture(scope="module")
def small():
    """Rows, a shape fitted to them, and its square root as one dense matrix."""
    generator = torch.Generator().manual_seed(0)
    X, mean = (torch.randn(size, generator=generator) for size in [(ROWS, WIDTH), (WIDTH, CLASSES)])
    codes = torch.arange(ROWS) % CLASSES
    stiffness = torch.rand(ROWS, CLASSES, generator=generator).scatter(1, codes[:, None], 0)
    seen = project(X, torch.ones(WIDTH), stiffness, torch.eye(WIDTH, 5))
    shape = best_shape(seen, codes, stiffness, 3)
    root = shape.stretch(torch.eye(WIDTH * CLASSES).view(-1, WIDTH, CLASSES)).flatten(1).T
    return Contest(X, codes, mean, shape, 1.0), seen, root.double()


def drawn(contest, seed, picks):
    return Draw.of(RESTING, seed, picks, contest.mean, contest.shape)


def gaussians(mean, root):
    normal = torch.distributions.MultivariateNormal
    flat = mean.flatten().double()
    return normal(flat, root @ root.T), normal(0 * flat, torch.eye(len(flat)).double())


@pytest.mark.parametrize("picks", [[0], [3, 15, 7]])
def test_the_log_ratio_is_that_of_the_two_densities(small, picks):
    contest, _, root = small
    posterior, prior = gaussians(contest.mean, root)
    point, ratio = drawn(contest, 5, picks).replayed
    exact = posterior.log_prob(point.flatten()) - prior.log_prob(point.flatten())
    assert ratio == pytest.approx(float(exact), abs=1e-4)


def test_any_fixed_picks_give_a_draw_from_the_posterior(small):
    contest, _, root = small
    draws = [drawn(contest, seed, [2, 2, 9]).replayed[0] for seed in range(300)]
    noise = torch.linalg.solve(root, (torch.stack(draws) - contest.mean).flatten(1).T)
    assert float(noise.mean().abs()) < 0.05
    assert float(noise.var()) == pytest.approx(1, abs=0.06)


def test_every_way_of_picking_is_paid_for(small):
    assert drawn(small[0], 0, [0, 0, 0]).grid_size == price(RESTING) * OPTIONS**3


def test_the_search_finds_the_best_single_part_and_improves_on_several(small):
    contest = small[0]

    def cost(picks):
        point, ratio = drawn(contest, 1, picks).replayed
        return ratio + int(((contest.features @ point.float()).argmax(1) != contest.codes).sum())

    singles = [cost([pick]) for pick in range(OPTIONS)]
    assert cost(contest.search(1, 1)) == min(singles)
    assert cost(contest.search(1, 6)) < min(singles)


def test_the_shapes_shortcuts_agree_with_its_dense_covariance(small):
    contest, seen, root = small
    shape, covariance = contest.shape, (root @ root.T).float()
    divergence = torch.distributions.kl_divergence(*gaussians(0 * contest.mean, root))
    assert shape.divergence() == pytest.approx(float(divergence), abs=1e-4)
    expected = covariance @ contest.mean.flatten()
    assert torch.allclose(shape.times(contest.mean).flatten(), expected, atol=1e-5)
    expected = (1 - covariance.diagonal()).view(WIDTH, CLASSES).sum(1)
    assert torch.allclose(shape.freedom(), expected, atol=1e-5)
    variances = margin_variances(seen, contest.codes, shape)
    for row, step in itertools.product(range(5), (1, 2)):
        own = int(contest.codes[row])
        rival = (own + step) % CLASSES
        sides = torch.eye(CLASSES)[own] - torch.eye(CLASSES)[rival]
        margin = torch.outer(contest.features[row], sides).flatten()
        assert float(variances[row, rival]) == pytest.approx(
            float(margin @ covariance @ margin), rel=1e-3
        )


@pytest.mark.parametrize("sharpness", [0.05, 1])
def test_the_risks_gradient_is_its_slope(small, sharpness):
    contest = small[0]
    scores = (contest.features @ contest.mean).double()
    risk = Risk(contest.codes, torch.full_like(scores, 3), sharpness, 2)
    step = 1e-6 * scores.flip(0)
    rise = risk.cost(scores + step)[0] - risk.cost(scores - step)[0]
    assert rise / 2 == pytest.approx(float((risk.cost(scores)[1] * step).sum()), rel=1e-4)


def test_the_weights_of_the_menu_sum_to_at_most_one():
    settings = itertools.product(range(-MOST_NOTCHES, MOST_NOTCHES + 1), repeat=2)
    assert 0.9 < math.fsum(1 / price(torch.tensor(notches)) for notches in settings) <= 1


def test_an_images_features_do_not_depend_on_the_other_images(stripes):
    pixels, features = stripes(70, (3, 12, 40))[0], Features((3, 12, 40))
    assert torch.allclose(features(pixels[5:6]), features(pixels)[5:6], atol=1e-5)


def test_mirroring_negates_exactly_the_features_called_odd(stripes):
    pixels, features = stripes(6, (1, 12, 17), 5)[0], Features((1, 12, 17))
    odd = torch.cat([spectrum.kinds()[:, 1] for spectrum, _ in features.families])
    assert torch.allclose(features(pixels.flip(3)), features(pixels) * (1 - 2 * odd), atol=1e-4)
