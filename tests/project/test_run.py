"""`leery run`, `leery init` and the demo, from the command line to the page."""

import json
import shlex
import sqlite3
import tomllib
import warnings
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import leery
from leery.config import as_keys
from leery.metrics import METRICS
from leery.project import runs
from leery.storage import locked

TRICK = "@channel <b>`x`</b>"


def write(folder=Path(), top="", **models):
    tables = "".join(f'[models."{name}"]\nlog = "{name}.parquet"\n{more}\n' for name, more in models.items())
    (folder / "leery.toml").write_text(f'reference = "reference.parquet"\nevery = "1d"\n{top}\n{tables}')


@pytest.fixture
def here(tmp_path, monkeypatch, days):
    monkeypatch.chdir(tmp_path)
    days(".....", seed=0, ago=30).write_parquet("reference.parquet")
    days("....").write_parquet("well.parquet")
    days("..xx").write_parquet("ill.parquet")
    days(".", rows=5).write_parquet("thin.parquet")
    return tmp_path


@pytest.fixture(scope="module")
def team(tmp_path_factory, days):
    folder = tmp_path_factory.mktemp("team")
    days(".....", seed=0, ago=30, bad=TRICK).write_parquet(folder / "reference.parquet")
    days("....", bad=TRICK).write_parquet(folder / "well.parquet")
    days("....", bad=TRICK, ago=9).write_parquet(folder / "quiet.parquet")
    days("..xx", bad=TRICK).write_parquet(folder / "crédit v2.parquet")
    models = {"well": 'metric = "f1"\nzone = "Europe/London"', "quiet": "", "gone": "", "crédit v2": 'by = "site"'}
    write(folder, **models)
    return folder, leery.run(folder / "leery.toml", output=folder / "pages")


def test_each_model_has_the_json_of_its_trend_or_an_error(team, check_schema):
    folder, found = team
    record = found.to_dict()
    check_schema(record, "run")
    alone = leery.trend(folder / "reference.parquet", folder / "crédit v2.parquet", every="1d", by="site")
    assert (record["format"], list(record["models"])) == (1, ["well", "quiet", "gone", "crédit v2"])
    assert record["models"]["crédit v2"] == alone.to_dict()
    assert "gone.parquet: there is no such file" in record["models"]["gone"]["error"]
    assert (list(record["silent"]), found.harmed()) == (["quiet"], ["crédit v2"])


def test_save_report_draws_the_overview(team, tmp_path):
    leery.save_report(team[1], tmp_path / "all.html")
    assert "<h1>4 models: 1 hurt" in (tmp_path / "all.html").read_text()


def test_the_table_has_every_period_of_every_model(team):
    table = team[1].to_frame()
    assert table.group_by("model", maintain_order=True).agg(pl.col("rows").sum(), pl.first("metric")).rows() == [
        ("well", 1600, "f1"),
        ("quiet", 1600, "accuracy"),
        ("crédit v2", 1600, "accuracy"),
    ]
    log = pl.read_parquet(team[0] / "crédit v2.parquet")
    truth = log.group_by(pl.col("time").dt.truncate("1d"), maintain_order=True).agg(
        ((pl.col("prob") > 0.5) == pl.col("label")).mean()
    )
    assert table.filter(model="crédit v2").select("start", "value").rows() == truth.rows()


def test_the_overview_in_a_browser(team, browse):
    folder, found = team
    with browse((folder / "pages").as_uri()) as page:
        page.goto((folder / "pages" / "index.html").as_uri())
        assert page.inner_text("h1") == "4 models: 1 hurt, 1 not judged, 1 silent and 1 steady."
        assert page.locator("h2").all_inner_texts() == ["crédit v2", "gone", "quiet", "well"]
        worst = page.locator(".model").first
        for words in (f"since {found.trends['crédit v2'].periods[2].name}", f"site = {TRICK}", "What to do."):
            assert words in worst.inner_text()
        assert [each.get_attribute("class") == "hurt" for each in worst.locator("rect").all()] == [
            False,
            False,
            True,
            True,
        ]
        before, _, after, _ = (
            int(each.split()[1]) for each in worst.locator(".line").get_attribute("d")[1:].split("L")
        )
        assert before < int(worst.locator(".floor").get_attribute("y1")) < after
        assert "silent for 9 days" in page.inner_text("#model-quiet")
        assert (page.locator("script").count(), page.locator("a").count()) == (0, 3)

        ink = "getComputedStyle(document.querySelector('.line')).stroke"
        light = page.evaluate(ink)
        page.emulate_media(color_scheme="dark")
        page.set_viewport_size({"width": 320, "height": 640})
        assert page.evaluate(ink) != light
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        worst.locator("a").click()
        assert page.inner_text("h1") == found.trends["crédit v2"].summary.headline
    assert (folder / "pages" / "index.html").stat().st_size < 25_000


