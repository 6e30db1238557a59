"""Compiling the grower on a spare core, while a first run imports and compiles the rest."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from joblib import cpu_count

from genbound.learners.boosting import rounds
from genbound.trees.binning import Binned
from genbound.trees.grower import Grower, Limits
from genbound.trees.partition import plan_level
from genbound.trees.search import search_level
from genbound.trees.threads import Team


@contextmanager
def compiling_ahead() -> Iterator[None]:
    """Nothing waits for the other process: a kernel that it has not cached is compiled here."""
    if any(Path(search_level.stats.cache_path).glob("search.*.nbi")) or cpu_count() < 2:
        yield
        return
    command, null = [sys.executable, "-P", "-m", __name__], subprocess.DEVNULL
    with subprocess.Popen(command, stdin=null, stdout=null, stderr=null) as other:
        try:
            yield
        finally:
            other.kill()


if __name__ == "__main__":
    gc.disable()
    one = np.ones(1, np.int64)
    table = Binned(np.array([[0, 1]], np.uint8), 3 * one, np.array([0, 3]), np.zeros(3), one < 0)
    grower, steps = Grower(table, np.arange(2), Limits(2, None), 0, Team(1)), rounds.Steps(1.0)
    grower.weigh(np.ones(2))
    # Each is called with nothing to do. By the time that they are ready, the run itself has
    # reached `split_level`, so that one is left to it.
    rows, batch, growth = grower.rows, grower.batch, grower.growth
    search, (slots, room) = (shared := grower.resume())[0], shared[3:5]
    books = rounds.Books.of(grower, steps, 0)
    search_level(search, 0, 0, 0)
    plan_level(rows, batch, growth, slots, (0, 0), room)
    rounds.cast_votes(rows, growth, 0, steps, books, books.votes)
    rounds.reweigh(rows, growth.totals[0], books, 0, batch)
