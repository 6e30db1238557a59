"""From an unlabelled population to a signed certificate, as an author and an auditor would go."""

import hashlib
import json
import shutil
import subprocess
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from cryptography.hazmat.primitives import serialization as formats
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from scipy.special import expit

import genbound as package
from genbound.procedures.audit.population import file_hash
from genbound.verification import commitments
from genbound.verification.commitments import _are_close

SAMPLE = ("sample", "population.csv", "--id", "id", "--out", "lock")
PLAIN = ("--prediction", "said", "--rows", 600)
RECALL = (*PLAIN, "--metric", "recall")
LABELS = ("certify", "labels.csv", "--lock", "lock")


@pytest.fixture
def table(genbound):
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000).round(4)
    chance = expit(2 * x - 2).round(4)
    frame = pd.DataFrame({"id": [f"{i:05d}" for i in range(2000)], "x": x, "p": chance})
    frame = frame.assign(
        said=np.where(chance > 0.4, "yes", "no"),
        old=np.where(chance > 0.7, "yes", "no"),
        site=rng.choice(["a", "b"], 2000),
        team=np.arange(2000) // 4,
    )
    frame.to_csv("population.csv", index=False)
    truth = np.where(rng.random(2000) < chance, "yes", "no")
    return frame.assign(y=truth, amount=x + rng.normal(size=2000)).set_index("id")


@pytest.fixture
def label(genbound, table):
    """Draws with these flags, and writes the true labels."""

    def run(*flags, truth="y"):
        drawn = genbound(*SAMPLE, *flags, "--json")
        assert drawn.code == 0, drawn.err
        rows = pd.read_csv("lock/rows.csv", dtype=str)
        rows["label"] = table[truth][rows.id].to_numpy()
        rows.to_csv("labels.csv", index=False)
        return rows, drawn.json

    return run


def certified(genbound, rows=None, *flags):
    if rows is not None:
        rows.to_csv("labels.csv", index=False)
    run = genbound(*LABELS, "--json", *flags)
    assert run.code == 0, run.err
    return run.json


def test_the_labellers_get_no_prediction_and_the_auditor_one_hash(genbound, label):
    rows, drawn = label(*RECALL, "--keep", "x")
    assert list(rows) == ["id", "x", "label"]
    assert rows.id.is_unique
    assert len(rows) == drawn["rows"] < sum(drawn["draws"]) == 600
    for key, file in {
        "fingerprint": "lock/lock.json",
        "population_sha256": "population.csv",
    }.items():
        assert drawn[key] == hashlib.sha256(Path(file).read_bytes()).hexdigest()
    again = [genbound(*SAMPLE[:-1], seed, *RECALL, "--seed", seed, "--json") for seed in (0, 1)]
    assert [run.json["fingerprint"] == drawn["fingerprint"] for run in again] == [True, False]
    assert "never replaced" in genbound(*SAMPLE, *RECALL).err


def test_a_row_that_is_drawn_twice_counts_twice(genbound, label, table):
    label(*PLAIN)
    drawn = table.loc[json.loads(Path("lock/lock.json").read_text())["texts"]["id"]]
    found = certified(genbound)
    assert found["evidence"] == {"errors": (drawn.said != drawn.y).sum(), "n": 600}
    assert "on the 2,000 rows of `population.csv`" in genbound(*LABELS).out


