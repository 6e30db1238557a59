import numpy as np
import pytest
from sklearn.datasets import load_digits

torch = pytest.importorskip("torch")

from genbound.core.errors import InputError  # noqa: E402
from genbound.core.progress import listening  # noqa: E402
from genbound.nn.checkpoints import Checkpoints  # noqa: E402
from genbound.nn.convnet import training  # noqa: E402
from genbound.nn.convnet.model import ConvNet  # noqa: E402
from genbound.nn.convnet.training import train_convnet  # noqa: E402
from genbound.nn.rows import Rows  # noqa: E402


@pytest.fixture(scope="module")
def digits():
    data = load_digits()
    rows = Rows(torch.tensor(data.images * 15).byte()[:, None], torch.tensor(data.target))
    return rows.take(np.random.default_rng(0).permutation(len(rows)))


@pytest.fixture(scope="module")
def trained(digits):
    return ConvNet(train_convnet(digits.X[:500], digits.y[:500], 10, seed=0, effort="low"))


def same_weights(first, second):
    return all(a.equal(b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def test_learns_digits_without_mirroring_them(trained, digits):
    assert trained.evidence(digits.take(slice(500, 1000)))["errors"] < 25
    assert not trained.to_state()["mirror"]
    assert not trained.network.training
    assert type(trained.network[-1]) is torch.nn.Linear


def test_a_row_scores_the_same_alone_and_as_floats(trained, digits):
    together = trained.scores(digits.X[:40])
    torch.testing.assert_close(trained.scores(digits.X[39:40].double()), together[39:])


@pytest.mark.parametrize(
    ("shape", "n_classes"), [((1, 1, 8, 8), 2), ((3, 3, 64, 9), 1000), ((4, 1, 17, 31), 2)]
)
def test_odd_shapes_and_blank_images_give_finite_scores(shape, n_classes):
    pixels = torch.full(shape, 255.0)
    network = train_convnet(pixels, torch.arange(shape[0]) % 2, n_classes, seed=0, effort="low")
    scores = network(pixels)
    assert scores.shape == (shape[0], n_classes)
    assert scores.isfinite().all()


def test_an_interrupted_run_ends_as_an_unbroken_one(digits, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_STEPS_BETWEEN_CHECKPOINTS", 10)
    monkeypatch.setattr(training, "mirroring_suits", lambda *_: True)
    steps = []

    def train(seed=3, **more):
        return train_convnet(digits.X[:130], digits.y[:130], 10, seed=seed, effort="low", **more)

    def interrupt(stage, done, total):
        steps.append(done)
        if len(steps) == 13:
            raise KeyboardInterrupt

    random_state = torch.get_rng_state()
    with listening(interrupt):
        with pytest.raises(KeyboardInterrupt):
            train(checkpoints=Checkpoints(tmp_path))
        resumed = train(checkpoints=Checkpoints(tmp_path))
    assert steps[12:14] == [13, 11]
    assert same_weights(resumed, train())
    assert not same_weights(resumed, train(seed=4))
    assert torch.get_rng_state().equal(random_state)


def test_a_saved_network_scores_the_same(trained, digits):
    weights = {name: weight.contiguous() for name, weight in trained.weights().items()}
    restored = ConvNet.from_saved(weights, trained.to_state(), None)
    assert restored.scores(digits.X[:20]).equal(trained.scores(digits.X[:20]))


@pytest.mark.parametrize(
    "damage",
    [
        {"widths": []},
        {"widths": [10**9] * 5},
        {"widths": [10**30] * 5},
        {"height": 4000},
        {"channels": 3},
        {"n_classes": 0},
        {"mirror": "yes"},
    ],
)
def test_a_damaged_state_is_refused(trained, damage):
    with pytest.raises(InputError, match="restore the original"):
        ConvNet.from_saved(trained.weights(), trained.to_state() | damage, None)
