import numpy as np
import pandas as pd
import pytest

from genbound.checks.similar_texts import repeating_texts
from genbound.sampling.choosing import before_training, named
from genbound.sampling.designs import Columns

WORDS = np.array([a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "prstvwxz"])


@pytest.fixture
def texts(rng):
    return np.array([" ".join(four) for four in rng.choice(WORDS, (20_000, 4))], object)


@pytest.mark.parametrize(("share", "more"), [(0.2, 1), (0.1, 2), (1, 1)])
def test_copied_short_texts_are_cases(rng, texts, share, more):
    cases = np.r_[:1000, np.arange(int(share * 1000)).repeat(more)]
    titles = [*texts[:1000], *(f"{text.upper()}!" for text in texts[cases[1000:]])]
    X = pd.DataFrame({"title": titles, "x": rng.normal(size=len(cases))})
    order = rng.permutation(len(cases))
    found = before_training(
        named(), Columns(X.iloc[order]), rng.integers(2, size=1000)[cases][order]
    )
    assert (found.unit, found.texts) == ("case", ("title",))


@pytest.mark.parametrize("kinds", [300, 1000, 20_000])
@pytest.mark.parametrize("skew", [0, 0.5, 1.1])
def test_short_answers_that_recur_by_chance_are_rows(rng, texts, kinds, skew):
    chances = np.arange(1, kinds + 1.0) ** -skew
    for _ in range(3):
        answers = rng.choice(texts[:kinds], 2000, p=chances / chances.sum())
        assert not repeating_texts(pd.DataFrame({"answer": answers}))
