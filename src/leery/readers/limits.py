"""How large input may be. Each limit is far above real use, and is there so that a wrong file fails quickly."""

from leery.errors import InputError

CLASSES = 100_000
LINE_BYTES = 64 << 20
DOCUMENT_BYTES = 1 << 30
CELLS = 1 << 28
PACKING_RATIO = 200
REMEMBERED_ROWS = 1_000_000
FREELY_UNPACKED_BYTES = 256 << 20


def check_classes(count: int) -> None:
    if count > CLASSES:
        raise InputError(
            f"there are {count:,} classes or columns, and the limit is {CLASSES:,}; "
            "give one row per prediction, one column per class"
        )


def check_line(size: int) -> None:
    if size > LINE_BYTES:
        raise InputError(f"a line passes the limit of {LINE_BYTES >> 20} MiB; write one prediction per line")


def check_document(size: int) -> None:
    if size > DOCUMENT_BYTES:
        raise InputError(
            f"it must be read whole, and passes the limit of {DOCUMENT_BYTES >> 30} GiB for that; "
            "save it as a Parquet file, or as JSON Lines"
        )


def check_cells(rows: int, classes: int) -> None:
    """Rows that each name a few classes or keys are held with a column for every one that occurs."""
    check_classes(classes)
    if rows * classes > CELLS:
        raise InputError(
            f"{rows:,} rows with {classes:,} different classes or keys pass the limit of {CELLS:,} cells; "
            "give fewer rows, or only each row's best class"
        )


def check_remembered(rows: int) -> None:
    if rows > REMEMBERED_ROWS:
        raise InputError(
            f"over {REMEMBERED_ROWS:,} of its rows have no time to tell the new ones by, which is the limit; "
            "select a column of timestamps, or of times written like 2026-01-31T09:30:00Z"
        )


def check_unpacked(unpacked: int, packed: int) -> None:
    if unpacked > max(FREELY_UNPACKED_BYTES, PACKING_RATIO * packed):
        raise InputError(
            f"it unpacks to over {PACKING_RATIO} times its size, which is the limit; "
            "if it does hold predictions, unpack it first"
        )
