"""Train the small models on which the guard is tuned and measured, and keep their outputs.

    python -m benchmarks.data.guard_models SHARED [--paper FOLDER]... [--out runs/guard]

SHARED holds `data` and `streams`. FOLDER is the output of `leery paper`: each image experiment that left a checkpoint
there is run again, to capture its embeddings. A model's outputs are made once; delete its folder to make them again.
"""

import argparse
import json
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl
import polars.selectors as cs
import torch
from sklearn.base import BaseEstimator, clone
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import leery
from leery import Predictions
from leery.paper import convnets, data
from leery.paper.experiments import EXPERIMENTS

SHIFTED_ROWS = 1000
TREES = HistGradientBoostingClassifier(max_iter=50, max_depth=4)
FOREST = RandomForestClassifier(50, min_samples_leaf=5, random_state=0)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
Outputs = dict[str, Predictions]  # "in-domain", and then each shifted set


def perturbed(split: data.Split, perturbations: dict[str, tuple[Callable, float]]) -> dict[str, data.Split]:
    rows, rng = split.first(SHIFTED_ROWS), np.random.default_rng(0)
    return {name: data.Split(f(rows.inputs, level, rng), rows.labels) for name, (f, level) in perturbations.items()}


def train(network: nn.Module, inputs: np.ndarray, labels: np.ndarray, epochs: int) -> None:
    optimiser = torch.optim.AdamW(network.parameters())
    batches = [rows for _ in range(epochs) for rows in torch.randperm(len(labels)).split(100)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=len(batches))
    x, y = torch.as_tensor(inputs), torch.as_tensor(labels)
    for rows in batches:
        optimiser.zero_grad()
        nn.functional.cross_entropy(network(x[rows]), y[rows]).backward()
        optimiser.step()
        schedule.step()


@torch.inference_mode()
def outputs_of(network: nn.Sequential, encode: Callable, sets: dict[str, data.Split], foreign: set[str]) -> Outputs:
    """The network's logits, with the input of its last layer as the embeddings."""
    outputs = {}
    body, head = network.eval()[:-1], network[-1]
    for name, split in sets.items():
        inputs = torch.as_tensor(encode(split.inputs), dtype=torch.float32)
        vectors = torch.cat([body(batch) for batch in inputs.split(250)])
        rows = Predictions.from_logits(head(vectors).numpy(), split.labels, embeddings=vectors.numpy())
        outputs[name] = rows.as_foreign() if name in foreign else rows
    return outputs


def mlp(inputs: int, width: int) -> nn.Sequential:
    layers = [nn.Flatten(), nn.Linear(inputs, 256), nn.ReLU(), nn.Linear(256, width), nn.ReLU()]
    return nn.Sequential(*layers, nn.Linear(width, 10))


def cnn(channels: int, width: int) -> nn.Sequential:
    layers = []
    for into, out in [(channels, 16), (16, 32), (32, 64), (64, width)]:
        layers += [nn.Conv2d(into, out, 3, 2, padding=1, bias=False), nn.BatchNorm2d(out), nn.ReLU()]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 10))


def lenet(channels: int, size: int) -> nn.Sequential:
    layers = []
    for into, out in [(channels, 12), (12, 24)]:
        layers += [nn.Conv2d(into, out, 5), nn.MaxPool2d(2), nn.ReLU()]
    flat = 24 * (size // 4 - 3) ** 2
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(flat, 84), nn.ReLU(), nn.Linear(84, 10))


def small_resnet(channels: int) -> nn.Sequential:
    *body, head = convnets.resnet18(channels, 10, width=16)
    return nn.Sequential(*body, *head)


@cache
def images(shared: Path, name: str) -> data.Data:
    """Fashion-MNIST has only its test set here, so half of that is trained on."""
    source = data.Source(shared / "data", seed=0)
    if name == "cifar":
        return data.cifar(source, data.Rows(train=20_000, test=8000, shifted=SHIFTED_ROWS))
    if name == "mnist":
        return data.mnist(source, data.Rows())
    digits = images(shared, "mnist")
    clothes = digits.shifted["fashion"]
    rest = data.Split(clothes.inputs[4000:], clothes.labels[4000:])
    return data.Data(digits.classes, clothes.first(4000), rest, {"mnist": digits.test, "svhn": digits.shifted["svhn"]})


