"""What the audit says about a guard."""

import warnings

import numpy as np
import polars as pl
import pytest
from rich.console import Console

import leery
from leery import Predictions, Sweep
from leery.auditing.screening import Scored, risk_coverage, sample
from leery.guarding import Guard
from leery.report.audit.text import audit_text

ROWS = 1500


def model(seed, wrong=0.0, strange=0.0, rows=ROWS):
    """A calibrated model, but for a share of rows with random labels and a share with unfamiliar embeddings."""
    rng = np.random.default_rng(seed)
    logits, place = rng.normal(0, 6, (rows, 3)), np.arange(rows) / rows
    labels = (np.where(place[:, None] < wrong, 0, logits) + rng.gumbel(size=logits.shape)).argmax(axis=1)
    embeddings = rng.normal(size=(rows, 8)) + np.where(place < strange, -3, 3)[:, None]
    return Predictions.from_logits(logits, labels, embeddings=embeddings)


@pytest.fixture(scope="module")
def sets():
    return {"alien": model(1, 1, 1), "half": model(2, 1, 0.6), "alike": model(3, 1, 0), "fine": model(4)}


@pytest.fixture(scope="module")
def result(sets):
    sweep = Sweep([0, 0.5, 1], [model(5), model(6), model(7, 1, 1)])
    return leery.audit(model(0), shifted=sets, sweeps={"fade": sweep})


def test_the_figures_are_those_of_the_guard_and_of_a_cut_on_confidence(result, sets, check_schema):
    guard, cut = Guard(model(0)), np.quantile(model(0).confidence, 0.05)
    for name, rows in sets.items():
        tried, rejected = result.guard.shifted[name], ~guard.check(rows).accepted
        assert (tried.rows, tried.errors) == (ROWS, np.count_nonzero(~rows.correct))
        assert tried.guard.rejected == pytest.approx(rejected.mean())
        assert tried.guard.errors_caught == pytest.approx(rejected[~rows.correct].mean())
        assert tried.confidence.errors_caught == pytest.approx(np.mean(rows.confidence[~rows.correct] < cut), abs=0.01)
    assert result.guard.reference.guard.errors_caught == pytest.approx(guard.reference.errors_caught)
    check_schema(result.to_dict(), "audit")


def test_every_blind_spot_is_said_to_be_closed_or_not(result):
    assert [tried.blind_spot for tried in result.guard.shifted.values()] == ["closed", "narrowed", "open", None]
    assert result.guard.shifted["alike"].finding.startswith("The guard does not close this blind spot: it catches")
    assert result.findings[-1] == (
        "A guard closes the blind spot on alien, and under fade; it only narrows the blind spot on half; "
        "it leaves the blind spot open on alike."
    )


def test_a_sweep_counts_with_the_levels_that_hide_a_loss(result):
    assert (result.guard.sweeps["fade"].rows, result.guard.sweeps["fade"].guard.rejected) == (ROWS, 1)


def test_the_terminal_shows_it(result, capsys):
    Console(width=80).print(audit_text(result))
    alone = f"{result.guard.shifted['alien'].confidence.errors_caught:.1%}"
    assert ["alien", "100.0%", "100.0%", alone, "closed"] in map(str.split, capsys.readouterr().out.splitlines())


def test_rejecting_just_the_strange_rows_closes_a_blind_spot_though_ordinary_errors_remain():
    tried = leery.audit(model(0), shifted={"s": model(1, 0.2, 0.2)}).guard.shifted["s"]
    assert tried.guard.errors_caught < 0.8
    assert (tried.blind_spot, "Accuracy holds on the rows that it accepts" in tried.finding) == ("closed", True)


def test_catching_false_alarms_does_not_close_a_blind_spot_for_missed_fraud():
    def fraud(seed, found, false_alarms):
        rng, row = np.random.default_rng(seed), np.arange(4000)
        probs = np.where(row < found, 0.99, rng.uniform(0, 0.1, 4000))
        probs[-false_alarms:] = 0.6
        return Predictions.from_probs(probs, row < 40)

    tried = leery.audit(fraud(0, 40, 10), shifted={"s": fraud(1, 0, 2000)}).guard.shifted["s"]
    assert tried.guard.errors_caught > 0.9
    assert (tried.blind_spot, "of those in the class 1" in tried.finding) == ("open", True)


