"""These tests start a real scheduler and worker processes, on loopback only."""

import json
import os
import signal
import socket
import sys
from types import ModuleType

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from benchmarks.coverage import __main__ as coverage
from genbound import InputError, complexity, cross_certify
from genbound.adapters import adapt, score_rows
from genbound.api import cluster as cluster_module
from genbound.api.cluster import scheduler
from genbound.cli.app import main

distributed = pytest.importorskip("distributed")
cloudpickle = pytest.importorskip("cloudpickle")

X, Y = make_classification(600, 6, flip_y=0.2, random_state=0)


def start(n_workers):
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0", "allowed_failures": 1},
        worker_dashboard_address=None,
    )


@pytest.fixture(scope="module")
def address():
    # The workers cannot import this file.
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with start(2) as cluster:
        yield cluster.scheduler_address
    cloudpickle.unregister_pickle_by_value(sys.modules[__name__])


def row_by_row(function):
    adapter = adapt(function)
    adapter.chunk_rows = 50
    return adapter


def results():
    forest = RandomForestClassifier(5, random_state=0)
    mixture = cross_certify(forest, X, Y, random_state=1)
    return (
        score_rows(row_by_row(forest.fit(X, Y)), X, scores=True).tolist(),
        mixture.certificate_,
        mixture.predict(X, random_state=0).tolist(),
        complexity.rademacher(complexity.Stumps(), X, draws=300),
        complexity.rademacher(DecisionTreeClassifier(max_depth=2, random_state=0), X),
    )


def test_a_cluster_gives_the_same_results(address):
    alone = results()
    with scheduler(address):
        assert results() == alone
        workers = score_rows(row_by_row(lambda rows: np.full(len(rows), os.getpid())), X)
    assert os.getpid() not in workers
    with distributed.Client(address), joblib.parallel_config("dask"):
        assert results() == alone


def test_the_command_line_scores_a_model_on_the_cluster(address, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    joblib.dump(DecisionTreeClassifier(max_depth=2).fit(X[:300], Y[:300]), "tree.joblib")
    rows = pd.DataFrame(X[300:], columns=list("abcdef")).assign(y=Y[300:])
    pd.concat([rows] * 60).to_parquet("rows.parquet", index=False)  # two chunks
    command = "certify rows.parquet --target y --model tree.joblib --allow-pickle --json"

    def run(*where):
        with pytest.raises(SystemExit) as stop:
            main([*command.split(), *where])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    with distributed.Client(address, set_as_default=False) as client:

        def tasks_done():
            return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

        alone, before = run(), tasks_done()
        assert run("--scheduler", address) == alone
        assert tasks_done() > before


def test_the_coverage_simulation_prints_the_same_table(address, monkeypatch, capsys):
    tables = []
    for where in (["--jobs", "1"], ["--scheduler", address]):
        monkeypatch.setattr(sys, "argv", ["coverage", "--trials", "4", "--only", "cross", *where])
        coverage.main()
        tables.append(capsys.readouterr().out)
    assert tables[0] == tables[1]
    assert "cross-fitting" in tables[0]


def test_a_tasks_error_reaches_the_caller(address, monkeypatch):
    monkeypatch.setitem(sys.modules, "only_here", local := ModuleType("only_here"))
    with scheduler(address):
        with pytest.raises(InputError, match="one label for each row"):
            score_rows(row_by_row(lambda rows: [0]), X)
        with pytest.raises(InputError, match="worker lacks the module only_here"):
            score_rows(row_by_row(lambda rows: local.predict(rows)), X)


class DiesOnce(DecisionTreeClassifier):
    """Kills the worker that runs the third fit."""

    def __init__(self, folder=None, caller=None, random_state=0):
        super().__init__(max_depth=3, random_state=random_state)
        self.folder, self.caller = folder, caller

    def fit(self, X, y):
        if os.getpid() != self.caller and self._take_a_turn() == 2:
            (self.folder / "killed").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)

    def _take_a_turn(self):
        for turn in range(99):
            try:
                (self.folder / str(turn)).mkdir()
            except FileExistsError:
                continue
            return turn
        return None


def test_a_worker_killed_mid_run_changes_nothing(address, tmp_path):
    estimator = DiesOnce(tmp_path, os.getpid())
    alone = cross_certify(estimator, X, Y, folds=8, random_state=0)
    with scheduler(address):
        survived = cross_certify(estimator, X, Y, folds=8, random_state=0)
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "killed").read_text()), 0)
    assert survived.certificate_ == alone.certificate_
    assert_array_equal(survived.predict(X, 0), alone.predict(X, 0))


def test_a_task_that_kills_every_worker_ends_the_run(address):
    caller = os.getpid()
    with scheduler(address), pytest.raises(InputError, match="died"):
        joblib.Parallel()([joblib.delayed(lambda: os.getpid() == caller or os._exit(1))()])


def test_a_scheduler_without_workers_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "WORKER_SECONDS", 0.2)
    with (
        start(0) as cluster,
        pytest.raises(InputError, match="no workers"),
        scheduler(cluster.scheduler_address),
    ):
        pass


def test_an_address_that_leads_nowhere_is_named(monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        port = closed.getsockname()[1]
        for wrong in (f"tcp://127.0.0.1:{port}", f"http://127.0.0.1:{port}"):
            with pytest.raises(InputError, match="no Dask scheduler"), scheduler(wrong):
                pass


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with scheduler(None):
        assert len(score_rows(adapt(lambda rows: rows[:, 0]), X)) == 600
    with pytest.raises(InputError, match=r'pip install "dask\[distributed\]"'), scheduler("any"):
        pass