@pytest.mark.parametrize(
    ("models", "plain", "gated"),
    [("well", 0, 0), ("well ill thin", 0, 3), ("well thin", 0, 4), ("gone ill", 2, 2)],
)
def test_the_status_tells_harm_from_failure(cli, here, models, plain, gated):
    write(**dict.fromkeys(models.split(), ""))
    assert (cli("run").status, cli("run", "--fail-on-harm").status) == (plain, gated)


def test_no_failure_stops_the_other_models(cli, here, monkeypatch):
    def night_of(reference, log, *arguments, **keywords):
        if "thin" in str(log):
            raise pl.exceptions.PanicException("at postgresql://kim:hunter2@db/logs")
        return real(reference, log, *arguments, **keywords)

    real = runs.night_of
    monkeypatch.setattr(runs, "night_of", night_of)
    write(thin="", typo="evry = 5", unset='labels = "${LEERY_UNSET}"', well="", ill="")
    Path("unset.parquet").symlink_to("well.parquet")
    Path("pages/well.html").mkdir(parents=True)
    done = cli("run", "--json", "-o", "pages", "--table", "all.csv")
    errors = {name: each.get("error") for name, each in done.json["models"].items()}
    assert (done.status, errors["well"], errors["ill"]) == (1, None, None)
    assert ("crashed" in errors["thin"], "'every'" in errors["typo"], "LEERY_UNSET" in errors["unset"]) == (True,) * 3
    assert "error: well: cannot write" in done.err
    assert set(pl.read_csv("all.csv")["model"]) == {"well", "ill"}
    index = Path("pages/index.html").read_text()
    assert ('href="ill.html"' in index, 'href="well.html"' in index) == (True, False)
    assert "hunter2" not in done.out + done.err + index


def test_a_cluster_that_cannot_be_joined_is_every_models_failure(cli, here, inbox, monkeypatch):
    def connected(address):
        raise leery.InputError(f"cannot join {address}")

    monkeypatch.setattr(runs, "connected", connected)
    write(top=f'notify = ["{inbox.url()}"]', well="", ill="")
    done = cli("run", "--ray", "somewhere", "--json")
    assert (done.status, list(done.json["models"].values())) == (2, [{"error": "cannot join somewhere"}] * 2)
    assert inbox.titles() == ["well cannot be judged", "ill cannot be judged"]


def test_harm_in_one_segment_is_shown_and_told(cli, here, inbox, days):
    well = days("....", seed=2, rows=4000).with_columns(site=pl.lit("north"), id=pl.col("id") + 10_000)
    pl.concat([well, days("..xx", rows=200)]).write_parquet("ill.parquet")
    write(top=f'notify = ["{inbox.url()}"]', ill='by = "site"')
    since = (datetime.now(UTC).date() - timedelta(2)).isoformat()
    assert f"ill: hurt in a segment since {since}; changed" in cli("run").out
    assert f"Since: {since}\nWhere: site = south" in inbox.posts[0][1]["message"]


def test_outputs_are_checked_before_the_work(cli, here):
    write(well="")
    assert "overwrite an input" in cli("run", "--table", "well.parquet").err
    assert "give a folder" in cli("run", "-o", "all.html").err
    assert "`leery init` writes" in cli("run", "other.toml").err


