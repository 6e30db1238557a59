"""Free text as a feature."""

import pickle
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import genbound
from genbound import CertifiedClassifier, CertifiedRegressor, InputError
from genbound.checks.similar_texts import repeating_texts
from genbound.learners.text.ngrams import _buckets
from genbound.sampling.designs import Columns, Copies
from genbound.tables.batch import GROUP, Batch
from genbound.tables.cells import is_prose, split_cells

FILLERS = [
    "the",
    "a",
    "box",
    "tea",
    "came",
    "on",
    "monday",
    "with",
    "my",
    "order",
    "and",
    "it",
    "was",
    "then",
    "for",
    "we",
    "had",
    "some",
    "of",
    "this",
]
MOODS = {
    "bad": ["awful", "stale", "broken", "horrible"],
    "good": ["lovely", "tasty", "superb", "great"],
}


def reviews(n, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(list(MOODS), n)
    texts = [
        " ".join(rng.permutation([rng.choice(MOODS[mood]), *rng.choice(FILLERS, 8)])) for mood in y
    ]
    return pd.DataFrame({"review": texts}), y


@pytest.fixture(scope="module")
def fitted():
    X, y = reviews(500)
    X.loc[::100, "review"] += [f" zq{number}secret" for number in range(5)]
    return CertifiedClassifier(effort="low", random_state=0).fit(X, y), X, y


def test_text_is_read_without_a_flag_and_no_word_is_saved(fitted, tmp_path):
    (model, X, y), (new, truth) = fitted, reviews(300, 1)
    assert model.certificate_.risk_bound < 0.08
    assert (
        model.certificate_.warnings,
        "hashed n-grams" in model.certificate_.model.description,
    ) == ((), True)
    model.save(folder := tmp_path / "r")
    assert genbound.verify(folder, (X, y)).level == "replay"
    assert np.mean(genbound.load(folder).predict(new) == truth) > 0.95
    with zipfile.ZipFile(folder / "model.zip") as saved:
        assert not any(b"lovely" in saved.read(name) for name in saved.namelist())
    [words, _] = model.estimator_.encoder.lexicons[0]
    rare = _buckets([f"zq{number}secret" for number in range(5)], "words").indices
    assert not np.isin(rare, words.buckets).any()


def test_a_text_is_scored_alike_in_any_batch_and_a_gap_is_no_error(fitted):
    model, X, y = fitted
    assert (model.predict_proba(X[7:8]) == model.predict_proba(X)[7]).all()
    assert len(model.predict(pd.DataFrame({"review": [None, "", "5", "é 好"]}))) == 4
    with pytest.raises(InputError, match="train"):
        genbound.certify(model, X[::-1][:450], y[::-1][:450])


def test_the_hashes_never_change():
    assert _buckets(["Good tea"], "words").indices.tolist() == [3188240, 3248798, 3468854]
    assert _buckets(["Ab"], "characters").indices.tolist() == [280788, 2506477, 2534118]


def test_text_works_beside_numbers_and_for_a_numeric_target():
    X, mood = reviews(600)
    X["x"] = np.random.default_rng(5).normal(size=600)
    y = 10 * (mood == "good") + 3 * X["x"]
    model = CertifiedRegressor(effort="low", random_state=0).fit(X, y)
    assert model.certificate_.covering.mean_size < 7


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([f"this is review number {n}" for n in range(40)], True),
        ([f"这是第{n}条很好的评论" for n in range(40)], True),
        ([f"user{n}@mail.example.org" for n in range(40)], False),
        ([f"very much in group {n % 4}" for n in range(40)], False),
        ([f"AB-{n}-CD" for n in range(40)], False),
    ],
)
def test_what_counts_as_free_text(cells, expected):
    assert is_prose(split_cells(pd.Series(cells))) is expected


def test_without_a_holdout_text_needs_a_backbone():
    model = CertifiedClassifier("tree", holdout=False, random_state=0).fit(*reviews(400))
    assert "use a hold-out, or --backbone" in " ".join(model.certificate_.warnings)
    with pytest.raises(InputError, match="no free text"):
        CertifiedClassifier(backbone="any").fit(np.arange(40.0)[:, None], np.arange(40) % 2)


