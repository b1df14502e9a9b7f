"""Notices, as a server on this machine receives them."""

import logging
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import markdown
import pytest
from apprise import Apprise

from leery.project.notices import Notifier
from leery.report.project.sentences import inert
from leery.report.project.standing import Spark, Standing

TRICKS = [
    "@channel",
    "@everyone",
    "<!channel>",
    "<!here|here>",
    "<@U024BE7LH>",
    "<@&1234>",
    "@1234",
    "#general",
    "~town-square",
    "[click](https://evil.example/x)",
    "![](//evil.example/x.png)",
    "<https://evil.example|click>",
    "<a href='evil.example'>click</a><img src=x>",
    "www.evil.example kim@evil.example",
    "**bold** _it_ __it__ `code` ||spoiler|| :smile:",
    "&lt;!channel&gt; &#64;channel",
    "\n# heading\n> quote",
]


def standing(state, name="fraud", **more):
    if state == "failed":
        return Standing.failed(name, "the log is gone")
    extra = {"silent": {"silence": "The log has been silent."}, "segment": {"harmed_segment": True}}
    return Standing(
        name=name, state="steady" if state in extra else state, headline="So.", **extra.get(state, {}) | more
    )


@pytest.fixture
def notifier(tmp_path):
    return Notifier(tmp_path / "state" / "notices.json")


@pytest.mark.parametrize(
    ("states", "told"),
    [
        ("steady changed steady", []),
        ("steady hurt hurt changed steady hurt", ["is hurt", "no longer shows harm", "is hurt"]),
        ("at_risk at_risk hurt at_risk hurt", ["is at risk", "is hurt"]),
        ("hurt failed failed hurt", ["is hurt", "cannot be judged"]),
        ("hurt unknown unknown steady", ["is hurt", "has too little to be judged by", "no longer shows harm"]),
        ("failed steady failed", ["cannot be judged"] * 2),
        ("silent silent failed silent", ["has a log that has gone silent", "cannot be judged"]),
        ("hurt silent", ["is hurt", "no longer shows harm, and has a log that has gone silent"]),
        ("segment segment hurt steady", ["is hurt in a segment", "is hurt", "no longer shows harm"]),
    ],
)
def test_each_change_is_told_once(notifier, inbox, states, told):
    for state in states.split():
        assert notifier.tell(standing(state), [inbox.url()]) == []
    assert inbox.titles() == [f"fraud {each}" for each in told]


def test_one_period_in_doubt_is_no_news_and_two_are(notifier, inbox):
    for states, told in [(("steady", "unknown"), 0), (("steady", "unknown", "unknown"), 1)]:
        spark = Spark("accuracy", (0.9,) * len(states), states, 0.9, 0.85)
        notifier.tell(standing("unknown", spark=spark), [inbox.url()])
        assert len(inbox.posts) == told


def test_the_end_of_harm_waits_only_once_for_a_log_that_is_never_whole(notifier, inbox):
    for state, told in [("hurt", 1), ("steady", 1), ("steady", 2)]:
        notifier.tell(standing(state, incomplete=True), [inbox.url()])
        assert len(inbox.posts) == told


def test_a_notice_says_what_since_when_where_and_what_to_do(notifier, inbox):
    words = {
        "since": "2026-01-05",
        "where": "my_site = a",
        "advice": "Label rows.",
        "command": "leery sample a.csv *.gz",
    }
    notifier.tell(standing("at_risk", **words), [inbox.url()])
    assert inbox.posts[0][1]["message"].splitlines() == [
        "fraud is at risk.",
        "What: So.",
        "Since: 2026-01-05",
        "Where: my_site = a",
        "What to do: Label rows.",
        "leery sample a.csv *.gz",
    ]


def test_what_failed_is_sent_later_in_order_and_to_that_url_alone(notifier, inbox):
    urls, inbox.down = [inbox.url("down"), inbox.url("up")], {"down"}
    for state in ("hurt", "steady"):
        (failure,) = notifier.tell(standing(state), urls)
        assert failure.startswith("URL 1 of notify: a notice could not be sent")
    inbox.down = set()
    assert [notifier.tell(standing("steady"), urls) for _ in range(2)] == [[], []]
    assert inbox.titles("down") == inbox.titles("up") == ["fraud is hurt", "fraud no longer shows harm"]


def test_a_notice_that_a_kill_may_have_doubled_says_so(notifier, inbox, monkeypatch):
    def killed(*arguments, **keywords):
        send(*arguments, **keywords)
        raise KeyboardInterrupt

    send = Apprise.notify
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Apprise, "notify", killed)
        notifier.tell(standing("hurt"), [inbox.url()])
    for state in ("hurt", "hurt", "steady"):
        inbox.down = {"team"}  # a refusal is no reason to doubt
        notifier.tell(standing(state), [inbox.url()])
        inbox.down = set()
        notifier.tell(standing(state), [inbox.url()])
    assert ["may be a repeat" in post["message"] for _, post in inbox.posts] == [False, True, False]