def image_outputs(network: nn.Sequential, sets: data.Data, encode: Callable = np.asarray) -> Outputs:
    damage = {
        "noise": (leery.GaussianNoise(), 0.5),
        "blur": (leery.Blur(), 0.7),
        "moved": (leery.Shift(), 0.4),
        "faded": (leery.ToConstant(0.5), 0.7),
    }
    real = {name: split.first(SHIFTED_ROWS) for name, split in sets.shifted.items()}
    shades = np.linspace(0, 1, 101, dtype=np.float32)[:, None, None, None] * np.ones_like(sets.test.inputs[0])
    constant = data.Split(shades, np.zeros(len(shades), np.int64))
    everything = {"in-domain": sets.test} | real | perturbed(sets.test, damage) | {"constant": constant}
    digits_in_both = sets.train.inputs.shape[1] == 1 and "mnist" not in real  # SVHN has MNIST's labels
    return outputs_of(network, encode, everything, {*real, "constant"} - ({"svhn"} if digits_in_both else set()))


def image_model(shared: Path, *, name: str, build: Callable[[], nn.Sequential], epochs: int) -> Outputs:
    sets, network = images(shared, name), build()
    learnt = sets.train.first(20_000)
    train(network, learnt.inputs, learnt.labels, epochs)
    return image_outputs(network, sets)


def wide_model(shared: Path) -> Outputs:
    """768 dimensions, and 60,000 rows that it was not trained on."""
    sets, network = images(shared, "mnist"), mlp(784, 768)
    train(network, sets.test.inputs, sets.test.labels, 5)
    return image_outputs(network, data.Data(sets.classes, sets.test, sets.train, sets.shifted))


def posts(shared: Path, part: str, groups: Sequence[int]) -> data.Split:
    table = data.Source(shared / "data", seed=0).table(f"20newsgroups/{part}.parquet")
    table = table.filter(pl.col("label").is_in(groups))
    return data.Split(table["text"].to_list(), np.searchsorted(groups, table["label"].to_numpy()))


def text_outputs(
    shared: Path, network: nn.Sequential, encode: Callable, groups: Sequence[int], words: list[str]
) -> Outputs:
    """The other ten newsgroups are foreign."""
    test = posts(shared, "test", groups)
    others = posts(shared, "test", sorted(set(range(20)) - set(groups))).first(SHIFTED_ROWS)
    damage = {"swap": (leery.WordSwap(words), 0.7), "cut": (leery.Truncation(), 0.9)}
    sets = {"in-domain": test, "other-groups": others} | perturbed(test, damage)
    return outputs_of(network, encode, sets, {"other-groups"})


def bag_of_words_model(shared: Path) -> Outputs:
    """A weighted mean of word vectors and a linear layer, as in fastText, on the last ten newsgroups."""
    groups = range(10, 20)
    learnt, words = posts(shared, "train", groups), TfidfVectorizer(max_features=8000, dtype=np.float32)
    network = nn.Sequential(nn.Linear(8000, 64, bias=False), nn.Linear(64, 10))
    train(network, words.fit_transform(learnt.inputs).toarray(), learnt.labels, 6)
    return text_outputs(shared, network, lambda x: words.transform(x).toarray(), groups, list(words.vocabulary_))


def text_model(shared: Path, *, parity: int) -> Outputs:
    """TF-IDF, SVD and a perceptron on every other newsgroup."""
    groups = range(parity, 20, 2)
    learnt = posts(shared, "train", groups)
    words = TfidfVectorizer(max_features=20_000, stop_words="english", sublinear_tf=True)
    topics = make_pipeline(words, TruncatedSVD(200, n_iter=3, random_state=0))
    network = mlp(200, 128)
    train(network, 10 * topics.fit_transform(learnt.inputs).astype(np.float32), learnt.labels, 6)
    return text_outputs(shared, network, lambda texts: 10 * topics.transform(texts), groups, list(words.vocabulary_))


