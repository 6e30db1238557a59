import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from genbound.procedures.training import Training

FIT = ("fit", "loans.csv", "--target", "grade", "--learner", "tree", "--out", "out")
BOUND = [sys.executable, "-m", "genbound", "bound", "holdout", "errors=1", "n=10", "delta=0.05"]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these signals and devices are POSIX's")


@pytest.fixture(autouse=True)
def table(genbound, loans):
    loans.to_csv("loans.csv", index=False)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    yield
    signal.signal(signal.SIGINT, before)


def after(monkeypatch, owner, name, event):
    real = getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *given: (real(*given), event())[0])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_in_training_is_one_line_and_writes_nothing(genbound, monkeypatch, stop):
    after(monkeypatch, Training, "run", lambda: signal.raise_signal(stop))
    run = genbound(*FIT)
    assert (run.code, run.err.count("\n"), os.listdir()) == (128 + stop, 1, ["loans.csv"])
    assert run.err.startswith(f"Stopped by {stop.name}")


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stop_in_the_write_says_where_the_result_is(genbound, monkeypatch, stop):
    after(monkeypatch, os, "rename", lambda: signal.raise_signal(stop))
    run = genbound(*FIT)
    assert run.code == 128 + stop
    assert run.err == f"Stopped by {stop.name}; the result is complete in out\n"
    assert genbound("verify", "out", "--data", "loans.csv").code == 0


def test_a_run_that_finds_its_folder_taken_keeps_its_model(genbound, monkeypatch):
    def another_run_finishes():
        Path("out").mkdir()
        Path("out/certificate.json").write_text("theirs")

    after(monkeypatch, Training, "run", another_run_finishes)
    run = genbound(*FIT)
    assert (run.code, "out-rescued" in run.err) == (2, True)
    assert Path("out/certificate.json").read_text() == "theirs"
    assert genbound("verify", "out-rescued", "--data", "loans.csv").code == 0


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_a_closed_pipe_is_quiet_and_no_failed_check(unbuffered):
    reader, writer = os.pipe()
    os.close(reader)
    env = {**os.environ, "PYTHONUNBUFFERED": unbuffered}
    run = subprocess.run(BOUND, stdout=writer, stderr=subprocess.PIPE, env=env)
    os.close(writer)
    assert (run.returncode, run.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no device that is always full")
def test_output_to_a_full_disk_is_one_line():
    with open("/dev/full", "w") as full:
        run = subprocess.run(BOUND, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr.count("\n"), "No space" in run.stderr) == (2, 1, True)


def test_output_that_the_encoding_lacks_is_escaped(genbound, monkeypatch):
    Path("said.csv").write_text("truth,said\n" + "é,é\n" * 20 + "a,é\n", "utf-8")
    with open("printed", "w", encoding="ascii") as ascii_only, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", ascii_only)
        assert (
            genbound("certify", "said.csv", "--target", "truth", "--prediction", "said").code == 0
        )
    assert r"always saying '\xe9'" in Path("printed").read_text()


def test_a_certificate_without_a_saved_model_has_its_arithmetic_checked(genbound):
    folder = Path(__file__).parents[1] / "saved/results/out-of-bag"
    assert "as the folder holds none" in genbound("verify", folder).out
    assert genbound("verify", folder, "--data", "loans.csv").code == 2
