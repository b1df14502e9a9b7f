import json
import runpy
import shutil
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download

import leery
from leery.paper import beyond, summary
from leery.paper.data import Data, Split
from leery.paper.experiments import EXPERIMENTS, Plan
from leery.paper.recording import record
from leery.paper.results import Results
from leery.paper.scale import Scale
from leery.paper.training import Trained
from leery.paper.workspace import Workspace

ROOT = Path(__file__).parents[2]


def skip_without_weights(name):
    recipe = EXPERIMENTS[name].plans[Scale.SMOKE].recipe
    if pretrained := getattr(getattr(recipe, "teacher", recipe), "pretrained", None):
        try:
            hf_hub_download(pretrained, "model.safetensors")
        except OSError as error:
            pytest.skip(f"cannot download {pretrained}: {error}")


@pytest.fixture
def smoke(cli, shared, tmp_path):
    yield lambda *args: cli("paper", *args, "--scale", "smoke", "--data-dir", shared / "data", "--out", tmp_path)
    shutil.rmtree(tmp_path / "work", ignore_errors=True)  # half a gigabyte for a transformer


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_runs_at_smoke_scale(smoke, check_schema, tmp_path, name):
    skip_without_weights(name)
    run = smoke(name)
    assert run.status == 0, run.err

    result = json.loads((tmp_path / f"{name}.json").read_text())
    check_schema(result, "audit")
    findings = json.loads((tmp_path / name / "findings.json").read_text())
    reference = leery.read(tmp_path / name / "in-domain.parquet")
    assert result["reference"]["accuracy"] == pytest.approx(reference.correct.mean())
    assert findings["run"]["rows"]["test"] == len(reference) == 75
    assert len(findings["claims"]) == 3 + len(EXPERIMENTS[name].claims)
    assert findings["watch"].keys() == result["shifted"].keys()
    assert findings["guarding"].keys() >= result["shifted"].keys()
    assert findings["run"]["guarding_with_embeddings"].keys() == {"in-domain", *result["shifted"]}
    assert reference.embeddings is None
    assert f"{result['reference']['confidence']:.3f}" in run.out
    assert (tmp_path / f"{name}.html").stat().st_size > 0
    assert any((tmp_path / "figures" / name).glob("*stream*.svg"))


def written(out):
    files = Results("resnet-mnist", out)
    return files.audit(), files.findings()