def test_labels_come_back_as_spreadsheets_save_them(genbound, label):
    rows, _ = label(*RECALL)
    clean = certified(genbound, None, "--out", "result")
    changed = pd.concat([rows, rows[:9], rows[9:12].assign(label="")])
    changed = changed.assign(id=changed.id.astype(int), note="ok").sort_values("id")
    changed.to_csv("labels.csv", sep=";", index=False, encoding="utf-8-sig", lineterminator="\r\n")
    assert certified(genbound)["evidence"] == clean["evidence"]
    assert genbound("verify", "result", "--data", "labels.csv", "--lock", "lock").code == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda rows: pd.concat([rows, rows[:1].assign(id="9x")]), "'9x' on line"),
        (lambda rows: pd.concat([rows, rows.assign(label="yes")]), "different labels"),
        (lambda rows: rows.assign(label=rows.label.mask(rows.index < 3, "unsure")), "'unsure'"),
        (lambda rows: rows.assign(label=""), "no drawn row has a label"),
    ],
)
def test_labels_that_are_not_the_drawn_rows_are_refused(genbound, label, change, cause):
    change(label(*RECALL)[0]).to_csv("labels.csv", index=False)
    assert (run := genbound(*LABELS)).code == 2
    assert cause in run.err


def test_deleting_missed_positives_lifts_no_recall(genbound, label, table):
    rows, _ = label(*RECALL)
    whole = certified(genbound)
    is_missed = (rows.label == "yes") & (table.said[rows.id].to_numpy() == "no")
    found = certified(genbound, rows[~is_missed])
    assert found["evidence"] == whole["evidence"]
    assert found["origin"]["lock"]["unlabelled"] == is_missed.sum() > 20
    assert whole["lower_bound"] > 0
    assert found["lower_bound"] is None


@pytest.mark.parametrize(
    "flags",
    [
        "--prediction said --metric recall --metric precision --metric fpr --metric f1 --by site",
        "--prediction said --metric balanced-error --per-class --classes yes,no",
        "--prediction said --baseline old",
        "--prediction said --costs costs.csv",
        "--prediction said --group team",
        "--prediction said --strata site --metric f1",
        "--prediction said --confidence p --threshold 0.6",
        "--score p --cutoff 0.3 --positive yes --metric precision --metric recall",
        "--prediction x --clip 2",
        "--prediction x --tolerance 1",
    ],
)
def test_no_missing_label_lowers_a_bound(genbound, label, flags):
    Path("costs.csv").write_text("truth,yes,no\nyes,0,5\nno,1,0\n")
    rows, _ = label("--rows", 600, *flags.split(), truth="amount" if " x " in flags else "y")

    def bounds(found):
        joint = (claim for claim in found["claims"] if claim["share"])
        return pd.Series({"": found["risk_bound"]} | {c["share"]: c["bound"] for c in joint})

    whole = bounds(certified(genbound, rows))
    for blank in (rows.index % 9 == 0, rows.label == rows.label[0]):
        blank &= rows.index < 200
        gain = bounds(certified(genbound, rows.assign(label=rows.label.mask(blank, "NA")))) - whole
        assert gain.min() >= 0
        assert gain.max() > 0


def test_a_row_with_no_answer_and_no_label_counts_for_the_baseline(genbound, label, table):
    is_gap = table.x > 1
    rows = table.assign(said=table.said.mask(is_gap), old=table.y)
    rows[["said", "old"]].to_csv("population.csv")
    rows, _ = label(*PLAIN, "--baseline", "old")
    blank = rows.assign(label=rows.label.mask(is_gap[rows.id].to_numpy()))
    assert certified(genbound, blank)["evidence"] == certified(genbound, rows)["evidence"]


def test_points_need_cells_that_are_percentages(genbound, label, table):
    flags = ("--rows", 600, "--prediction", "x", "--tolerance", "5%")
    assert "no percentages" in genbound(*SAMPLE, *flags).err
    (table.x.astype(str) + "%").to_csv("population.csv")
    table["share"] = table.x / 100 + 0.04
    label(*flags, truth="share")
    assert certified(genbound)["evidence"]["errors"] == 0


def test_ties_that_were_split_by_the_labels_fail(genbound, label, table):
    table.p.round(1).to_csv("population.csv")
    label("--score", "p", "--metric", "auc", "--classes", "no,yes", "--rows", 600)
    lock = json.loads(Path("lock/lock.json").read_text())
    scores = np.array(lock["numbers"]["score 0"], float)
    moved = scores + 1e-10 * (table.y[lock["texts"]["id"]] == "yes").to_numpy()
    assert _are_close(scores, scores + 1e-10)
    assert not _are_close(scores, moved)
    lock["numbers"]["score 0"] = list(map(repr, moved.tolist()))
    Path("lock/lock.json").write_text(json.dumps(lock))
    certified(genbound, None, "--out", "result")
    run = genbound("verify", "result", "--lock", "lock", "--population", "population.csv")
    assert "do not follow from this population" in run.err


