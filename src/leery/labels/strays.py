"""Labels that are no class of the model: a new class, no answer, or in doubt."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import lru_cache

from leery.errors import InputError, listing, warn
from leery.labels.names import Labels, is_blank, is_no_answer

_NEW = "new_"  # a name that begins so is never in doubt
_EITHER = re.compile(
    r"others?|unknown|unk|none(oftheabove)?|neither|both|misc|ambiguous|invalid|missing|undefined|ignored?|pending"
    r"|notapplicable"
)
_ALIKE = 0.8  # one slip in five letters
_MOST_ASKED = 20


@dataclass
class Strays:
    """A tally, by name, of the labels that are no class. A new class counts as an error, and no answer as no label.

    >>> strays = Strays()
    >>> strays.add(Labels.of(["cat", "eel", "unsure", "", "eel"]), ("cat", "dog"))
    >>> dict(strays.new_classes), dict(strays.no_answers)
    ({'eel': 2}, {'unsure': 1})
    """

    new_classes: Counter[str] = field(default_factory=Counter)
    no_answers: Counter[str] = field(default_factory=Counter)
    sound: bool = False  # whether any label is a class

    def add(self, labels: Labels | None, classes: tuple[str, ...]) -> None:
        self.sound = self.sound or (labels is not None and bool((labels.index_in(classes) >= 0).any()))
        if labels is not None and (outside := set(labels.names).difference(classes, [""])):
            for name, count in labels.counted().items():
                if name in outside and not is_blank(name):
                    (self.no_answers if is_no_answer(name) else self.new_classes)[name] += count

    def check(self, classes: tuple[str, ...], *, sound: bool = True) -> None:
        """Ask, in one error, about every new class that may as well be a misspelt one, or no answer.

        Without a `sound` label beside them, one that is a class, they are more likely another vocabulary.
        """
        if self.new_classes and not sound:
            raise InputError(
                f"no label ({listing(self.new_classes)}) is one of the classes ({listing(classes)}); give a label map "
                "(--label-map, or relabelled()), or declare the set wholly foreign (--foreign, or as_foreign())"
            )
        commonest = [name for name, _ in self.new_classes.most_common(10 * _MOST_ASKED)]
        meant = {name: likely for name in commonest if (likely := _likelier(name, classes)) is not None}
        if meant:
            asked = list(meant)[:_MOST_ASKED]
            label_map = ",".join(f"{name}={meant[name]}" for name in asked)
            raise InputError(
                f"the labels {listing(meant, most=_MOST_ASKED)} are no class of the model, and may be misspelt, no "
                f"answer or a new class; say which in a label map, such as --label-map {label_map!r} (label_map=, or "
                f"relabelled()): OLD=CLASS mends a spelling, OLD= means no answer, and OLD={_NEW}OLD is a new class"
            )

    def warn_of_tags(self, name: str) -> None:
        """A model cannot give a tag that it lacks, so its figures are about its own."""
        if new := self.new_classes + self.no_answers:
            warn(
                f"{name} has {new.total():,} tags among its labels that the model lacks ({listing(new)}), and no "
                "figure counts them; if they are the model's under other names, give a label map"
            )


def refuse_doubtful(labels: Labels | None, classes: tuple[str, ...]) -> None:
    """`Strays.check`, for one batch."""
    strays = Strays()
    strays.add(labels, classes)
    strays.check(classes)


@lru_cache(maxsize=1024)
def _likelier(name: str, classes: tuple[str, ...]) -> str | None:
    """The class that a name may be a slip for, or "" if it may mean no answer. None if it is plainly a new class.

    >>> [_likelier(name, ("cat", "dog", "type_1")) for name in ("cats", "dgo", "Other", "eel", "type_12")]
    ['cat', 'dog', '', None, None]
    """
    if name.startswith(_NEW):
        return None
    word = _letters(name)
    if _EITHER.fullmatch(word):
        return ""
    digits = re.findall(r"[1-9]\d*", name)  # names that are numbered otherwise are other classes, however alike
    peers = {_letters(each): each for each in classes if re.findall(r"[1-9]\d*", each) == digits}
    swapped = (word[:i] + word[i + 1] + word[i] + word[i + 2 :] for i in range(len(word) - 1))
    close = [each for each in swapped if each in peers] or get_close_matches(word, peers, 1, _ALIKE)
    return peers[close[0]] if close and word else None


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name[:100]).casefold())
