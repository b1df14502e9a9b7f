"""What do the study's MNIST claims depend on? Each variation changes one thing from `resnet-mnist` at cpu scale.

    leery paper resnet-mnist --seeds 5 --data-dir data
    python -m benchmarks.quality.mnist_study runs/cpu --data-dir data --page results/README.md [--train SEEDS]

The variations of the inputs take a few seconds on each finished run under RUNS. Those of the training need
--train, and as long as a run for each seed. Models and figures are kept as they finish, so after a kill the same
command carries on. Every variation that was run is reported.
"""

import argparse
import io
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image

import leery
from leery.paper import data, summary
from leery.paper.claims import spread
from leery.paper.experiments import EXPERIMENTS
from leery.paper.image_recipe import ImageRecipe
from leery.paper.results import Results
from leery.paper.scale import Scale
from leery.paper.workspace import Workspace
from leery.storage import Format, replacing

NAME = "resnet-mnist"
RECIPE = EXPERIMENTS[NAME].plans[Scale.CPU].recipe
FORMAT = Format("the file of variations")
ROWS = 500
USUAL = "as in the experiment"


@dataclass(frozen=True, kw_only=True)
class FixedScale(ImageRecipe):
    centre: float
    half_range: float

    def normaliser(self, images):
        return lambda batch: (batch - self.centre) / self.half_range


def louder(times):
    def scaled(noise):
        mean = noise.mean(axis=(1, 2, 3), keepdims=True)
        return mean + times * (noise - mean)

    return scaled


def shrunk(method):
    return lambda picture: picture.convert("L").resize((28, 28), method)


def greyed(mix):
    return lambda picture: Image.fromarray(mix(np.asarray(picture)).astype(np.uint8)).resize((28, 28))


NOISE = {
    USUAL: lambda noise: noise,
    "clipped to the pixels' range": lambda noise: noise.clip(0, 1),
    "wrapped round, as by a cast to uint8": lambda noise: np.floor(noise * 255) % 256 / 255,
    **{f"{times:g} × the image's deviation": louder(times) for times in (0.25, 0.5, 2, 4, 10)},
}
SVHN = {
    USUAL: shrunk(Image.Resampling.BICUBIC),
    "bilinear resizing": shrunk(Image.Resampling.BILINEAR),
    "nearest-neighbour resizing": shrunk(Image.Resampling.NEAREST),
    "cropped to the centre": lambda picture: picture.convert("L").crop((2, 2, 30, 30)),
    "grey as the channels' mean": greyed(lambda pixels: pixels.mean(axis=2).round()),
    "grey as the red channel": greyed(lambda pixels: pixels[..., 0]),
}
TRAINING = {
    USUAL: RECIPE,
    "pixels from 0 to 1": FixedScale(**vars(RECIPE), centre=0.0, half_range=1.0),
    "pixels from −1 to 1": FixedScale(**vars(RECIPE), centre=0.5, half_range=0.5),
    "shifts of up to 2 pixels": replace(RECIPE, shift=2),
    "no weight decay": replace(RECIPE, weight_decay=0.0),
    "10 × the weight decay": replace(RECIPE, weight_decay=10 * RECIPE.weight_decay),
    "1 epoch": replace(RECIPE, epochs=1),
    "6 epochs": replace(RECIPE, epochs=6),
}
TABLES = {"Variations of the noise": NOISE, "Variations of SVHN": SVHN, "Variations of the training": TRAINING}


class Trials:
    """The same few hundred images of each kind, for every model."""

    def __init__(self, folder):
        source = data.Source(folder, 0)
        self.sets = data.mnist(source, data.Rows(test=ROWS, shifted=ROWS))
        files = source.table(data.SVHN)[:ROWS]["image"].struct.field("bytes")
        self.pictures = [Image.open(io.BytesIO(file)).convert("RGB") for file in files]
        self.noise = leery.GaussianNoise()(self.sets.test.inputs, 1.0, np.random.default_rng(0))

    def on_noise(self, model, change):
        return {"Conf. on pure noise": mean_confidence(model, change(self.noise))}

    def on_svhn(self, model, convert):
        images = np.stack([np.asarray(convert(picture))[None] for picture in self.pictures]) / np.float32(255)
        rows = leery.predict(model, images, self.sets.shifted["svhn"].labels)
        return {"Conf. on SVHN": float(rows.confidence.mean()), "Acc. on SVHN": float(rows.correct.mean())}

    def on_all(self, model):
        flat = [np.full((1, 1, 28, 28), shade) for shade in (0.0, 0.5, 1.0)]
        return {
            "Acc. on MNIST": float(leery.predict(model, self.sets.test.inputs, self.sets.test.labels).correct.mean()),
            **self.on_noise(model, NOISE[USUAL]),
            "Least conf. on a constant": min(mean_confidence(model, image) for image in flat),
            "Conf. on Fashion": mean_confidence(model, self.sets.shifted["fashion"].inputs),
            **self.on_svhn(model, SVHN[USUAL]),
        }


