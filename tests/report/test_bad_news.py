"""What a reviewer must not miss, on the page, in the Markdown and in the terminal."""

import re
import shlex
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import genbound as library
from genbound import report
from genbound.certificate.parts import ranked_parts
from genbound.certificate.theorems import THEOREMS
from genbound.certificate.theorems.plain import PLAIN
from genbound.certificate.wording import legible
from genbound.report.headline import for_reviewer
from genbound.results.folder import load_report
from tests.saved.kinds import RESULTS


def sliced(counts, **options):
    """From each slice's errors and rows."""
    wrong = np.concatenate([np.arange(rows) < errors for errors, rows in counts.values()])
    by = np.repeat(list(counts), [rows for _, rows in counts.values()])
    y = np.arange(len(wrong)) % 2
    try:
        return library.certify(
            y ^ wrong, y=y, by=pd.Series(by, name="shop"), independent=True, **options
        )
    except library.GateFailed as failure:
        return failure.certificate


@pytest.fixture
def both_of(read_page):
    def texts(result):
        summary = report.to_markdown(result).replace("\\", "").replace("&#8288;", "")
        return read_page(report.to_html(result)).text, summary

    return texts


def test_a_bad_shop_leads_and_the_met_target_is_not_green(results, read_page):
    page = read_page(results / "shops" / "report.html")
    summary = report.to_markdown(checked := library.verify(results / "shops"))
    for text in (page.sections["claim"], page.sections["signature"], summary):
        assert "the column 'product'" in text
        assert "Target met overall" in text
        assert "the target covers the whole, and not each" in text
        assert "shop = 's17': its error is 50% on 100 rows" in text
        assert "clearly misses the target" in text
    assert "1 bad slice" in page.first_screen
    assert " good" not in (results / "shops" / "report.html").read_text().partition("<body>")[2]
    parts = [claim.about for claim in checked.certificate.claims if claim.share]
    assert len(parts) == 72
    assert [name for name in parts if name not in page.text or name not in summary] == []
    assert "Target for the whole: at most 10%" in page.sections["slices"]


@pytest.mark.parametrize("options", [{}, {"max_error": 0.1}, {"max_error": 0.3}])
def test_evidence_ranks_the_slices_and_not_the_width_of_their_bounds(options):
    counts = {f"tiny {n}": (0, n) for n in range(2, 30)} | {"large": (200, 5000), "bad": (67, 293)}
    first, *rest = ranked_parts(sliced(counts, **options))
    assert first.about == "shop = 'bad'"
    assert first.is_clearly_bad == (options.get("max_error") != 0.3)
    assert not any(part.is_clearly_bad for part in rest)


def test_one_wrong_row_is_no_evidence_and_a_huge_slice_hides_no_worse_one():
    counts = {"one": (1, 1), "huge": (2800, 20_000), "awful": (50, 100), "fine": (0, 20_000)}
    parts = ranked_parts(sliced(counts, max_error=0.1))
    assert [part.about[8:-1] for part in parts] == ["awful", "huge", "one", "fine"]
    assert [part.is_clearly_bad for part in parts] == [True, True, False, False]


def test_the_slices_behind_a_requirement_are_shown_without_bounds(both_of):
    y = np.arange(600) % 2
    said, shop = y ^ (np.arange(600) < 90), np.repeat(["b", "a"], 300)
    X = pd.DataFrame({"shop": shop})
    found = library.certify(said, X, y, require="error[shop]<=0.5", independent=True)
    for text in both_of(found):
        assert "shop = 'b': its error is 30% on 300 rows" in text
        assert "(bound:" not in text


@pytest.mark.parametrize(
    ("name", "verdict"), [("refuted", "Target missed"), ("not-shown", "Target not shown")]
)
def test_the_signature_sheet_has_the_verdict_and_no_advice(results, read_page, name, verdict):
    page = read_page(results / name / "report.html")
    assert verdict in page.sections["signature"]
    assert [w for w in ("--anytime", "fresh rows alone", "improve") if w in page.text] == []


def test_the_terminal_gives_the_claim_the_verdict_and_then_the_next_step(results, genbound, capsys):
    flags = "--target product --prediction said --by shop --independent --max-error 0.035"
    capsys.readouterr()
    assert genbound("certify", results / "shops.csv", *flags.split()) == 1
    claim, _, *lines = capsys.readouterr().out.splitlines()
    assert claim.startswith("With 95% confidence")
    assert [line.split()[0] for line in lines[:4]] == ["Verdict", "Worst", "Scope", "Next"]
    assert "'s17'" in next(line for line in lines if "By slice" in line)


