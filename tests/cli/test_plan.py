import pytest

from genbound import bounds


def test_rows_for_a_target(genbound):
    arguments = ("plan", "--true-risk", 0.05, "--target", 0.1, "--power", 0.9)
    result = genbound(*arguments, "--json").json
    assert result["rows_needed"] == bounds.plan_rows(0.05, 0.1, 0.05, 0.9)
    assert result["fewest_rows"] < result["rows_needed"]
    assert result["achieved_power"] >= 0.9
    text = genbound(*arguments).out
    assert f"use {result['rows_needed']} rows or more" in text
    assert f"{result['fewest_rows']} rows also have that power" in text


def test_a_perfect_model(genbound):
    assert "use 299 rows" in genbound("plan", "--true-risk", 0, "--target", 0.01).out


@pytest.mark.parametrize(
    ("flags", "options", "theorem"),
    [
        ((), {}, "holdout"),
        (("--models", "1e3"), {"models": 1000}, "finite-class"),
        (("--vc-dimension", 11), {"vc_dimension": 11}, "vc-relative"),
    ],
)
def test_what_the_rows_can_certify(genbound, flags, options, theorem):
    arguments = ("plan", "--true-risk", 0.05, "--rows", 5000, "--target", 0.06, *flags)
    result = genbound(*arguments, "--json").json
    assert result["theorem"] == theorem
    assert result["risk_bound"] == bounds.plan_bound(0.05, 5000, 0.05, **options)
    assert result["achieved_power"] == bounds.plan_power(0.05, 0.06, 5000, 0.05, **options)
    assert "5,000 rows certify an error of at most" in genbound(*arguments).out


def test_a_vacuous_plan_says_so(genbound):
    assert (
        "vacuous" in genbound("plan", "--true-risk", 0.1, "--rows", 50, "--vc-dimension", 100).out
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--true-risk 0.1", "give --target"),
        ("--true-risk 0.1 --target 0.05", "--true-risk must be below --target"),
        ("--true-risk 5 --target 0.1", "--true-risk must be between 0 and 1"),
        ("--true-risk 0.1 --rows 2.5", "--rows must be a whole number"),
        ("--true-risk 0.1 --rows 10 --power 1", "--power must be"),
        ("--true-risk 0.1 --rows 10 --vc-dimension inf", "must be finite"),
        ("--true-risk 0.1 --rows 10 --models 2 --vc-dimension 3", "--models or --vc-dimension"),
        ("--true-risk 0.1 --target 0.100000001", "more than 10,000,000,000 rows"),
    ],
)
def test_bad_input_names_the_flag(genbound, arguments, message):
    run = genbound("plan", *arguments.split())
    assert (run.code, run.out) == (2, "")
    assert message in run.err


@pytest.mark.parametrize("column", ["grade", "baseline_risk"])
def test_a_columns_name_changes_no_forecast(genbound, column):
    def rows_needed(name):
        rule, expected = f"error[{name}]<=0.2", ("--expect", "error=0.1", "--slice-share", "0.2")
        return genbound("plan", "--require", rule, *expected, "--json").json["rows_needed"]

    assert rows_needed(column) == rows_needed("site") > 0
