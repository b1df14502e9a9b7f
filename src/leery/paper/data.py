"""The study's data sets, from the Hugging Face Hub or from a folder laid out like it."""

import io
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from PIL import Image
from sklearn.datasets import fetch_20newsgroups
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from leery.errors import InputError

Text = str | tuple[str, str]

_MNIST = "ylecun/mnist/mnist/{}-00000-of-00001.parquet"
_FASHION = "zalando-datasets/fashion_mnist/fashion_mnist/test-00000-of-00001.parquet"
_CIFAR = "uoft-cs/cifar10/plain_text/{}-00000-of-00001.parquet"
SVHN = "ufldl-stanford/svhn/cropped_digits/test-00000-of-00001.parquet"
_SNLI = "stanfordnlp/snli/plain_text/{}-00000-of-00001.parquet"
_MULTI_NLI = "nyu-mll/multi_nli/data/validation_matched-00000-of-00001.parquet"
_NEWS = "20newsgroups/{}.parquet"

_DIGITS = "0 1 2 3 4 5 6 7 8 9"
_OBJECTS = "airplane automobile bird cat deer dog frog horse ship truck"
_RELATIONS = "entailment neutral contradiction"
_EVEN_GROUPS = """alt.atheism comp.os.ms-windows.misc comp.sys.mac.hardware misc.forsale
    rec.motorcycles rec.sport.hockey sci.electronics sci.space talk.politics.guns
    talk.politics.misc"""


@dataclass(frozen=True)
class Split:
    """Inputs in shuffled order, and the position of each one's class.

    Images are one float32 array, channels first, from 0 to 1. Texts are a list.
    """

    inputs: Any
    labels: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.labels)

    def first(self, rows: int | None) -> "Split":
        """A random sample, since the order is shuffled; None takes every row."""
        return Split(self.inputs[:rows], self.labels[:rows])


@dataclass(frozen=True)
class Data:
    """What one experiment trains on and is audited on."""

    classes: list[str]
    train: Split
    test: Split
    shifted: Mapping[str, Split]


@dataclass(frozen=True, kw_only=True)
class Rows:
    """The most rows to draw from each set (None: all), and whether to `condense` news posts."""

    train: int | None = None
    test: int | None = None
    shifted: int | None = None
    condensed: bool = False


@dataclass(frozen=True)
class Source:
    """Where tables come from: `folder`, or the network when that is None."""

    folder: Path | None
    seed: int

    def table(self, name: str) -> pl.DataFrame:
        """The labelled rows of the named file, shuffled."""
        table = _download(name) if self.folder is None else _read(self.folder, name)
        labelled = table.filter(pl.col("label") >= 0)
        return labelled[np.random.default_rng(self.seed).permutation(labelled.height)]


def mnist(source: Source, rows: Rows) -> Data:
    """MNIST against Fashion-MNIST, and against SVHN made grey and resized."""

    def images(name: str, limit: int | None) -> Split:
        return _images(source.table(name)[:limit], "image", mode="L", size=28)

    return Data(
        _DIGITS.split(),
        images(_MNIST.format("train"), rows.train),
        images(_MNIST.format("test"), rows.test),
        {"fashion": images(_FASHION, rows.shifted), "svhn": images(SVHN, rows.shifted)},
    )


def cifar(source: Source, rows: Rows) -> Data:
    """CIFAR-10 against SVHN."""

    def images(name: str, column: str, limit: int | None) -> Split:
        return _images(source.table(name)[:limit], column, mode="RGB", size=32)

    return Data(
        _OBJECTS.split(),
        images(_CIFAR.format("train"), "img", rows.train),
        images(_CIFAR.format("test"), "img", rows.test),
        {"svhn": images(SVHN, "image", rows.shifted)},
    )


def snli(source: Source, rows: Rows) -> Data:
    """SNLI against MultiNLI's matched validation set."""

    def pairs(name: str, limit: int | None) -> Split:
        table = source.table(name)[:limit]
        return Split(table.select("premise", "hypothesis").rows(), _labels(table))

    return Data(
        _RELATIONS.split(),
        pairs(_SNLI.format("train"), rows.train),
        pairs(_SNLI.format("test"), rows.test),
        {"multi-nli": pairs(_MULTI_NLI, rows.shifted)},
    )


def news(source: Source, rows: Rows) -> Data:
    """The even groups of 20 Newsgroups against the odd ones."""
    return Data(
        _EVEN_GROUPS.split(),
        posts(source, "train", odd=False, condensed=rows.condensed, limit=rows.train),
        posts(source, "test", odd=False, condensed=rows.condensed, limit=rows.test),
        {"odd-groups": posts(source, "test", odd=True, condensed=rows.condensed, limit=rows.shifted)},
    )


def posts(source: Source, part: str, *, odd: bool, condensed: bool, limit: int | None = None) -> Split:
    """The odd or the even groups of 20 Newsgroups; groups 2k and 2k+1 have label k."""
    table = source.table(_NEWS.format(part)).filter(pl.col("label") % 2 == int(odd))[:limit]
    return Split([condense(text) if condensed else text for text in table["text"]], _labels(table) // 2)


def condense(post: str) -> str:
    r"""Keep a post's content words, so that a model with a short token limit reads more of it.

    >>> condense("In article <1@a.edu> Ann writes:\n> The Bruins won, didn't they?")
    'Bruins won'
    """
    body = re.sub(r"(?m)^In article.*|^.*writes:|(?<!\S)\S+@\S+|\w+n't", " ", post)
    words = re.findall(r"[A-Za-z]{2,}", body)
    return " ".join(word for word in words if word.lower() not in ENGLISH_STOP_WORDS)


def _labels(table: pl.DataFrame) -> NDArray[np.int64]:
    return table["label"].to_numpy().astype(np.int64)


def _images(table: pl.DataFrame, column: str, *, mode: str, size: int) -> Split:
    files = table[column].struct.field("bytes")
    pictures = [Image.open(io.BytesIO(file)).convert(mode).resize((size, size)) for file in files]
    pixels = np.stack([np.atleast_3d(np.asarray(picture)) for picture in pictures])
    return Split(pixels.transpose(0, 3, 1, 2) / np.float32(255), _labels(table))


def _read(folder: Path, name: str) -> pl.DataFrame:
    try:
        return pl.read_parquet(folder / name)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot read {name} ({error}); {_remedy(name, folder)}") from error


def _download(name: str) -> pl.DataFrame:
    try:
        if name.startswith("20newsgroups/"):
            posts = fetch_20newsgroups(subset=Path(name).stem, remove=("headers",))
            return pl.DataFrame({"text": posts.data, "label": posts.target})
        owner, repository, file = name.split("/", 2)
        return pl.read_parquet(hf_hub_download(f"{owner}/{repository}", file, repo_type="dataset"))
    except OSError as error:
        remedy = _remedy(name, Path("DIR"))
        message = f"cannot download {name} ({error}); {remedy}, and pass --data-dir DIR"
        raise InputError(message) from error


def _remedy(name: str, folder: Path) -> str:
    if name.startswith("20newsgroups/"):
        origin = "20 Newsgroups without headers, as columns text and label (0 to 19),"
    else:
        owner, repository, file = name.split("/", 2)
        origin = f"{file} from https://huggingface.co/datasets/{owner}/{repository}"
    return f"save {origin} as {folder / name}"
