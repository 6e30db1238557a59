"""The network while it trains, with batch norm and a whitened stem, and its optimiser."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from genbound.nn.convnet.model import Design, Features, assembled
from genbound.nn.convnet.winograd import convolve

_VARIANCE_FLOOR = 1e-5
_WHITENING_FLOOR = 0.01
_NOISE_BESIDE_IDENTITY = 0.3

_MOMENTUM = 0.8
_KERNEL_TRAVEL = 3.0
"""The kernels' peak rate, as a share of their norm, times the square root of the steps."""
_BIAS_RATE, _HEAD_RATE = 0.02, 0.003
_ADAM_DECAYS = (0.9, 0.99)
_WARM_UP = 0.03

# Muon's quintic, which pushes every singular value towards 1.
_QUINTIC = (3.4445, -4.775, 2.0315)
_ITERATIONS = 3


class Stage(nn.Module):
    """A kernel, and what follows it: pooling, batch norm without a scale, and ReLU."""

    mean: Tensor
    variance: Tensor

    def __init__(self, kernel: Tensor, pool: bool, statistics_rate: float) -> None:
        super().__init__()
        self.pool, self.statistics_rate = pool, statistics_rate
        self.kernel = nn.Parameter(kernel)
        self.bias = nn.Parameter(torch.zeros(len(kernel)))
        self.register_buffer("mean", torch.zeros(len(kernel)))
        self.register_buffer("variance", torch.ones(len(kernel)))

    def activate(self, maps: Tensor) -> Tensor:
        """`maps` is height × width × rows × channels, as is the result."""
        n_rows, channels = maps.shape[2:]
        if self.pool:
            stacked = maps.flatten(2)[None].permute(0, 3, 1, 2)
            maps = functional.max_pool2d(stacked, 2, ceil_mode=True).permute(0, 2, 3, 1).squeeze(0)
        normal = functional.batch_norm(
            maps.reshape(-1, channels),
            self.mean,
            self.variance,
            bias=self.bias,
            training=self.training and maps.numel() > channels,
            momentum=self.statistics_rate,
            eps=_VARIANCE_FLOOR,
        )
        return normal.relu_().view(*maps.shape[:2], n_rows, channels)


