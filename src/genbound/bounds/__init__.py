"""Generalization bounds as pure functions, with every constant explicit.

Scalars give a float and arrays broadcast. `genbound.bounds.catalog` lists every function.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    # The catalog is the one list of formulas. A type checker cannot read it, so it gets these.
    # ruff: noqa: F403
    from genbound.bounds.comparison import *
    from genbound.bounds.complexity import *
    from genbound.bounds.concentration import *
    from genbound.bounds.costs import *
    from genbound.bounds.derandomised import *
    from genbound.bounds.divergences import *
    from genbound.bounds.finite import *
    from genbound.bounds.growth import *
    from genbound.bounds.hammer import *
    from genbound.bounds.held_out import *
    from genbound.bounds.margins import *
    from genbound.bounds.networks import *
    from genbound.bounds.online import *
    from genbound.bounds.pac_bayes import *
    from genbound.bounds.planning import *
    from genbound.bounds.primitives import *
    from genbound.bounds.rademacher import *
    from genbound.bounds.resampling import *
    from genbound.bounds.sample_compression import *
    from genbound.bounds.sign_off import *
    from genbound.bounds.staged import *
    from genbound.bounds.vc import *
    from genbound.bounds.votes import *
else:
    from genbound.bounds.catalog import CATALOG as _CATALOG

    __all__ = sorted(_CATALOG)
    globals().update({name: entry.function for name, entry in _CATALOG.items()})
