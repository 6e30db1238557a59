"""Frames of polars and Arrow give what the same data gives in pandas."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import genbound
from genbound import CertifiedClassifier, CertifiedRegressor, InputError, complexity, online

pl = pytest.importorskip("polars")

N = 400
NUMBERS = ["a", "b"]
MIXED = [*NUMBERS, "count", "text", "level", "flag", "day"]


def _table(seed=0):
    rng = np.random.default_rng(seed)

    def gappy(values):
        return [None if rng.random() < 0.05 else value for value in values.tolist()]

    a, b = rng.normal(size=(2, N))
    y, said, other = (np.where(a + s * rng.normal(size=N) > 0, "yes", "no") for s in (0.5, 0, 1))
    return pl.DataFrame(
        {
            "a": a,
            "b": b,
            "count": gappy(rng.integers(0, 5, N)),
            "text": gappy(rng.choice(["u", "v", "w"], N)),
            "level": pl.Series(gappy(rng.choice(["lo", "hi"], N)), dtype=pl.Enum(["lo", "hi"])),
            "flag": gappy(rng.random(N) < 0.5),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 300, N),
            "site": pl.Series(rng.choice(["north", "south"], N), dtype=pl.Categorical),
            "student": 2**60 + rng.integers(0, 200, N),
            "sample_weight": rng.integers(1, 4, N),
            "size": a + rng.normal(size=N) / 4,
            "sure": rng.random(N),
            "y": y,
            "said": said,
            "other": other,
        }
    )


TABLE = _table()
KINDS = {
    "polars": lambda frame: frame,
    "table": lambda frame: pa.concat_tables([frame[:7].to_arrow(), frame[7:].to_arrow()]),
    "batch": lambda frame: frame.rechunk().to_arrow().to_batches()[0],
}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


class Data:
    """Frames by a list of names and columns by a name, all of one library."""

    def __init__(self, kind, table=TABLE):
        self.kind, self.table = kind, table

    def __getitem__(self, names):
        if isinstance(names, str):
            return self[[names]][names]
        return self.kind(self.table[names])


PANDAS = Data(pl.DataFrame.to_pandas)
NEW = PANDAS.kind(_table(1))
LINEAR = LogisticRegression().fit(NEW[NUMBERS], NEW["y"])
FOREST = RandomForestClassifier(20, random_state=0).fit(PANDAS[NUMBERS], PANDAS["y"])
COSTS = pl.DataFrame({"truth": ["yes", "no"], "yes": [0, 1], "no": [5, 0]})


def _fitted(model, d, names, y="y", **beside):
    model.fit(d[names], d[y], **beside)
    return model.certificate_, model.predict(d[names[::-1]]).tolist()


def _classifier(estimator="adaboost", **settings):
    return CertifiedClassifier(estimator, random_state=0, effort="low", **settings)


def _regressor(estimator=None):
    return CertifiedRegressor(estimator, clip=2, random_state=0)


def _boosted(booster, d, y="y"):
    return booster.fit(d[MIXED], d[y]).predict(d[MIXED]).tolist()


def _crossed(estimator, d, names):
    model = genbound.cross_certify(estimator, d[names], d["y"], 2, random_state=0)
    return model.certificate_, model.predict(d[names[::-1]], 0).tolist()


def _member(d):
    member = complexity.ERMClassifier(draws=5).fit(PANDAS[NUMBERS], PANDAS["y"]).member_
    return complexity.certify(member, d[NUMBERS], d["y"], draws=5)


def _margins(model, d, names):
    found = genbound.margins(model.fit(d[names], d["y"]), d[names], d["y"])
    return found.values.tolist(), str(found.bounds())


def _certify(d, names=(), **options):
    return genbound.certify(LINEAR, d[[*NUMBERS, *names]], d["y"], **options)


JOBS = {
    "model": lambda d: _certify(d, MIXED[2:]),
    "by name": lambda d: _certify(d, ["site", "level", "flag"], by=["site", "level", "flag"]),
    "by frame": lambda d: _certify(d, by=d[["text", "count"]]),
    "by series": lambda d: _certify(d, by=d["site"]),
    "groups": lambda d: _certify(d, ["student"], groups="student"),
    "time": lambda d: _certify(d, ["day"], time="day"),
    "baseline": lambda d: _certify(d, baseline=d["other"]),
    "candidates": lambda d: genbound.certify(d[["said", "other"]], y=d["y"]),
    "columns": lambda d: genbound.certify(
        d["said"], y=d["y"], by={"level": d["level"]}, confidence=d["sure"], threshold=0.2
    ),
    "costs": lambda d: _certify(d, costs=d.kind(COSTS)),
    "train": lambda d: _certify(d, train=d.kind(_table(1)[NUMBERS[::-1]])),
    "gate": lambda d: genbound.assert_certified(LINEAR, d[NUMBERS], d["y"], max_error=0.5),
    "transfer": lambda d: genbound.transfer(_certify(d), LINEAR, d[NUMBERS], original=LINEAR),
    "watch": lambda d: genbound.AnytimeBound().update(d["said"], d["y"]).certificate,
    "own": lambda d: _fitted(_classifier(), d, [*MIXED, "other"], by="level", baseline="other"),
    "own groups": lambda d: _fitted(_classifier(), d, [*MIXED, "student"], groups="student"),
    "wrapped": lambda d: _fitted(
        _classifier(LINEAR), d, [*NUMBERS, "student", "other"], groups="student", baseline="other"
    ),
    "picked": lambda d: _fitted(_classifier(genbound.PickToLearn(), holdout=False), d, NUMBERS),
    "regressor": lambda d: _fitted(_regressor(), d, [*MIXED, "student"], "size"),
    "ridge": lambda d: _fitted(_regressor(Ridge()), d, NUMBERS, "size")[0].statement,
    "adaboost": lambda d: _boosted(genbound.AdaBoostClassifier(n_estimators=5), d),
    "boosted": lambda d: _boosted(genbound.BoostedRegressor(n_estimators=5), d, "size"),
    "cross own": lambda d: _crossed("adaboost", d, MIXED),
    "cross wrapped": lambda d: _crossed(LINEAR, d, NUMBERS),
    "out of bag": lambda d: genbound.certify_out_of_bag(FOREST, d[["b", "a"]], d["y"]).certificate_,
    "explain": lambda d: genbound.explain(d[MIXED], d["y"]).certificate,
    "margins": lambda d: _margins(genbound.AdaBoostClassifier(n_estimators=5), d, MIXED),
    "forest margins": lambda d: _margins(RandomForestClassifier(3, random_state=0), d, NUMBERS),
    "erm": lambda d: _fitted(complexity.ERMClassifier(draws=5), d, NUMBERS),
    "member": _member,
    "rademacher": lambda d: str(complexity.rademacher(complexity.Stumps(), d[NUMBERS], draws=5)),
    "discrepancy": lambda d: str(
        complexity.maximum_discrepancy(LINEAR, d[NUMBERS], d["y"], draws=3)
    ),
    "experts": lambda d: (
        online.Hedge(2).certify(d[["said", "other"]], d["y"], beside=d[MIXED]).certificate_
    ),
}


def _plain(found):
    if isinstance(found, tuple):
        return list(map(_plain, found))
    return found.to_dict() if isinstance(found, genbound.Certificate) else found


@pytest.mark.parametrize("job", JOBS.values(), ids=JOBS)
def test_the_result_is_that_of_pandas(job):
    expected = _plain(job(PANDAS))
    for name, kind in KINDS.items():
        assert _plain(job(Data(kind))) == expected, name


WEIGHTED = [*NUMBERS, "sample_weight"]
STOPS = {
    "weights": lambda d: _certify(d, ["sample_weight"]),
    "weights in a fit": lambda d: _fitted(_classifier(LINEAR), d, WEIGHTED),
    "weights in a class": lambda d: _fitted(complexity.ERMClassifier(), d, WEIGHTED),
    "weights beside experts": lambda d: online.Hedge(2).certify(
        d[["said", "other"]], d["y"], beside=d[WEIGHTED]
    ),
    "overlap": lambda d: _certify(d, train=d[NUMBERS[::-1]]),
    "shared groups": lambda d: _certify(d, ["student"], groups="student", train=d[["student"]]),
    "trained on": lambda d: genbound.certify(FOREST, d[NUMBERS], d["y"]),
    "dependent": lambda d: _fitted(
        complexity.ERMClassifier(), Data(d.kind, pl.concat([TABLE] * 3)), NUMBERS
    ),
    "no label": lambda d: genbound.certify(d["level"], y=d["level"]),
    "no label in a fit": lambda d: _fitted(_classifier(), d, NUMBERS, "text"),
}


@pytest.mark.parametrize("job", STOPS.values(), ids=STOPS)
def test_the_stop_is_that_of_pandas(job, kind):
    messages = []
    for data in (PANDAS, Data(kind)):
        with pytest.raises(InputError) as stop:
            job(data)
        messages.append(str(stop.value))
    assert messages[0] == messages[1]


@pytest.mark.parametrize(("model", "y"), [(_classifier(), "y"), (_regressor(), "size")])
def test_a_saved_fit_is_replayed_from_any_library(model, y, kind, tmp_path):
    d, names = Data(kind), [*MIXED, "student"]
    model.fit(d[names], d[y], groups="student").save(tmp_path / "fit")
    for data in (d, PANDAS):
        assert genbound.verify(tmp_path / "fit", (data[names], data[y])).level == "replay"
        loaded = genbound.load(tmp_path / "fit")
        assert (loaded.predict(data[names]) == model.predict(d[names])).all()


def test_a_certificate_is_replayed_from_any_library(kind, tmp_path):
    _certify(PANDAS, ["site"], by="site", out=tmp_path / "out")
    data = Data(kind)[[*NUMBERS, "site"]], Data(kind)["y"]
    assert genbound.verify(tmp_path / "out", data, model=LINEAR).level == "replay"


def test_a_pipeline_is_handed_its_own_kind_of_frame():
    step = FunctionTransformer(lambda X: X.select(pl.col("a") * 2, "b").to_numpy())
    X = TABLE[[*NUMBERS, "student", "other"]]
    model = _classifier(make_pipeline(step, LogisticRegression()))
    model.fit(X, TABLE["y"], groups="student", baseline="other")
    assert model.certificate_.origin.unused == ("other", "student")
    assert len(model.predict(X)) == N
    new = _table(1)
    assert genbound.certify(model.estimator_, new, new["y"], declare="unweighted").n_rows
    mixture = genbound.cross_certify(model.estimator, TABLE[NUMBERS], TABLE["y"], 2)
    assert len(mixture.predict(X)) == N


@pytest.mark.parametrize("column", [pl.Series, pa.array, lambda ids: pd.Series(ids, dtype="Int64")])
def test_long_identifiers_with_a_gap_stay_apart(column):
    ids = [None, *(2**60 + row % 3 for row in range(1, N))]
    found, expected = (
        genbound.certify(PANDAS["said"], y=PANDAS["y"], by={"id": values}, exact_labels=True)
        for values in (column(ids), pd.Series(ids, dtype=object))
    )
    assert found.to_dict() == expected.to_dict()
    assert str(2**60 + 1) in str(found)


def test_an_arrow_table_keeps_its_index_out_of_the_features():
    frame = PANDAS[NUMBERS].sample(frac=1, random_state=0)
    y = PANDAS["size"][frame.index]
    found, expected = (_regressor().fit(X, y) for X in (pa.Table.from_pandas(frame), frame))
    assert found.certificate_.to_dict() == expected.certificate_.to_dict()
    assert (found.predict(pa.Table.from_pandas(frame)) == expected.predict(frame)).all()


def test_costs_without_names_for_their_rows_must_be_in_the_order_of_the_classes():
    with pytest.raises(InputError, match="column 'truth'"):
        _certify(PANDAS, costs=COSTS.drop("truth"))
    in_order = COSTS.reverse()[["no", "yes"]]
    assert _certify(PANDAS, costs=in_order).plan.costs == _certify(PANDAS, costs=COSTS).plan.costs


@pytest.mark.parametrize("job", ["model", "own", "adaboost", "out of bag", "erm", "member"])
def test_a_lazy_frame_is_refused(job):
    class Lazy(Data):
        def __getitem__(self, names):
            return TABLE[names] if isinstance(names, str) else TABLE[names].lazy()

    with pytest.raises(InputError, match=r"\.collect\(\)"):
        JOBS[job](Lazy(None))


def test_a_column_transformer_is_trained_on_arrow_as_on_pandas():
    columns = make_column_transformer(("passthrough", NUMBERS))
    models = [
        _classifier(make_pipeline(columns, LogisticRegression())).fit(X, PANDAS["y"])
        for X in (PANDAS[NUMBERS], TABLE[NUMBERS].to_arrow())
    ]
    assert models[0].certificate_.evidence == models[1].certificate_.evidence
    assert np.array_equal(*(model.predict(TABLE[NUMBERS].to_arrow()) for model in models))
