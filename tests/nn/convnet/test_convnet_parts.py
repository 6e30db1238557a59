import pytest

torch = pytest.importorskip("torch")

from genbound.nn.convnet.model import Design  # noqa: E402
from genbound.nn.convnet.trainee import Trainee, orthogonalised  # noqa: E402
from genbound.nn.convnet.training import mirroring_suits, views  # noqa: E402
from genbound.nn.convnet.winograd import convolve  # noqa: E402


@pytest.fixture
def generator():
    return torch.Generator().manual_seed(0)


@pytest.mark.parametrize("height", range(1, 17))
def test_fast_convolution_and_its_gradients_match_the_direct_ones(height, generator):
    width = 1 + 7 * height % 16
    maps = torch.randn(height, width, 3, 5, generator=generator, requires_grad=True)
    kernel = torch.randn(4, 5, 3, 3, generator=generator, requires_grad=True)
    slope = torch.randn(height, width, 3, 4, generator=generator)
    direct = torch.conv2d(maps.permute(2, 3, 0, 1), kernel, padding=1).permute(2, 3, 0, 1)
    found, wanted = (
        (output, *torch.autograd.grad(output, (maps, kernel), slope))
        for output in (convolve(maps, kernel), direct)
    )
    for one, other in zip(found, wanted, strict=True):
        assert (one - other).norm() < 1e-3 * other.norm()


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 27, 13), (3, 33, 64)])
def test_the_finished_network_is_the_trained_function(shape, generator):
    pixels = torch.randint(256, (6, *shape), generator=generator)
    still = torch.zeros(6, dtype=torch.int64)
    seen = views(pixels, still, still, still.bool()).float()
    trainee = Trainee(Design(*shape, 3, (8, 8, 12, 12, 16), mirror=False), seen, 1, generator)
    with torch.no_grad():
        for weight in trainee.parameters():
            weight += 0.1 * torch.randn(weight.shape, generator=generator)
        trainee(seen)
        features, head = trainee.finished().cpu()
        wanted = trainee.eval()(seen)
        assert (head(features.layers(seen).amax((2, 3))) - wanted).norm() < 1e-3 * wanted.norm()


def test_views_move_and_mirror_each_image():
    images = torch.arange(12).view(2, 1, 2, 3)
    moves = torch.tensor([0, 1])
    seen = views(images, moves, moves, torch.tensor([True, False]))[:, 0, 1:-1, 1:-1]
    assert seen.tolist() == [[[2, 1, 0], [5, 4, 3]], [[10, 11, 11], [10, 11, 11]]]


@pytest.mark.parametrize(("direction_is_the_class", "suits"), [(True, False), (False, True)])
def test_mirroring_is_used_unless_it_changes_the_class(direction_is_the_class, suits, generator):
    shapes = torch.rand(40, 1, 8, 8, generator=generator).repeat(4, 1, 1, 1)
    turned = torch.rand(160, generator=generator) < 0.5
    pixels = torch.where(turned.view(-1, 1, 1, 1), shapes.flip(3), shapes)
    pixels += 0.2 * torch.rand(pixels.shape, generator=generator)
    codes = turned.long() if direction_is_the_class else torch.arange(160) % 40
    assert mirroring_suits(pixels, codes, generator) == suits


@pytest.mark.parametrize("shape", [(16, 144), (48, 9)])
def test_orthogonalising_evens_out_the_singular_values(shape, generator):
    matrix = 1e-9 * torch.randn(shape, generator=generator)
    values = torch.linalg.svdvals(orthogonalised(matrix))
    assert 0.6 < values.min() <= values.max() < 1.3
    assert not orthogonalised(torch.zeros(shape)).any()
