import hashlib

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from genbound import InputError
from genbound.learners.fourier import CITY_BLOCK, GAUSSIAN, LAPLACE, MOST_WAVES, Waves

either_kernel = pytest.mark.parametrize("kernel", [GAUSSIAN, CITY_BLOCK])
POINTS = np.random.RandomState(0).standard_normal((200, 9)) / 5


@pytest.mark.parametrize(
    ("kernel", "metric", "most"), [(GAUSSIAN, "sqeuclidean", 1), (CITY_BLOCK, "cityblock", 1.5)]
)
def test_dot_products_are_close_to_the_kernel(kernel, metric, most):
    """Without its shortest waves, the L1 kernel is higher."""
    waves = Waves(kernel, 9, MOST_WAVES, 0)
    features = waves.features(POINTS)
    found = waves.similarities(features, features)
    exact = np.exp(-cdist(POINTS, POINTS, metric))
    assert ((exact - 0.03 < found) & (found < most * exact + 0.03)).all()
    np.testing.assert_array_equal(found, features.astype(float) @ features.T * waves.unit)


@either_kernel
def test_features_are_the_same_in_any_batch(kernel):
    waves, points = Waves(kernel, 9, 1000, 0), np.vstack([POINTS, np.full(9, 1e30)])
    singly = np.vstack([waves.features(point[None]) for point in points])
    np.testing.assert_array_equal(singly, waves.features(points))


@pytest.mark.parametrize(
    ("kernel", "digest"), [(GAUSSIAN, "b415fdc03292"), (CITY_BLOCK, "47eca55c9283")]
)
def test_a_seed_gives_the_features_that_saved_models_expect(kernel, digest):
    assert hashlib.sha256(Waves(kernel, 9, 500, 7).features(POINTS)).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    "damage", [{"kernel": LAPLACE}, {"n_waves": 0}, {"seed": -1}, {"n_inputs": 10**6}]
)
def test_damaged_waves_are_refused(damage):
    with pytest.raises(InputError, match="saved field"):
        Waves.from_state(Waves(GAUSSIAN, 9, 500, 0).to_state() | damage)
