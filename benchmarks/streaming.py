"""Time and peak memory of `genbound certify` on a large file, beside a plain read of its columns.

Run: python benchmarks/streaming.py SCRATCH_FOLDER [--rows N]
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median_low

_PART_ROWS = 1_000_000
_PLAIN_READ = """
import sys, pyarrow.dataset, pyarrow.parquet
pyarrow.parquet.read_table(sys.argv[1], columns=["truth", "prediction"])
"""
_CASES = {
    "text labels": ("text.parquet", []),
    "whole numbers": ("integers.parquet", []),
    "text labels, a folder of 20 files": ("folder", []),
    "regression": ("numbers.parquet", ["--metric", "absolute-error", "--clip", "5"]),
}


def write(path: Path, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, names = np.random.default_rng(0), pa.array([f"class {i}" for i in range(10)])

    def part() -> pa.Table:
        truth = rng.integers(10, size=_PART_ROWS)
        said = np.where(rng.random(_PART_ROWS) < 0.05, rng.integers(10, size=_PART_ROWS), truth)
        if path.stem == "numbers":
            truth, said = truth + rng.random(_PART_ROWS), said + rng.random(_PART_ROWS)
        elif path.stem != "integers":
            truth, said = names.take(truth), names.take(said)
        return pa.table({"truth": truth, "prediction": said})

    files = [path] if path.suffix else [path / f"{i:02}.parquet" for i in range(20)]
    files[0].parent.mkdir(parents=True, exist_ok=True)
    for file in files:
        with pq.ParquetWriter(file, part().schema) as writer:
            for _ in range(max(1, rows // _PART_ROWS // len(files))):
                writer.write_table(part())


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds and peak megabytes of a whole process, its start included."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=100_000_000)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    parser.add_argument("--write", help="only write this file")
    options = parser.parse_args()
    if options.write:
        return write(options.folder / options.write, options.rows)
    print("| file | plain read | certify | ratio | read's memory | certify's memory |")
    print("|---|---|---|---|---|---|")
    for case, (name, flags) in _CASES.items():
        if options.only not in case:
            continue
        path = options.folder / name
        if not path.exists():
            # In a process of its own, since a child's peak memory starts at its parent's.
            subprocess.run([sys.executable, *sys.argv, "--write", name], check=True)
        certify = ["-m", "genbound", "certify", str(path), "--target", "truth"]
        commands = ["-c", _PLAIN_READ, str(path)], [*certify, "--prediction", "prediction", *flags]
        (read, read_peak), (ours, our_peak) = (
            median_low(measure([sys.executable, *command]) for _ in range(options.repeats))
            for command in commands
        )
        print(
            f"| {case} | {read:.1f} s | {ours:.1f} s | {ours / read:.2f} "
            f"| {read_peak:,.0f} MB | {our_peak:,.0f} MB |",
            flush=True,
        )
    return None


if __name__ == "__main__":
    main()
