import pytest

from leery import InputError
from leery.storage import Format, locked, replacing

STEPS = Format("the log", 3, migrations={1: lambda steps: [*steps, "1 to 2"], 2: lambda steps: [*steps, "2 to 3"]})


def test_a_record_takes_each_migration_from_its_own_version_on():
    assert [STEPS.upgraded([], found) for found in (1, 2, 3)] == [["1 to 2", "2 to 3"], ["2 to 3"], []]


@pytest.mark.parametrize(("found", "message"), [(4, "has format 4.*upgrade leery"), (0, "damaged"), ("1", "damaged")])
def test_other_versions_are_refused(found, message):
    with pytest.raises(InputError, match=message):
        STEPS.upgraded([], found)


def test_a_version_cannot_rise_without_its_migration():
    with pytest.raises(ValueError, match="needs one migration"):
        Format("the log", 3, migrations={2: list})


def test_a_write_that_fails_leaves_the_old_file(tmp_path):
    (tmp_path / "kept").write_text("old")
    with pytest.raises(KeyError), replacing(tmp_path / "kept") as file:
        file.write(b"new")
        raise KeyError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("kept", "old")]


def test_a_lock_has_one_holder_at_a_time_under_any_name(tmp_path):
    state = tmp_path / "new" / "state"
    with locked(state):
        state.touch()
        (tmp_path / "alias").symlink_to(state)
        with pytest.raises(InputError, match="in use by another run"), locked(tmp_path / "alias"):
            pass
    with locked(state):
        assert state.exists()
