"""scikit-learn's own client, with a stand-in for its connection."""

import gzip
import io
import socket

import pytest

from genbound.experiments.catalog import EXPERIMENTS
from genbound.experiments.data import usual_tables
from genbound.experiments.networks import data as images


class Answer(io.BytesIO):
    def info(self):
        return {"Content-Encoding": "gzip"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (gzip.compress(b'{"data": {}}', mtime=0)[:-12], "Compressed file ended"),
        (gzip.compress(b'{"error": {"code": "107"}}', mtime=0), "an unexpected answer"),
        (gzip.compress(b"<html>Down</html>", mtime=0), "Expecting value"),
        (None, "silent for 30 seconds"),
    ],
    ids=["cut", "error", "page", "silent"],
)
def test_a_bad_answer_gives_the_stand_ins_and_the_reason(monkeypatch, tmp_path, body, cause):
    def answer(request):
        if body is None:
            raise TimeoutError(f"silent for {socket.getdefaulttimeout():g} seconds")
        return Answer(body)

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    monkeypatch.setattr("sklearn.datasets._openml.urlopen", answer)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(images, "DEBIAN_FOLDER", tmp_path / "none")
    tables, [first] = usual_tables(EXPERIMENTS["schapire-1998"], offline=False)
    pictures, [second] = images.usual_images(offline=False)
    assert {one.source for one in (*tables, pictures)} == {"scikit-learn"}
    assert all(f"the download from OpenML failed ({cause}" in note for note in (first, second))
    assert socket.getdefaulttimeout() is None
