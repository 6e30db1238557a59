import io
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import genbound as library
from genbound.core.errors import CheckFailed
from genbound.core.progress import listening

torch = pytest.importorskip("torch")

QUICK = ("--effort", "low", "--out", "result", "--json")


@pytest.fixture
def stripes(genbound):
    """Noisy horizontal and vertical stripes, written as `stripes.npz`."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=120)
    across = np.indices((8, 8))[0] % 2 * 150
    X = (np.where(y[:, None, None], across, across.T) + rng.integers(100, size=(120, 8, 8))).astype(
        "u1"
    )
    np.savez("stripes.npz", X=X, y=y)
    return X, y


def write_pictures(X, y):
    for number, (picture, label) in enumerate(zip(X, y, strict=True)):
        path = Path("pictures", ["upright", "=flat"][label], f"{number:03}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture).convert("RGB").save(path)


@pytest.mark.parametrize(
    ("flags", "theorem", "n_rows"), [((), "holdout", 48), (("--no-holdout",), "gaussian-draw", 120)]
)
def test_fit_predict_and_verify_an_npz_file(genbound, stripes, flags, theorem, n_rows):
    X, y = stripes
    fitted = genbound("fit", "stripes.npz", *flags, *QUICK).json
    assert (fitted["theorem"], fitted["n_rows"]) == (theorem, n_rows)
    assert fitted["predictor"] == "deterministic"
    assert fitted["risk_bound"] < 0.4
    assert ("Observed error by class" in Path("result/report.html").read_text()) == (not flags)
    assert not list(Path().glob(".genbound*"))

    np.savez("new.npz", X=X / 255)
    predicted = pd.read_csv(io.StringIO(genbound("predict", "result", "new.npz").out)).prediction
    assert np.mean(predicted != y) <= fitted["risk_bound"]
    for given in (X, "new.npz"):
        assert library.load("result").predict(given).tolist() == predicted.tolist()

    assert genbound("verify", "result", "--data", "stripes.npz", "--json").json["level"] == "replay"
    np.savez("other.npz", X=X, y=1 - y)
    other = genbound("verify", "result", "--data", "other.npz")
    assert (other.code, "other data" in other.err) == (1, True)


@pytest.mark.parametrize("flags", [(), ("--no-holdout",)])
def test_a_folder_for_each_class_gives_named_labels_for_named_files(genbound, stripes, flags):
    write_pictures(*stripes)
    fitted = genbound("fit", "pictures", *flags, *QUICK).json
    assert fitted["rows"]["fixing"] > 0
    assert genbound("verify", "result", "--data", "pictures").code == 0
    Image.fromarray(stripes[0][0]).resize((40, 24)).save("pictures/=large.jpg")
    assert genbound("predict", "result", "pictures", "--out", "labels.csv").code == 0
    labels = pd.read_csv("labels.csv").set_index("file").prediction.replace("'=flat", "=flat")
    assert labels.pop("./=large.jpg") in ("upright", "=flat")
    assert np.mean(labels != [name.split("/")[1] for name in labels.index]) <= fitted["risk_bound"]


@pytest.mark.parametrize("name", ["weights.safetensors", "model.zip"])
def test_a_changed_file_fails_verification(genbound, stripes, name):
    genbound("fit", "stripes.npz", *QUICK)
    content = bytearray(Path("result", name).read_bytes())
    content[-30] ^= 1
    Path("result", name).write_bytes(content)
    for run in (genbound("verify", "result"), genbound("predict", "result", "stripes.npz")):
        assert (run.code, f"the hash of {name}" in run.err) == (1, True)


def test_the_hashes_are_checked_without_pytorch_and_the_rest_names_it(genbound, stripes):
    genbound("fit", "stripes.npz", *QUICK)
    program = (
        "import sys, importlib.abc\n"
        "class Absent(importlib.abc.MetaPathFinder):\n"
        "    def find_spec(self, name, *_):\n"
        "        if name == 'torch': raise ModuleNotFoundError(name)\n"
        "sys.meta_path.insert(0, Absent())\n"
        "import genbound; from genbound.cli.app import main\n"
        "print(genbound.verify('result').level); main(['fit', 'stripes.npz'])"
    )
    run = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (run.stdout.strip(), run.returncode) == ("arithmetic", 2)
    assert "pip install torch" in run.stderr


@pytest.mark.parametrize("holdout", [True, False])
def test_an_interrupted_run_resumes_to_the_same_model(stripes, holdout):
    def fit(stop_at=None):
        steps = []

        def listen(*step):
            steps.append(step)
            if len(steps) == stop_at:
                raise KeyboardInterrupt

        with listening(listen):
            fitted = library.fit_images(*stripes, holdout=holdout, effort="low", checkpoints="kept")
        return fitted.certificate_, len(steps)

    unbroken, all_steps = fit()
    with pytest.raises(KeyboardInterrupt):
        fit(stop_at=all_steps - 1)
    resumed, steps = fit()
    assert resumed == unbroken
    assert steps < all_steps
    assert not any(Path("kept").iterdir())


def test_work_on_another_split_of_the_same_images_is_not_resumed(stripes):
    X, y = stripes
    names = np.array(["a", "b"])[y]

    def interrupt(stage, done, _):
        if stage == "Training the head" and done == 4:
            raise KeyboardInterrupt

    fit = partial(library.fit_images, X, holdout=False, effort="low")
    with listening(interrupt), pytest.raises(KeyboardInterrupt):
        fit(y, checkpoints="kept")
    assert fit(names, checkpoints="kept").certificate_ == fit(names).certificate_


def _fewer_errors(true):
    evidence = dict(true.evidence) | {"errors": 0, "log_ratio": true.evidence["log_ratio"] + 500}
    return replace(true, evidence=evidence)


@pytest.mark.parametrize(
    ("forge", "cause"),
    [
        (_fewer_errors, "the model errs on"),
        (
            lambda true: replace(true, evidence=dict(true.evidence) | {"grid_size": 1.0}),
            "the rows give",
        ),
        (
            lambda true: replace(true, evidence=dict(true.evidence) | {"log_ratio": 0.0}),
            "the rows give",
        ),
        (
            lambda true: replace(true, theorem="holdout", evidence={"errors": 20, "n": 120}),
            "does not cover",
        ),
        (
            lambda true: replace(true, constant_guess=replace(true.constant_guess, error=0.99)),
            "constant guess",
        ),
    ],
)
def test_a_false_figure_fails_the_replay(stripes, forge, cause):
    X, y = stripes
    y[:12] = 1 - y[:12]
    fitted = library.fit_images(X, y, holdout=False, effort="low")
    fitted.save("result")
    library.verify("result", (X, y))
    Path("result/certificate.json").write_text(forge(fitted.certificate_).to_json())
    with pytest.raises(CheckFailed, match=cause):
        library.verify("result", (X, y))


@pytest.mark.parametrize("holdout", [True, False])
def test_the_callers_precision_changes_nothing(stripes, holdout):
    plain = library.fit_images(*stripes, holdout=holdout, effort="low")
    torch.set_default_dtype(torch.float64)
    try:
        with torch.autocast("cpu"):
            library.fit_images(*stripes, holdout=holdout, effort="low").save("result")
            checked = library.verify("result", stripes)
            labels = library.load("result").predict(stripes[0])
        assert torch.get_default_dtype() == torch.float64
    finally:
        torch.set_default_dtype(torch.float32)
    assert checked.certificate == plain.certificate_
    assert labels.tolist() == plain.predict(stripes[0]).tolist()


@pytest.mark.usefixtures("still_seed")
def test_held_out_images_shape_nothing(stripes):
    X, y = stripes
    first = library.fit_images(X, y, effort="low")
    held = first.certificate_.rows.split()[1]
    X[held], y[held] = 255 - X[held], 7
    second = library.fit_images(X, y, effort="low")
    assert second.certificate_.model == first.certificate_.model
    assert second.certificate_.vacuous


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("stripes.npz", "--target", "y"), "--target is for a table"),
        (("stripes.npz", "--effort", "much"), "choose from low"),
        (("stripes.npz", "--backbone", ""), "name is empty"),
        (("table.csv",), "with --target"),
        (("absent",), "does not exist"),
        (("empty",), "no picture"),
    ],
)
def test_a_misuse_is_named(genbound, stripes, arguments, cause):
    Path("table.csv").write_text("x,y\n")
    Path("empty").mkdir()
    run = genbound("fit", *arguments)
    assert (run.code, cause in run.err) == (2, True)


def test_a_users_network_of_doubles_is_verified_and_reported_from_an_npz_file(genbound):
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = (X[:, 0] > 0).astype(int)
    module = torch.nn.Sequential(torch.nn.Linear(2, 2)).double()
    library.nn.fit_stochastic(module, (torch.tensor(X), y), deterministic=True, steps=20).save(
        "net"
    )
    np.savez("rows.npz", X=X, y=y)
    assert genbound("verify", "net", "--data", "rows.npz").code == 0
    assert "Margin distribution" in Path("net/report.html").read_text()
    assert "arrays of an .npz file" in genbound("predict", "net", "rows.csv").err


def test_a_result_names_no_file_and_no_stray_label(genbound, stripes):
    write_pictures(*stripes)
    Path("pictures/upright/Pat Doe.txt").write_text("")
    for name, picture in (("call Pat 555", stripes[0][0] // 2), ("ask Pat", stripes[0][1] // 2)):
        Path("pictures", name).mkdir()
        Image.fromarray(picture).save(Path("pictures", name, "Pat.png"))
    assert genbound("fit", "pictures", *QUICK).code == 0
    assert not any(b"Pat " in file.read_bytes() for file in Path("result").glob("*.[jh]*"))
    assert not any("Pat" in name for name in library.load("result")._predictor.classes)


def test_augmented_images_and_markers_are_refused(stripes):
    X, y = stripes
    for copies in (X[:, :, ::-1], X // 2):
        with pytest.raises(library.InputError, match="have a near copy"):
            library.fit_images(np.concatenate([X, copies]), np.tile(y, 2))
    with pytest.raises(library.InputError, match="--declare na-class"):
        library.fit_images(X, np.where(y, "flat", "nan"))


@pytest.mark.parametrize("by_person", [True, False])
def test_subfolders_of_images_that_are_alike_are_refused(genbound, by_person):
    rng = np.random.default_rng(0)
    for number, face in enumerate(rng.integers(150, size=(20, 8, 8)).repeat(5, 0)):
        person = number // 5
        folder = person if by_person else number % 5
        path = Path("pictures", "ab"[person % 2], str(folder), f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray((face + rng.integers(100, size=(8, 8))).astype("u1")).save(path)
    run = genbound("fit", "pictures", "--no-holdout", *QUICK)
    assert (run.code, "their own subfolder" in run.err) == (2 * by_person, by_person)


def test_a_backbone_that_was_tuned_for_these_classes_is_refused(stripes, tmp_path):
    config = '{"architectures": ["ViTForImageClassification"], "id2label": {"0": "a", "1": "b"}}'
    (tmp_path / "config.json").write_text(config)
    with pytest.raises(library.InputError, match="a classifier of 2 classes too"):
        library.fit_images(*stripes, backbone=tmp_path)


@pytest.mark.parametrize("keyword", ["loss", "baseline", "groups", "by"])
def test_what_only_a_table_takes_is_refused_by_name(stripes, keyword):
    with pytest.raises(library.InputError, match=f"fit_images takes no {keyword}="):
        library.fit_images(*stripes, **{keyword: stripes[1]})
