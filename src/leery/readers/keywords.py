"""The names that people give to columns, and what each says about the column."""

import re
import unicodedata
from functools import lru_cache

from leery.options import Outputs

# Spelt as `keyword` spells them. Where a table has several of one role, the earlier wins.
KEYWORDS = {
    "label": "truelabel truelabels ytrue trueclass groundtruth goldlabel label labels labelids actual truth gold "
    "target targets ytest y",
    "predicted": "predicted predlabel predictedlabel predictionlabel predictedclass predclass topclass toplabel "
    "ypred yhat prediction predictions pred preds",
    "confidence": "confidence confidences conf maxprob maxprobability probmax topprob",
    "time": "time timestamp times timestamps datetime createdat eventtime ts date",
    "level": "level levels",
    "id": "id ids requestid predictionid rowid identifier uuid",
}
NAMES = {role: tuple(words.split()) for role, words in KEYWORDS.items()}
CLASS_LISTS = ("classes", "classnames")
OUTPUTS = ("out", "output", "outputs", "result", "response", "prediction", "predictions", "pred", "preds", "ypred")
INPUTS = ("features", "input", "inputs", "instances", "inputids", "tokenids", "tokens", "attentionmask", "usage")
SUMMARIES = ("max", "min", "mean", "std", "sum", "margin", "entropy")  # logit_max is seldom a class

_SCORE_WORDS: dict[Outputs | None, str] = {
    "logits": r"logits?",
    "logprobs": r"(?:top[\W_]?)?log[\W_]?prob(?:s|a|ability|abilities)?",
    "probs": r"prob(?:s|a|as|ability|abilities)?|softmax",
    None: r"scores?|p",
}
_OF_THE_MODEL = r"(?:y[\W_]?)?(?:(?:pred|predict|predicted|prediction|class|model)[\W_]?)?"
_WHOLE = {says: re.compile(f"{_OF_THE_MODEL}(?:{word})", re.I) for says, word in _SCORE_WORDS.items()}
_PER_CLASS = [
    (says, re.compile(pattern, re.I))
    for says, word in _SCORE_WORDS.items()
    for pattern in (rf"{_OF_THE_MODEL}(?:{word})(?:[_ .:-]|(?=\d))(.+)", rf"(.+?)[_ .](?:{word})")
]
_PER_CLASS.insert(0, ("probs", re.compile(r"\.pred[_ ](.+)", re.I)))  # tidymodels'
_INDEX = re.compile(r"unnamed: \d+|index|idx|\.?row|__index_level_\d+__", re.I)
_KEY = re.compile(r"(?i:(.+[_ .-])?(id|uuid)|ids)|.*[a-z](Id|ID)")
_EMBEDDING = re.compile(r"(.+[_ .])?(embeddings?|emb)([_ .]?\d+)?", re.I)


@lru_cache(maxsize=1 << 14)
def keyword(name: str) -> str:
    """A column's name without case, spaces or punctuation.

    >>> keyword("True Label"), keyword("y_true")
    ('truelabel', 'ytrue')
    """
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", name[:200]).casefold())


@lru_cache(maxsize=1 << 14)
def role_of(name: str) -> str | None:
    """What a name suggests about a model's outputs, labels or times. For ids, see `is_key`."""
    role = next((role for role, words in NAMES.items() if keyword(name) in words and role != "id"), None)
    return role or ("scores" if any(pattern.fullmatch(name.strip()) for pattern in _WHOLE.values()) else None)


def outputs_named(name: str) -> Outputs | None:
    """What a name such as `logits` or `y_pred_proba` says that its scores are."""
    return next((says for says, pattern in _WHOLE.items() if pattern.fullmatch(name.strip())), None)


def families(names: list[str]) -> list[tuple[Outputs | None, dict[str, str]]]:
    """Groups of columns with one per class: what each group says it holds, and each column's class.

    >>> families(["Prob_Cat", "PROB dog", "label"])
    [('probs', {'Prob_Cat': 'Cat', 'PROB dog': 'dog'})]
    """
    left = [name for name in names if not role_of(name)]
    found = []
    for says, pattern in _PER_CLASS:
        if classes := {name: match[1].strip() for name in left if (match := pattern.fullmatch(name.strip()))}:
            found.append((says, classes))
            left = [name for name in left if name not in classes]
    return found


def last_key(path: str) -> str:
    """The name that a path into nested records ends in.

    >>> last_key("response.body.scores"), last_key("prob_1.5"), last_key(".pred_cat")
    ('scores', 'prob_1.5', '.pred_cat')
    """
    return re.split(r"(?<=.)\.(?=[^\W\d])", path)[-1] if "." in path else path


def is_index(name: str) -> bool:
    """Whether a column only counts the rows of the frame that it was saved from."""
    return _INDEX.fullmatch(name) is not None


def is_key(name: str) -> bool:
    """Whether a column is the id of something: id, order_id, requestId."""
    return _KEY.fullmatch(name) is not None or keyword(name) in NAMES["id"]


def names_rows(name: str) -> bool:
    return is_index(name) or is_key(name)


def is_embedding(name: str) -> bool:
    """Whether a column is an embedding, or one element of it."""
    return _EMBEDDING.fullmatch(name) is not None
