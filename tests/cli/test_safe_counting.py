"""Inputs on which a careless count would certify something false."""

import numpy as np
import pandas as pd
import pytest

import genbound as gb
from genbound import InputError, certify
from genbound.sampling.designs import Runs
from genbound.tables.batch import Batch

SAID = ("--target", "truth", "--prediction", "said")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def answers(rng, n_rows=600, risk=0.2, classes=("no", "yes")):
    truth = rng.integers(2, size=n_rows)
    names = np.array(classes, object)
    return pd.DataFrame({"truth": names[truth], "said": names[truth ^ (rng.random(n_rows) < risk)]})


def saved(frame, name="t.csv"):
    frame.to_csv(name, index=False)
    return name


def clustered_positives():
    """450 groups have one positive, which is caught, and 50 have twenty, which are missed."""
    group = np.repeat(np.arange(500), 20)
    truth = ((group >= 450) | (np.arange(10_000) % 20 == 0)).astype(int)
    return group, truth, truth * (group < 450)


@pytest.mark.parametrize("anytime", [False, True])
@pytest.mark.parametrize("metric", ["recall", "precision", "false-positive-rate", "threshold"])
def test_a_rate_over_some_rows_of_groups_is_that_of_a_random_such_row(metric, anytime):
    group, truth, said = clustered_positives()
    options = {"metric": metric, "positive": 1}
    if metric == "precision":
        truth, said = said, truth
    elif metric == "false-positive-rate":
        options["positive"] = 0
    elif metric == "threshold":
        options = {"confidence": 0.5 + 0.4 * truth, "threshold": 0.7}
    found = certify(said, y=truth, groups=group, anytime=anytime, **options)
    assert found.empirical_risk == pytest.approx(1000 / 1450)
    assert 0.5 < found.lower_bound < 1000 / 1450 < found.risk_bound < 0.82
    assert "as a mean over" not in found.statement


def test_so_is_that_within_a_slice_or_less_a_baseline():
    group, truth, said = clustered_positives()
    options = {"y": truth, "groups": group, "metric": "recall"}
    sliced = certify(said, by=group % 2, **options).claims
    assert [claim.bound > 1000 / 1450 for claim in sliced if claim.kind == "slice"] == [True] * 2
    assert certify(said, baseline=truth, **options).risk_bound > 1000 / 1450


def test_many_different_groups_share_levels_and_keep_the_ratio(rng):
    group = np.repeat(np.arange(3000), rng.integers(5, 60, 3000))
    truth = rng.random(len(group)) < rng.random(3000)[group]
    said = truth & (rng.random(len(group)) < rng.random(3000)[group])
    found = certify(said, y=truth, groups=group, metric="recall")
    sizes = np.bincount(group)[group]
    ratio = np.sum((truth & ~said) / sizes) / np.sum(truth / sizes)
    assert len(found.evidence["counts"]) > 200
    assert found.empirical_risk == pytest.approx(ratio)
    assert ratio < found.risk_bound < ratio + 0.03


