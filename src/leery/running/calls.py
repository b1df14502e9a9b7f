"""`predict` and `sweep`."""

from typing import Any, Unpack

from leery.models import load_model
from leery.perturbations import Perturbation
from leery.predictions import Predictions, Sweep
from leery.running.job import Job, even_levels
from leery.running.runner import RunOptions, start

N_LEVELS = 40
SWEEP_ROWS = 2_000


def predict(model: Any, inputs: Any, labels: Any = None, **options: Unpack[RunOptions]) -> Predictions:
    """Run a model over inputs, a batch at a time.

    >>> predict(lambda batch: [[len(text), 3] for text in batch], ["a", "longer"], [1, 0]).correct.tolist()
    [True, True]

    Args:
        model: a function from a batch to its scores, a torch module, a scikit-learn classifier, a
            transformers pipeline, or anything that `load_model` takes.
        inputs: an array, a tensor, a list, a data frame, a sparse matrix or a dict of those. Batches are
            copies in the same container, except that texts and a series come as lists.
        labels: one per input, as for `Predictions.from_scores`.

    Keyword Args:
        outputs: "logits" or "probs". A function's are logits unless you say otherwise.
        classes: the name of each column of scores. By default the model's own, or else 0, 1, 2, ...
        threshold, positive: a binary model's decision rule, as for `Predictions.from_scores`. Without a
            threshold, a model that has its own way to decide keeps its decisions.
        embeddings: True keeps a vector for each row: the input of a torch or Hugging Face model's last linear
            layer, or an ONNX graph's other output. A name takes that layer's output, or that ONNX output.
            A function gives them by returning (scores, embeddings); they are kept unless this is False.
        batch_size: rows per call of the model.
        device: where a torch or ONNX model runs. By default on a GPU if there is one.
        ray: the address of a Ray cluster to run on, or "local" to start one here.
    """
    model = load_model(model)
    job = Job.of(inputs, labels, model)
    with start(model, **options) as runner:
        return runner.predict(job)


def sweep(
    model: Any,
    inputs: Any,
    labels: Any,
    perturbation: Perturbation,
    *,
    n_levels: int = N_LEVELS,
    rows: int | None = SWEEP_ROWS,
    seed: int = 0,
    **options: Unpack[RunOptions],
) -> Sweep:
    """Run a model over the same inputs at evenly spaced levels, from untouched (0) to fully degraded (1).

    The degraded inputs depend on `seed` alone, whatever the batch size or the number of machines.
    Takes the options of `predict`.

    Args:
        perturbation: any `f(batch, level, rng) -> batch`. It is given copies of up to 32 rows.
        rows: the size of the random sample that every level uses. None takes all the inputs.
    """
    levels, model = even_levels(n_levels), load_model(model)
    job = Job.of(inputs, labels, model, seed=seed).sampled(rows).degraded_by(perturbation, model)
    with start(model, **options) as runner:
        return Sweep(levels, runner.at_levels(job, levels, title="Sweeping"))
