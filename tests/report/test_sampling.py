"""The page and the summary say for whom a bound holds, and why."""

import numpy as np
import pandas as pd
import pytest

from genbound import verify
from genbound.report import to_markdown

FITS = {
    "found": "--target sick --drop day --drop level",
    "recall": "--target sick --drop level --group id --metric recall --positive yes --by ward",
    "time": "--target sick --drop id --drop level --time day",
    "tolerance": "--target level --tolerance 1 --independent",
}
SAYS = {
    "found": [
        "Proved bound on a random row for a new `id`",
        "Read as: groups by `id`, since 'id' has 150 values",
        "The groups, and the new groups, are independent",
        "on the same groups",
        "different groups shared one source",
    ],
    "recall": ["Observed miss rate for 'yes'", "Read as: groups by `id`, as named", "ward = 'a'"],
    "time": [
        "Proved bound on a random row in a later period of `day`",
        "Trend: ",
        "a trend or a change of season breaks it",
        "later periods differed from these",
    ],
    "tolerance": [
        "off by more than 1",
        "Read as: independent rows, as declared",
        "other customers",
    ],
}
NEVER = {
    "found": ["on new data", "the same rows |"],
    "recall": ["on new data"],
    "time": ["on new data", "another time", "group"],
    "tolerance": ["several rows shared one source"],
}


@pytest.fixture(scope="module")
def fits(tmp_path_factory, genbound):
    root, random = tmp_path_factory.mktemp("sampled"), np.random.default_rng(0)
    patient = np.repeat(np.arange(150), 4)
    x = random.normal(size=150)[patient] + random.normal(0, 0.3, 600)
    columns = {"id": patient, "day": random.permutation(600), "x": x}
    columns |= {"ward": random.choice(["a", "b"], 600), "level": x + random.normal(size=600)}
    sick = np.where(x + random.normal(0, 0.5, 150)[patient] > 0, "yes", "no")
    pd.DataFrame({**columns, "sick": sick}).to_csv(table := root / "visits.csv", index=False)
    for name, flags in FITS.items():
        quick = ["--effort", "low", *["--learner", "tree"] * (name != "tolerance")]
        assert genbound("fit", table, *flags.split(), *quick, "--out", root / name) == 0
    return root


@pytest.mark.parametrize("name", FITS)
def test_the_report_follows_the_sampling(fits, read_page, name):
    checked = verify(fits / name)
    page = read_page(fits / name / "report.html")
    summary = to_markdown(checked).replace("\\", "")
    wanted = [checked.certificate.statement, *SAYS[name]]
    for text in (page.text, summary):
        assert [words for words in wanted if words not in text] == []
    for text in (page.first_screen, summary):
        assert [words for words in NEVER[name] if words in text] == []


def test_counts_of_rows_are_not_passed_off_as_the_claim(fits, read_page):
    text = read_page(fits / "recall" / "report.html").text
    assert "Here each row counts once; in the claim, each group does." in text
    assert "Held out for the bound" in text
