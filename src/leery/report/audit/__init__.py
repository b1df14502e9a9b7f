"""An audit as sentences, terminal text, charts and a page."""
