"""A replayed repair in words and charts."""
