import hashlib
import json
import re
import shlex
from dataclasses import replace

import numpy as np
import pytest

import genbound as library
from genbound import bounds
from genbound.certificate.theorems import THEOREMS, Theorem
from genbound.report import accounts
from genbound.report.cards import more_rows
from genbound.results.folder import load_report

FIRST_SCREENS = {
    "plain": ["at most 2.6%", "Observed error", "2%", "Always guessing 'repaid'", "10%"],
    "passed": ["Target met", "the column 'y'", "new rows", "Worst slice", "Target: at most 3%"],
    "not-shown": ["Target not shown", "more than 4 choices"],
    "refuted": ["Target missed"],
    "recall": ["Observed miss rate for 'default'", "on 200 rows", "recall is at least"],
    "precision": ["precision is at least", "how many rows of 'default' the model misses"],
    "better": ["−8 points", "proved better than the baseline"],
    "worse": ["+8 points", "not shown to be better"],
    "no-better": ["Not shown to beat a constant guess"],
    "mean-loss": ["Observed mean absolute error", "No row counts for more than 9"],
    "transfer": ["Observed disagreement", "of the original model", "Target met"],
    "vacuous": ["Vacuous bound", "proves nothing"],
    "randomized": ["Randomized model", "covers no single fixed draw"],
    "forest": ["Observed error", "used in training", "the theorem starts from this"],
    "fit": ["unseen in training", "Warnings"],
}


@pytest.mark.parametrize("name", FIRST_SCREENS)
def test_the_first_screen_suits_the_claim(results, read_page, name):
    screen = read_page(results / name / "report.html").first_screen
    certificate = library.verify(results / name).certificate
    assumed = [text.replace("As you", "As the author") for text in certificate.assumptions]
    wanted = [certificate.statement, *assumed, "void if", *FIRST_SCREENS[name]]
    assert [text for text in wanted if text not in screen] == []
    assert all(warning[1:].partition(";")[0] in screen for warning in certificate.warnings)
    assert ("Proved bound" in screen) == (name != "vacuous")


@pytest.mark.parametrize(
    ("name", "sections"),
    [
        ("plain", {"more-rows"}),
        ("passed", {"classes", "more-rows"}),
        ("vacuous", set()),
        ("fit", {"class-errors", "margins", "learning", "more-rows"}),
        ("explain", {"ladder", "class-errors", "margins", "learning", "more-rows"}),
    ],
)
def test_sections_appear_as_they_apply(results, read_page, name, sections):
    ids = read_page(results / name / "report.html").ids
    assert (
        ids & {"classes", "ladder", "class-errors", "margins", "learning", "more-rows"} == sections
    )
    assert {"claim", "rows", "delta", "theorem", "verify", "signature"} < ids


def test_the_parts_of_delta_add_up(results):
    for folder in filter(lambda path: path.is_dir(), results.iterdir()):
        chart = accounts.use_of_delta(load_report(folder).certificate)
        assert sum(bar.length for bar in chart.bars) == pytest.approx(0.05), folder.name


def test_the_forecast_keeps_the_observed_rate(results):
    forecast = more_rows(load_report(results / "plain").certificate).lines[0]
    assert (forecast.x[0], forecast.x[-1]) == (2000, 200_000)
    np.testing.assert_allclose(
        forecast.y, bounds.holdout(np.array(forecast.x) // 50, np.array(forecast.x), 0.05)
    )


def test_the_diagnostics_agree_with_the_certificate(results):
    content = load_report(results / "fit")
    found, certificate = content.diagnostics, content.certificate
    assert sum(one.errors for one in found.classes) == certificate.evidence["errors"]
    assert sum(one.n_rows for one in found.classes) == certificate.n_rows
    assert [curve.n_rows for curve in found.margins] == [239, 160]
    held = found.margins[1]
    assert held.y[held.x.index(0)] == found.learning[1].y[-1] == certificate.empirical_risk > 0


@pytest.mark.parametrize("name", ["passed", "better", "transfer", "fit", "forest", "explain"])
def test_the_commands_on_the_page_run(results, genbound, read_page, capsys, monkeypatch, name):
    monkeypatch.chdir(results / name)
    text = read_page(results / name / "report.html").text
    commands = re.findall(r"^genbound ((?:verify|bound) .*)", text, re.MULTILINE)
    _, verify, signature, *calculation = commands
    assert signature == "verify . --key PATH/SIGNER.pub"
    assert genbound(*shlex.split(verify.replace("PATH", ".."))) == 0
    assert "replay level" in capsys.readouterr().out
    saved = (results / name / "certificate.json").read_bytes()
    assert hashlib.sha256(saved).hexdigest() in text
    assert calculation or name == "forest"
    for command in calculation:
        assert genbound(*shlex.split(command), "--json") == 0
        value = json.loads(capsys.readouterr().out)["value"]
        assert value == pytest.approx(json.loads(saved)["risk_bound"])


@pytest.mark.parametrize("name", ["odd", "fit", "explain"])
def test_users_text_stays_text(results, read_page, odd_labels, name):
    page = read_page(results / name / "report.html")
    assert not page.tags & {"script", "img", "a", "iframe"}
    assert "<i>odd.csv" in page.text
    assert [label for label in odd_labels if repr(label)[:50] not in page.text] == []


def test_a_theorem_with_nested_evidence_is_shown_from_the_table(results, read_page, monkeypatch):
    def formula(stages, delta):
        """Statement: `R ≤ Bin⁺` at the last stage."""
        return bounds.holdout(stages[-1]["wrong"]["errors"], 2000, delta)

    staged = Theorem("staged", formula, "randomized", "the prior", lambda _: 0.02, lambda _: 2000)
    monkeypatch.setitem(THEOREMS, "staged", staged)
    evidence = {"stages": [{"wrong": {"errors": 40}, "kl": [0.5] * 500}]}
    plain = load_report(results / "plain").certificate
    nested = replace(plain, theorem="staged", evidence=evidence, further=())
    page = read_page(library.report.to_html(nested))
    for text in ("R ≤ Bin⁺ at the last", "stages[1].wrong.errors", "(500 values)", "≤ 0.02596"):
        assert text in page.text
    assert "more-rows" not in page.ids


def test_the_page_names_no_path_of_its_author(results):
    assert str(results) not in (results / "fit" / "report.html").read_text("utf-8")
