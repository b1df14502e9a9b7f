"""Train the small, varied models on which the estimate's constants are chosen.

    python -m benchmarks.data.estimate_models runs/estimate-models [--data ../shared]

Each gets a folder of predictions, laid out as models.py expects. It takes about a CPU-minute.
"""

import argparse
import io
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import torch
from PIL import Image
from scipy import ndimage
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from torch import nn

from leery import Predictions, Sweep

LEVELS = (0.0, 0.15, 0.3, 0.45, 0.6, 0.8, 1.0)
SIDE = 28
rng = np.random.default_rng(0)


class ConvNet:
    """Three convolutions with batch normalisation, behind scikit-learn's interface."""

    def fit(self, x, y):
        torch.manual_seed(0)
        blocks = [
            nn.Sequential(nn.Conv2d(a, b, 3, 2, 1), nn.BatchNorm2d(b), nn.ReLU())
            for a, b in [(1, 16), (16, 32), (32, 64)]
        ]
        self.net = nn.Sequential(nn.Unflatten(1, (1, SIDE, SIDE)), *blocks, nn.Flatten(), nn.Linear(1024, y.max() + 1))
        optimiser = torch.optim.Adam(self.net.parameters(), 3e-3)
        for batch in torch.cat([torch.randperm(len(x)) for _ in range(4)]).split(64):
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.net(torch.tensor(x[batch])), torch.tensor(y[batch])).backward()
            optimiser.step()
        self.net.eval()
        return self

    @torch.no_grad()
    def predict_proba(self, x):
        return self.net(torch.tensor(x, dtype=torch.float32)).double().softmax(1).numpy()


def on_squares(change):
    return lambda x, t: change(x.reshape(-1, SIDE, SIDE), t).reshape(len(x), -1)


IMAGE_SWEEPS = {
    "noise": lambda x, t: x.mean() + (1 - t) ** 0.5 * (x - x.mean()) + t**0.5 * x.std() * rng.normal(size=x.shape),
    "grey": lambda x, t: (1 - t) * x + t / 2,
    "dim": lambda x, t: (1 - 0.9 * t) * x,
    "holes": lambda x, t: x * (rng.random(x.shape) > 0.8 * t),
    "blur": on_squares(lambda x, t: ndimage.gaussian_filter(x, (0, 3 * t, 3 * t))),
    "rotate": on_squares(lambda x, t: ndimage.rotate(x, 60 * t, axes=(1, 2), reshape=False, order=1)),
    "shift": on_squares(lambda x, t: np.roll(x, round(7 * t), axis=2)),
}


def swap_words(texts, level):
    words = np.array(sorted({word for text in texts for word in text.split() if len(word) < 20}))
    split = [np.array(text.split()[:300], dtype=object) for text in texts]
    return [" ".join(np.where(rng.random(len(t)) < level, rng.choice(words, len(t)), t)) for t in split]


def cut_short(texts, level):
    return [text[: 20 + round(len(text) * (1 - level) ** 3)] for text in texts]


def scramble_cells(x, level):
    return np.where(rng.random(x.shape) < level, rng.permuted(x, axis=0), x)


def lose_cells(x, level):
    return x * (rng.random(x.shape) >= level)


def save(out, name, model, train, in_domain, shifted, sweeps):
    """Fit `model`. The first 1,000 rows of `in_domain` go into the sweeps, and the rest are its in-domain set."""
    model.fit(*train)

    def predict(x, y):
        return Predictions.from_probs(model.predict_proba(x), y)

    x, y = in_domain
    rows = predict(x[1000:], y[1000:])
    rows.save(out / name / "in-domain.parquet")
    for key, foreign in shifted.items():
        predict(*foreign).save(out / name / f"shifted-{key}.parquet")
    for key, degrade in sweeps.items():
        sweep = Sweep(LEVELS, [predict(degrade(x[:1000], level), y[:1000]) for level in LEVELS])
        sweep.save(out / name / f"sweep-{key}.parquet")
    print(f"{name}: accuracy {rows.correct.mean():.3f}, confidence {rows.confidence.mean():.3f}")


