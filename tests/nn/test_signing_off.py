"""A network that genbound certified, given to `certify` and `transfer`."""

import numpy as np
import pandas as pd
import pytest

pytest.importorskip("torch")

import torch
from torch.utils.data import DataLoader, TensorDataset

import genbound
from genbound import CheckFailed, InputError
from genbound.cli.app import main
from genbound.nn import fit_stochastic
from genbound.nn.running import seeded

_RNG = np.random.default_rng(0)
Y = _RNG.integers(3, size=500)
X = (2 * np.eye(3)[Y] + _RNG.normal(size=(500, 3))).astype("f4")
SEEN, NEW = (X[:200], Y[:200]), (X[200:], Y[200:])


class Custom(torch.nn.Linear):
    pass


def fitted(kind=torch.nn.Linear, **options):
    with seeded(0):
        return fit_stochastic(kind(3, 3), SEEN, steps=8, slack=0.1, **options)


@pytest.fixture(scope="module")
def drawn():
    return fitted(deterministic=True)


@pytest.fixture(scope="module")
def stochastic():
    return fitted()


def loader(X, y):
    return DataLoader(TensorDataset(torch.tensor(X), torch.tensor(y)), 64, shuffle=True)


def command(*words):
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, words)))
    return stop.value.code


def test_a_network_and_its_folder_are_named_by_the_weights(drawn, tmp_path):
    drawn.save(tmp_path / "net")
    found = genbound.certify(drawn, *NEW, out=tmp_path / "signed")
    assert (found.model, found.predictor) == (drawn.certificate_.model, "deterministic")
    assert found.evidence["errors"] == np.sum(drawn.predict(NEW[0]) != NEW[1])
    assert genbound.certify(tmp_path / "net", loader(*NEW)).evidence == found.evidence
    assert genbound.certify(drawn, *NEW, metric="top-2").empirical_risk < found.empirical_risk
    assert genbound.verify(tmp_path / "signed", NEW, model=tmp_path / "net").level == "replay"


def test_its_own_rows_are_refused(drawn):
    names = ["a", "b", "c"]
    for rows in (SEEN, [loader(*SEEN)], (SEEN[0].astype(float), SEEN[1].astype(float))):
        with pytest.raises(InputError, match="these very rows"):
            genbound.certify(drawn, *rows)
    with pytest.raises(InputError, match="these very rows"):
        genbound.certify(drawn, SEEN[0], np.array(names)[SEEN[1]], classes=names)


def test_many_of_its_rows_are_recognised_in_any_order(drawn, stochastic, tmp_path):
    drawn.save(tmp_path / "net")
    mixed = np.random.default_rng(0).permutation(400)[:300]
    for model in (drawn, stochastic, tmp_path / "net"):
        for rows in ((X[:199], Y[:199]), (X[mixed].astype(float), Y[mixed])):
            with pytest.raises(InputError, match="many of these rows"):
                genbound.certify(model, *rows)
    with pytest.raises(InputError, match="many of these rows"):
        genbound.certify(drawn, loader(X[mixed], Y[mixed]))
    with pytest.raises(InputError, match="many of these rows"):
        genbound.transfer(stochastic, drawn, X[mixed])
    assert genbound.certify(drawn, X[200:400], Y[200:400]).warnings == ()


def test_the_command_takes_a_networks_folder(drawn, tmp_path, capsys):
    drawn.save(tmp_path / "net")
    for (rows, y), code in ((NEW, 0), (SEEN, 2)):
        pd.DataFrame(rows, columns=list("abc")).assign(y=y).to_csv(tmp_path / "t.csv", index=False)
        words = ("certify", tmp_path / "t.csv", "--target", "y", "--model", tmp_path / "net")
        assert command(*words) == code
    assert "these very rows" in capsys.readouterr().err


def test_a_stochastic_network_is_randomized_even_if_its_draws_agree(stochastic, monkeypatch):
    monkeypatch.setattr("genbound.procedures.outside.models._shows_draws", lambda *_: False)
    for model in (stochastic, stochastic.network):
        assert genbound.certify(model, *NEW).predictor == "randomized"
    with pytest.raises(InputError, match="no probabilities"):
        genbound.certify(stochastic, *NEW, threshold=0.5)
    with pytest.raises(InputError, match="randomized"):
        genbound.certify(stochastic, *NEW, anytime=True)


def test_a_replay_that_cannot_repeat_the_draws_says_so(stochastic, tmp_path, monkeypatch):
    genbound.certify(stochastic, *NEW, out=tmp_path / "signed")
    monkeypatch.setattr(stochastic._predictor, "labels", lambda X: np.arange(len(X)) % 3)
    with pytest.raises(CheckFailed, match="draws afresh"):
        genbound.verify(tmp_path / "signed", NEW, model=stochastic)


def test_carrying_over_halves_the_monte_carlos_share_too(stochastic, drawn, tmp_path):
    carried = genbound.transfer(stochastic, drawn, NEW[0], out=tmp_path / "carried")
    before, after = stochastic.certificate_.evidence, carried.carried_from.evidence
    assert after["sampling_delta"] <= before["sampling_delta"] / 2
    assert after["sampling_delta"] == pytest.approx(before["sampling_delta"] / 2)
    assert "δ = 0.05" not in str(carried)
    assert genbound.verify(tmp_path / "carried").certificate.risk_bound == carried.risk_bound


def test_a_changed_network_is_refused():
    certified = fitted(deterministic=True)
    certified.network.bias.data += 1
    with pytest.raises(CheckFailed, match="has changed"):
        genbound.certify(certified, *NEW)


def test_a_folder_without_its_code_names_the_remedy(tmp_path):
    fitted(Custom, deterministic=True).save(tmp_path / "net")
    with pytest.raises(InputError, match=r"genbound\.load\(folder, model="):
        genbound.certify(tmp_path / "net", *NEW)
    assert genbound.certify(genbound.load(tmp_path / "net", Custom(3, 3)), *NEW).n_rows == 300


def test_a_network_for_images(tmp_path, capsys):
    y = np.array(["flat", "upright"])[Y[:150] % 2]
    across = np.indices((8, 8))[0] % 2 * 150
    stripes = np.where(y[:, None, None] == "flat", across, across.T)
    pictures = (stripes + np.random.default_rng(0).integers(100, size=(150, 8, 8))).astype("u1")
    genbound.fit_images(pictures[:100], y[:100], effort="low").save(tmp_path / "net")
    found = genbound.certify(tmp_path / "net", pictures[100:] / 255, y[100:], threshold=0.55)
    assert (found.n_rows, found.empirical_risk) == (50, 0)
    with pytest.raises(InputError, match="these very rows"):
        genbound.certify(tmp_path / "net", pictures[:100], y[:100])
    with pytest.raises(InputError, match="many of these rows"):
        genbound.certify(tmp_path / "net", pictures[:5:-1] / 255, y[:5:-1])
    (tmp_path / "new.csv").write_text("x,y\n1,flat\n2,upright\n")
    words = ("certify", tmp_path / "new.csv", "--target", "y", "--model", tmp_path / "net")
    assert (command(*words), "takes images" in capsys.readouterr().err) == (2, True)