@pytest.mark.parametrize("groups", [None, np.arange(4000) // 2])
def test_a_class_that_is_never_answered_or_not_in_a_slice_counts_as_wrong(rng, groups):
    truth = (rng.random(4000) < 0.05).astype(int)
    options = {"y": truth, "metric": "balanced-error", "groups": groups}
    found = certify(0 * truth, confidence=0.99 - 0.4 * truth, threshold=0.9, **options)
    assert found.risk_bound > 0.5
    assert any("all wrong" in warning for warning in found.warnings)
    sliced = certify(0 * truth, by=truth, **options)
    assert all(claim.bound >= 0.5 for claim in sliced.claims if claim.kind == "slice")


def test_an_unknown_answer_is_the_worst_above_and_the_best_below():
    truth = np.repeat(["A", "B"], 1000)
    said = np.concatenate([truth[:1000], np.tile(["A"] + ["C"] * 20 + ["B"] * 79, 10)])
    options = {"y": truth, "metric": "fpr", "positive": "A", "independent": True}
    found = certify(said, **options)
    assert found.lower_bound < 0.01 < 0.21 < found.risk_bound
    assert certify(said, classes=["A", "B", "C"], **options).risk_bound < 0.02
    # Classes that lack one of the truth's may be misspelt, and so vouch for nothing.
    assert certify(said, classes=["A", "C"], **options).risk_bound > 0.21


def test_missing_numbers_refute_nothing():
    said = np.where(np.arange(400) % 2, np.nan, 0)
    assert certify(said, y=np.zeros(400), tolerance=1, independent=True).lower_bound is None


@pytest.mark.parametrize("holdout", [True, False])
def test_classes_that_a_fit_told_apart_stay_apart_in_a_transfer(rng, holdout):
    x = rng.random((600, 1))
    names = np.array(["a", "A", "b"])
    model = gb.CertifiedClassifier("tree", holdout=holdout, random_state=0)
    certificate = model.fit(x, names[(3 * x[:, 0]).astype(int)]).certificate_
    old = model.predict(rng.random((900, 1)))
    lowered = np.char.lower(old.astype(str))
    assert gb.transfer(certificate, lowered, original=old).risk_bound > 1 / 3
    assert gb.transfer(certificate, ["A", "b"] * 9, original=["a", "b"] * 9).empirical_risk == 0.5


@pytest.mark.parametrize("classes", [("AA", "aa"), ("1.1", "1.10"), ("01", "1")])
@pytest.mark.parametrize("command", [("certify", *SAID), ("fit", "--target", "truth")])
def test_spellings_side_by_side_stop_the_run(genbound, rng, classes, command):
    table = pd.concat([answers(rng, 200, 0.7, classes), answers(rng, 60, 0, ("x", "y"))])
    run = (command[0], saved(table.sample(frac=1, random_state=0)), *command[1:], "--json")
    refused = genbound(*run)
    assert refused.code == 2
    assert all(repr(text) in refused.err for text in classes)
    if command[0] == "certify":
        assert genbound(*run, "--exact-labels").json["empirical_risk"] > 0.4
        assert genbound(*run, "--declare", "same-labels").json["empirical_risk"] == 0


def test_a_stray_spelling_and_one_value_in_several_notations_merge(genbound, rng):
    table = answers(rng, classes=("0", "1"))
    clean = genbound("certify", saved(table), *SAID, "--json").json["risk_bound"]
    table.loc[::2, "truth"] += ".0"
    table.loc[1, "truth"] = "0" + table.truth[1]
    assert genbound("certify", saved(table), *SAID, "--json").json["risk_bound"] == clean


@pytest.mark.parametrize("marker", ["NA", "#N/A", "null", "?", "#NV", "(blank)"])
def test_a_missing_marker_is_no_right_answer(genbound, rng, marker):
    real = answers(rng, 120)
    table = pd.concat([real, pd.DataFrame({"truth": [marker] * 900, "said": marker})])
    run = ("certify", saved(table), *SAID, "--json")
    assert repr(marker) in genbound(*run).err
    assert repr(marker) in genbound("fit", "t.csv", "--target", "truth").err
    kept = genbound(*run, "--declare", "labelled-only", "--out", "r").json
    assert kept["risk_bound"] == certify(real.said, y=real.truth).risk_bound
    assert kept["rows"]["unlabelled"] == 900
    assert "900 without a label" in genbound("verify", "r", "--data", "t.csv").out
    assert genbound(*run, "--declare", "na-class", "--independent").json["n_rows"] == 1020


def test_a_minus_beside_a_plus_and_a_class_called_none_are_classes(rng):
    for classes in (("-", "+"), ("none", "mild")):
        table = answers(rng, classes=classes)
        assert certify(table.said, y=table.truth).n_rows == 600
    with pytest.raises(InputError, match="'None'"):
        certify(["a"] * 100 + ["None"] * 900, y=["a", "b"] * 50 + ["None"] * 900)


def test_rows_without_a_label_are_in_the_sentence_and_cannot_pass_a_gate(genbound, rng):
    table = answers(rng, 1000, 0.2).assign(x=rng.random(1000))
    table.loc[table.truth != table.said, "truth"] = None
    run = ("certify", saved(table), *SAID)
    assert "of the kind that get a label" in " ".join(genbound(*run).out.split())
    assert "labelled-only" in genbound(*run, "--max-error", 0.05).err
    assert genbound(*run, "--max-error", 0.05, "--declare", "labelled-only").code == 0
    assert genbound(*run, "--max-error", 0.3).code == 0
    fit = ("fit", "t.csv", "--target", "truth", "--no-holdout", "--learner", "tree")
    assert "labelled-only" in genbound(*fit, "--max-error", 0.05).err


@pytest.mark.parametrize(
    ("lines", "place"),
    [
        (["ERROR model timed out"] * 60, 50),
        (["was left out"], 50),
        (["not run"] * 3, 143),
        (["# skipped"] * 11, 9),
    ],
)
def test_messages_in_place_of_rows_are_refused(genbound, rng, tmp_path, lines, place):
    rows = answers(rng, 142).to_csv(index=False).splitlines()
    (tmp_path / "t.csv").write_text("\n".join([*rows[:place], *lines, *rows[place:]]))
    assert "holds a message" in genbound("certify", "t.csv", *SAID).err
    (tmp_path / "t.csv").write_text("\n".join([*rows[:9], "# part 2", *rows[9:], "Source: lab"]))
    assert genbound("certify", "t.csv", *SAID, "--json").json["n_rows"] == 142


def test_a_tolerance_for_percentages_needs_its_sign(genbound, rng):
    truth = rng.uniform(20, 80, 500).round(1)
    table = pd.DataFrame({"truth": truth, "said": truth + rng.choice([1, 9], 500)})
    run = ("certify", saved(table.map("{:.1f}%".format)), *SAID, "--json", "--tolerance")
    assert "--tolerance 5%" in genbound(*run, 5).err
    assert "--tolerance 5%" in genbound("fit", "t.csv", "--target", "truth", "--tolerance", 5).err
    assert genbound(*run, "5%").json["evidence"]["errors"] == np.sum(table.said > truth + 5)
    saved(table)
    assert "no percentages" in genbound(*run, "5%").err
    with pd.ExcelWriter("t.xlsx", engine="openpyxl") as book:
        (table / 50).to_excel(book, index=False)
        book.sheets["Sheet1"]["A2"].number_format = "0.0%"
    assert "--tolerance 5%" in genbound("certify", "t.xlsx", *SAID, "--tolerance", 5).err
    (table / 50).to_excel("t.xlsx", index=False)
    assert genbound("certify", "t.xlsx", *SAID, "--tolerance", 1).code == 0


@pytest.mark.parametrize(
    "write",
    [
        lambda table: table.to_csv("d/test - Copy.csv", index=False),
        lambda table: table.to_excel("d/test.xlsx", index=False),
        lambda table: table.sample(frac=1).to_parquet("d/test.parquet", index=False),
        lambda table: table[200:].to_csv("d/rest.csv", index=False),
        lambda table: table.assign(said=table.truth).to_csv("d/other.csv", index=False),
    ],
)
def test_copies_in_a_folder_are_named(genbound, rng, tmp_path, write):
    (tmp_path / "d").mkdir()
    saved(table := answers(rng), "d/test.csv")
    for part in range(30):
        saved(answers(rng, 40), f"d/part-{part}.csv")
    assert genbound("certify", "d", *SAID, "--json").json["n_rows"] == 1800
    write(table)
    refused = genbound("certify", "d", *SAID)
    assert (refused.code, "'test.csv'" in refused.err) == (2, True)


@pytest.mark.parametrize("column", ["weight", "sampling_stratum", "Sample Weight v2", "obs_wt"])
def test_a_column_of_weights_or_strata_stops_the_run(genbound, rng, column):
    table = answers(rng)
    table[column] = np.where(table.said == "yes", 1, 8)
    run = ("certify", saved(table), *SAID, "--metric", "recall")
    assert repr(column) in genbound(*run).err
    assert repr(column) in genbound("fit", "t.csv", "--target", "truth", "--drop", column).err
    with pytest.raises(InputError, match=column):
        certify(table.said, table[[column]], table.truth)
    assert "not picked by score" in " ".join(genbound(*run, "--declare", "unweighted").out.split())
    # Recall does not depend on how many rows of each class were drawn.
    saved(table.assign(**{column: np.where(table.truth == "yes", 1, 8)}))
    assert (genbound(*run).code, genbound(*run[:-2]).code) == (0, 2)


def test_a_weight_that_was_measured_is_a_feature(genbound, rng):
    table = answers(rng).assign(weight=rng.integers(50, 100, 600))
    assert genbound("certify", saved(table), *SAID).code == 0


def test_under_a_threshold_the_sentence_and_the_verdict_give_the_share_answered(genbound, rng):
    table = pd.DataFrame({"truth": [1] * 500 + [0] * 1500, "said": 0, "score": 0.1})
    table.loc[:309, ["said", "score"]] = 1, 0.9
    run = ("certify", saved(table.sample(frac=1, random_state=0)), *SAID, "--confidence", "score")
    found = genbound(*run, "--threshold", 0.2, "--metric", "recall", "--max-error", 0.1, "--json")
    assert found.json["answered"] == 0.62
    assert "15.5% of all rows here, and 62%" in found.json["gate"]["message"]
    assert "62%" in genbound(*run, "--threshold", 0.2, "--metric", "recall").out.split("\n\n")[0]
    assert "never abstain" in genbound(*run, "--threshold", 0.05).err


@pytest.mark.parametrize(
    "twice", [("--max-error", 0.1, "--max-error=0.5"), ("--cutoff", 0.2, "--cutoff", 0.3)]
)
def test_a_flag_given_twice_is_refused(genbound, rng, twice):
    run = genbound("certify", saved(answers(rng)), *SAID, *twice)
    assert (run.code, f"{twice[0]} is given 2 times" in run.err) == (2, True)


def test_verify_gives_the_verdict_and_says_what_it_left_unchecked(genbound, rng):
    table = answers(rng).assign(case=[f"c{row}" for row in range(600)])
    run = ("certify", saved(table), *SAID, "--max-error", 0.05)
    genbound(*run, "--out", "plain")
    genbound(*run, "--id", "case", "--out", "named")
    assert "not met: refuted" in genbound("verify", "plain").out
    assert genbound("verify", "plain", "--json").json["gate"]["verdict"] == "refuted"
    saved(table.sort_values(["truth", "said"]), "sorted.csv")
    saved(table.sort_values(["truth", "said"]).assign(case=table.case.values), "rebuilt.csv")
    assert "without --id" in genbound("verify", "plain", "--data", "rebuilt.csv").out
    assert genbound("verify", "named", "--data", "sorted.csv").code == 0
    assert "other data" in genbound("verify", "named", "--data", "rebuilt.csv").err
    genbound(
        "transfer", "plain", "t.csv", "--original", "said", "--prediction", "truth", "--out", "t"
    )
    carried = genbound("verify", "t", "--data", "t.csv", "--json").json
    assert "were not recounted" in carried["not_checked"][0]


def test_a_repeated_id_is_not_counted_twice(genbound, rng):
    table = answers(rng).assign(case=np.arange(600) % 590)
    assert "lines 2, 592" in genbound("certify", saved(table[:591]), *SAID, "--id", "case").err


def test_people_in_the_table_of_predictions_are_found(genbound, rng):
    table = answers(rng).assign(row=range(600), patient_id=rng.integers(30, size=600))
    saved(table[["row", "said", "patient_id"]], "said.csv")
    run = genbound(
        "certify", saved(table[["row", "truth"]]), *SAID, "--join", "said.csv", "--id", "row"
    )
    assert (run.code, "'patient_id'" in run.err) == (2, True)


def test_a_sorted_copy_is_known_by_its_counts(genbound, rng, tmp_path):
    (tmp_path / "d").mkdir()
    saved(table := answers(rng), "d/one.csv")
    saved(table.sort_values("truth"), "d/two.csv")
    assert "count twice" in genbound("certify", "d", *SAID).err


def test_an_export_that_was_pasted_twice_is_refused(genbound, rng, tmp_path):
    first, second = (answers(rng).to_csv(index=False) for _ in range(2))
    (tmp_path / "t.csv").write_text(first * 2)
    assert "one export twice" in genbound("certify", "t.csv", *SAID).err
    (tmp_path / "t.csv").write_text(first + second)
    assert genbound("certify", "t.csv", *SAID).code == 0


def test_a_rare_class_is_no_stray_spelling():
    truth = ["AA"] * 9800 + ["Aa"] * 190 + ["bb"] * 10_000
    with pytest.raises(InputError, match="side by side"):
        certify(["AA"] * 9990 + ["bb"] * 10_000, y=truth)


def test_balanced_error_counts_each_class_that_is_listed():
    truth = np.tile(list("abd"), 300)
    found = certify(truth, y=truth, metric="balanced-error", classes=list("abcef"))
    assert found.risk_bound > 0.5


@pytest.mark.parametrize("flags", ["--metric balanced-error", "--group site", "--metric recall"])
def test_rows_without_a_label_may_weigh_far_more_than_their_number(genbound, rng, flags):
    truth = ["no"] * 20_000 + ["yes"] * 300 + [None] * 300
    table = pd.DataFrame({"truth": truth, "said": truth, "site": np.arange(20_600) // 50})
    flags += " --independent" * ("--group" not in flags)
    run = ("certify", saved(table), *SAID, "--max-error", 0.018, *flags.split())
    assert "labelled-only" in genbound(*run).err


def test_a_transfer_stops_where_certify_would(genbound, rng, tmp_path):
    table = answers(rng)
    genbound("certify", saved(table), *SAID, "--out", "whole")
    genbound("certify", saved(table.assign(truth=table.truth[:500])), *SAID, "--out", "part")
    columns = ("--original", "truth", "--prediction", "said")
    assert "labelled-only" in genbound("transfer", "part", saved(table), *columns).err
    assert genbound("transfer", "part", "t.csv", *columns, "--declare", "labelled-only").code == 0
    gaps = pd.concat([table, pd.DataFrame({"truth": ["NA"] * 99, "said": "NA"})])
    assert "missing" in genbound("transfer", "whole", saved(gaps), *columns).err
    weighted = table.assign(sample_weight=rng.choice([1, 50], 600))
    assert "sample_weight" in genbound("transfer", "whole", saved(weighted), *columns).err
    (tmp_path / "d").mkdir()
    saved(table, "d/u.csv"), saved(table, "d/u - Copy.csv")
    assert "count twice" in genbound("transfer", "whole", "d", *columns).err


def test_with_groups_the_share_answered_is_given_for_rows_too():
    group = np.repeat(np.arange(50), [2000] * 2 + [10] * 48)
    truth = np.arange(len(group)) % 2
    found = certify(truth, y=truth, groups=group, confidence=group / 50, threshold=0.03 + 1e-9)
    assert "96% of an average group's rows here, and 10.7% of all rows" in found.statement


def test_batches_with_balanced_classes_are_no_copies(genbound, rng, tmp_path):
    (tmp_path / "d").mkdir()
    for part in range(10):
        truth = rng.permutation(np.arange(50) % 10)
        saved(pd.DataFrame({"truth": truth, "said": truth}), f"d/part-{part}.csv")
    assert genbound("certify", "d", *SAID, "--json").json["n_rows"] == 500


def test_no_neighbour_of_a_held_run_trains():
    sampling = Runs(length=20)
    training, held = sampling.split(sampling.marked(Batch({}, range(1000)), None), 0, False)
    assert np.abs(training[:, None] - held).min() == 6
