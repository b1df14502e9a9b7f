"""What all terminal output shares."""

from rich.text import Text

_TONES = {
    "green": ("harmless", "steady", "better"),
    "blue": ("tracks", "changed", "same"),
    "yellow": ("understates", "at_risk", "undecided"),
    "red": ("blind", "hurt", "worse"),
}


def badge(word: str) -> Text:
    """A verdict or a state, in its colour."""
    tone = next((tone for tone, words in _TONES.items() if word in words), "dim")
    return Text(word, style=f"bold {tone}")


def plain(words: str, style: str = "") -> Text:
    """Text that may hold users' names, with no markup or terminal codes taking effect."""
    return Text("".join(letter if letter.isprintable() else " " for letter in words), style=style)