def test_a_class_whose_rows_are_all_deleted_still_counts(genbound, label, table):
    table["y"] = table.y.mask(table.x < -1.8, "dire")
    Path("costs.csv").write_text("truth,yes,no\nyes,0,1\nno,1,0\ndire,20,20\n")
    rows, _ = label(*PLAIN, "--costs", "costs.csv")
    whole = certified(genbound)["risk_bound"]
    assert certified(genbound, rows[rows.label != "dire"])["risk_bound"] == whole > 0.7
    for classes in ((), ("--classes", "yes,no,dire")):
        shutil.rmtree("lock")
        rows, _ = label(*PLAIN, "--metric", "balanced-accuracy", *classes)
        rows[rows.label != "dire"].to_csv("labels.csv", index=False)
        assert "no one label is the worst case" in genbound(*LABELS).err


@pytest.mark.parametrize("flags", ["--per-class", "--metric recall", "--baseline old", ""])
def test_a_class_that_the_lock_lacks_hides_no_miss(genbound, label, table, flags):
    rows, _ = label(*PLAIN, *flags.split())
    whole = certified(genbound)
    is_wrong = rows.label != table.said[rows.id].to_numpy()
    rows.assign(label=rows.label.mask(is_wrong, "unsure")).to_csv("labels.csv", index=False)
    assert "settles --classes" in genbound(*LABELS, "--classes", "yes,no,unsure").err
    if flags:
        assert "the lock knows only" in genbound(*LABELS).err
    else:
        found = certified(genbound)
        assert (found["evidence"], found["lower_bound"]) == (whole["evidence"], None)


def test_without_ids_rows_go_by_their_number(genbound, table):
    run = genbound(*SAMPLE[:2], *SAMPLE[4:], *PLAIN, "--keep", "x")
    rows = pd.read_csv("lock/rows.csv")
    assert (rows.x == table.x.to_numpy()[rows.row - 1]).all()
    rows.assign(label=table.y.to_numpy()[rows.row - 1]).to_csv("labels.csv", index=False)
    assert genbound(*run.out.split()[run.out.split().index("Then") + 2 :]).code == 0
    checks = ("--lock", "lock", "--data", "labels.csv", "--population", "population.csv")
    assert genbound("verify", "lock-result", *checks).code == 0


def test_where_no_label_is_the_worst_the_draw_says_so_and_a_gap_stops(genbound, label):
    rows, drawn = label("--rows", 300, "--score", "p", "--positive", "yes")
    assert "every row needs one" in drawn["warnings"][0]
    assert certified(genbound)["at_least"] > 0.7
    rows[1:].to_csv("labels.csv", index=False)
    assert "no one label is the worst case" in genbound(*LABELS).err


def test_sets_of_classes_and_a_positive_class_in_other_case_can_be_locked(genbound, label, table):
    table.assign(q_yes=table.p, q_no=1 - table.p).drop(columns="y").to_csv("population.csv")
    label("--rows", 300, "--probabilities", "q_")
    assert certified(genbound)["at_least"] == 0.9
    shutil.rmtree("lock")
    label(*RECALL, "--positive", "YES")
    assert certified(genbound)["measure"]["label"] == "yes"


def test_strata_tighten_a_precision_with_fewer_labels(genbound, label):
    rows, _ = label(*PLAIN, "--metric", "precision")
    at_random = certified(genbound)
    shutil.rmtree("lock")
    fewer, _ = label(*PLAIN, "--metric", "precision", "--score", "p", "--stratify")
    found = certified(genbound, None, "--out", "result")
    widths = [one["risk_bound"] - one["empirical_risk"] for one in (found, at_random)]
    assert widths[0] < 0.6 * widths[1]
    assert len(fewer) < len(rows)
    assert (
        genbound("verify", "result", "--lock", "lock", "--population", "population.csv").code == 0
    )


