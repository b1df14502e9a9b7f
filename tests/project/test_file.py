"""leery.toml: its keys, its mistakes and its limits."""

import inspect
import json
import tomllib
from dataclasses import fields

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import leery
from leery.config import MONITORING, ModelConfig
from leery.options import Options
from leery.project.file import KEYS, MOST_BYTES, MOST_MODELS, OPTIONS, load_project, notify_in
from leery.project.starting import _toml

MODEL = '[models.fraud]\nreference = "r.parquet"\nlog = "logs/"\n'


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("team") / "leery.toml"

    def load(text):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_project(path)

    return load


def test_the_keys_are_the_keywords_of_read_trend_and_the_monitor():
    keywords = {*inspect.signature(leery.trend).parameters, *(each.name for each in fields(Options)), *MONITORING}
    assert keywords <= set(KEYS)


def test_a_file_makes_the_config_that_keywords_do(load):
    options = {
        "every": 500,
        "by": "country",
        "metric": "f1",
        "margin": 0.1,
        "costs": {"fn": 50, "fp": 1},
        "columns": {"label": "paid", "scores": ["a", "b"]},
        "classes": [0, 1],
        "positive": False,
        "threshold": 0.25,
        "label_map": {"tabby": "cat"},
        "features": ["age"],
        "skip_bad": True,
        "alarm_on": "change",
        "false_alarm_every": 1e6,
        "signals": ["classes"],
    }
    text = MODEL + "".join(f"{key} = {_toml(value)}\n" for key, value in options.items())
    assert load(text).model("fraud").config == ModelConfig(**options)


def test_keys_at_the_top_are_defaults_that_a_model_can_replace_or_clear(load):
    own = 'every = "1h"\nmetric = ""\nnotify = []\n'
    project = load(f'every = "1d"\nmetric = "f1"\nnotify = "a://b"\n{MODEL}{MODEL.replace("fraud", "churn")}{own}')
    found = [(each.every, each.metric) for each in (project.model(name).config for name in project.names)]
    assert found == [("1d", "f1"), ("1h", None)]
    assert [project.notify(name) for name in project.names] == [("a://b",), ()]


def test_paths_start_from_the_file(load):
    more = (
        'labels = ["a.csv", { uri = "sqlite:///l.db", query = "select 1" }]\nreference_labels = "/t.csv"\nguard = "g"'
    )
    project = load(MODEL + more)
    model, folder = project.model("fraud"), project.path.parent
    assert [each.path for each in model.sources] == [
        folder / each for each in ("r.parquet", "logs", "/t.csv", "a.csv", "l.db")
    ]
    assert (model.guard, project.state) == (folder / "g", folder / "leery-state")


def test_variables_come_from_the_environment_and_a_missing_one_is_one_models_error(load, monkeypatch):
    monkeypatch.setenv("LEERY_TEST_MARGIN", "0.0625")
    project = load(f'{MODEL}margin = "${{LEERY_TEST_MARGIN}}"\n{MODEL.replace("fraud", "b")}by = ["${{LEERY_UNSET}}"]')
    assert project.model("fraud").config.margin == 0.0625
    with pytest.raises(leery.InputError, match="by: the environment has no variable LEERY_UNSET"):
        project.model("b")


def test_a_bom_and_crlf_change_nothing(load):
    assert load(b"\xef\xbb\xbf" + MODEL.replace("\n", "\r\n").encode()).tables == load(MODEL).tables


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('metirc = "f1"', "no key 'metirc'; the nearest is 'metric'"),
        ('label-map = { a = "b" }', "the nearest is 'label_map'"),
        ("Cost = { fn = 5 }", "the nearest is 'costs'"),
        ('columns = { lable = "y" }', "columns: there is no role 'lable'; the nearest is 'label'"),
        ('skip_bad = "no"', "skip_bad cannot be 'no'"),
        ("by = 3", "by cannot be 3"),
        ("by = [3]", "by cannot be"),
        ("every = true", "every cannot be True"),
        ('classes = "a,b"', "classes cannot be"),
        ('zone = "Mars"', "zone is 'Mars'"),
        ("labels = 5", "labels: give a path"),
        ('labels = { uri = "sqlite:///a.db", sql = "select 1" }', "labels: a query has the keys 'uri' and 'query'"),
        ("silent_after_days = nan", "silent_after_days: give a number"),
    ],
)
def test_a_mistake_in_a_model_names_its_key_and_spares_the_others(load, line, message):
    project = load(f"{MODEL.replace('fraud', 'fine')}{MODEL}{line}")
    assert project.model("fine").name == "fine"
    with pytest.raises(leery.InputError, match=message):
        project.model("fraud")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "each model needs a table"),
        ('[models]\nreference = "a"', "each model needs a table"),
        (MODEL.replace("models", "model"), "no key 'model'; the nearest is 'models'"),
        (f"notfy = []\n{MODEL}", "the nearest is 'notify'"),
        (f"notify = 5\n{MODEL}", "notify takes Apprise URLs"),
        (f"{MODEL}every = 1d", r"not TOML: .*line 4"),
        (MODEL * 2, "not TOML: .*twice"),
        (MODEL.encode("utf-16"), "not UTF-8"),
        (MODEL + MODEL.replace("fraud", "Fraud"), "would share their files"),
        pytest.param(MODEL + "#" * MOST_BYTES, "more than 1,000,000 bytes", id="large"),
        pytest.param("".join(f"[models.m{n}]\n" for n in range(MOST_MODELS + 1)), "1,001 models", id="many"),
        pytest.param(f"{MODEL}costs = {'[' * 9}{']' * 9}", "deep", id="deep"),
        pytest.param(f"{MODEL}costs = {'[' * 100_000}", "deep", id="deeper"),
        pytest.param(f"{MODEL}costs{'.a' * 400_000} = 1", "deep", id="dotted"),
    ],
)
def test_a_mistake_in_the_file_is_refused(load, text, message):
    with pytest.raises(leery.InputError, match=f"leery.toml: .*{message}"):
        load(text)


