"""The six experiments: data, a recipe at each scale, perturbations and the published figures."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import leery
from leery.paper import claims, data
from leery.paper.claims import Claim
from leery.paper.data import Data, Rows, Source
from leery.paper.distillation import Distillation
from leery.paper.findings import Figures
from leery.paper.fine_tuning import FineTuning, WordTuning
from leery.paper.image_recipe import ImageRecipe
from leery.paper.scale import Scale
from leery.paper.training import Recipe, Trained


@dataclass(frozen=True, kw_only=True)
class Plan:
    """An experiment at one scale. `sweep_rows` is per level; None takes the whole test set."""

    recipe: Recipe
    rows: Rows = Rows()  # noqa: RUF009 - frozen
    sweep_rows: int | None = None
    n_levels: int = 40


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that the runner needs to know. `claims` are those made of this model alone."""

    load: Callable[[Source, Rows], Data]
    perturbations: Callable[[Trained], Mapping[str, Any]]
    plans: Mapping[Scale, Plan]
    published: Figures | None
    claims: tuple[Claim, ...]


def _image_perturbations(_: Trained) -> dict[str, Any]:
    constants = {"black": 0.0, "grey": 0.5, "white": 1.0}
    return {"noise": leery.GaussianNoise()} | {name: leery.ToConstant(c) for name, c in constants.items()}


def _text_perturbations(trained: Trained) -> dict[str, Any]:
    return {"swap": leery.WordSwap(trained.vocabulary)}


def _smoke(recipe: Recipe) -> Plan:
    return Plan(recipe=recipe, rows=Rows(train=32, test=75, shifted=30), sweep_rows=30, n_levels=3)


def _image_plans(*, cpu: ImageRecipe, full: ImageRecipe) -> dict[Scale, Plan]:
    return {
        Scale.SMOKE: _smoke(replace(cpu, epochs=1, batch_size=16)),
        Scale.CPU: Plan(recipe=cpu, sweep_rows=500),
        Scale.FULL: Plan(recipe=full),
    }


def _smoke_tuning(pretrained: str) -> FineTuning:
    return _brief_tuning(pretrained, train_tokens=10, tokens=10, tuned_layers=1)


def _brief_tuning(pretrained: str, **limits: int) -> FineTuning:
    return FineTuning(pretrained=pretrained, epochs=1, learning_rate=1e-4, batch_size=16, dropout=0.0, **limits)


def _full_tuning(pretrained: str, *, tokens: int) -> FineTuning:
    return FineTuning(
        pretrained=pretrained, epochs=3, learning_rate=2e-5, batch_size=32, train_tokens=tokens, tokens=tokens
    )


_BERT = "google-bert/bert-base-uncased"
_ROBERTA = "FacebookAI/roberta-base"
_SMOKE_STUDENT = _smoke(Distillation(teacher=_smoke_tuning(_ROBERTA), augmented_rows=8, words=10, epochs=1))
_CIFAR_RESNET = ImageRecipe(architecture="resnet18", epochs=26, learning_rate=0.2, batch_size=256, shift=4, flip=True)
_CIFAR_DLA = replace(_CIFAR_RESNET, architecture="dla")
_MNIST_RESNET = ImageRecipe(architecture="resnet18", epochs=2, learning_rate=0.03, batch_size=256)

EXPERIMENTS = {
    "lstm-news": Experiment(
        load=data.news,
        perturbations=_text_perturbations,
        plans={
            Scale.SMOKE: _SMOKE_STUDENT,
            Scale.CPU: Plan(
                recipe=Distillation(
                    teacher=_brief_tuning(_ROBERTA, train_tokens=64, tokens=64, tuned_layers=6),
                    augmented_rows=5000,
                    teacher_test_rows=1000,
                    words=120,
                    epochs=8,
                    learning_rate=5e-3,
                    dropout=0.3,
                ),
                rows=Rows(condensed=True),
                sweep_rows=1000,
            ),
            Scale.FULL: Plan(
                recipe=Distillation(
                    teacher=_full_tuning(_ROBERTA, tokens=512), augmented_rows=100_000, words=400, epochs=10
                )
            ),
        },
        published=Figures(0.948, 0.755, 0.868, 0.168, 0.410),
        claims=(claims.real_loses_more,),
    ),
    "lstm-snli": Experiment(
        load=data.snli,
        perturbations=_text_perturbations,
        plans={
            Scale.SMOKE: _SMOKE_STUDENT,
            Scale.CPU: Plan(
                recipe=Distillation(
                    teacher=_brief_tuning(_ROBERTA, rows=12_800, train_tokens=64, tokens=64, tuned_layers=6),
                    augmented_rows=10_000,
                    teacher_test_rows=2000,
                    words=50,
                    epochs=6,
                    dropout=0.1,
                ),
                sweep_rows=1000,
            ),
            Scale.FULL: Plan(
                recipe=Distillation(
                    teacher=_full_tuning(_ROBERTA, tokens=128),
                    augmented_rows=2_000_000,
                    words=100,
                    epochs=5,
                    batch_size=256,
                    dropout=0.1,
                )
            ),
        },
        published=Figures(0.884, 0.781, 0.792, 0.509, 0.520),
        claims=(claims.losses_agree, claims.confidence_settles_first),
    ),
    "bert-news": Experiment(
        load=data.news,
        perturbations=_text_perturbations,
        plans={
            Scale.SMOKE: _smoke(_smoke_tuning(_BERT)),
            Scale.CPU: Plan(
                recipe=WordTuning(
                    pretrained=_BERT,
                    epochs=2,
                    learning_rate=1e-4,
                    word_rate=1e-3,  # chosen by benchmarks/fitting/word_rate.py
                    batch_size=16,
                    train_tokens=112,
                    tokens=320,
                    tuned_layers=8,
                    window_words=80,
                    dropout=0.0,
                ),
                rows=Rows(shifted=1000, condensed=True),
                sweep_rows=80,
            ),
            Scale.FULL: Plan(recipe=_full_tuning(_BERT, tokens=512)),
        },
        published=Figures(0.962, 0.896, 0.873, 0.074, 0.585),
        claims=(claims.real_loses_more,),
    ),
    "resnet-cifar": Experiment(
        load=data.cifar,
        perturbations=_image_perturbations,
        plans=_image_plans(
            cpu=_CIFAR_RESNET, full=replace(_CIFAR_RESNET, epochs=200, learning_rate=0.2, batch_size=512)
        ),
        published=Figures(0.959, 0.850, 0.863, 0.113, 0.247, 0.474),
        claims=(claims.real_loses_more, claims.accuracy_settles_first, claims.turns_up_near_grey),
    ),
    "dla-cifar": Experiment(
        load=data.cifar,
        perturbations=_image_perturbations,
        plans=_image_plans(
            cpu=replace(_CIFAR_DLA, width=16, epochs=16, learning_rate=0.1, batch_size=128),
            full=replace(_CIFAR_DLA, epochs=200, learning_rate=0.2, batch_size=512),
        ),
        published=Figures(0.982, 0.948, 0.845, 0.128, 0.106, 0.516),
        claims=(claims.turns_up_in_both,),
    ),
    "resnet-mnist": Experiment(
        load=data.mnist,
        perturbations=_image_perturbations,
        plans=_image_plans(cpu=_MNIST_RESNET, full=replace(_MNIST_RESNET, epochs=20)),
        published=None,
        claims=(
            claims.same_confidence_when_shifted,
            claims.chance_when_shifted,
            claims.certain_on_noise,
            claims.certain_on_constants,
            claims.never_matched,
        ),
    ),
}
