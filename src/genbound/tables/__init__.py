"""Users' tables: reading files, and encoding columns."""

from genbound.tables.encoder import TableEncoder
from genbound.tables.labels import label_key
from genbound.tables.options import ReadOptions
from genbound.tables.read import LabelledTable, read_labelled

__all__ = ["LabelledTable", "ReadOptions", "TableEncoder", "label_key", "read_labelled"]