@pytest.mark.parametrize(
    "name",
    ["", "..", "../a", "a/b", "a\\b", ".a", "a.", "a ", "a?b", "a%2f", "a\n", "<b>", "@here", "Index", "nul", "a" * 51],
)
def test_a_name_that_is_unsafe_in_a_path_or_a_route_is_refused(load, name):
    with pytest.raises(leery.InputError, match="a model cannot be named"):
        load(MODEL.replace("fraud", json.dumps(name)))


def test_ordinary_names_are_taken(load):
    names = ["a", "fraud-v2.1", "credit score", "crédit", "詐欺", "_x", "indexer"]
    assert load("".join(MODEL.replace("fraud", _toml(name)) for name in names)).names == names


def models_or_errors(load, text):
    """Anything but an `InputError` fails the test."""

    def tried(step, argument):
        try:
            return step(argument)
        except leery.InputError as error:
            assert "leery.toml: " in str(error)
            return None

    project = tried(load, text)
    return [tried(project.model, name) for name in project.names] if project else []


WORDS = st.sampled_from(["", "1d", "f1", "cost", "${", "${LEERY_UNSET}", "s3://a/b", "uri", "query", "fn", "label"])
VALUES = st.recursive(
    WORDS | st.text(max_size=5) | st.integers() | st.floats(-2, 2) | st.booleans() | st.dates(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)


@settings(max_examples=60)
@given(VALUES)
def test_any_value_of_any_key_gives_a_model_or_a_clear_error(load, value):
    assert tomllib.loads(f"a = {_toml(value)}")["a"] == value
    tables = "".join(f"[models.{key}]\n{key} = {_toml(value)}\n" for key in KEYS if key != "notify")
    assert len(models_or_errors(load, f'reference = "r"\n{tables}')) == len(KEYS) - 1


@settings(max_examples=150)
@given(
    st.integers(0, 120),
    st.integers(0, 9),
    st.binary(max_size=6) | st.text("[]{}=.,\"'\n#$\\a1", max_size=6).map(str.encode),
)
def test_any_text_gives_models_or_a_clear_error(load, at, cut, put):
    text = f'every = "1d"\n{MODEL}by = ["a"]\ncosts = {{ fn = 5 }}\nlabels = "l.csv"\n'.encode()
    found = models_or_errors(load, text[:at] + put + text[at + cut :])
    assert all(isinstance(each.config, ModelConfig) for each in found if each)


@pytest.mark.parametrize("key", OPTIONS)
def test_the_type_of_every_option_can_be_checked(key):
    assert msgspec.convert(OPTIONS[key].default, OPTIONS[key].type) == OPTIONS[key].default


@settings(max_examples=100)
@given(st.text("[]{}=.,\"'\n#$\\a1", max_size=8) | st.binary(max_size=6).map(lambda junk: junk.decode("latin-1")))
def test_the_urls_are_found_whatever_lies_between_them(tmp_path_factory, junk):
    path = tmp_path_factory.getbasetemp() / "refused.toml"
    lines = ["notify = [", "  'a://[::1]/b', # not \"c://\"]", "]", junk, '# notify = "d://"', ' notify="${E}"']
    path.write_bytes("\r\n".join(lines).encode("latin-1"))
    assert notify_in(path) == ("a://[::1]/b", "${E}")