def mean_confidence(model, images):
    return float(leery.predict(model, images.astype(np.float32)).confidence.mean())


class Figures:
    """By table, variation and seed. The file is written after each."""

    def __init__(self, path):
        self.path = path
        kept = json.loads(path.read_text()) if path.exists() else {"format": FORMAT.version, "tables": {}}
        self.tables = FORMAT.upgraded(kept, kept["format"])["tables"]

    def has(self, table, variation, seed):
        return str(seed) in self.tables.get(table, {}).get(variation, {})

    def measure(self, table, variation, seed, how, *args):
        if not self.has(table, variation, seed):
            self.tables.setdefault(table, {}).setdefault(variation, {})[str(seed)] = how(*args)
            with replacing(self.path) as file:
                file.write(json.dumps({"format": FORMAT.version, "tables": self.tables}, indent=1).encode() + b"\n")

    def markdown(self, table):
        runs = {variation: list(self.tables[table].get(variation, {}).values()) for variation in TABLES[table]}
        columns = list(runs[USUAL][0])
        return summary.markdown(
            [
                {"Variation": variation, "Seeds": len(seeds)}
                | {column: spread([seed[column] for seed in seeds]) if seeds else "not run" for column in columns}
                for variation, seeds in runs.items()
            ]
        )


def finished_runs(folder):
    """The folder of each seed's checkpoint."""
    places = sorted(path.parents[1] for path in folder.glob(f"**/{NAME}/findings.json"))
    runs = {place / "work" / NAME: Results(NAME, place).findings().run for place in places}
    return {run.seed: work for work, run in runs.items() if run.scale == "cpu" and (work / "training.pt").exists()}


def trained(recipe, sets, folder, seed):
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    return recipe.train(sets, Workspace(folder, device, seed)).model


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=Path, help="a folder with finished runs of resnet-mnist anywhere under it")
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--train", type=int, default=0, metavar="SEEDS", help="train each variation this many times")
    parser.add_argument("--out", type=Path, default=Path("results", NAME, "variations.json"))
    parser.add_argument("--page", type=Path, help="a Markdown page whose marked tables are renewed")
    args = parser.parse_args()
    if not (runs := finished_runs(args.runs)) and not args.train:
        raise SystemExit(f"no finished run under {args.runs}; run `leery paper {NAME}` first")

    trials, figures = Trials(args.data_dir), Figures(args.out)
    on_noise, on_svhn, on_training = TABLES
    for seed, work in runs.items():
        model = trained(RECIPE, trials.sets, work, seed)  # its checkpoint is at the last step
        for variation, change in NOISE.items():
            figures.measure(on_noise, variation, seed, trials.on_noise, model, change)
        for variation, convert in SVHN.items():
            figures.measure(on_svhn, variation, seed, trials.on_svhn, model, convert)
        figures.measure(on_training, USUAL, seed, trials.on_all, model)

    for seed in range(args.train):
        sets = data.mnist(data.Source(args.data_dir, seed), data.Rows(test=1, shifted=1))
        for variation, recipe in TRAINING.items():
            if not figures.has(on_training, variation, seed):
                model = trained(recipe, sets, args.runs / "work" / "variations" / f"{variation}, seed {seed}", seed)
                figures.measure(on_training, variation, seed, trials.on_all, model)

    tables = {title: figures.markdown(title) for title in figures.tables}
    print(*(f"{title}\n\n{table}" for title, table in tables.items()), sep="\n")
    if args.page:
        summary.fill_in(args.page, tables)


if __name__ == "__main__":
    main()
