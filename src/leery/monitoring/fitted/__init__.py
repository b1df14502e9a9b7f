"""What is worked out from the reference before the first row. Nothing here changes as a stream goes by."""
