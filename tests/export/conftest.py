import numpy as np
import pandas as pd
import pytest

from genbound.cli.app import main
from tests.cli.conftest import genbound  # noqa: F401

FITS = {
    "kind": ["--target", "kind"],
    "amount": ["--target", "amount"],
    "cutoff": ["--target", "flag", "--positive", "no", "--cutoff", "0.2"],
    "gains": ["--target", "kind", "--metric", "balanced-error"],
    "sets": ["--target", "kind", "--coverage", "0.95"],
    "abstains": ["--target", "kind", "--threshold", "0.7"],
}


def people(n_rows, seed):
    """Gaps, categories that are numbers or truth values, and steps that single precision loses."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "fine (mm)": 1e9 + rng.integers(0, 8, n_rows) / 4,
            "label": rng.normal(size=n_rows).round(3),
            "region": rng.choice(["north", "South", "east ", "west", "isles"], n_rows),
            "code": rng.choice(["1", "02", "2.5", "x"], n_rows),
            "member": rng.choice(["True", "False", "maybe"], n_rows),
            "make": rng.choice([f"make{number}" for number in range(30)], n_rows),
            "email": [f"p{seed}.{row}@example.org" for row in range(n_rows)],
        }
    )
    score = (frame["fine (mm)"] - 1e9) + frame.label + rng.normal(0, 0.4, n_rows)
    score += 1.0 * frame.region.isin(["north", "east "]) + (frame.code == "02")
    score -= frame.member == "True"
    score += frame.make.str.endswith("1")
    frame.loc[::19, "make"] = None
    frame.loc[::17, "label"], frame.loc[::13, "region"] = np.nan, None
    kind = np.array(["007", "a, b", "Zoë"])[np.digitize(score, [1.5, 2.8])]
    return frame.assign(kind=kind, flag=np.where(score > 1, "yes", "no"), amount=np.exp(score))


@pytest.fixture(scope="session")
def fit(tmp_path_factory):
    """Gives a result folder, beside which lie `train.csv` and `new.csv`."""
    home = tmp_path_factory.mktemp("fits")
    people(800, 0).to_csv(home / "train.csv", index=False)
    people(300, 1).to_csv(home / "new.csv", index=False)

    def folder(name):
        if not (home / name).exists():
            drops = [f"--drop={one}" for one in ("kind", "flag", "amount") if one != FITS[name][1]]
            flags = [*FITS[name], *drops, "--independent"]
            with pytest.raises(SystemExit) as stop:
                main(["fit", f"{home}/train.csv", *flags, "--out", f"{home}/{name}"])
            assert stop.value.code == 0
        return home / name

    return folder