def test_risk_and_coverage_by_hand():
    def scored(guard, wrong):
        return Scored(np.array(guard), np.zeros(4), np.zeros(4, int), np.array(wrong, bool), np.ones(4), np.ones(4))

    curves = risk_coverage([scored([4, 3, 2, 1], [0, 0, 1, 0]), scored([0, 0, 0, 0], [1, 1, 1, 1])], [0.8, 0.2])
    at = dict(zip(curves.coverage, curves.guard, strict=True))
    assert [at[0.4], at[0.6], at[0.8], at[1]] == pytest.approx([0, 1 / 3, 1 / 4, 0.4])
    assert curves.confidence == pytest.approx([0.4] * len(curves.coverage))


def test_the_curve_in_the_reference_ends_at_its_error_rate(result):
    assert result.guard.in_domain.guard[-1] == pytest.approx(1 - result.reference.accuracy)
    assert result.guard.mixed.guard[20] < result.guard.mixed.confidence[20] - 0.05


def test_a_sample_of_a_large_set_keeps_its_few_labels_and_its_proportions():
    rows = model(1, rows=20_000)
    rows = Predictions.from_logits(
        rows.logits, np.where(np.random.default_rng(0).random(20_000) < 0.01, rows.labels, -1)
    )
    chosen, weights = sample(np.arange(20_000), rows.labelled, 500, np.random.default_rng(0))
    assert (len(chosen), rows.labelled[chosen].sum()) == (500 + rows.labelled.sum(), rows.labelled.sum())
    assert weights.sum() == pytest.approx(20_000)


def test_labels_on_the_least_confident_rows_give_no_share_of_errors_caught():
    rows = model(1, 1)
    partly = Predictions.from_logits(rows.logits, np.where(rows.confidence < 0.999, rows.labels, -1))
    result = leery.audit(model(0), shifted={"s": partly})
    assert (result.verdict, result.guard.shifted["s"].guard.errors_caught) == ("blind", None)
    assert result.findings[-1] == "A guard could not be judged on s."


def test_what_the_guard_cannot_use_does_not_fail_the_audit():
    rows = model(1, 1, 1)
    top = Predictions.from_top(rows.confidence, rows.predicted, rows.labels)
    result = leery.audit(model(0), shifted={"bare": rows.with_columns(embeddings=None), "top": top})
    assert (result.guard.signals, list(result.guard.shifted)) == (("confidence",), ["bare"])
    assert "does without the reference's embeddings" in result.guard.notes[0]
    assert "could not be tried on top" in result.guard.notes[1]
    assert "log embeddings or features" in result.advice
    assert leery.audit(model(0, rows=10), shifted={"s": rows}).guard is None


def test_tied_scores_raise_no_warning():
    tied = Predictions.from_top([0.9] * 100, ["a", "b"] * 50, ["a", "b"] * 45 + ["b", "a"] * 5)
    with warnings.catch_warnings(action="error"):
        assert (
            leery.audit(
                tied, shifted={"s": tied}, sweeps={"s": Sweep([0, 1], [tied, tied])}
            ).guard.reference.guard.rejected
            == 0
        )


def test_the_command_reads_embeddings_and_does_without_those_that_are_unfit(cli, sets, tmp_path):
    def table(rows, **changes):
        columns = {f"logit_{i}": rows.logits[:, i] for i in range(3)}
        return pl.DataFrame(columns | {"label": rows.labels, "embedding": rows.embeddings.tolist()} | changes)

    table(model(0)).write_parquet(tmp_path / "reference")
    table(sets["alien"]).write_parquet(tmp_path / "alien")
    table(sets["alien"], level=np.arange(ROWS) % 2).write_parquet(tmp_path / "sweep")
    run = cli("audit", tmp_path / "reference", "--shifted", tmp_path / "alien", "--sweep", tmp_path / "sweep", "--json")
    assert (run.json["guard"]["shifted"]["alien"]["blind_spot"], run.json["guard"]["notes"]) == ("closed", [])

    for unfit in ([[1.0, 2.0]] * ROWS, [[1.0], [1.0, 2.0]] * (ROWS // 2), [None, [1.0] * 8] * (ROWS // 2)):
        table(sets["alien"], embedding=unfit).write_parquet(tmp_path / "alien")
        run = cli("audit", tmp_path / "reference", "--shifted", tmp_path / "alien", "--json")
        assert (run.status, run.json["verdict"], len(run.json["guard"]["notes"])) == (0, "blind", 1)
