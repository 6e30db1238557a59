import numpy as np
import pandas as pd
import pytest

from genbound.online import WeightedMajority

EXPERTS = ("experts", "days.csv", "--target", "truth")


def forecasts(labels):
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=400)
    wrong = rng.random((400, 3)) < [0.4, 0.1, 0.3]
    frame = pd.DataFrame(np.array(labels)[truth[:, None] ^ wrong], columns=["ann", "bob", "cy"])
    return frame.assign(truth=np.array(labels)[truth]), wrong


@pytest.mark.parametrize("labels", [[0, 1], [True, False], ["None", "007"], ["Rain", "sun"]])
@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_mistakes_stand_beside_their_bounds(genbound, labels, suffix):
    frame, wrong = forecasts(labels)
    getattr(frame, f"to_{suffix}".replace("xlsx", "excel"))(f"days.{suffix}", index=False)
    found = genbound("experts", f"days.{suffix}", "--target", "truth", "--json").json
    assert found["best_expert"]["name"] == "bob"
    assert [expert["mistakes"] for expert in found["experts"]] == sorted(wrong.sum(axis=0))
    assert found["learners"][0] == WeightedMajority(3).run(wrong, np.zeros(400)).to_dict()
    assert all(learner["loss"] <= learner["bound"] for learner in found["learners"])
    assert found["predictor"] == "randomized"
    assert 0.1 < found["risk_bound"] < 0.25
    assert found["warnings"] == []


def test_chances_gaps_and_other_columns_are_named(genbound):
    frame, wrong = forecasts([0, 1])
    frame = frame.assign(ann=0.2 + 0.6 * frame.ann, cy=frame.cy.where(frame.index > 4))
    frame.to_csv("days.csv")
    found = genbound(*EXPERTS, "--json").json
    mistakes = {expert["name"]: expert["mistakes"] for expert in found["experts"]}
    assert (mistakes["ann"], mistakes["cy"]) == (wrong[:, 0].sum(), 5 + wrong[5:, 2].sum())
    text = genbound(*EXPERTS).out
    assert all(part in text for part in ("holds chances", "in 5 rows", "add --drop", "AdaHedge"))


def test_a_table_of_features_is_refused(genbound, loans):
    loans.rename(columns={"grade": "truth"}).to_csv("days.csv", index=False)
    run = genbound(*EXPERTS)
    assert run.code == 2
    assert "no column forecasts" in run.err


def test_repeated_people_get_the_learners_bounds_and_no_certificate(genbound):
    frame = forecasts([0, 1])[0].head(80).assign(patient=range(80))
    pd.concat([frame] * 5).to_csv("days.csv", index=False)
    line = (*EXPERTS, "--drop", "patient")
    found = genbound(*line, "--json").json
    assert "risk_bound" not in found
    assert "groups by `patient`" in found["refusal"]
    assert (found["rounds"], len(found["learners"])) == (400, 4)
    assert "No certificate for new rows" in genbound(*line).out
    assert (
        genbound(*line, "--independent", "--json").json["plan"]["sampling"]["basis"] == "declared"
    )


def test_spells_of_one_outcome_and_advice_are_refused():
    frame = forecasts([0, 1])[0]
    days = frame.loc[frame.index.repeat(10)]
    rows = days.drop(columns="truth"), days.truth
    with pytest.raises(ValueError, match="runs of"):
        WeightedMajority(3).certify(*rows)
    assert WeightedMajority(3).certify(*rows, independent=True).certificate_.n_rows == 4000


def test_a_missing_marker_does_not_match_itself(genbound):
    frame = forecasts(["rain", "sun"])[0]
    frame.loc[120:] = "#N/A"
    frame.to_csv("days.csv", index=False)
    run = genbound(*EXPERTS)
    assert (run.code, "may mean no label" in run.err) == (2, True)
    frame.loc[120:, "truth"] = ""
    frame.to_csv("days.csv", index=False)
    assert "of the kind that get a label" in " ".join(genbound(*EXPERTS).out.split())


def test_merged_labels_and_copied_files_are_refused(genbound, tmp_path):
    frame = forecasts(["AA", "b"])[0]
    (tmp_path / "days").mkdir()
    for name in ("all", "all - Copy"):
        frame.to_csv(tmp_path / "days" / f"{name}.csv", index=False)
    assert "count twice" in genbound("experts", str(tmp_path / "days"), "--target", "truth").err
    frame.loc[::2] = frame.loc[::2].replace("AA", "Aa")
    frame.to_csv("days.csv", index=False)
    assert "side by side" in genbound(*EXPERTS).err
