"""Result folders as people treat them: opened, copied in part, edited, and stopped mid-write."""

import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from genbound.cli.app import main
from tests.saved.kinds import DATA, RESULTS

CERTIFICATE, MODEL = Path("result/certificate.json"), Path("result/model.zip")
CERTIFY = ("certify", "--target", "two", "--prediction", "said")


@pytest.fixture
def genbound(capsys, tmp_path, monkeypatch):
    """Runs a command beside the tables and a folder `result`; gives its exit code and errors."""
    shutil.copytree(DATA, tmp_path, dirs_exist_ok=True)
    shutil.copytree(RESULTS / "fit-tree", tmp_path / "result")
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code, capsys.readouterr().err

    return run


def edit(**changes):
    CERTIFICATE.write_text(json.dumps({**json.loads(CERTIFICATE.read_text()), **changes}))


READERS = [
    ("verify", "result", "--data", "train.csv"),
    ("predict", "result", "new.csv"),
    ("certify", "new.csv", "--target", "three", "--model", "result"),
    ("transfer", "result", "new.csv", "--prediction", "three"),
]


@pytest.mark.parametrize(
    ("damage", "code", "cause"),
    [
        (lambda: edit(format_version=3, evidence=None, rows=[]), 2, "upgrade genbound"),
        (lambda: edit(risk_bound=0.01), 1, "risk_bound"),
        (lambda: CERTIFICATE.write_bytes(b""), 2, "restore"),
        (lambda: CERTIFICATE.write_text("[]"), 2, "restore"),
        (lambda: CERTIFICATE.write_bytes(MODEL.read_bytes()), 2, "restore"),
        (lambda: MODEL.write_bytes(MODEL.read_bytes()[:-100]), 1, "another model"),
        (lambda: shutil.rmtree("result") or os.mkdir("result"), 2, "certificate.json"),
    ],
    ids=["newer", "edited", "empty", "a list", "swapped", "cut short", "emptied"],
)
def test_every_command_names_the_damage_in_one_line(genbound, damage, code, cause):
    damage()
    for command in READERS:
        found, message = genbound(*command)
        assert (found, cause in message, message.count("\n")) == (code, True, 1), command


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_certificate_that_an_editor_saved_again_still_holds(genbound, encoding):
    CERTIFICATE.write_text(CERTIFICATE.read_text(), encoding, newline="\r\n")
    assert genbound(*READERS[0]) == (0, "")


def test_a_file_managers_leavings_block_no_command(genbound):
    os.mkdir("batches")
    shutil.copy("new.csv", "batches")
    for name in (".DS_Store", "._model.zip", "Thumbs.db", "desktop.ini"):
        for folder in ("result", "batches"):
            Path(folder, name).write_bytes(b"\0view")
    for command in [*READERS, (*CERTIFY, "batches", "--out", "result", "--overwrite")]:
        assert genbound(*command)[0] == 0, command


def test_a_place_that_cannot_be_written_is_refused_before_the_table_is_read(genbound):
    code, message = genbound("fit", "absent.csv", "--target", "y", "--out", "x" * 300)
    assert (code, "cannot write" in message) == (2, True)


@pytest.mark.skipif(os.name != "posix", reason="elsewhere a process cannot be asked to terminate")
def test_a_request_to_terminate_waits_for_the_write(tmp_path):
    script = (
        "import os, pathlib, signal\n"
        "from genbound.store.atomic import write_folder\n"
        "os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)\n"
        "write_folder(pathlib.Path('out'), {'a': b'whole'})\n"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    )
    assert (os.listdir(tmp_path), (tmp_path / "out/a").read_bytes()) == (["out"], b"whole")
