"""Arrow's many scalar types as the few that the reader knows."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genbound.core.arrays import Array, Rows


def plain(chunk: pa.Array, is_version_1: bool = False) -> pa.Array:
    """Numbers, truth values, times or text, or a dictionary of those. Lists stay as they are."""
    kind, is_a = chunk.type, pa.types
    if is_a.is_dictionary(kind):
        values = plain(chunk.dictionary, is_version_1)
        return chunk if values.type == kind.value_type else values.take(chunk.indices)
    if is_a.is_run_end_encoded(kind):
        return plain(pc.run_end_decode(chunk))
    if is_a.is_null(kind) or is_a.is_float16(kind):
        return chunk.cast(pa.float32())
    if is_a.is_decimal(kind) or is_a.is_time(kind) or is_a.is_string_view(kind):
        return chunk.cast(pa.string())
    if isinstance(kind, pa.BaseExtensionType):
        if is_version_1:
            return chunk.storage
        if kind.extension_name.startswith("pandas."):
            return pa.array(chunk.to_pandas().astype("string"), pa.string())
        if kind.extension_name == "arrow.bool8":
            return chunk.storage.cast(pa.bool_())
        if kind.extension_name != "arrow.uuid":
            return plain(chunk.storage)
    elif "binary" not in str(kind).partition("<")[0] and not is_a.is_interval(kind):
        return chunk
    elif is_version_1:  # which took a NUL for the end of the text
        cells = (cell and cell.partition(b"\0")[0] for cell in chunk.to_pylist())
        return pa.array([cell and cell.decode(errors="replace") for cell in cells], pa.string())
    return pa.array([cell_text(cell) or None for cell in chunk.to_pylist()], pa.string())


def cell_text(cell: object) -> str:
    """Bytes that are no text are spelt in hexadecimal, so that different ids stay different."""
    if isinstance(cell, bytes):
        text = cell.rstrip(b"\0").decode(errors="surrogateescape")
        is_text = len(text.strip()) >= min(2, len(cell)) and "".join(text.split()).isprintable()
        return text if is_text else f"0x{cell.hex()}"
    # NaN, the one value unequal to itself, is how pandas writes a missing cell.
    return "" if cell is None or cell != cell else str(cell)


def cell_texts(cells: pa.Array) -> list[str]:
    if cells.type in (pa.string(), pa.large_string()):
        return cells.fill_null("").to_numpy(zero_copy_only=False).tolist()
    return list(map(cell_text, cells.to_pylist()))


def factorized(numbers: Array) -> tuple[Array, Rows]:
    """Codes for whole numbers from 0 up, by first appearance, and the first row of each code."""
    if numbers.max(initial=0) > 8 * len(numbers):  # too sparse to serve as positions
        codes = pd.factorize(numbers)[0]
        return codes, np.flatnonzero(np.diff(np.maximum.accumulate(codes), prepend=-1))
    rows = np.arange(len(numbers), dtype=np.int32)
    firsts = np.full(numbers.max(initial=0) + 1, len(numbers), np.int32)
    np.minimum.at(firsts, numbers, rows)
    starts = np.flatnonzero((firsts := firsts.take(numbers)) == rows)
    rows[starts] = np.arange(len(starts), dtype=np.int32)
    return rows.take(firsts), starts


def dictionary_encoded(texts: pa.Array) -> pa.DictionaryArray:
    """As Arrow's method. Ids are often whole numbers, which need no hashing."""
    if len(texts) > 1000 and pc.ascii_is_decimal(texts).true_count == len(texts):
        lengths = pc.binary_length(texts).to_numpy()
        is_padded = pc.starts_with(texts, "0").to_numpy(zero_copy_only=False) & (lengths > 1)
        if lengths.max() < 19 and (lengths.min() == lengths.max() or not is_padded.any()):
            numbers = texts.cast(pa.int64()).to_numpy()
            codes, firsts = factorized(numbers - numbers.min())
            distinct = texts if len(firsts) == len(texts) else texts.take(firsts)
            return pa.DictionaryArray.from_arrays(codes.astype(np.int32), distinct, safe=False)
    return texts.dictionary_encode()
