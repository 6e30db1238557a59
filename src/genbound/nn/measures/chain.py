"""A graph rewritten as a plain chain: a matrix without a bias, an activation, and so on.

A value that skips a layer is carried through it by an identity block, and a bias is a weight on a
constant feature. Only the norms of the chain's matrices are formed. METHOD.md shows
that the chain computes the network's function, and that these norms are upper bounds.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from genbound.nn.measures.graph import Activation, Graph, MaxPool, Wiring, readers
from genbound.nn.measures.layers import PAD, Layer

_IDENTITY = 1.0


@dataclass(frozen=True)
class Chain:
    spectral_norms: list[float]
    frobenius_norms: list[float]
    distances: list[float]
    """Each matrix's (2,1) distance from its reference."""
    width: int
    slopes: int
    """How many different activations it uses, if all are ReLUs, leaky ones or the identity."""


class _Block(NamedTuple):
    """Upper bounds on the norms of a linear map from one group of units."""

    spectral: float
    frobenius: float
    distance: float = 0.0
    layers: int = 0
    """How many layers with weights it is the sum of."""

    def plus(self, other: "_Block") -> "_Block":
        return _Block._make(a + b for a, b in zip(self, other, strict=True))


@dataclass(eq=False)
class _Units:
    """A group of units: rows of the matrix at `level`, and the activation that follows them."""

    rows: int
    size: int
    slope: float | None
    level: int = 0
    blocks: "_Form" = field(default_factory=dict)
    last_read: int = 0


_Form = dict[_Units, _Block]
"""A step's value, as a sum of linear maps of groups of units."""


def as_chain(graph: Graph, constant: float, *, pools_as_relus: bool = False) -> Chain:
    """Each matrix's reference is from the graph's initial layers, or else is zero.

    With `pools_as_relus` every activation is a function of one unit, and the chain is longer.
    """
    one, inputs = _Units(1, 1, 0.0), _Units(graph.steps[0].size, graph.steps[0].size, _IDENTITY)
    groups, counts = [one, inputs], readers(graph.steps)
    forms = {graph.steps[0]: _itself(inputs, 1.0)}

    def units_on(form: _Form, rows: int, size: int, slope: float | None) -> _Units:
        level = 1 + max(source.level for source in form)
        for source in form:
            source.last_read = max(source.last_read, level)
        groups.append(_Units(rows, size, slope, level, form))
        return groups[-1]

    for step in graph.steps[1:]:
        operation, read = step.operation, step.reads[0]
        form = forms[read]
        if isinstance(operation, Layer):
            if len(form) > 1 or any(block.layers for block in form.values()):
                forms[read] = _itself(units_on(form, read.size, read.size, _IDENTITY), 1.0)
            ((source, before),) = forms[read].items()
            norms, gain = graph.norms[step], before.spectral
            from_initial = norms.norm_2_1_from_initial
            distance = norms.norm_2_1 if from_initial is None else from_initial
            sizes = gain * norms.spectral_bound, gain * norms.frobenius, gain * distance
            form = {source: _Block(*sizes, layers=1)}
            if operation.bias is not None:
                moved = operation.less(graph.initial[step]) if graph.initial else operation
                length = operation.bias_norm(2) / constant
                form[one] = _Block(length, length, moved.bias_norm(1) / constant, layers=1)
        elif isinstance(operation, Wiring):
            form = _mapped(form, operation.gain, operation.column_sum)
        elif isinstance(operation, MaxPool) and pools_as_relus:
            form = _mapped(form, operation.gain, operation.gain**2)
            for played in range(1, operation.rounds + 1):
                matches = step.size * math.ceil(operation.window / 2**played)
                leads = units_on(_mapped(form, math.sqrt(2), 1.0), matches, matches, 0.0)
                form = form | _itself(leads, 1.0)
        elif isinstance(operation, Activation):
            # A max pool and its neighbour make one activation, with no matrix between them.
            kinds = {type(operation), type(read.operation)}
            if kinds - {Activation} == {MaxPool} and not pools_as_relus and counts[read] == 1:
                ((units, before),) = form.items()
                units.size, units.slope, gain = step.size, None, before.spectral * operation.gain
            else:
                units = units_on(form, read.size, step.size, operation.slope)
                gain = operation.gain
            form = _itself(units, gain)
        else:
            other = forms[step.reads[1]]
            form = form | other | {s: form[s].plus(other[s]) for s in form if s in other}
        forms[step] = form
    last = graph.steps[-1]
    return _matrices(groups, units_on(forms[last], last.size, last.size, None).level)


def _mapped(form: _Form, gain: float, column_sum: float) -> _Form:
    """Followed by a fixed matrix with this operator norm and this largest column sum."""
    return {
        s: _Block(b.spectral * gain, b.frobenius * gain, b.distance * column_sum, b.layers)
        for s, b in form.items()
    }


def _itself(units: _Units, gain: float) -> _Form:
    return {units: _Block(gain, gain * math.sqrt(units.size))}


def _matrices(groups: list[_Units], depth: int) -> Chain:
    spectral, frobenius, distances, width = [], [], [], 1
    slopes = {group.slope for group in groups if 0 < group.level < depth}
    for level in range(1, depth + 1):
        sources = [group for group in groups if group.level < level <= group.last_read]
        made = [group for group in groups if group.level == level]
        carried = [group for group in sources if group.last_read > level]
        # Any ReLU carries a value that is never negative; other values need the identity.
        slopes |= {_IDENTITY for group in carried if group.slope != 0}
        rows = [group.blocks for group in made] + [_itself(group, 1.0) for group in carried]
        table = [[row[s].spectral if s in row else 0.0 for s in sources] for row in rows]
        blocks = [block for row in rows for block in row.values()]
        spectral.append(float(np.linalg.norm(table, 2)) * (1 + PAD))
        frobenius.append(math.hypot(*(block.frobenius for block in blocks)) * (1 + PAD))
        distances.append(sum(block.distance for block in blocks) * (1 + PAD))
        height = sum(group.rows for group in made) + sum(group.size for group in carried)
        width = max(width, height, sum(group.size for group in sources))
    return Chain(spectral, frobenius, distances, width, max(len(slopes), 1))
