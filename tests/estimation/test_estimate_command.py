import pytest

from leery import Sweep, estimate


@pytest.fixture
def saved(tmp_path):
    def save(name, rows):
        rows.save(tmp_path / f"{name}.parquet")
        return tmp_path / f"{name}.parquet"

    return save


def test_json_is_the_library_answer(cli, check_schema, model, saved):
    reference, target = model(2000), model(500, signal=0.5)
    sweep = Sweep([0, 0.5, 1], [model(500, signal=signal) for signal in (1, 0.5, 0)])
    flags = "--sweep", f"fade={saved('sweep', sweep)}", "--json"
    run = cli("estimate", saved("reference", reference), saved("target", target), *flags)
    assert run.status == 0
    check_schema(run.json, "estimate")
    assert run.json == estimate(reference, target, sweeps={"fade": sweep}).to_dict()


def test_text_shows_the_truth_only_where_there_are_labels(cli, model, saved):
    reference, target = saved("reference", model(2000, classes=2)), model(500, classes=2, signal=0.3)
    labelled = cli("estimate", reference, saved("target", target), "--threshold", 0.7).out
    assert all(word in labelled for word in ("90% range", "true, on 500 rows", "Precision", "Recall", "COT"))
    assert f"{target.correct.mean():.1%}" in cli("estimate", reference, saved("target", target)).out
    assert cli("estimate", reference, saved("target", target), "--cost", "fn=50").out.startswith("Mean cost is")
    assert "true" not in cli("estimate", reference, saved("target", target.without_labels())).out


def test_a_reference_without_labels_is_bad_input(cli, model, saved):
    path = saved("rows", model(100).without_labels())
    run = cli("estimate", path, path)
    assert (run.status, run.out) == (2, "")
    assert "has no labels" in run.err


def test_late_labels_lead_and_a_bare_flag_is_explained(cli, model, saved, tmp_path):
    reference, target = saved("reference", model(2000, ids=range(2000))), model(1000, ids=range(5000, 6000))
    late = tmp_path / "late.csv"
    wrong = "".join(f"{5000 + row},{(target.predicted[row] + 1) % 10}\n" for row in range(0, 1000, 10))
    late.write_text(f"id,label\n{wrong}")
    path = saved("target", target.without_labels())
    run = cli("estimate", reference, path, "--labels", f"target={late}")
    figure = float(run.out.removeprefix("Accuracy is about ").partition("%")[0])
    assert figure < 5 and "contradict" in run.out and "warning: the labels show" in run.err
    assert "--labels target=PATH" in cli("estimate", reference, path, "--labels", late).err
