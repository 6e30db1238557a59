from genbound.tables import ReadOptions
from genbound.tables.stream import Table


def read_features(path, names, options=None):
    """As `predict` reads them."""
    rows, is_data = Table(path, {}, {}, options or ReadOptions(), names).every_row(names)
    return rows[is_data].reset_index(drop=True)