def test_without_rows_the_planner_decides(genbound, label):
    rule = ("--require", "recall>=0.5", "--expect", "recall=0.7", "--prevalence", 0.2)
    planned = genbound("plan", *rule, "--json").json["rows_needed"]
    assert label("--prediction", "said", *rule)[1]["draws"] == [planned]
    shutil.rmtree("lock")
    [draws] = label("--prediction", "said", "--score", "p", "--max-error", 0.22)[1]["draws"]
    assert 200 < draws < 600
    assert certified(genbound)["gate"]["passed"]
    shutil.rmtree("lock")
    assert label("--prediction", "said", *rule, "--group", "team")[1]["draws"] == [planned]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--prediction said", "give --rows"),
        ("--prediction said --rows 5000", "has 2,000 rows"),
        ("--prediction said --rows 50 --keep said", "must not see"),
        ("--prediction said --rows 50 --stratify", "--score"),
        ("--prediction said --rows 50 --target id", "one column"),
        ("--prediction x --rows 50", "quantity"),
        ("--prediction site --rows 50 --metric recall", "--positive"),
        ("--score p --rows 50", "--positive"),
        ("--score p --rows 50 --positive fraud", "--classes"),
        ("--score x --cutoff 1 --positive yes --max-error 0.3", "no probabilities"),
        ("--score x --cutoff 1 --positive yes --rows 50 --stratify", "--prevalence"),
        ("--score p --rows 50 --positive yes --cutoff 30", "write 30% as 0.3"),
    ],
)
def test_a_plan_that_could_not_be_certified_stops_before_the_labelling(
    genbound, table, flags, cause
):
    run = genbound(*SAMPLE, *flags.split())
    assert run.code == 2
    assert cause in run.err
    assert not Path("lock").exists()


def test_the_lock_settles_every_choice_and_the_model(genbound, label, table):
    for seed in (0, 1):
        table[["x", "y"]][:300].assign(x=lambda t: t.x + 1e-3).to_csv("train.csv", index=False)
        flags = ("--learner", "stumps", "--seed", seed, "--out", f"model{seed}")
        assert genbound("fit", "train.csv", "--target", "y", *flags).code == 0
    label("--model", "model0", "--rows", 200)
    assert certified(genbound, None, "--model", "model0")["model"]["hashed"] == "model file"
    assert "not the locked model" in genbound(*LABELS, "--model", "model1").err
    for flags in (("--delta", 0.2), ("--prediction", "old"), ("--declare", "labelled-only")):
        assert genbound(*LABELS, *flags).code == 2


def test_a_locks_seed_needs_the_fingerprint_and_the_lock_is_read_once(genbound, label):
    _, drawn = label(*PLAIN, "--seed", 7)
    certified(genbound, None, "--out", "result")
    check = ("verify", "result", "--lock", "lock", "--seed", 7)
    assert (run := genbound(*check)).code == 2
    assert "a seed alone proves nothing" in run.err
    with patch.object(commitments, "read_lock", wraps=commitments.read_lock) as read:
        assert genbound(*check, "--fingerprint", drawn["before_seed"]).code == 0
    assert read.call_count == 1