def test_a_second_run_repeats_no_work_and_refuses_another_seed(smoke, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(leery, "save_charts", lambda *_, **__: [])
    smoke("resnet-mnist")
    first = written(tmp_path)

    assert smoke("resnet-mnist").status == 0
    assert written(tmp_path) == first  # the stages' times included

    refused = smoke("resnet-mnist", "--seed", 1)
    assert refused.status == 2
    assert "choose another --out" in refused.err

    shutil.rmtree(tmp_path / "work")
    assert cli("paper", "--recorded", "--out", tmp_path, "resnet-mnist", "--demo-data", tmp_path / "demo").status == 0
    assert written(tmp_path) == first
    shipped = ROOT / "src/leery/demo_data"
    assert {path.name for path in (tmp_path / "demo").iterdir()} == {path.name for path in shipped.glob("*.parquet")}


def test_seeds_are_counted_whether_run_together_or_added_later(smoke, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(leery, "save_charts", lambda *_, **__: [])
    monkeypatch.setattr(beyond, "TRIALS", 2)
    assert smoke("resnet-mnist", "--seeds", 2).status == 0
    together = Results("resnet-mnist", tmp_path).seeds()
    assert [each.seed for each in together] == [0, 1]
    assert together[0].figures != together[1].figures
    assert Results("resnet-mnist", tmp_path).findings().run.seed == 0

    (tmp_path / "resnet-mnist/seeds.json").unlink()
    page = tmp_path / "page.md"
    page.write_text("Before\n\n<!-- table: Claims -->\n\n| stale |\n\nAfter\n")
    again = cli("paper", "resnet-mnist", "--recorded", "--out", tmp_path, "--add-runs", tmp_path, "--page", page)
    assert again.status == 0, again.err
    assert Results("resnet-mnist", tmp_path).seeds() == together
    assert page.read_text() == f"Before\n\n<!-- table: Claims -->\n\n{summary.tables(tmp_path)['Claims']}\nAfter\n"


@pytest.fixture
def two_seeds(tmp_path):
    """The committed run of resnet-mnist, with a file of seeds in format 1."""
    (tmp_path / "resnet-mnist").mkdir()
    for name in ("resnet-mnist.json", "resnet-mnist/findings.json"):
        shutil.copy(ROOT / "results" / name, tmp_path / name)
    shutil.copy(ROOT / "tests/fixtures/seeds-1.json", tmp_path / "resnet-mnist/seeds.json")
    return tmp_path


def test_a_claim_is_reported_as_k_of_n_with_the_spread(two_seeds):
    seeds = json.loads((two_seeds / "resnet-mnist/seeds.json").read_text())["seeds"]
    rows = summary.tables(two_seeds)["Claims"].splitlines()[2:]
    for row, *runs in zip(rows, *(each["claims"] for each in seeds), strict=True):
        assert f"| {sum(run['outcome'] == 'reproduced' for run in runs)} of 2 " in row
    noise = sorted(each["claims"][5]["figures"]["noise"] for each in seeds)
    assert f"noise {noise[0]:.3f}–{noise[-1]:.3f}" in rows[5]


def test_a_run_of_another_recipe_is_not_counted_as_a_seed(two_seeds):
    files = Results("resnet-mnist", two_seeds)
    before = files.seeds()
    other = replace(before[0], seed=9, run=replace(before[0].run, plan=before[0].run.plan | {"n_levels": 20}))
    with pytest.raises(leery.InputError, match="seeds 0 and 9 of resnet-mnist differ in their plan"):
        files.add([other])
    assert files.seeds() == before


def test_seeds_of_a_newer_format_are_refused(two_seeds):
    (two_seeds / "resnet-mnist/seeds.json").write_text('{"format": 2}')
    with pytest.raises(leery.InputError, match="upgrade leery"):
        summary.tables(two_seeds)


@pytest.mark.parametrize(
    ("args", "remedy"),
    [
        (["resnet"], "choose from lstm-news"),
        (["bert-news", "--recorded"], "leery paper bert-news"),
        (["--recorded", "--seeds", 2], "--add-runs"),
    ],
)
def test_bad_requests_name_the_remedy(cli, tmp_path, args, remedy):
    run = cli("paper", *args, "--out", tmp_path)
    assert (run.status, run.out) == (2, "")
    assert remedy in run.err


def test_the_monitor_catches_a_plain_shift_quickly_and_no_shift_never():
    rng = np.random.default_rng(0)
    reference, same, foreign = (
        leery.Predictions.from_logits(scale * rng.normal(size=(900, 4))) for scale in (5, 5, 0.2)
    )
    watch = beyond.time_to_alarm(reference, {"same": same, "foreign": foreign}, seed=0)

    assert watch["foreign"].missed == 0
    assert 1 <= watch["foreign"].median_rows <= watch["foreign"].most_rows < 50
    assert watch["same"].missed >= 45


def test_the_guard_is_tried_on_embeddings_and_so_sees_what_the_logits_hide(tmp_path):
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(600, 8)).astype(np.float32)
    labels = inputs[:, :2].argmax(axis=1)
    moved = inputs + np.float32([0, 0, 9, 9, 9, 9, 9, 9])  # in directions that the last layer ignores
    last_layer = torch.nn.Linear(8, 2, bias=False)
    last_layer.weight.data = 3 * torch.eye(2, 8)

    @dataclass(frozen=True)
    class Untrained:
        def train(self, data, workspace):
            return Trained(lambda batch: batch, last_layer)

    data = Data(["a", "b"], Split(inputs, labels), Split(inputs, labels), {"moved": Split(moved, 1 - labels)})
    experiment = replace(EXPERIMENTS["resnet-mnist"], perturbations=lambda _: {})
    _, run = record(experiment, Plan(recipe=Untrained()), data, Workspace(tmp_path, torch.device("cpu"), seed=0))

    caught = run["guarding_with_embeddings"]["moved"]
    assert caught.errors_caught > 0.95
    assert caught.errors_caught_by_confidence == pytest.approx(0.05, abs=0.01)


def test_findings_of_format_1_still_open(tmp_path):
    (tmp_path / "lstm-snli").mkdir()
    shutil.copy(ROOT / "tests/fixtures/findings-1.json", tmp_path / "lstm-snli/findings.json")
    shutil.copy(ROOT / "results/lstm-snli.json", tmp_path)
    tables = summary.tables(tmp_path)
    assert "0.819 on 2,000 rows" in tables["Runs"]
    assert "0.785 at home; multi-nli 0.653" in tables["Claims"]
    assert "0 of 50" in tables["How soon the monitor notices"]


def test_the_files_and_the_checkpoints_of_71e9a7f_still_open():
    folder = ROOT / "tests/fixtures/71e9a7f/paper"
    tables = summary.tables(folder)
    assert "| 0.778–0.785 | 0.735–0.736 | 0.617–0.653 " in tables["Beside the study"]
    assert "| multi-nli | 1     | 0.177    | 0.202 " in tables["What the guard catches with embeddings"]

    workspace = Workspace(folder / "checkpoints", torch.device("cpu"), seed=0)
    rows = {"train": 32, "test": 75, "fashion": 30, "svhn": 30}
    settings = {"seed": 0, "plan": EXPERIMENTS["resnet-mnist"].plans[Scale.SMOKE], "rows": rows}
    workspace.claim(settings)
    with pytest.raises(leery.InputError, match="another scale, seed or data"):
        workspace.claim(settings | {"seed": 1})
    assert workspace.stages()["training"].cpu_seconds > 0


def test_findings_of_a_newer_format_are_refused(cli, tmp_path):
    (tmp_path / "bert-news").mkdir()
    (tmp_path / "bert-news/findings.json").write_text('{"format": 2}')
    assert "upgrade leery" in cli("paper", "bert-news", "--recorded", "--out", tmp_path).err


@pytest.mark.parametrize("path", sorted((ROOT / "results").glob("*.json")), ids=lambda path: path.stem)
def test_committed_results_agree_with_their_predictions(check_schema, path):
    result = json.loads(path.read_text())
    check_schema(result, "audit")
    parts = {"in-domain": result["reference"]} | {f"shifted-{name}": part for name, part in result["shifted"].items()}
    for stem, part in parts.items():
        rows = leery.read(path.with_suffix("") / f"{stem}.parquet")
        assert (part["confidence"], part["accuracy"]) == pytest.approx((rows.confidence.mean(), rows.correct.mean()))


def test_the_docs_hold_the_tables_of_the_committed_results():
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    for title, table in summary.tables(ROOT / "results").items():
        assert table in page, f"{title!r} is stale; run `leery paper --recorded --out results --page results/README.md`"


def test_the_mnist_study_reports_what_is_in_its_file_and_no_more():
    study = runpy.run_path(ROOT / "benchmarks/quality/mnist_study.py")
    page = (ROOT / "results/README.md").read_text(encoding="utf-8")
    for title in study["TABLES"]:
        assert study["Figures"](ROOT / "results/resnet-mnist/variations.json").markdown(title) in page

    first = study["Figures"](ROOT / "tests/fixtures/variations-1.json")
    assert "| 2     | 0.548–0.645" in first.markdown("Variations of the noise")
    assert "| 0     | not run" in first.markdown("Variations of the training")


def test_a_variation_of_the_training_changes_what_it_says():
    study = runpy.run_path(ROOT / "benchmarks/quality/mnist_study.py")
    pixels = torch.tensor([0.0, 1.0]).reshape(1, 1, 1, 2)
    scaled = [recipe.normaliser(pixels)(pixels).ravel().tolist() for recipe in study["TRAINING"].values()]
    assert scaled[:3] == [pytest.approx([-0.7071, 0.7071], abs=1e-4), [0, 1], [-1, 1]]