def test_night_after_night(cli, here, inbox, days):
    write(top=f'notify = ["{inbox.url()}"]', ill='by = ["site"]')
    statuses = []
    for pattern, down, flags in [
        ("..xx", [], ["--no-notify"]),
        ("..xx", ["team"], []),
        ("..xxx", [], []),
        ("..xxx.", [], []),
    ]:
        days(pattern, ago=6 - len(pattern) if down else 0).write_parquet("ill.parquet")
        inbox.down = down
        statuses.append(cli("run", *flags).status)
    assert statuses == [0, 2, 0, 0]
    assert [title.partition(",")[0] for title in inbox.titles()] == ["ill is hurt", "ill no longer shows harm"]
    assert "Where: site = south" in inbox.posts[0][1]["message"]


@pytest.mark.parametrize(
    ("ago", "key", "silent"),
    [
        (0, "", False),
        (3, "", True),
        (3, 'silent_after_days = "5"', False),
        (1, "silent_after_days = 0.5", True),
        (3, "until = 2999-01-01", True),
        (0, "until = {past}", False),
    ],
)
def test_when_a_log_is_silent(here, days, ago, key, silent):
    days("......", ago=ago).write_parquet("well.parquet")
    write(well=key.format(past=datetime.now(UTC).date() - timedelta(4)))
    assert bool(leery.run().silent) == silent


def test_the_advised_command_runs_from_another_folder_and_its_labels_count(cli, here, days, monkeypatch):
    log = days("...").rename({"prob": "my score"})
    log.drop("label").write_parquet("well.parquet")
    pl.DataFrame({"id": [0, 1, 2], "label": ["yes", "no", "no"]}).write_csv("few labels.csv")
    pl.read_parquet("reference.parquet").rename({"prob": "my score"}).write_parquet("reference.parquet")
    options = 'columns = { scores = "my score" }\nlabel_map = { yes = 1, no = 0 }\nmargin = 0.1\nby = "site"'
    write(well=f'labels = "few labels.csv"\n{options}')
    Path("desk").mkdir(), monkeypatch.chdir("desk")
    _, *words = shlex.split(leery.run("../leery.toml").standings["well"].command)
    assert words[:3] == ["sample", "../leery.toml", "well"]
    assert "Then list todo.csv among the labels of well in ../leery.toml" in cli(*words).err
    todo = pl.read_csv("todo.csv").drop("label").join(log.select("id", "label"), on="id")
    todo.write_csv("todo.csv")
    write(here, well=f'labels = ["few labels.csv", "desk/todo.csv"]\n{options}')
    assert leery.run("../leery.toml").to_frame()["labelled_rows"].sum() == 3 + len(todo) > 3


def test_other_commands_take_a_model_and_a_flag_takes_the_place_of_its_key(cli, here):
    write(ill='by = "site"\nmargin = 0.1')
    files = ["reference.parquet", "ill.parquet"]
    for command, more in ("trend", ["--by", "site", "--margin", "0.1"]), ("explain", []), ("repair", []):
        flags = ["--every", "2d", "--json"]
        assert cli(command, "leery.toml", "ill", *flags).json == cli(command, *files, *flags, *more).json
    assert "there is no model 'il'; the nearest is 'ill'" in cli("trend", "leery.toml", "il").err
    assert "overwrite an input" in cli("repair", "leery.toml", "ill", "--save", "leery.toml").err
    assert "take a project" in cli("watch", "leery.toml", "ill").err


def test_advice_and_errors_name_keys_and_not_flags(cli, here, days):
    days("..xx").with_columns(label=pl.when(pl.col("id") % 2 == 0).then("label")).write_parquet("ill.parquet")
    days("..").drop("time").write_parquet("well.parquet")
    write(ill="", well="")
    found = leery.run(output="pages")
    assert '`columns = { time = "NAME" }`' in found.errors["well"]
    assert "give them as `nonrandom_labels`." in found.standings["ill"].advice
    assert not any("--nonrandom" in page.read_text() for page in Path("pages").iterdir())


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("--column scores=A,B,... (or", '`columns = { scores = ["A", "B", "..."] }` (or'),
        (
            "--column id= or --column labels:id=NAME.",
            '`columns = { id = "" }` or `columns = { "labels:id" = "NAME" }`.',
        ),
        ("--classes=-1,1 or --classes, or", "`classes = [-1, 1]` or `classes`, or"),
        ("(--cost fn=50,fp=1)", "(`costs = { fn = 50, fp = 1 }`)"),
        ("--threshold 0.35. --positive says", "`threshold = 0.35`. `positive` says"),
        ("--time-format '%d/%m %H:%M'", '`time_format = "%d/%m %H:%M"`'),
        ("--label-map =none; --outputs logprobs", '`label_map = { "" = "none" }`; `outputs = "logprobs"`'),
        ("without --last: `leery sample --every 1d`", "without --last: `leery sample --every 1d`"),
    ],
)
def test_flags_as_keys(flags, keys):
    assert as_keys(flags) == keys