def test_an_auditor_checks_the_fingerprint_the_seed_and_the_draw(genbound, label):
    first = (*SAMPLE[:4], "--prediction", "said", "--metric", "recall", "--fingerprint", "--json")
    told, *retries = (
        genbound(*first, "--rows", *other).json["fingerprint"]
        for other in ((600,), (601,), (600, "--delta", 0.1), (600, "--strata", "site"))
    )
    _, drawn = label(*RECALL, "--seed", 7)
    certified(genbound, None, "--out", "result")
    assert drawn["fingerprint"] in Path("result/report.html").read_text()
    Path("population.csv").rename("sent.csv")
    checks = ("--lock", "lock", "--population", "sent.csv", "--data", "labels.csv")
    given = ("--seed", 7, "--fingerprint", told[:16].upper())
    assert genbound("verify", "result", *checks, *given).code == 0
    assert genbound("verify", "result", "--fingerprint", drawn["fingerprint"]).code == 0
    for other in (*retries, drawn["fingerprint"]):
        assert genbound("verify", "result", *checks[:2], *given[:3], other).code == 1
    for other in (("--seed", 8), ("--fingerprint", "0" * 64), (*checks[:3], "labels.csv")):
        assert genbound("verify", "result", *other).code == 1

    lock = json.loads(Path("lock/lock.json").read_text())
    lock["texts"]["answer 0 0"] = ["yes"] * 600
    Path("lock/lock.json").write_text(json.dumps(lock))
    assert "another lock" in genbound("verify", "result", *checks).err
    certified(genbound, None, "--out", "result", "--overwrite")
    assert "do not follow from this population" in genbound("verify", "result", *checks).err


def test_a_folders_hash_covers_the_names_of_its_partitions(genbound):
    Path("all/site=a").mkdir(parents=True)
    Path("all/site=a/part.csv").write_text("x\n1\n")
    before = file_hash(Path("all"))
    Path("all/site=a").rename("all/site=b")
    assert file_hash(Path("all")) != before


def test_an_edited_certificate_or_lock_fails(genbound, label, table):
    rows, _ = label(*PLAIN)
    found = certified(genbound, rows[3:], "--out", "result")
    Path("result/report.json").unlink()
    table[:500].to_csv("trimmed.csv")
    plain = ("--target", "y", "--prediction", "said", "--independent", "--json")
    trimmed = genbound("certify", "trimmed.csv", *plain).json
    counts = "risk_bound", "empirical_risk", "n_rows", "evidence", "lower_bound", "claims"
    pasted = {key: trimmed[key] for key in counts}
    for edit, data in (
        ({"warnings": []}, True),
        ({"also_assumes": []}, True),
        ({"assumptions": []}, False),
        ({"model": found["model"] | {"description": "v7.onnx"}}, False),
        (pasted, False),
        (pasted | {"rows": trimmed["rows"]}, False),
    ):
        Path("result/certificate.json").write_text(json.dumps(found | edit))
        assert genbound("verify", "result").code == 0
        assert genbound("verify", "result", *LABELS[2:], *("--data", LABELS[1]) * data).code == 1
    lock = json.loads(Path("lock/lock.json").read_text())
    lock["numbers"]["answer 0 0"] = ["0"] * 600
    Path("lock/lock.json").write_text(json.dumps(lock))
    assert "is damaged" in genbound(*LABELS).err


def test_fits_fingerprint_covers_every_choice(genbound, table):
    table[["x", "y", "team"]][:300].to_csv("train.csv", index=False)
    choices = "", "--group team", "--time team", "--independent", "--delta 0.1", "--learner tree"
    choices += "--no-holdout", "--effort low", "--drop team", "--by team"
    fit = ("fit", "train.csv", "--target", "y", "--fingerprint", "--json")
    found = {genbound(*fit, *one.split()).json["fingerprint"] for one in choices}
    assert len(found) == len(choices)


def test_fit_takes_the_auditors_seed_after_the_tables_hash(genbound, table):
    table[["x", "y"]][:300].to_csv("train.csv", index=False)
    fit = ("fit", "train.csv", "--target", "y", "--learner", "stumps", "--out", "result")
    told = genbound(*fit, "--fingerprint", "--json").json["fingerprint"]
    assert not Path("result").exists()
    check = ("verify", "result", "--data", "train.csv", "--fingerprint", told, "--seed")
    assert genbound(*fit, "--seed", 4711).code == genbound(*check, 4711).code == 0
    assert "the seed was 4711" in genbound(*check, 4712).err
    rules = Path("result/model.txt").read_text()
    Path("result/model.txt").write_text("always no")
    write_key("key")
    assert genbound("sign", "result", "--key", "key").code == 0
    assert Path("result/model.txt").read_text() == rules
    table[["x", "y"]][1:300].to_csv("train.csv", index=False)
    assert genbound(*fit, "--seed", 4711, "--overwrite").code == 0
    assert (run := genbound(*check, 4711)).code == 1
    assert "fingerprint" in run.err


