"""What a source's columns mean, decided once: from its first table, the user's options and the reference."""

from leery.readers.schema.record import Schema
from leery.readers.schema.view import MissingColumn, View

__all__ = ["MissingColumn", "Schema", "View"]
