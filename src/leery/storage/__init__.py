"""What every stored file needs: a write that is all or nothing, a lock, and a version that can migrate."""

from leery.storage.files import locked, replacing, sync
from leery.storage.versions import Format

__all__ = ["Format", "locked", "replacing", "sync"]