class Trainee(nn.Module):
    """Takes the output of `views`. The stem's whitening is fitted to the images in `sample`."""

    whitening: Tensor

    def __init__(
        self, design: Design, sample: Tensor, steps: int, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.design = design
        self.register_buffer("whitening", _whitening(self._patches(sample).flatten(0, 2)))
        kernels = [torch.randn(design.widths[0], len(self.whitening), generator=generator)]
        for before, width in zip(design.widths, design.widths[1:], strict=False):
            kernels.append(_near_identity(before, width, generator))
        # Batch norm must forget its early statistics even in a short run.
        rate = min(max(10 / steps, 0.05), 1.0)
        self.stages = [Stage(*pair, rate) for pair in zip(kernels, design.pools, strict=True)]
        self.listed = nn.ModuleList(self.stages)
        self.head = nn.Parameter(torch.zeros(design.n_classes, design.widths[-1]))

    def forward(self, pixels: Tensor) -> Tensor:
        stem, *others = self.stages
        maps = stem.activate(self._patches(pixels) @ (stem.kernel @ self.whitening).T)
        for stage in others:
            maps = stage.activate(convolve(maps, stage.kernel))
        return maps.amax((0, 1)) @ self.head.T

    @torch.no_grad()
    def finished(self) -> nn.Sequential:
        """The same function in standard layers, with batch norm and whitening folded in."""
        with torch.device("meta"):
            layers = Features(self.design).layers.named_children()
        convolutions = [(name, layer) for name, layer in layers if isinstance(layer, nn.Conv2d)]
        weights = {"1.weight": self.head.clone(), "1.bias": self.head.new_zeros(len(self.head))}
        for stage, (name, layer) in zip(self.stages, convolutions, strict=True):
            kernel = stage.kernel @ self.whitening if stage is self.stages[0] else stage.kernel
            # A positive scale passes through max pooling.
            scale = (stage.variance + _VARIANCE_FLOOR).rsqrt()
            scaled = scale[:, None] * kernel.flatten(1)
            weights[f"0.layers.{name}.weight"] = scaled.view(layer.weight.shape)
            weights[f"0.layers.{name}.bias"] = stage.bias - scale * stage.mean
        return assembled(self.design, weights)

    def _patches(self, pixels: Tensor) -> Tensor:
        patch, stride = self.design.patch, self.design.stride
        patches = pixels.float().unfold(2, patch, stride).unfold(3, patch, stride)
        return patches.permute(2, 3, 0, 1, 4, 5).flatten(3)


def _whitening(patches: Tensor) -> Tensor:
    """Decorrelates a patch's pixels, so that faint textures train as fast as edges."""
    centred = (patches - patches.mean(0)).double()
    variances, axes = torch.linalg.eigh(centred.T @ centred / len(centred))
    floor = _WHITENING_FLOOR * float(variances.mean()) or 1.0
    return (axes * (variances + floor).rsqrt()).T.float().contiguous()


def _near_identity(before: int, width: int, generator: torch.Generator) -> Tensor:
    kernel = torch.randn(width, before, 3, 3, generator=generator) / (9 * before) ** 0.5
    kept = torch.arange(min(before, width))
    kernel[kept] *= _NOISE_BESIDE_IDENTITY
    kernel[kept, kept, 1, 1] += 1
    return kernel


class Optimiser:
    """Muon for the kernels and Adam for the rest, with all of its state in named tensors."""

    def __init__(self, trainee: Trainee, steps: int) -> None:
        self._steps = steps
        self._others = {stage.bias: _BIAS_RATE for stage in trainee.stages}
        self._others[trainee.head] = _HEAD_RATE
        # A kernel's momentum, or another weight's two moments.
        self.kept = {stage.kernel: torch.zeros_like(stage.kernel) for stage in trainee.stages}
        self.kept |= {weight: weight.new_zeros(2, *weight.shape) for weight in self._others}

    def step(self, loss: Tensor, done: int) -> None:
        """The rates rise briefly and then fall in a line to zero."""
        slopes = torch.autograd.grad(loss, list(self.kept))
        share = min((done + 1) / (_WARM_UP * self._steps), 1 - done / self._steps)
        with torch.no_grad():
            for (weight, kept), slope in zip(self.kept.items(), slopes, strict=True):
                if weight in self._others:
                    _adam(weight, kept, slope, share * self._others[weight], done + 1)
                else:
                    _muon(weight, kept, slope, share * _KERNEL_TRAVEL / self._steps**0.5)


def _muon(kernel: Tensor, momentum: Tensor, slope: Tensor, rate: float) -> None:
    """Batch norm ignores a kernel's norm, so holding that fixed does the work of weight decay."""
    slope = slope.contiguous()
    momentum.mul_(_MOMENTUM).add_(slope)
    direction = orthogonalised(slope.add(momentum, alpha=_MOMENTUM).flatten(1))
    kernel.mul_(min(direction.shape) ** 0.5 / kernel.norm())
    kernel.sub_(direction.reshape(kernel.shape), alpha=rate)


def _adam(weight: Tensor, moments: Tensor, slope: Tensor, rate: float, step: int) -> None:
    (mean, square), (first, second) = moments, _ADAM_DECAYS
    mean.lerp_(slope, 1 - first)
    square.lerp_(slope.square(), 1 - second)
    spread = (square / (1 - second**step)).sqrt_().add_(1e-8)
    weight.addcdiv_(mean, spread, value=-rate / (1 - first**step))


def orthogonalised(matrix: Tensor) -> Tensor:
    """`matrix` with all but its least singular values near 1.

    The Newton–Schulz steps run on the Gram matrix, which is a ninth of a kernel's size.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-30)
    gram = matrix @ matrix.T
    size = gram.norm() + 1e-30
    gram, identity = gram / size, torch.eye(len(gram), device=gram.device)
    (constant, linear, square), product = _QUINTIC, identity
    for iteration in range(_ITERATIONS):
        factor = torch.addmm(constant * identity + linear * gram, gram, gram, alpha=square)
        product = factor @ product if iteration else factor
        if iteration + 1 < _ITERATIONS:
            gram = factor @ gram @ factor
    return (product / size.sqrt()) @ matrix
