"""The words, the terminal text and the page of an explanation."""