@pytest.mark.parametrize(
    ("labels", "count"),
    [('{ uri = "sqlite:///y.db", query = "select * from y" }', 0), ('"y.csv"', 0), ('"y"', 0), ('["y", "one.csv"]', 1)],
)
def test_a_model_is_judged_before_its_first_label(cli, here, days, labels, count):
    days("..").drop("label").write_parquet("well.parquet")
    with closing(sqlite3.connect("y.db")) as database:
        database.execute("create table y (id integer, label integer)")
    Path("y.csv").write_text("id,label\n"), Path("one.csv").write_text("id,label\n7,1\n"), Path("y").mkdir()
    write(well=f"labels = {labels}")
    done = cli("run", "--json")
    assert (done.status, "labels given are empty" in done.err) == (0, not count)
    assert sum(period["labelled_rows"] for period in done.json["models"]["well"]["periods"]) == count


def test_a_silent_log_is_the_news_and_the_next_step(here, inbox, days):
    days("....", ago=9).drop("label").write_parquet("well.parquet")
    write(top=f'notify = ["{inbox.url()}"]', well="")
    leery.run(output="pages")
    _, what, _, advice = inbox.posts[0][1]["message"].splitlines()
    assert what.startswith("What: The log has been silent for 9 days, since")
    assert advice == "What to do: Check what writes the log."
    assert "silent for 9 days" in Path("pages/well.html").read_text()


def test_a_run_keeps_a_models_turn_until_it_has_told_of_it(here, monkeypatch):
    def tell(*_):
        with locked("leery-state/run/ill"):
            return []

    monkeypatch.setattr(runs.Notifier, "tell", tell)
    write(ill="")
    assert "in use by another run" in leery.run().undelivered[0]


def test_init_writes_a_short_file_that_runs_as_trend_did(cli, here):
    log = pl.read_parquet("ill.parquet")
    log.drop("label").write_parquet('a "log".parquet')
    log.select("id", truth="label").write_csv("labels.csv")
    arguments = ["reference.parquet", 'a "log".parquet', "--labels", "labels.csv", "--column", "labels:label=truth"]
    arguments += ["--cost", "fn=50,fp=0.5"]
    assert cli("init", *arguments).status == 0
    text = Path("leery.toml").read_text()
    assert len(text.splitlines()) < 20
    assert '# by = ["site"]' in text
    assert "costs = { fn = 50, fp = 0.5 }" in text
    assert list(cli("run", "--json").json["models"].values()) == [cli("trend", *arguments, "--json").json]

    Path("leery.toml").write_text(text.replace("\n# by", "\nby").replace("\n# metric", "\nmetric"))
    assert cli("run", "--fail-on-harm").status == 3
    assert "is there already" in cli("init").err
    assert "\nby" in Path("leery.toml").read_text()


def test_init_without_files_and_with_bad_ones(cli, here):
    for arguments in (
        ["reference.parquet"],
        ["reference.parquet", "gone.csv"],
        ["a", "postgresql://kim:hunter2@db?query=x"],
    ):
        refused = cli("init", *arguments)
        assert (refused.status, Path("leery.toml").exists(), "hunter2" in refused.err) == (2, False, False)
    assert cli("init").status == 0
    assert len(tomllib.loads(Path("leery.toml").read_text())["models"]) == 1
    Path("well.parquet").rename("log.parquet")
    assert cli("run").status == 0


