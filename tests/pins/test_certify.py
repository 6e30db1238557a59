"""`certify` gives the figures that it was released with, for every combination of its options."""

import pytest

from genbound.certificate.plan import Plan
from tests.pins import store
from tests.pins.cases import CALLS, COMMANDS, MEASURES, OPTIONS, combinations, figures, write_tables

PINNED = store.read()


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    write_tables(folder := tmp_path_factory.mktemp("tables"))
    return folder


def nearly(value):
    if isinstance(value, dict):
        return {key: nearly(item) for key, item in value.items()}
    if isinstance(value, list):
        return [nearly(item) for item in value]
    return pytest.approx(value, rel=1e-9, abs=0) if isinstance(value, float) else value


@pytest.mark.parametrize("name", PINNED)
def test_the_figures_are_those_that_were_released(name, tables, monkeypatch):
    monkeypatch.chdir(tables)
    # The release drew among rows so, and its results replay so.
    monkeypatch.setitem(Plan.__init__.__kwdefaults__, "counts_as_version_1", True)
    assert figures(name) == nearly(PINNED[name])


def test_every_measure_option_and_single_case_is_pinned():
    combined = dict(combinations()).keys()
    assert PINNED.keys() - combined == {*COMMANDS, *CALLS} - combined
    words = {word for name in PINNED.keys() & combined for word in name.split()}
    assert words == {*MEASURES, *OPTIONS}
