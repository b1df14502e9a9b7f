"""A trend as sentences, terminal text, charts and a page."""