def table_model(shared: Path, *, stream: str, model: BaseEstimator = TREES) -> Outputs:
    """Fitted on a third of the stream's reference. Shifted: the stream's last quarter, and three faults."""
    folder = shared / "streams" / stream
    in_domain = pl.read_parquet(folder / "reference.parquet").sample(fraction=1.0, shuffle=True, seed=0).head(15_000)
    log = pl.read_parquet(folder / "log.parquet").join(pl.read_parquet(folder / "labels.parquet"), on="id").sort("id")
    names = [name for name in in_domain.columns if name not in ("id", "time", "year", "label") and name[:4] != "prob"]
    numbers = in_domain.select(names).select(cs.numeric()).columns
    codes = [
        pl.col(name).replace_strict(values := in_domain[name].unique().sort(), range(len(values)), default=None)
        for name in in_domain.select(names).select(cs.string()).columns
    ]

    def encode(table: pl.DataFrame) -> np.ndarray:
        return table.select(names).with_columns(codes).cast(pl.Float64).to_numpy()

    learnt, test = in_domain[: len(in_domain) // 3], in_domain[len(in_domain) // 3 :]
    model = clone(model).fit(encode(learnt), learnt["label"].to_numpy())
    some = test.head(SHIFTED_ROWS)
    sets = {
        "in-domain": test,
        "later": log.tail(len(log) // 4).sample(SHIFTED_ROWS, seed=0),
        "units": some.with_columns(pl.col(numbers[0]) * 3),
        "zeroed": some.with_columns(pl.col(numbers[::2]) * 0),
        "mismatched": some.with_columns(pl.col(names[::2]).shuffle(seed=0)),
    }
    return {
        name: Predictions.from_probs(
            model.predict_proba(encode(table)), table["label"], classes=model.classes_, features=table.select(names)
        )
        for name, table in sets.items()
    }


def experiment_model(shared: Path, *, work: Path) -> Outputs:
    """An image experiment's network, from the checkpoint that `leery paper` left."""
    recipe = json.loads((work / "settings.json").read_text())["plan"]["recipe"]
    sets = EXPERIMENTS[work.name].load(data.Source(shared / "data", seed=0), data.Rows(shifted=SHIFTED_ROWS))
    *body, head = getattr(convnets, recipe["architecture"])(sets.train.inputs.shape[1], 10, recipe["width"])
    nn.Sequential(*body, head).load_state_dict(torch.load(work / "training.pt", weights_only=True)["network"])
    spread, mean = torch.std_mean(torch.as_tensor(sets.train.inputs), dim=(0, 2, 3), keepdim=True)
    return image_outputs(nn.Sequential(*body, *head), sets, lambda batch: (torch.as_tensor(batch) - mean) / spread)


def experiments_in(folder: Path) -> dict[str, Callable[[Path], Outputs]]:
    """The image experiments that have a checkpoint there, each named with its seed."""
    found = {}
    for work in (path.parent for path in sorted(folder.glob("work/*/training.pt"))):
        if EXPERIMENTS[work.name].load in (data.mnist, data.cifar):
            seed = json.loads((work / "settings.json").read_text())["seed"]
            found[f"{work.name}-{seed}"] = partial(experiment_model, work=work)
    return found


TUNING = {
    "mlp-fashion": partial(image_model, name="fashion", build=partial(mlp, 784, 128), epochs=10),
    "cnn-fashion": partial(image_model, name="fashion", build=partial(cnn, 1, 128), epochs=8),
    "cnn-mnist": partial(image_model, name="mnist", build=partial(cnn, 1, 64), epochs=2),
    "mlp-cifar": partial(image_model, name="cifar", build=partial(mlp, 3072, 256), epochs=4),
    "mlp-odd-news": partial(text_model, parity=1),
    "trees-census": partial(table_model, stream="census"),
    "trees-electricity": partial(table_model, stream="electricity"),
    "mlp-mnist": wide_model,
    "cnn-cifar": partial(image_model, name="cifar", build=partial(cnn, 3, 128), epochs=6),
    "mlp-even-news": partial(text_model, parity=0),
    "trees-flights": partial(table_model, stream="flights"),
    "trees-car-loans": partial(table_model, stream="car-loans"),
    "trees-gas-sensors": partial(table_model, stream="gas-sensors"),
}
REPORTED = {
    "lenet-mnist": partial(image_model, name="mnist", build=partial(lenet, 1, 28), epochs=2),
    "resnet-fashion": partial(image_model, name="fashion", build=partial(small_resnet, 1), epochs=6),
    "lenet-cifar": partial(image_model, name="cifar", build=partial(lenet, 3, 32), epochs=5),
    "bag-news": bag_of_words_model,
    "forest-flights": partial(table_model, stream="flights", model=FOREST),
    "forest-car-loans": partial(table_model, stream="car-loans", model=FOREST),
    "logistic-gas-sensors": partial(table_model, stream="gas-sensors", model=LOGISTIC),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--paper", type=Path, action="append", default=[])
    parser.add_argument("--out", type=Path, default=Path("runs/guard"))
    args = parser.parse_args()

    experiments = {name: make for folder in args.paper for name, make in experiments_in(folder).items()}
    for group, models in {"tuning": TUNING, "reported": REPORTED | experiments}.items():
        for name, make in models.items():
            folder = args.out / group / name
            if not folder.exists():
                torch.manual_seed(0)
                outputs = make(args.shared)
                folder.mkdir(parents=True)
                for part, rows in outputs.items():
                    rows.save(folder / f"{part}.parquet")
                print(name, {part: round(float(rows.correct.mean()), 2) for part, rows in outputs.items()}, flush=True)


if __name__ == "__main__":
    main()