@pytest.mark.parametrize("holdout", [True, False])
def test_a_sentence_encoder_is_saved_by_its_hash(holdout, tmp_path):
    pytest.importorskip("transformers")
    (X, y), name = reviews(300), "sentence-transformers/all-MiniLM-L6-v2"
    model = CertifiedClassifier(
        None if holdout else "linear", holdout=holdout, backbone=name, effort="low", random_state=0
    )
    try:
        model.fit(X, y)
    except InputError as error:
        if "cannot be fetched" not in str(error):
            raise
        pytest.skip("Hugging Face cannot be reached")
    assert model.certificate_.risk_bound < (0.15 if holdout else 0.4)
    assert any("backbone was not trained" in text for text in model.certificate_.assumptions)
    model.save(tmp_path / "r")
    assert genbound.verify(tmp_path / "r", (X, y)).level == "replay"
    assert (pickle.loads(pickle.dumps(model)).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("edit", ["{}", "Ticket {number}: {}", "{} Thanks, {name}!"])
def test_copies_of_a_text_are_one_case_and_are_still_read(edit):
    rng, names = np.random.default_rng(0), ["Ann", "Bo", "Cy"]
    letters = rng.choice(list("abcdefghij"), (150, 14, 4))
    texts = [" ".join(map("".join, words)) for words in letters]
    copies = [
        edit.format(t, number=n, name=names[n % 3]) for n, t in enumerate(np.repeat(texts, 3))
    ]
    X, y = (
        pd.DataFrame({"review": copies, "x": rng.normal(size=450)}),
        rng.integers(2, size=150).repeat(3),
    )
    order = rng.permutation(450)
    found = (
        CertifiedClassifier(effort="low", random_state=0).fit(X.iloc[order], y[order]).certificate_
    )
    assert (found.plan.sampling.texts, found.n_rows) == (("review",), 60)
    assert (found.risk_bound > 0.45, "hashed n-grams" in found.model.description) == (True, True)


def test_texts_from_one_template_are_no_copies_and_may_come_as_a_list():
    X, y = reviews(400)
    texts = [f"Dear support team, thank you very much for your kind help. {t}" for t in X["review"]]
    model = CertifiedClassifier(effort="low", random_state=0).fit(texts, y)
    assert (model.certificate_.plan.sampling.group, len(model.predict(texts[:3]))) == (None, 3)


def gibberish(n, seed):
    letters = np.random.default_rng(seed).choice(list("abcdefghij"), (n, 14, 4))
    return np.array([" ".join(map("".join, words)) for words in letters], object)


def test_cases_join_equal_rows_and_every_column_of_text_but_no_placeholder():
    first, second = gibberish(200, 0), gibberish(200, 1)
    first[:10], second[20:30] = first[10:20], second[10:20]
    first[100:160] = "the customer did not leave a written comment for this order at all"
    first[196:], second[196:] = None, None
    X = pd.DataFrame({"a": first, "b": pd.Series(second, dtype=pd.ArrowDtype(pa.string()))})
    texts = repeating_texts(X)
    marked = Copies(texts=texts).marked(Batch({}, range(200)), Columns(X)).columns[GROUP].codes
    assert (texts, len(set(marked))) == (("a", "b"), 200 - 20 - 3)


def test_under_groups_a_held_row_that_repeats_a_training_text_is_left_out(tmp_path):
    rng = np.random.default_rng(0)
    cases = rng.integers(400, size=800)
    X, y = pd.DataFrame({"review": gibberish(400, 0)[cases]}), rng.integers(2, size=400)[cases]
    model = CertifiedClassifier(effort="low", random_state=0).fit(X, y, groups=np.arange(800) // 2)
    found = model.certificate_
    assert (found.risk_bound > 0.45, "with a new text" in found.statement) == (True, True)
    model.save(tmp_path / "r")
    assert genbound.verify(tmp_path / "r", (X, y), groups=np.arange(800) // 2).level == "replay"