def take(data, rows):
    return data[0][rows], data[1][rows]


def image_models(data, save):
    def load(folder):
        table = pl.read_parquet(next((data / folder).rglob("test-*.parquet"))).sample(fraction=1, shuffle=True, seed=0)
        images = [Image.open(io.BytesIO(cell["bytes"])).convert("L").resize((SIDE, SIDE)) for cell in table[:, 0]]
        return np.array(images, np.float32).reshape(len(table), -1) / 255, table["label"].to_numpy().astype(np.int64)

    folders = {"mnist": "ylecun", "fashion": "zalando-datasets", "cifar": "uoft-cs", "svhn": "ufldl-stanford"}
    sets = {name: load(folder) for name, folder in folders.items()}
    mlp = partial(MLPClassifier, (64,), max_iter=25, learning_rate_init=3e-3, random_state=0)
    for source, kind, model, classes in [
        ("mnist", "conv", ConvNet(), 10),
        ("mnist", "mlp", mlp(), 10),
        ("mnist", "trees", ExtraTreesClassifier(40, random_state=0), 10),
        ("mnist", "parity", ConvNet(), 2),
        ("fashion", "conv", ConvNet(), 10),
        ("fashion", "logistic", LogisticRegression(C=0.1, max_iter=60), 10),
        ("svhn", "conv", ConvNet(), 10),
        ("cifar", "conv", ConvNet(), 10),
    ]:
        parts = {name: (x, y % classes) for name, (x, y) in sets.items()}
        own = parts.pop(source)
        half = len(own[1]) // 2
        shifted = {name: take(parts[name], slice(1000)) for name in list(parts)[:2]}
        sweeps = {name: IMAGE_SWEEPS[name] for name in rng.choice(list(IMAGE_SWEEPS), 5, replace=False)}
        save(f"{source}-{kind}", model, take(own, slice(half)), take(own, slice(half, None)), shifted, sweeps)


def text_models(data, save):
    def news(split, keep):
        table = pl.read_parquet(data / "20newsgroups" / f"{split}.parquet").filter(keep)
        return table["text"].str.slice(0, 1500).to_numpy(), table["label"].to_numpy() // 2

    def pairs(path):
        table = pl.read_parquet(next(data.glob(path)))
        return table["hypothesis"].to_numpy(), table["label"].to_numpy()

    odd = pl.col("label") % 2 == 1
    sweeps = {"swap": swap_words, "cut": cut_short}
    bayes = make_pipeline(TfidfVectorizer(min_df=2, stop_words="english"), MultinomialNB(alpha=0.02))
    save("news-bayes", bayes, news("train", odd), news("test", odd), {"even": news("test", ~odd)}, sweeps)
    logistic = make_pipeline(TfidfVectorizer(min_df=2, ngram_range=(1, 2)), LogisticRegression())
    train, test = (pairs(f"stanfordnlp/snli/*/{split}-*") for split in ("train", "test"))
    save("snli-logistic", logistic, train, test, {"multi-nli": pairs("nyu-mll/multi_nli/*/*")}, sweeps)


def table_models(samples, save):
    table = pl.read_parquet(samples / "nannyml" / "employment_MA_reference.pq").sample(30_000, shuffle=True, seed=0)
    x = table.select(pl.col("^[A-Z0-9]+$").cast(pl.String).cast(pl.Float64)).to_numpy()
    census, women = (x, table["employed"].to_numpy().astype(int)), table["SEX"].cast(pl.String).to_numpy() == "2"
    men = np.flatnonzero(~women)
    model, sweeps = HistGradientBoostingClassifier(random_state=0), {"scramble": scramble_cells, "lose": lose_cells}
    save(
        "census-boosted",
        model,
        take(census, men[:7000]),
        take(census, men[7000:]),
        {"women": take(census, women)},
        sweeps,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--data", type=Path, default=Path("../shared"))
    args = parser.parse_args()
    image_models(args.data / "data", partial(save, args.out))
    text_models(args.data / "data", partial(save, args.out))
    table_models(args.data / "samples", partial(save, args.out))