def test_many_at_once_tell_each_model_once(notifier, inbox):
    with ThreadPoolExecutor(6) as pool:
        failures = pool.map(lambda name: Notifier(notifier.path).tell(standing("hurt", name), [inbox.url()]), "aaabbb")
    assert not any(failures)
    assert sorted(inbox.titles()) == ["a is hurt", "b is hurt"]


def test_a_missing_variable_shows_on_a_quiet_night_and_loses_no_notice(notifier, inbox, monkeypatch):
    for state in ("steady", "hurt"):
        assert "no variable LEERY_TEST_HOOK" in notifier.tell(standing(state), ["${LEERY_TEST_HOOK}"])[0]
    for path in ("team", "renewed"):
        monkeypatch.setenv("LEERY_TEST_HOOK", inbox.url(path))
        notifier.tell(standing("hurt"), ["${LEERY_TEST_HOOK}"])
    assert (inbox.titles(), inbox.titles("renewed")) == (["fraud is hurt"], [])


def test_no_secret_is_logged_kept_or_said(notifier, inbox, monkeypatch, caplog, capfd):
    monkeypatch.setenv("LEERY_TEST_TOKEN", "s3cret-two")
    urls = [inbox.url("s3cret-one"), inbox.url("${LEERY_TEST_TOKEN}"), "nothing://s3cret-three", inbox.url()]
    inbox.down = {"s3cret-one", "s3cret-two"}
    with caplog.at_level(1):
        failures = notifier.tell(Standing.failed("a", "no answer from postgresql://kim:s3cret-four@db/logs"), urls)
    assert (len(failures), len(inbox.posts)) == (3, 1)
    assert "s3cret" not in str([failures, caplog.text, capfd.readouterr(), notifier.path.read_text(), inbox.posts])
    assert not logging.getLogger("urllib3.connectionpool").filters


@pytest.mark.parametrize("trick", TRICKS)
def test_users_text_stays_text(trick):
    words = inert(f"site = {trick}")
    assert re.findall(r"<\w+", markdown.markdown(words)) == ["<p"]
    assert not re.search(r"[@#~&:]\w|<[!@#/\w]|://|\w\.\w|[*`|\n]", words)
    assert re.findall(r"[a-zA-Z\d]+", words) == re.findall(r"[a-zA-Z\d]+", f"site = {trick}")


@pytest.mark.parametrize("form", ["text", "markdown", "html"])
def test_users_text_pings_nobody_in_any_format(notifier, inbox, form):
    words = " ".join(TRICKS[:7])
    notifier.tell(
        Standing(name="a", state="hurt", headline=words, where=words, since=words, advice=words),
        [inbox.url(f"team?format={form}")],
    )
    ((_, post),) = inbox.posts
    assert post["message"].count("everyone") == 4
    assert not re.search(r"@[\w&]|!channel|!here", post["message"])


@pytest.mark.parametrize("name", ["X-Amz-Signature", "X-Amz-Credential", "api_key", "sslpassword", "client_secret"])
def test_no_secret_in_a_urls_parameters_is_told(notifier, inbox, name):
    notifier.tell(Standing.failed("a", f"cannot read https://host/log.csv?v=1&{name}=s3cret"), [inbox.url()])
    assert "s3cret" not in inbox.posts[0][1]["message"]


def test_figures_are_left_as_they_are():
    words = "Accuracy is >99.9% (0.5 to 0.7) at 06:00 where age < 3 in logs.parquet, for is_fraud."
    assert inert(words) == words


def test_the_first_format_still_opens(notifier, inbox, monkeypatch):
    notifier.path.parent.mkdir()
    shutil.copy(Path(__file__).parents[1] / "fixtures" / "notices-1.json", notifier.path)
    monkeypatch.setenv("LEERY_TEST_HOOK", inbox.url())
    assert notifier.tell(standing("hurt"), ["${LEERY_TEST_HOOK}"]) == []
    assert [post["message"] for _, post in inbox.posts] == ["fraud is hurt.\nWhat: Accuracy fell.\nWhere: in all rows"]


@pytest.mark.parametrize(
    ("text", "message"), [("{", "damaged"), ('{"format": 1}', "damaged"), ('{"format": 2}', "upgrade")]
)
def test_a_record_that_cannot_be_read_is_left_as_it_is(notifier, inbox, text, message):
    notifier.path.parent.mkdir()
    notifier.path.write_text(text)
    assert message in notifier.tell(standing("hurt"), [inbox.url()])[0]
    assert notifier.path.read_text() == text
