"""What a newcomer gets wrong, and what they are told."""

import pytest


def refusal(device, *arguments):
    done = device.run(*arguments, check=False)
    return done.returncode, done.stderr.splitlines()[-1]


@pytest.mark.parametrize(("typed", "meant"), [("recal", "recall"), ("help", "--help")])
def test_an_unknown_command_gets_a_suggestion(laptop, typed, meant):
    status, said = refusal(laptop, typed)
    assert (status, f"`memlane {meant}`" in said) == (2, True)


@pytest.mark.parametrize(
    ("option", "wrong", "known"),
    [("--lane", "taem", "personal"), ("--agent", "claude", "claude-code"), ("--tag", "bd", "")],
)
def test_a_filter_that_no_shard_has_is_named(laptop, option, wrong, known):
    laptop.capture("an ibex", agent="claude-code", tags=["db"], kind="decision")
    done = laptop.run("recall", "ibex", "--kind", "decision", option, wrong)
    nothing, note = done.stderr.splitlines()
    assert (done.stdout, nothing) == ("", "Nothing found.")
    assert wrong in note and note.endswith(known or wrong)


def test_forgetting_in_a_misspelt_lane_fails(laptop):
    status, said = refusal(laptop, "forget", "--matching", "ibex", "--lane", "taem", "--yes")
    assert (status, "no lane named 'taem'" in said) == (1, True)


@pytest.mark.parametrize("verb", ["accept", "erase", "rescue"])
def test_nothing_is_asked_when_nothing_waits(laptop, verb):
    done = laptop.run("lane", verb, "personal")
    assert (done.stdout[:2], done.stderr) == ("No", "")


def test_a_suggested_command_can_be_pasted(laptop):
    assert "`memlane invite --lane 'My Team'`" in laptop.run("lane", "create", "My Team").stdout


def test_a_missing_backup_is_noticed_before_the_passphrase(laptop):
    assert "there is no file" in refusal(laptop, "restore", "absent.backup")[1]


def test_a_utility_out_of_range_is_wrong_usage(laptop):
    status, said = refusal(laptop, "capture", "x", "--utility", "5")
    assert (status, "--utility" in said) == (2, True)


def test_a_wrong_setting_says_what_to_write(device):
    assert "write 1 or 0" in refusal(device("one", MEMLANE_WATCH="off"), "status")[1]
    other = device("other")
    other.home.mkdir()
    (other.home / "config.toml").write_text("mcp_froget = true")
    assert "did you mean `mcp_forget`?" in refusal(other, "scan")[1]
