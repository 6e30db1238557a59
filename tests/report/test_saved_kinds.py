"""The page and the summary say what is true of each kind of saved result."""

import pytest

from genbound import verify
from genbound.report import to_html, to_markdown
from genbound.report.proof import stated
from genbound.results.folder import load_certificate
from tests.saved.kinds import RESULTS
from tests.saved.more_kinds import ALL_KINDS


@pytest.fixture
def text_of(read_page):
    return lambda name: read_page(to_html(load_certificate(RESULTS / name))).text


def test_every_theorem_is_stated_and_every_number_explained():
    for name in ALL_KINDS:
        _, pieces, *_, arguments = stated(load_certificate(RESULTS / name))
        statement = "".join(pieces)
        assert statement, name
        assert "Give " not in statement, name
        assert [given for given, text in arguments if " — " not in text] == [], name


@pytest.mark.parametrize(
    ("name", "formulas"),
    [
        ("network-stochastic", ["R ≤ kl⁺(risk, ln(1/δ)/n)", "kl⁺(q, c) is the largest p"]),
        ("network-drawn", ["δ·e^(−L)", "Bin⁺(k, n, δ) is the largest p"]),
        ("network-recursive", ["U(not_better)", "ln(2√n·grid_size/δ)", "The discount is ½"]),
        ("fit-pick-to-learn-no-holdout", ["pick_to_learn: "]),
    ],
)
def test_a_formula_that_the_statement_names_is_written_out(text_of, name, formulas):
    text = text_of(name)
    assert [formula for formula in formulas if formula not in text] == []


def test_a_network_page_claims_no_check_of_the_data(text_of):
    assert "not examined for duplicates" in text_of("network-compressed")
    assert "No warning was raised" not in text_of("network-compressed")


def test_the_sampled_term_is_not_called_the_observed_error(text_of):
    assert "plus the Monte Carlo's slack" in text_of("network-stochastic")
    assert "Monte Carlo's slack" not in text_of("network-compressed")


def test_a_declaration_is_the_authors_and_not_the_readers(text_of):
    certificate = load_certificate(RESULTS / "network-compressed")
    for text in (text_of("network-compressed"), to_markdown(certificate)):
        assert "As the author declared" in text
        assert "As you declared" not in text


def test_declared_rows_that_trained_the_model_are_said_to():
    trained, held = (load_certificate(RESULTS / n) for n in ("network-compressed", "certify-error"))
    assert "trained the model and gave the bound" in str(trained)
    assert "trained the model" not in str(held)


@pytest.mark.parametrize(
    ("name", "advice"),
    [("network-drawn", "genbound.verify(folder, data)"), ("fit-tree", "add --data DATA")],
)
def test_verify_names_a_replay_that_can_work(genbound, capsys, name, advice):
    assert genbound("verify", RESULTS / name) == 0
    assert advice in " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize("name", ["out-of-bag", "network-recursive"])
def test_the_constant_guess_names_its_rows_when_the_bound_counts_fewer(name):
    certificate = load_certificate(RESULTS / name)
    assert certificate.n_rows < certificate.rows.certifying
    assert f"wrong on all {certificate.rows.certifying:,} rows" in str(certificate)
    assert "this measure concerns" not in str(certificate)


@pytest.mark.parametrize("name", ["out-of-bag", "cross-fitting", "regressor"])
def test_no_replay_is_offered_without_a_model(genbound, read_page, capsys, name):
    assert "cannot be scored again" in read_page(to_html(verify(RESULTS / name))).text
    assert genbound("verify", RESULTS / name) == 0
    assert "re-score" not in capsys.readouterr().out