@pytest.mark.parametrize(
    ("warning", "shown"),
    [
        ("column 'a; b' leaks; if it is known late, use --drop 'a; b'", "Column 'a; b' leaks."),
        ("the row's '; use --x' is odd; check its spelling", "The row's '; use --x' is odd."),
        ("all right; if copied, it is void (--train checks)", "All right; if copied, it is void."),
        ("3 copies; the bound is too low, so remove any", "3 copies; the bound is too low."),
    ],
)
def test_a_warning_keeps_its_news_and_loses_its_advice(warning, shown):
    assert for_reviewer(warning) == shown


def test_names_are_whole_and_in_their_own_script(both_of):
    long = [f"{'x' * 80} {middle} {'y' * 80}" for middle in ("north", "south")]
    scripts = ["👩\u200d👩\u200d👧", "می\u200cخواهم", "東京\u3000本店"]
    found = sliced(dict.fromkeys([*long, *scripts], (1, 50)))
    for text in (*both_of(found), str(found)):
        assert [name for name in (*long, *scripts) if name not in text] == []
    labels = report.plot_classes(found, Figure().subplots()).get_yticklabels()
    assert len({label.get_text() for label in labels}) == 5


@pytest.mark.parametrize("label", ["a\u200db", "é\u202eb", "é\\u200d", "\\u200dé", "é\n"])
def test_what_would_mislead_stays_escaped(label):
    assert legible(repr(label)) == repr(label)


def test_a_target_is_written_like_its_bound():
    y = np.arange(400.0)
    options = {"metric": "mae", "clip": 20_000, "max_error": 15_000, "independent": True}
    page = report.to_markdown(library.certify(y + 12_000, y=y, **options))
    assert "is within 15,000" in page
    assert "15000" not in page


def test_the_copied_command_runs_wherever_the_folder_lies(
    results, genbound, read_page, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(results / "plain", tmp_path / "runs" / "may" / "renamed"))
    lines = read_page(results / "plain" / "report.html").sections["verify"].splitlines()
    as_copied, replay, _ = (line for line in lines if line.startswith("genbound verify"))
    assert genbound(*shlex.split(as_copied)[1:]) == 0
    assert genbound(*shlex.split(replay.replace("PATH", shlex.quote(str(results))))[1:]) == 0


def test_each_rung_has_a_plain_name_and_none_is_called_observed(results, read_page):
    content = load_report(results / "explain")
    text = read_page(results / "explain" / "report.html").sections["ladder"]
    for rung in content.diagnostics.ladder:
        name, charge = PLAIN[rung.theorem]
        assert f"{name} charges for {charge}" in text
    assert "observed" not in text
    assert "of its training rows" in text
    assert PLAIN.keys() <= THEOREMS.keys()


def test_a_networks_bounded_loss_keeps_its_units(read_page):
    page = read_page(report.to_html(library.verify(RESULTS / "network-next-token")))
    assert "the next token" in page.first_screen
    assert "≤ 3.952" in page.sections["ladder"]
    assert [word for word in ("%", "vacuous") if word in page.sections["ladder"]] == []


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("auc", "false-positive rate ≤ 5%"),
        ("certify-error", "Lower bound"),
        ("certify-threshold", "Abstains"),
        ("certify-locked", "every figure weighs the strata of `colour`"),
        ("fit-intervals", "the prediction ± "),
        ("network-learnt-prior", "Prior alone"),
        ("explain", "Size of the model"),
    ],
)
def test_the_markdown_has_what_the_page_certifies(both_of, name, words):
    assert [words in text for text in both_of(library.verify(RESULTS / name))] == [True, True]


def test_a_saved_plot_of_the_ladder_has_its_names_and_legend(results):
    figure = Figure()
    ax = report.plot_ladder(library.verify(results / "explain"), figure.subplots())
    figure.draw_without_rendering()
    for shown in (*ax.get_yticklabels(), *ax.texts, ax.get_legend()):
        assert all(figure.bbox.contains(*corner) for corner in shown.get_window_extent().corners())


@pytest.mark.parametrize("label", ["token", "sugar, clipped"])
def test_a_class_name_changes_nothing_but_itself(both_of, label):
    def texts(name):
        y = np.array([name, "other"] * 100)
        found = library.certify(y, y=y, metric="recall", positive=name)
        return [re.sub("[0-9a-f]{64}", "", text) for text in both_of(found)]

    for text, usual in zip(texts(label), texts("plain" * 3), strict=True):
        assert text.replace(label, "plain" * 3) == usual
        assert "a target that has no recorded name" in text


def test_a_language_model_predicts_the_next_token(both_of):
    texts = both_of(library.verify(RESULTS / "network-next-token"))
    assert all("the next token" in text for text in texts)
