"""Numbers that a module reaches through a function, an object or a global are never free."""

import copy
import functools
import logging
import warnings
import weakref
from collections import deque

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

import torch
from sklearn.preprocessing import StandardScaler
from torch import nn

from genbound import InputError
from genbound.nn import certify_compressed, certify_trained, fit_stochastic, measure
from tests.nn.test_loose_state import ROUTES, TOKEN, X, Y, nudged

OUTSIDE = {"tensor": torch.ones(3), "array": np.ones(3, np.float32), "layer": nn.Linear(3, 3)}
OUTSIDE["matrix"] = np.ones((3, 8))
with warnings.catch_warnings(action="ignore"):
    OUTSIDE["traced"] = torch.jit.trace(nn.Linear(3, 3), X[:2])
EVERY_ROUTE = {**ROUTES, "afresh": lambda net: fit_stochastic(net, (X, Y), **TOKEN)}


class Branching(nn.Module):
    def __init__(self, branch=torch.relu):
        super().__init__()
        self.first, self.last, self.branch = nn.Linear(3, 3), nn.Linear(3, 3), branch

    def forward(self, x):
        return self.last(self.branch(self.first(x)))

    def again(self, x):
        return self.first(x)


def over_itself():
    net = Branching()
    net.branch = lambda x: net.first(x)
    return net


def by_default_argument():
    net = Branching()
    net.branch = lambda x, weight=net.first.weight: x @ weight
    return net


def by_weak_reference():
    net = Branching()
    first = weakref.ref(net.first)
    net.branch = lambda x: first()(x)
    return net


def hooked(register):
    net, adapter = Branching(), nn.Linear(3, 3)
    getattr(net.last, register)(lambda _, given, *__: adapter(given[0]))
    return net


def over(array):
    return Branching(lambda x: torch.tensor(x.detach().numpy() * array))


BORROWERS = {
    "a lambda over the module": over_itself,
    "a default argument": by_default_argument,
    "a weak reference": by_weak_reference,
    "a hook": lambda: hooked("register_forward_hook"),
    "a hook before": lambda: hooked("register_forward_pre_hook"),
    "a closure's array": lambda: over(np.ones(3, np.float32)),
    "a global tensor": lambda: Branching(lambda x: x * OUTSIDE["tensor"]),
    "a global array": lambda: Branching(lambda x: x * torch.tensor(OUTSIDE["array"])),
    "a view of a global": lambda: Branching(lambda x: x * torch.from_numpy(OUTSIDE["array"])),
    "a cast": lambda: Branching(lambda x: x * torch.Tensor(OUTSIDE["matrix"]).mean(1)),
    "a product": lambda: Branching(lambda x: x * torch.tensor(2 * OUTSIDE["matrix"])[0, 0]),
    "a traced layer": lambda: Branching(lambda x: OUTSIDE["traced"](x)),
    "a global layer": lambda: Branching(lambda x: OUTSIDE["layer"](x)),
}


@pytest.mark.parametrize("route", EVERY_ROUTE)
@pytest.mark.parametrize("borrower", BORROWERS)
def test_numbers_from_outside_the_copy_are_refused(borrower, route):
    causes = "not copied with|does not hold|from outside|initialised afresh|holds arrays"
    with pytest.raises(InputError, match=causes):
        EVERY_ROUTE[route](BORROWERS[borrower]())


def test_sharpness_is_not_measured_on_a_copy_that_runs_the_original():
    with pytest.raises(InputError, match="branch holds a function"):
        measure(over_itself(), (X, Y))


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_a_closure_that_learns_from_its_first_batch_is_refused(route):
    state = {}
    net = Branching(lambda x: x - state.setdefault("mean", x.detach().mean(0)))
    with pytest.raises(InputError, match=r"branch uses an array from outside"):
        EVERY_ROUTE[route](net)


class Projecting:
    __slots__ = ("matrix",)

    def __init__(self):
        self.matrix = torch.eye(3)

    def __call__(self, x):
        return x @ self.matrix


HOLDERS = {
    "a callable with slots": Projecting,
    "a partial": lambda: functools.partial(nn.functional.linear, weight=torch.eye(3)),
    "a bound method": lambda: StandardScaler().fit(X).transform,
    "a series": lambda: pd.Series([1.0, 2.0]),
    "a mixed table": lambda: pd.DataFrame({"name": ["a"], "mean": [0.5]}),
    "a deque": lambda: deque([torch.ones(3)]),
}


@pytest.mark.parametrize("holder", HOLDERS)
def test_arrays_inside_any_object_are_found(holder):
    net = Branching()
    net.held = HOLDERS[holder]()
    with pytest.raises(InputError, match="held cannot be initialised afresh"):
        fit_stochastic(net, (X, Y), **TOKEN)
    with pytest.raises(InputError, match="'held' holds arrays"):
        certify_compressed(net, (X, Y), steps=0)
    with pytest.raises(InputError, match="no prior can pay for held"):
        certify_trained(nudged(net), net.state_dict(), (X, Y), **TOKEN)


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_methods_and_functions_that_hold_no_arrays_are_welcome(route):
    net, slope = Branching(), 0.5
    net.branch, net.log = net.again, logging.getLogger("test")
    net.classes = np.array(["a", "b", "c"], dtype=object)
    net.last.register_forward_hook(lambda _, __, out: out * slope + torch.zeros(3))
    before = copy.deepcopy(net.state_dict())
    assert EVERY_ROUTE[route](net).certificate_.rows.split()[1].size == len(Y)
    assert all(value.equal(before[name]) for name, value in net.state_dict().items())


class Overwriting(Branching):
    def forward(self, x):
        return super().forward(x.mul_(2))


@pytest.mark.parametrize("route", EVERY_ROUTE)
def test_a_forward_pass_that_overwrites_its_input_leaves_the_rows_alone(route):
    before = X.clone()
    EVERY_ROUTE[route](Overwriting()).predict(X)
    assert X.equal(before)


def test_a_numpy_number_in_the_fixed_trunk_prints_nothing(capfd):
    class Sloped(Branching):
        def forward(self, x):
            return self.last(self.first(x) * self.slope)

    net = Sloped()
    net.slope = np.float64(0.5)
    fit_stochastic(net, (X, Y), fixed=["first"], **TOKEN)
    assert capfd.readouterr().err == ""


@pytest.mark.filterwarnings("ignore:.*torch.jit.script")
@pytest.mark.parametrize("wrap", [torch.jit.script, nn.DataParallel], ids=["scripted", "parallel"])
def test_a_wrapped_network_is_refused_before_compression(wrap):
    with pytest.raises(InputError, match="before it is scripted, compiled or made parallel"):
        certify_compressed(wrap(nn.Linear(3, 3)), (X, Y), steps=1)
