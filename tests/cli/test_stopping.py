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


def gate(limit):
    Path("said.csv").write_text("truth,said\n" + "a,a\nb,b\n" * 50 + "a,b\n")
    columns = ["--target", "truth", "--prediction", "said"]
    return [*BOUND[:3], "certify", "said.csv", *columns, "--max-error", limit]


@pytest.mark.parametrize(
    ("closing", "limit", "code"),
    [
        (">&-", "0.5", 0),
        ("2>&-", "0.5", 0),
        ("<&- >&- 2>&-", "0.5", 0),
        (">&- 2>&-", "0.001", 1),
        ("2>&-", "much", 2),
    ],
)
def test_a_closed_stream_changes_no_exit_code(closing, limit, code):
    run = subprocess.run(["sh", "-c", f'"$@" {closing}', "sh", *gate(limit)], capture_output=True)
    assert (run.returncode, run.stderr, b"Error" in run.stdout[:5]) == (code, b"", False)


@pytest.mark.parametrize(("limit", "code"), [("0.5", 0), ("0.001", 1), ("much", 2)])
def test_messages_whose_reader_has_left_change_no_exit_code(limit, code):
    reader, writer = os.pipe()
    os.close(reader)
    chatty = "from genbound.cli import app, output; output._SECONDS_BETWEEN_LINES = 0; app.main()"
    command = [sys.executable, "-c", chatty, *gate(limit)[3:]]
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=writer)
    os.close(writer)
    assert run.returncode == code


@pytest.mark.parametrize("module", ["signal", "typing", "typer", "genbound.cli.commands"])
def test_ctrl_c_during_the_imports_is_quiet(module):
    script = (
        "import os, sys; sys.modules.pop('typing', None)\n"
        f"stop = lambda on, given: on == 'import' and given[0] == {module!r} and os.kill(pid, 2)\n"
        "pid = os.getpid(); sys.addaudithook(stop)\n"
        "from genbound.__main__ import start; start()"
    )
    run = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True)
    assert (run.returncode, run.stdout, run.stderr) == (130, b"", b"")
