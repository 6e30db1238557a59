import numpy as np
import pandas as pd
import pytest

from genbound.checks.before_training import find_dependence


def check(frame, dropped=()):
    others = frame[list(dropped)] if dropped else None
    return find_dependence(frame.drop(columns=["y", *dropped]), frame["y"].to_numpy(), others)


def reading(frame, dropped=()):
    found = check(frame, dropped)
    return found and (found.kind, found.column or found.run_length)


def shuffled(frame):
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize("shape", [(400, 2, 3), (100, 5, 15), (12, 100, 200)])
@pytest.mark.parametrize("dropped", [(), ("who",)])
@pytest.mark.parametrize("spelling", [int, "p{}".format])
def test_people_are_found_under_any_name(panel, shape, dropped, spelling):
    frame = shuffled(panel(*shape))
    assert reading(frame.assign(who=frame["who"].map(spelling)), dropped) == ("groups", "who")


def test_the_id_is_named_and_not_its_proxy(panel, rng):
    frame = panel(300, 3, 8)
    frame["age"] = rng.normal(50, 10, 300).round(2)[frame["who"]]
    assert reading(frame) == ("groups", "who")
    assert reading(shuffled(frame.drop(columns="who"))) == ("groups", "age")


def test_runs_are_as_long_as_the_cases_or_part_few(panel):
    assert reading(panel(200, 7, 7).drop(columns="who")) == ("runs", 7)
    kind, length = reading(panel(400, 3, 9).drop(columns="who"))
    assert kind == "runs"
    assert 24 <= length <= 80


