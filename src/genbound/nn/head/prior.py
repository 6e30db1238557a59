"""The menu of priors: independent Gaussian weights, with a scale for each kind of feature.

Maps over an image are pooled and written in cosines, so that each coefficient has a kind.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

STEP = math.log(2) / 2
"""One notch multiplies a prior's standard deviation by e^STEP."""
MOST_NOTCHES = 16

_SHARED_RESTING = (-0.6, 0.1, -0.9, 0.25, -0.5, 0.4)


@dataclass(frozen=True)
class Menu:
    """A prior is a whole number of notches on each dial. Nothing here depends on any row."""

    resting: Tensor
    """The logarithm of each feature's scale while every dial is at zero."""
    dials: Tensor
    """Features × dials: how strongly each dial acts on the logarithm of each feature's scale."""

    def scales(self, notches: Tensor) -> Tensor:
        return torch.exp(self.resting + STEP * self.dials @ notches.to(self.dials))

    def turned(self, notches: Tensor, signal: Tensor, freedom: Tensor, whole: bool) -> Tensor:
        """Notches that lower the bound, given what each feature's weights do at `notches`.

        `signal` is the squared norm of a feature's mean weights and `freedom` is how many of them
        the rows determine. With a feature's log scale raised by u, the cost in nats is modelled as
        signal·e^(−2u)/2 + freedom·u, whose minimum is MacKay's update. A factor common to all
        scales changes no prediction, so it is minimised out and costs nothing.
        """
        notches, signal = notches.clone(), signal + 1e-12
        moves = torch.arange(-3, 3.1, 1 if whole else 0.25, device=signal.device)
        for dial in [*range(len(notches))] * 2:
            tried = (notches[dial].round() if whole else notches[dial]) + moves
            tried = tried.clamp(-MOST_NOTCHES, MOST_NOTCHES)
            raised = STEP * (tried - notches[dial])[:, None] * self.dials[:, dial]
            shrunk = signal * torch.exp(-2 * raised)
            costs = freedom.sum() / 2 * shrunk.sum(1).log() + raised @ freedom
            best = (costs + math.log(2) * tried.abs()).argmin()
            notches[dial], signal = tried[best], shrunk[best]
        if whole:
            raised = -STEP * self.dials @ notches
            change = (signal * torch.exp(-2 * raised)).sum() / signal.sum()
            loss = float(freedom.sum() / 2 * change.log() + raised @ freedom)
            # The model keeps the shape of the posterior, and so sees about half of the loss.
            if 2 * loss < math.log(price(notches) / 2):
                return torch.zeros_like(notches)
        return notches


def price(notches: Tensor) -> int:
    """The reciprocal of this prior's weight.

    Half of the weight is on the prior with every dial at rest. In the other half, a dial at k
    weighs 2^−|k|/3, which sums to 1.
    """
    turns = round(float(notches.abs().sum()))
    return int(2 * 3 ** len(notches) * 2**turns) if turns else 2


@cache
def _windows(size: int, count: int, width: float, device: torch.device) -> Tensor:
    """`count` Gaussian windows that tile `size` pixels, each `width` tiles in deviation."""
    tile = size / count
    centres = (torch.arange(count, dtype=torch.float64) + 0.5) * tile - 0.5
    windows = torch.softmax(
        -(((torch.arange(size) - centres[:, None]) / (width * tile)) ** 2) / 2, 1
    )
    # Far tails would be denormal numbers, which are slow.
    return windows.where(windows > 1e-5, 0).to(device, torch.float32)


def pooled(maps: Tensor, grid: tuple[int, ...], widths: tuple[float, float]) -> Tensor:
    down = _windows(maps.shape[-2], grid[0], widths[0], maps.device)
    across = _windows(maps.shape[-1], grid[1], widths[1], maps.device)
    return down @ (maps @ across.T)


def blurred(maps: Tensor, down: float, across: float) -> Tensor:
    return pooled(maps, maps.shape[-2:], (down, across))


@dataclass(frozen=True)
class Spectrum:
    """An orthonormal basis for maps of the shape rings × directions × rows × columns.

    A ring is one detector turned in equal steps from the vertical, and is written in sines and
    cosines of the direction. Mirroring the image then keeps or negates each coefficient.
    """

    rings: int
    directions: int
    grid: tuple[int, ...]
    most_waves: int
    """How many of the lowest spatial frequencies are kept."""

    def __call__(self, maps: Tensor) -> Tensor:
        """Each image's coefficients, scaled to length 1."""
        waves = _waves(self.grid, self.most_waves)[0].to(maps.device)
        values = (maps.flatten(-2) @ waves).view(-1, self.directions, waves.shape[1])
        if self.directions > 1:
            values = _turns(self.directions).to(maps.device) @ values
        return torch.nn.functional.normalize(values.view(len(maps), -1))

    def kinds(self) -> Tensor:
        """Coefficients × (order in the direction, odd under mirroring, frequency down, across)."""
        _, down, across = _waves(self.grid, self.most_waves)
        turn = torch.arange(self.directions)[:, None]
        odd = ((turn > 0) & (turn % 2 == 0)) ^ (across % 2 == 1)
        kinds = torch.stack(torch.broadcast_tensors((turn + 1) // 2, odd.long(), down, across), 2)
        return kinds.flatten(0, 1).repeat(self.rings, 1).float()


def menu_for(families: list[tuple[Spectrum, float]], n_learnt: int) -> Menu:
    """A dial for each family, which rests at the given log scale, and six that cut across them.

    The last `n_learnt` families are a backbone's, and have one more dial in common.
    """
    kinds = [spectrum.kinds() for spectrum, _ in families]
    family = torch.repeat_interleave(torch.tensor([len(some) for some in kinds]))
    order, odd, down, across = torch.cat(kinds).T
    shared = [odd, order.log1p(), down / 4, across / 4, down + across == 0, across == 0]
    # Only ratios of scales matter, so the first family needs no dial.
    groups = [family >= len(families) - n_learnt] if n_learnt else []
    groups += [family == i for i in range(1, len(families))]
    dials = torch.stack(groups + shared, 1).float()
    own = torch.tensor([scale for _, scale in families], dtype=torch.float32)[family]
    return Menu(own + dials[:, len(groups) :] @ torch.tensor(_SHARED_RESTING).float(), dials)


@cache
def _waves(grid: tuple[int, ...], most: int) -> tuple[Tensor, Tensor, Tensor]:
    down, across = torch.cartesian_prod(*map(torch.arange, grid)).T
    kept = (3 * down**2 + across**2 + 3.5 * (across % 2)).argsort(stable=True)[:most]
    return torch.kron(*map(_cosines, grid))[kept].T.float(), down[kept], across[kept]


def _cosines(size: int) -> Tensor:
    steps = torch.arange(size, dtype=torch.float64)
    return torch.nn.functional.normalize(torch.cos(math.pi * steps[:, None] * (steps + 0.5) / size))


@cache
def _turns(directions: int) -> Tensor:
    steps = torch.arange(directions, dtype=torch.float64)
    angles = 2 * math.pi * ((steps[:, None] + 1) // 2) * steps / directions
    is_sine = ((steps > 0) & (steps % 2 == 0))[:, None]
    return torch.nn.functional.normalize(angles.sin().where(is_sine, angles.cos())).float()
