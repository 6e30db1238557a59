"""Write the pins again from the code at hand: `python -m tests.pins.write`.

Every combination is tried, and those that `certify` accepts are kept. The pins say what a release
gave, so a line that changes or goes is a change of behaviour that needs a reason.
"""

from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.pins import store
from tests.pins.cases import CALLS, COMMANDS, PINS, Refused, combinations, figures, write_tables


def accepted():
    may_be_refused = dict(combinations())
    for name in [*COMMANDS, *CALLS]:
        try:
            yield name, figures(name)
        except Refused:
            if name not in may_be_refused:
                raise


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        write_tables(Path(folder))
        store.write(cases := dict(accepted()))
    print(f"{PINS.name}: {len(cases):,} cases, {PINS.stat().st_size:,} bytes")