def test_a_panel_shows_in_its_layout(independent):
    frame = independent(800).assign(firm=np.arange(800) // 8, year=2001 + np.arange(800) % 8)
    assert reading(shuffled(frame)) == ("groups", "firm")


@pytest.mark.parametrize("rare_only", [False, True])
@pytest.mark.parametrize("fresh_id", [False, True])
def test_oversampling_reads_as_copies(independent, rare_only, fresh_id):
    frame = independent()
    frame["y"] = (frame["x0"] > 1.7).astype(int)
    frame = shuffled(pd.concat([frame, frame[frame["y"] == 1] if rare_only else frame]))
    frame = frame.assign(id=np.arange(len(frame))) if fresh_id else frame
    assert reading(frame) == ("copies", None)


def test_an_oversampled_panel_is_still_a_panel(panel):
    frame = panel(200, 3, 8)
    assert reading(shuffled(pd.concat([frame, frame]))) == ("groups", "who")


@pytest.mark.parametrize(
    "name", ["when", "timestamp", "ts", "order_date", "period", "sold", "month", "date_found"]
)
def test_drift_is_found_in_every_form_of_time(independent, rng, name):
    frame, days = independent(), rng.integers(0, 900, 1000)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    frame[name] = {
        "when": dates.strftime("%Y-%m-%d"),
        "timestamp": 1.6e9 + days * 86_400,
        "order_date": dates.strftime("%Y%m%d").astype(int),
        "period": days // 30,
        "ts": 1_600_000_000_000 + days * 86_400_000,
        "sold": dates.strftime("%m/%d/%Y"),
        "month": dates.strftime("%b-%Y"),
        "date_found": dates,
    }[name]
    assert reading(frame) is None
    frame["y"] = np.where(days < 500, frame["x0"], frame["x1"]) > 0
    assert reading(frame) == reading(frame, [name]) == ("time", name)


def test_people_who_arrive_over_time_may_drift_too(panel, rng):
    frame = panel(500, 2, 4)
    start = rng.integers(0, 900, 500)[frame["who"]]
    frame["date"] = pd.to_datetime(start + rng.integers(0, 30, len(frame)), unit="D")
    assert check(frame).time is None
    found = check(frame.assign(y=frame["y"] | (start > 600)))
    assert (found.column, found.time) == ("who", "date")


@pytest.mark.parametrize("order", [[], ["y"], ["x0"], ["kind"]])
@pytest.mark.parametrize("n_kinds", [20, 150])
def test_an_informative_category_or_a_sorted_file_is_no_dependence(
    independent, rng, order, n_kinds
):
    frame = independent(2000).round(1).assign(kind=rng.integers(0, n_kinds, 2000))
    frame["y"] = frame["x0"] + rng.normal(size=n_kinds)[frame["kind"]] > rng.logistic(size=2000)
    assert check(frame.sort_values(order)) is None


def test_a_coarse_table_repeats_rows_by_chance(rng):
    frame = pd.DataFrame(rng.integers(0, 4, (3000, 5))).add_prefix("x")
    frame["y"] = frame["x0"] + rng.logistic(size=3000) > 1
    assert check(frame) is None
    assert check(frame.sort_values(list(frame))) is None


def test_a_numeric_target_and_numbered_columns(panel):
    frame = shuffled(panel(200, 3, 8))
    target = frame["y"] * 10 + frame["x1"]
    features = pd.DataFrame(frame.drop(columns="y").to_numpy())
    assert find_dependence(features, target.to_numpy(), numeric=True).column == "6"


def test_neither_case_nor_order_of_columns_matters(panel):
    frame = panel(200, 3, 8)
    other = frame[frame.columns[::-1]].rename(columns=str.upper).rename(columns={"Y": "y"})
    assert check(other).evidence.lower() == check(frame).evidence


def test_a_tiny_table_tells_nothing(panel):
    assert check(panel(10, 5, 5).rename(columns={"who": "patient_id"})) is None


def test_short_runs_in_the_features_hide_no_long_ones_in_the_labels(rng):
    offers = pd.DataFrame(rng.normal(size=(4000, 12))).add_prefix("x")
    offers += 0.4 * rng.normal(size=(1000, 12)).repeat(4, axis=0)
    loyalty = rng.choice([0.2, 0.8], 200).repeat(rng.integers(20, 60, 200))[:4000]
    kind, length = reading(offers.assign(y=rng.random(4000) < loyalty))
    assert (kind, length > 30) == ("runs", True)


def test_an_id_that_matters_less_hides_nothing(panel, independent, rng):
    people = panel(300, 3, 8)
    people["doctor_id"] = rng.integers(60, size=len(people))
    assert reading(shuffled(people)) == ("groups", "who")
    assert reading(people.drop(columns="who"))[0] == "runs"
    frame, days = independent(), rng.integers(0, 900, 1000)
    frame = frame.assign(date=pd.to_datetime(days, unit="D"), store_id=rng.integers(100, size=1000))
    assert reading(frame) == ("groups", "store_id")
    assert reading(frame.assign(y=frame["y"] | (days > 600))) == ("time", "date")


@pytest.mark.parametrize(("name", "n_values"), [("household", 6), ("payment_method_id", 10)])
def test_a_few_kinds_are_no_groups_by_their_name_alone(independent, rng, name, n_values):
    assert check(independent().assign(**{name: rng.integers(n_values, size=1000)})) is None


def test_a_rising_counter_does_not_explain_runs_away(panel, rng):
    frame = panel(200, 7, 7).drop(columns="who")
    assert reading(frame.assign(invoice=rng.integers(1, 60, 1400).cumsum())) == ("runs", 7)


def test_a_date_in_three_columns_is_one_time(independent, rng):
    days = rng.integers(0, 700, 1000)
    dates, frame = pd.Timestamp("2021-01-01") + pd.to_timedelta(days, "D"), independent()
    frame = frame.assign(year=dates.year, month=dates.month, day=dates.day)
    found = check(frame.assign(y=frame["y"] | (days > 500)))
    assert (found.column, found.finer) == ("year", ("month", "day"))


def test_days_whose_rows_are_alike_are_periods(independent, rng):
    frame, days = independent(3000), rng.integers(0, 150, 3000)
    frame["y"] = frame["x0"] + 2 * rng.normal(size=150)[days] > 0
    assert reading(frame.assign(date=pd.to_datetime(days, unit="D"))) == ("time", "date")


def test_names_and_gaps_that_make_no_date(independent, rng):
    frame = independent()
    spent = (np.exp(frame["x0"]) * 500).round()
    assert check(frame.assign(spend_last_year=spent, spend_last_month=spent // 12)) is None
    assert check(frame.assign(year=np.nan, month=rng.integers(1, 13, 1000))) is None
    liked = pd.to_datetime(rng.integers(0, 180, 1000) + 180 * frame["y"], unit="D")
    assert check(frame.assign(month=liked.dt.strftime("%b"))) is None
    assert check(frame.assign(last_purchase_date=liked.where(frame["x1"] > 0))) is None


def test_local_timestamps_in_a_long_table(independent, rng):
    frame, minutes = independent(25_000), rng.integers(0, 10**6, 25_000)
    frame["seen"] = pd.to_datetime(minutes, unit="m").strftime("%d/%m/%Y %H:%M")
    assert reading(frame.assign(y=frame["y"] | (minutes > 7e5))) == ("time", "seen")


def test_a_few_telling_grades_are_no_groups(rng):
    """As among diamonds, the better grades are smaller, and dearer only for their size."""
    grade = rng.integers(8, size=3000)
    fall = np.array([0, 1, 1, 3, 2, 4, 4, 5]) / 5
    size = rng.normal(size=3000) - fall[grade]
    frame = pd.DataFrame(size[:, None] + 0.05 * rng.normal(size=(3000, 8))).add_prefix("x")
    frame["clarity"] = np.array(list("ACBFDHEG"))[grade]
    assert find_dependence(frame, size + fall[grade], numeric=True) is None


@pytest.mark.parametrize("people", [9, 10, 11])
def test_a_few_shuffled_people_are_found_by_their_marks(panel, people):
    assert reading(shuffled(panel(people, 100, 200))) == ("groups", "who")
