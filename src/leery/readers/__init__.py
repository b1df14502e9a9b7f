"""The way in for predictions that users already have.

A source becomes tables (`sources` lists the formats), a table's columns reveal a layout (`layouts` lists
those), and a `Reader` takes `Predictions` out of each table, keeping what the first rows settled.
"""

from leery.readers.options import Options
from leery.readers.reading import read, read_body, read_pieces, read_sweep
from leery.readers.sources import read_table

__all__ = ["Options", "read", "read_body", "read_pieces", "read_sweep", "read_table"]
