"""The picture of a margin distribution."""

from typing import Any

import numpy as np

from genbound.core.arrays import Floats

_MOST_STEPS = 2_000


def plot_cumulative(ordered: Floats, ax: Any, **style: Any) -> Any:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    last = len(ordered) - 1
    steps = ordered[np.linspace(0, last, min(len(ordered), _MOST_STEPS)).astype(np.intp)]
    levels = np.concatenate([[-1], steps, [1]])
    shares = np.searchsorted(ordered, levels, side="right") / len(ordered)
    ax.plot(levels, shares, **{"drawstyle": "steps-post", **style})
    ax.set(xlim=(-1.02, 1.02), ylim=(-0.02, 1.02), xlabel="margin θ")
    ax.set_ylabel("share of rows with a margin of at most θ")
    ax.grid(visible=True, alpha=0.3)
    if style.get("label"):
        ax.legend(loc="upper left")
    return ax
