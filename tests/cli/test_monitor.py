from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from genbound import AnytimeBound
from genbound.bounds.changes import first_alarm, first_alarm_in_groups
from genbound.procedures.outside.watching import share_of_run

MONITOR = ("monitor", "log.csv", "--target", "y")
ERROR = (*MONITOR, "--prediction", "said", "--max-error", 0.05)


@pytest.fixture
def log(genbound):
    """From row 3,001 on, the model is wrong on a third of the rows of one site."""
    rng, rows = np.random.default_rng(0), np.arange(4000)
    site, y = rng.choice(list("abc"), 4000), rng.integers(2, size=4000)
    said = y ^ (rng.random(4000) < np.where((rows >= 3000) & (site == "b"), 0.35, 0.02))
    frame = pd.DataFrame({"day": np.datetime64("2026-01-01") + rows // 50, "site": site, "y": y})
    frame = frame.assign(said=said, p=0.1 + 0.8 * said, old=y ^ (rng.random(4000) < 0.05))
    frame.to_csv("log.csv", index=False)
    return frame


def test_the_alarm_is_that_of_the_plain_recursion():
    losses = np.random.default_rng(0).random(1500) < np.repeat([0.02, 0.15], [1000, 500])
    odds = np.array([1.25, 1.5, 2, 3, 5, 12, 50]) * 0.05 / 0.95
    risks, wealth, means = odds / (1 + odds), 0, []
    for t, loss in enumerate(losses, 1):
        start = 1 / np.log2(t + 1) - 1 / np.log2(t + 2)
        wealth = (wealth + start) * (risks / 0.05 if loss else (1 - risks) / 0.95)
        means.append(wealth.mean())
    since, at = first_alarm(1.0 * losses, np.ones(1500, bool), 0.05, 0.05)
    assert at == np.argmax(np.array(means) >= 20)
    assert abs(since - 1000) < 60


def test_the_alarm_for_groups_is_that_of_the_plain_sum():
    rng, odds = np.random.default_rng(0), np.array([1.25, 1.5, 2, 3, 5, 12, 50])
    losses = pd.Series(1.0 * (rng.random(900) < np.repeat([0.02, 0.2], [500, 400])))
    groups, found = rng.integers(60, size=900), []
    for level in range(1, 6):
        for j, start in enumerate(range(0, 901 - (size := 16 * 2**level), size // 2), 1):
            means = losses[start : start + size].groupby(groups[start : start + size]).mean()
            bets = 1 + np.outer(means - 0.05, (odds - 1) / (1 + (odds - 1) * 0.05))
            weight = (1 / np.log2(j + 1) - 1 / np.log2(j + 2)) / level / (level + 1)
            found += [(start + size - 1, -start)] * int(weight * bets.prod(0).mean() >= 20)
    since, at = first_alarm_in_groups(losses.to_numpy(), np.ones(900, bool), 0.05, 0.05, groups)
    assert (at, -since) == min(found)


def test_it_says_since_when_and_where_and_stays_so_as_the_log_grows(genbound, log):
    flags = (*ERROR, "--by", "site", "--time", "day", "--json")
    first, whole = (run := genbound(*flags)).json["alarms"]
    assert run.code == 1
    assert first["slice"] == whole["mostly_in"] == "site = 'b'"
    assert abs(first["since"] - 3001) < 60
    assert first["since_time"] in ("2026-03-01", "2026-03-02")
    for n_rows, alarms in ((0, []), (first["proved_at"] - 1, []), (first["proved_at"], [first])):
        log[:n_rows].to_csv("log.csv", index=False)
        assert ((run := genbound(*flags)).code, run.json["alarms"]) == (len(alarms), alarms)


def test_a_folder_python_and_a_log_with_the_latest_first_agree(genbound, log):
    [alarm] = genbound(*ERROR, "--json").json["alarms"]
    Path("logs").mkdir()
    watch = AnytimeBound(0.05)
    for number, part in log.groupby(log.index // 350):
        part.to_csv(f"logs/part{number}.csv", index=False)
        watch.update(part.said, part.y)
    assert genbound("monitor", "logs", *ERROR[2:], "--json").json["alarms"] == [alarm]
    assert (watch.alarm.proved_at, watch.verdict) == (alarm["proved_at"], "not shown")
    [timed] = genbound(*ERROR, "--time", "day", "--json").json["alarms"]
    log[::-1].to_csv("log.csv", index=False)
    assert "the newest rows are first" in genbound(*ERROR).err
    assert genbound(*ERROR, "--time", "day", "--json").json["alarms"] == [timed]
    assert 0 <= timed["proved_at"] - alarm["proved_at"] < 50


@pytest.mark.parametrize(
    "flags",
    [
        "--prediction said --require recall>=0.95",
        "--prediction said --require precision>=0.95",
        "--prediction said --require f1>=0.95",
        "--prediction said --require error[site]<=0.15",
        "--prediction said --baseline old --max-error 0",
        "--prediction said --tolerance 0.5 --max-error 0.05",
        "--prediction said --clip 2 --max-error 0.05",
        "--score p --cutoff 0.5 --require fpr<=0.05",
        "--score p --require brier<=0.05",
    ],
)
def test_each_measure_is_quiet_before_the_rise_and_catches_it(genbound, log, flags):
    [alarm] = genbound(*MONITOR, *flags.split(), "--json").json["alarms"]
    assert alarm["proved_at"] > 3000
    assert alarm["observed"] > alarm["limit"]


def test_a_certificate_gives_the_limits_columns_and_cut_off(genbound, log):
    log[:2500].to_csv("test.csv", index=False)
    choices = ("--score", "p", "--cutoff", 0.5, "--require", "recall>=0.95", "--by", "site")
    choices += ("--require", "auc>=0.9", "--independent", "--out", "result")
    assert genbound("certify", "test.csv", "--target", "y", *choices).code == 0
    assert genbound("monitor", "test.csv", "--against", "result").code == 0
    found = genbound("monitor", "log.csv", "--against", "result", "--json").json
    assert found["not_watched"] == ["auc"]
    assert found["alarms"][0]["slice"] == "site = 'b'"
    assert [one["value"] for one in found["limits"]] == [None, "a", "b", "c", None]
    assert min(one["most"] for one in found["limits"]) == 0.05
    assert genbound("monitor", "log.csv", "--against", "result", "--max-error", 0.5).code == 2


def test_complaints_that_are_labelled_first_raise_no_alarm(genbound, log):
    early = log[:3000]
    early.assign(y=early.y.where((early.y != early.said) | (early.index % 9 == 0))).to_csv(
        "log.csv"
    )
    assert (run := genbound(*ERROR)).code == 2
    assert "the others alone raise an alarm" in run.err
    assert genbound(*ERROR, "--declare", "labelled-only", "--independent").code == 1
    early.assign(y=early.y.where(early.index < 2900)).to_csv("log.csv")
    assert (run := genbound(*ERROR)).code == 0
    assert "no label for 100 rows" in run.out


def test_answers_that_await_their_grade_are_no_failures(genbound, log):
    grades = np.where(log.y == log.said, "pass", "fail")
    for rows, code in ((log.index < 2900, 0), (log.index < 3900, 1)):
        log[["site"]].assign(grade=np.where(rows, grades, "")).to_csv("log.csv", index=False)
        assert genbound(*MONITOR[:2], "--grade", "grade", "--max-error", 0.05).code == code


def test_a_model_that_stops_answering_raises_one(genbound, log):
    log[:3000].assign(said=log.said.where(log.index < 2950)).to_csv("log.csv", index=False)
    assert genbound(*ERROR, "--json").json["alarms"][0]["since"] == 2951


def test_one_customers_errors_are_no_rise(genbound, log):
    rows = log[:300].assign(customer_id=range(300))
    rows.loc[rows.index.repeat(10)].drop(columns="day").to_csv("log.csv", index=False)
    assert (run := genbound(*ERROR)).code == 2
    assert "--group" in run.err
    assert genbound(*ERROR, "--group", "customer_id").code == 0


def save(is_wrong, name="log.csv", **columns):
    y = np.random.default_rng(1).integers(2, size=len(is_wrong))
    pd.DataFrame({"y": y, "said": y ^ is_wrong, **columns}).to_csv(name, index=False)


@pytest.mark.parametrize(("customers", "code"), [(200, 1), (3, 2)])
def test_a_rise_among_returning_customers_never_exits_0(genbound, customers, code):
    rng = np.random.default_rng(0)
    is_wrong = rng.random(2000) < np.repeat([0.02, 0.4], 1000)
    save(is_wrong, customer=rng.integers(customers, size=2000))
    assert genbound(*ERROR, "--group", "customer").code == code


def test_first_visits_that_are_worse_than_a_random_row_are_no_rise(genbound):
    rows = np.arange(8000)
    save(np.random.default_rng(0).random(8000) < np.where(rows % 10, 0.02, 0.2), user=rows // 10)
    assert genbound(*ERROR, "--group", "user").code == 0


@pytest.mark.parametrize("columns", [["y", "said"], ["y", "said", "x"]])
def test_copies_count_once_and_hide_no_rise(genbound, log, columns):
    rows = log.assign(x=np.random.default_rng(0).normal(size=4000))[columns]
    for part, code in ((rows[:600], 0), (rows[2800:], 1)):
        part.loc[part.index.repeat(8)].to_csv("log.csv", index=False)
        assert (run := genbound(*ERROR)).code == code
        assert "copies count as one group" in run.out


def test_the_certificates_periods_and_time_are_inherited(genbound, log):
    log[:3000].to_csv("test.csv", index=False)
    genbound("certify", "test.csv", *ERROR[2:], "--time", "day", "--out", "result")
    assert (
        "each group weighs the same" in genbound("monitor", "test.csv", "--against", "result").out
    )
    log.assign(said=log.said.where(log.index < 3000, 1))[::-1].to_csv("log.csv", index=False)
    assert genbound("monitor", "log.csv", "--against", "result").code == 1


def test_labels_that_are_none_raise_no_alarm(genbound, log):
    early = log[:3000].astype({"y": str})
    early.assign(y=early.y.where(early.index < 2960, "pending")).to_csv("log.csv", index=False)
    assert "an alarm rests on 'pending'" in genbound(*ERROR).err
    assert genbound(*ERROR, "--classes", "0,1,pending").code == 1
    early.assign(y=early.y.where(early.index > 0, "(unsure)")).to_csv("log.csv", index=False)
    cut = ("--score", "p", "--cutoff", 0.5, "--positive", 1, "--max-error", 0.05)
    assert genbound(*MONITOR, *cut).code == 0
    log.assign(y=log.y.astype(str).where(log.index > 0, "pending")).to_csv("log.csv", index=False)
    assert genbound(*ERROR).code == 1


def test_a_sorted_log_stops(genbound, log):
    log.sort_values("y").to_csv("log.csv", index=False)
    assert "sorted by their label" in genbound(*ERROR).err


def test_late_rows_and_labels_pay_for_each_run(genbound, log):
    sizes = range(2, 3000)
    assert sum(share_of_run(np.arange(n) == 0, True) for n in sizes) < 0.1
    assert share_of_run(np.ones(9, bool), False) == 0.9
    late = pd.concat([log[9:], log[:9]]), log.assign(y=log.y.where(log.index != 5))
    proved = []
    for rows in (log, *late):
        rows.to_csv("log.csv", index=False)
        found = genbound(*ERROR, "--time", "day", "--declare", "labelled-only", "--json").json
        proved.append(found["alarms"][0]["proved_at"] if found["alarms"] else np.inf)
    assert proved[0] + 100 < min(proved[1:]) <= max(proved[1:]) < np.inf


@pytest.mark.parametrize(("certified", "watched"), [((), ("--by", "site")), (("--by", "site"), ())])
def test_slices_with_no_claim_of_their_own_are_watched(genbound, log, certified, watched):
    log[:3000].query("site != 'b'").to_csv("test.csv", index=False)
    genbound("certify", "test.csv", *ERROR[2:], *certified, "--out", "result")
    found = genbound("monitor", "log.csv", "--against", "result", *watched, "--json").json
    assert found["alarms"][0]["slice"] == "site = 'b'"


def test_a_limit_that_cannot_be_watched_is_refused(genbound, log):
    for flags in (("--prediction", "said"), ("--score", "p", "--require", "auc>=0.9")):
        assert "no limit to watch" in genbound(*MONITOR, *flags).err


@pytest.mark.parametrize(
    ("column", "flags"), [("p", "--score p --cutoff 0.5"), ("y", "--prediction said")]
)
def test_batches_that_were_each_sorted_raise_no_alarm(genbound, column, flags):
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(6 - 2.2 * rng.normal(size=3000) * 1.3))
    rows = pd.DataFrame({"p": p, "y": 1 * (rng.random(3000) < p), "said": 1 * (p > 0.5)})
    flags = (*MONITOR, *flags.split(), "--max-error", 0.05)
    rows.to_csv("log.csv", index=False)
    assert genbound(*flags).code == 0
    batches = (batch.sort_values(column) for _, batch in rows.groupby(rows.index // 1000))
    pd.concat(batches).to_csv("log.csv", index=False)
    assert "as in sorted batches" in genbound(*flags).err


@pytest.mark.parametrize(("times", "code"), [(8, 0), (1 + np.arange(1500) % 11, 2)])
def test_copies_that_few_columns_tell_apart_raise_no_alarm(genbound, log, times, code):
    rows = log[:1500]
    rows.loc[rows.index.repeat(times), ["day", "site", "y", "said"]].to_csv("log.csv", index=False)
    assert genbound(*ERROR).code == code


def test_points_need_cells_that_are_percentages(genbound, log):
    flags = (*ERROR, "--tolerance", "5%")
    assert "no percentages" in genbound(*flags).err
    log[:3000].assign(y=log.y.astype(str) + "%", said=log.said / 100).to_csv("log.csv")
    assert genbound(*flags).code == 0
