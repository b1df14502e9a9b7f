"""Choose the rate at which `bert-news` tunes its word embeddings, without its model or its test set.

    python -m benchmarks.fitting.word_rate --data-dir data

A small stand-in, the first three layers of MiniLM, gets the experiment's recipe. It trains and is tested on the odd
groups of 20 Newsgroups, where the experiment uses the even ones. Each rate takes about 8 minutes on one core.
"""

import argparse
import tempfile
from dataclasses import fields, replace
from pathlib import Path

import torch
from transformers import AutoModel, AutoTokenizer

from leery.paper import data
from leery.paper.experiments import EXPERIMENTS
from leery.paper.fine_tuning import FineTuning
from leery.paper.scale import Scale
from leery.paper.workspace import Workspace

STAND_IN, LAYERS = "sentence-transformers/all-MiniLM-L6-v2", 3
RATES = [0.0, 3e-4, 1e-3, 3e-3]


def recipe_for(rate, pretrained):
    recipe = replace(EXPERIMENTS["bert-news"].plans[Scale.CPU].recipe, pretrained=pretrained, tuned_layers=LAYERS)
    if rate:
        return replace(recipe, word_rate=rate)
    return FineTuning(**{field.name: getattr(recipe, field.name) for field in fields(FineTuning)})


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data-dir", type=Path)
    parser.add_argument("--rates", type=float, nargs="+", default=RATES, help="0 leaves the embeddings as they are")
    args = parser.parse_args()

    source = data.Source(args.data_dir, seed=0)
    train, test = (data.posts(source, part, odd=True, condensed=True) for part in ("train", "test"))
    sets = data.Data([str(label) for label in range(10)], train, test, {})
    with tempfile.TemporaryDirectory() as folder:
        AutoTokenizer.from_pretrained(STAND_IN).save_pretrained(folder)
        AutoModel.from_pretrained(STAND_IN, num_hidden_layers=LAYERS).save_pretrained(folder)
        for rate in args.rates:
            workspace = Workspace(Path(folder, str(rate)), torch.device("cpu"), seed=0)
            logits = recipe_for(rate, folder).train(sets, workspace).model(test.inputs)
            print(f"rate {rate:g}: accuracy {(logits.argmax(axis=1) == test.labels).mean():.3f}", flush=True)


if __name__ == "__main__":
    main()
