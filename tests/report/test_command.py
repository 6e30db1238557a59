import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import genbound as library
from genbound import bounds
from genbound.report.page import render_page
from genbound.results.folder import load_report


def edit(path, change):
    saved = json.loads(path.read_bytes())
    change(saved)
    path.write_text(json.dumps(saved))


@pytest.mark.parametrize("name", ["passed", "transfer", "fit", "explain"])
def test_the_command_draws_the_page_that_was_saved(genbound, copy_of, name):
    page = copy_of(name) / "report.html"
    first = page.read_bytes()
    page.unlink()
    assert genbound("report", page.parent) == 0
    assert page.read_bytes() == first


def fewer_errors(saved):
    evidence = {"errors": 0, "n": saved["n_rows"]}
    bound = bounds.holdout(**evidence, delta=0.05)
    saved.update(evidence=evidence, empirical_risk=0.0, risk_bound=bound)


@pytest.mark.parametrize(
    ("file", "change"),
    [
        ("certificate.json", lambda saved: saved.update(risk_bound=0.001)),
        ("certificate.json", lambda saved: saved.update(warnings=[])),
        ("certificate.json", lambda saved: saved["constant_guess"].update(error=0.99)),
        ("certificate.json", fewer_errors),
        ("report.json", lambda saved: saved["ladder"][0].update(risk_bound=0.01)),
    ],
)
def test_an_edited_folder_gets_no_page(genbound, copy_of, tmp_path, capsys, file, change):
    folder = copy_of("explain" if file == "report.json" else "fit")
    edit(folder / file, change)
    assert genbound("report", folder, "--out", tmp_path / "page.html") == 1
    assert capsys.readouterr().err.startswith("Check failed")
    assert not (tmp_path / "page.html").exists()


def test_another_model_gets_no_page(genbound, copy_of, results):
    folder = copy_of("fit")
    (folder / "model.zip").write_bytes((results / "forest" / "model.zip").read_bytes())
    assert genbound("report", folder) == 1


def test_other_line_endings_are_no_edit(genbound, copy_of):
    file = copy_of("fit") / "certificate.json"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert genbound("report", file.parent) == 0


def test_a_certificate_alone_gets_a_page_that_says_so(genbound, copy_of, read_page):
    folder = copy_of("plain")
    assert "Not checked for edits" not in read_page(folder / "report.html").text
    (folder / "report.json").unlink()
    assert genbound("report", folder) == 0
    assert "Not checked for edits" in read_page(folder / "report.html").first_screen


@pytest.mark.parametrize(
    ("content", "remedy"),
    [("{", "restore"), ("[]", "restore"), ('{"format_version": 2}', "upgrade")],
)
def test_damaged_diagnostics_stop_the_page_only(genbound, copy_of, capsys, content, remedy):
    folder = copy_of("fit")
    (folder / "report.json").write_text(content)
    assert genbound("report", folder) == 2
    message = capsys.readouterr().err
    assert "report.json" in message
    assert remedy in message
    assert len(library.load(folder).predict(np.array([[0.5]]))) == 1


def test_any_damaged_field_is_refused_or_drawn(copy_of):
    file = copy_of("explain") / "report.json"
    original = json.loads(file.read_bytes())
    original["ladder"] = original["ladder"][-4:]
    values = [None, True, -1, 0, 2, 10**400, 1e308, float("nan"), "x", [], {}, [[]]]

    @settings(max_examples=60)
    @given(st.data())
    def check(data):
        parent = saved = json.loads(json.dumps(original))
        while True:
            keys = list(parent) if isinstance(parent, dict) else range(len(parent))
            child = parent[key := data.draw(st.sampled_from(keys))]
            if not (child and isinstance(child, dict | list) and data.draw(st.integers(0, 4))):
                break
            parent = child
        parent[key] = data.draw(st.sampled_from(values))
        file.write_text(json.dumps(saved))
        try:
            page = render_page(load_report(file.parent))
        except (library.InputError, library.CheckFailed):
            return
        assert "nan%" not in page

    check()


def test_out_replaces_only_an_earlier_page(genbound, copy_of, tmp_path):
    folder, notes = copy_of("plain"), tmp_path / "notes.html"
    notes.write_text("mine")
    assert genbound("report", folder, "--out", notes) == 2
    assert notes.read_text() == "mine"
    assert genbound("report", folder, "--out", notes, "--overwrite") == 0
    assert genbound("report", folder, "--out", notes) == 0
    assert genbound("report", folder, "--out", tmp_path) == 2
    assert genbound("report", folder, "--out", folder / "certificate.json", "--overwrite") == 2
    assert genbound("verify", folder) == 0


@pytest.mark.parametrize("broken", ["report.page.render_page", "api.measuring._curves"])
def test_a_failure_to_draw_keeps_the_model(monkeypatch, tmp_path, broken):
    monkeypatch.setattr(f"genbound.{broken}", lambda *_: 1 / 0)
    X, y = np.arange(60.0)[:, None], np.arange(60) > 30
    with pytest.warns(UserWarning, match="ZeroDivisionError"):
        library.CertifiedClassifier("tree", random_state=0).fit(X, y).save(tmp_path / "r")
    assert library.verify(tmp_path / "r", (X, y)).level == "replay"


def test_certify_loads_no_plotting_or_learning_library(results, tmp_path):
    arguments = ["certify", str(results / "loans.csv"), "--target", "y", "--prediction", "new"]
    script = (
        "import atexit, sys; from genbound.cli.app import main; "
        "atexit.register(lambda: print({'matplotlib', 'numba', 'sklearn'} & set(sys.modules))); "
        f"main({[*arguments, '--out', str(tmp_path / 'r')]!r})"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stdout.splitlines()[-1] == b"set()"
    assert (tmp_path / "r" / "report.html").is_file()


@pytest.mark.parametrize("field", ["stumps", "weights", "thresholds_per_column"])
def test_a_damaged_ladder_model_is_refused(results, field):
    vote = library.load(results / "explain").estimator_.learner
    state = vote.to_state()
    with pytest.raises(library.InputError, match=field):
        type(vote).from_state({**state, field: state[field] + 1000})


def test_a_ladder_won_on_training_rows_replays(tmp_path):
    X = np.tile([[0.0], [1.0]], (1500, 1))
    ladder = library.explain(X, X[:, 0] > 0, delta=1e-30)
    assert ladder.certificate.theorem != "holdout"
    ladder.save(tmp_path / "r")
    assert library.verify(tmp_path / "r", (X, X[:, 0] > 0)).level == "replay"
    assert library.load(tmp_path / "r").predict(X[:2]).tolist() == [False, True]
    with pytest.raises(library.CheckFailed, match="other data"):
        library.verify(tmp_path / "r", (X[2:], X[2:, 0] > 0))