def write_key(name, passphrase=None):
    key, lock = Ed25519PrivateKey.generate(), formats.NoEncryption()
    lock = lock if passphrase is None else formats.BestAvailableEncryption(passphrase)
    Path(name).write_bytes(
        key.private_bytes(formats.Encoding.PEM, formats.PrivateFormat.OpenSSH, lock)
    )
    public = key.public_key().public_bytes(formats.Encoding.OpenSSH, formats.PublicFormat.OpenSSH)
    Path(f"{name}.pub").write_bytes(public + b" me@example\n")


@pytest.fixture
def signed(genbound, label):
    label(*PLAIN)
    certified(genbound, None, "--out", "result")
    write_key("key")
    assert "not signed" in genbound("verify", "result", "--key", "key.pub").err
    return genbound("sign", "result", "--key", "key", "--json").json


def test_any_edit_or_another_key_fails_the_signature(genbound, signed):
    def check(key="key.pub"):
        return genbound("verify", "result", "--key", key).code

    write_key("other")
    assert (check(), check("other.pub"), check("key")) == (0, 1, 2)
    for path in sorted(Path("result").iterdir()):
        content = path.read_bytes()
        path.write_bytes(content[:99] + b"x" + content[99:])
        assert check() == 1, path
        path.unlink()
        assert check() == 1, path
        path.write_bytes(content)
    Path("result/.DS_Store").touch()
    assert check() == 0
    Path("result/notes.txt").touch()
    assert check() == 1


def test_the_date_is_in_the_signature_and_equal_runs_stay_equal(genbound, signed):
    found = certified(genbound, None, "--out", "again")
    assert Path("again/certificate.json").read_text() == Path("result/certificate.json").read_text()
    assert found["genbound_version"] == signed["genbound_version"] == package.__version__
    assert "rows that were not drawn" in found["checks"]
    assert signed["checked"]
    assert package.verify("result", key="key.pub").signature["date"] == signed["date"]
    assert "verify . --key PATH/SIGNER.pub" in Path("result/report.html").read_text()


def test_nothing_breaks_a_signature_unasked(genbound, signed):
    assert genbound("sign", "result", "--key", "key").code == 2
    Path("result").rename("renamed")
    assert genbound("report", "renamed").code == 0  # the very same page
    assert "would break" in genbound("report", "renamed", "--out", "renamed/more.html").err
    assert genbound("verify", "renamed", "--key", "key.pub").code == 0


def test_a_key_may_have_a_passphrase(genbound, signed, monkeypatch):
    pytest.importorskip("bcrypt")
    write_key("guarded", b"open sesame")
    sign = ("sign", "result", "--key", "guarded", "--overwrite")
    assert "GENBOUND_PASSPHRASE" in genbound(*sign).err
    for passphrase, code in (("", 2), ("open sesame", 0)):
        monkeypatch.setenv("GENBOUND_PASSPHRASE", passphrase)
        assert genbound(*sign).code == code


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="needs OpenSSH")
def test_openssh_makes_the_key_and_checks_the_signature(genbound, signed):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "own"], check=True)
    assert genbound("sign", "result", "--key", "own", "--overwrite").code == 0
    Path("signers").write_text(f"me {Path('own.pub').read_text()}")
    check = "ssh-keygen -Y verify -f signers -I me -n genbound -s result/signature.sig"
    subprocess.run(check.split(), input=Path("result/signature.json").read_bytes(), check=True)
