from genbound.tables import ReadOptions
from genbound.tables.stream import Table, stacked


def read_features(path, names, options=None):
    """As `predict` reads them."""
    table = Table(path, {}, {}, options or ReadOptions(), names)
    frame = stacked(rows.cells[rows.is_data] for rows in table.rows(names)).reset_index(drop=True)
    frame.attrs["warnings"] = tuple(table.notes)
    return frame
