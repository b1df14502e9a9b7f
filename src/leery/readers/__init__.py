"""The way in for predictions that users already have.

A source goes through it once, in one direction. `sources` finds the rows that are new, `formats` turns their bytes
or an object into tables, `schema` decides from the first of those what the columns mean, and `extract` takes
`Predictions` out of each by that `Schema`.
"""

from leery.readers.joins import read_labels
from leery.readers.labelfile import label_sources, labels_in_order
from leery.readers.reading import Reader, parts_of, read, read_labelled, read_pieces, read_sweep, spare_columns
from leery.readers.schema import MissingColumn, Schema
from leery.readers.sources import Cursor, Part, read_table

__all__ = [
    "Cursor",
    "MissingColumn",
    "Part",
    "Reader",
    "Schema",
    "label_sources",
    "labels_in_order",
    "parts_of",
    "read",
    "read_labelled",
    "read_labels",
    "read_pieces",
    "read_sweep",
    "read_table",
    "spare_columns",
]