def test_the_demo(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    record = json.loads(cli("demo", "--project", "--json").out)
    states = {name: each["summary"]["state"] for name, each in record["models"].items()}
    assert states == {"post-codes": "steady", "house-numbers": "hurt", "forms": "at_risk", "flights": "at_risk"}
    assert list(record["silent"]) == ["flights"]
    assert {each["first"] for each in record["models"]["house-numbers"]["episodes"]} == {
        13
    }  # the day of the photographs
    assert {path.stem for path in Path("leery-demo").glob("*.html")} == {"index", *states}
    Path("leery.toml").write_text("# mine")
    assert "is not the demo's" in cli("demo", "--project", "-o", ".").err


@pytest.mark.parametrize(("task", "metric"), [("regression", "mae"), ("multilabel", "micro_f1")])
def test_init_finds_the_task_and_the_overview_uses_its_metric(cli, tmp_path, monkeypatch, task, metric):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    for name in ("reference", "log"):
        probs, values = rng.beta(0.3, 0.3, (600, 3)), rng.normal(500, 100, 600)
        tags = [[tag for tag, has in zip("abc", row, strict=True) if has] for row in rng.random((600, 3)) < probs]
        tables = {
            "regression": {"prediction": values, "label": values + rng.normal(0, 10, 600)},
            "multilabel": {f"prob_{tag}": probs[:, at] for at, tag in enumerate("abc")} | {"label": tags},
        }
        pl.DataFrame(tables[task]).write_parquet(f"{name}.parquet")
    assert f'task = "{task}"' in cli("init", "reference.parquet", "log.parquet").out
    (model,) = cli("run", "--json", "-o", "pages").json["models"].values()
    assert model["metric"] == metric
    assert f"{METRICS[metric].title} by period" in Path("pages/index.html").read_text()


@pytest.mark.parametrize("mistake", ["every = 1d", 'evry = "1d"', '[models."a/b"]'])
def test_a_file_that_is_refused_is_told_once_and_takes_the_overviews_place(cli, here, inbox, mistake):
    notify = f'notify = [  # the team\n  "{inbox.url()}",\n]'
    for broken in (True, True, False, True):
        write(top=f"{notify}\n{mistake * broken}", well="")
        assert cli("run", "-o", "pages", "--table", "all.csv").status == 2 * broken
        assert ("not judged" in Path("pages/index.html").read_text()) == broken
    assert inbox.titles() == ["leery.toml cannot be judged"] * 2


def test_the_page_of_a_model_that_now_fails_says_so(here):
    write(well="")
    leery.run(output="pages")
    Path("well.parquet").unlink()
    leery.run(output="pages")
    assert "there is no such file" in Path("pages/well.html").read_text()


def test_harm_does_not_end_because_its_labels_are_gone(here, inbox, days):
    days("..xx").drop("label").write_parquet("ill.parquet")
    write(top=f'notify = ["{inbox.url()}"]', ill='labels = "y.csv"')
    for rows in (1600, 0, 0, 1600):
        days("..xx").select("id", "label").head(rows).write_csv("y.csv")
        with warnings.catch_warnings(action="ignore"):
            assert ("labels gives none" in leery.run().standings["ill"].headline) == (not rows)
    assert inbox.titles() == ["ill is hurt", "ill has lost its labels"]


def test_a_row_dated_in_the_future_hides_no_silence(here, days):
    log = days("....", ago=9)
    pl.concat([log, log[:1].with_columns(pl.col("id") - 1, pl.col("time") + timedelta(999))]).write_parquet(
        "well.parquet"
    )
    write(well="")
    assert timedelta() <= log["time"].max() - leery.run().silent["well"] < timedelta(hours=1)


def test_harm_does_not_end_while_its_file_is_being_written_anew(here, inbox, days):
    write(top=f'notify = ["{inbox.url()}"]', ill="")
    Path("ill.parquet").unlink(), Path("ill.parquet").mkdir()
    for day, rows in enumerate(days("..x").iter_slices(400)):
        rows.write_parquet(last := Path(f"ill.parquet/{day}.parquet"))
    whole, states = last.read_bytes(), []
    for content in (whole, whole[:999], whole):
        last.write_bytes(content)
        with warnings.catch_warnings(action="ignore"):
            states.append(leery.run().trends["ill"].state)
    assert (states, inbox.titles()) == (["hurt", "steady", "hurt"], ["ill is hurt"])
