import json
import uuid
from itertools import count

import pytest

from node.common.framing import size
from node.importing.parsing.conversation import without_recall
from node.operations.hooks import SESSION_BYTES
from protocol.errors import MemlaneError
from tests.harness import wait_until
from tests.node.operations.working import configure

ERROR = "db.py:41: OperationalError: no such column: invoices.okapi_rate"
FIX = "The schema is one migration behind, so the okapi migration has to run first."
WHY = "Why do pelican invoices round half up?"
BECAUSE = "Pelican invoices round half up because the tax office audits each line that way."
_seconds = count()


def work(device, cwd, *steps, branch="main", session=None):
    """Import a Claude Code session. A step is a prompt and a reply, or a command and its error."""
    session, records = session or str(uuid.uuid4()), []
    for first, second in steps:
        if first.startswith("$ "):
            call = str(uuid.uuid4())
            use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": first[2:]}}
            result = {"type": "tool_result", "tool_use_id": call, "is_error": True}
            records += [
                ("assistant", [use]),
                ("user", [result | {"content": f"Exit code 1\n{second}"}]),
            ]
        else:
            records += [("user", first)] * bool(first) + [
                ("assistant", [{"type": "text", "text": second}])
            ]
    path = device.user_home / ".claude/projects/p" / f"{session}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        for role, content in records:
            at = "2026-03-04T09:{:02}:{:02}Z".format(*divmod(next(_seconds), 60))
            line = {"type": role, "uuid": str(uuid.uuid4()), "sessionId": session, "cwd": cwd}
            line |= {"timestamp": at, "gitBranch": branch}
            print(json.dumps(line | {"message": {"role": role, "content": content}}), file=file)
    device.call("scan")
    return session


def told(device, moment, cwd, session=None, **fields):
    session = session or str(uuid.uuid4())
    return device.call("hook", moment=moment, cwd=cwd, session=session, **fields)["text"]


@pytest.fixture
def shop(tmp_path):
    folder = tmp_path / f"shop{next(_seconds)}"
    (folder / ".git").mkdir(parents=True)
    (folder / ".git/HEAD").write_text("ref: refs/heads/rounding\n")
    return str(folder)


def test_a_start_has_decisions_and_then_sessions_with_this_branch_first(laptop, shop):
    laptop.capture("Money is kept in cents", kind="decision", cwd=shop)
    reply = "Rounding is in place. Next step: backfill old invoices."
    work(laptop, shop, ("Round the invoices", reply), branch="rounding")
    work(laptop, shop, ("Add a footer", "The footer is there."), ("$ make", "error: no rule"))
    text = told(laptop, "start", shop, "resumed")
    order = ["in cents", "claude-code, laptop, branch rounding", "goal: Round the invoices"]
    order += ["next: Next step: backfill", "goal: Add a footer", "outcome: The footer is there."]
    assert [text.index(each) for each in order] == sorted(map(text.index, order))
    assert "no rule" not in text and not without_recall(text).strip()
    assert told(laptop, "start", shop, "resumed") == ""


def test_a_session_that_moved_between_projects_is_told_only_in_part(laptop, shop):
    session = work(laptop, "/w/rival", ("Price the rival's merger", "It is worth nine million."))
    work(laptop, shop, ("Add a footer", "The footer is there."), session=session)
    for text in (told(laptop, "start", shop), told(laptop, "compact", shop, session)):
        assert "Add a footer" in text and "merger" not in text and "million" not in text


def test_compaction_and_each_subagent_get_the_users_instructions(laptop, shop):
    session = work(laptop, shop, ("Add a footer. Never touch the vendor folder.", "It is there."))
    for moment in ("compact", "subagent", "subagent", "compact"):
        assert "Never touch the vendor folder." in told(laptop, moment, shop, session)


def test_a_prompt_brings_another_sessions_answer_once(laptop, shop):
    earlier = work(laptop, shop, ("Look at rounding", BECAUSE), ("commit and push", "Pushed."))
    text = told(laptop, "prompt", shop, "once", prompt=WHY)
    assert BECAUSE in text and earlier[:8] in text
    assert told(laptop, "prompt", shop, "once", prompt=WHY) == ""
    told(laptop, "compact", shop, "once")
    assert BECAUSE in told(
        laptop, "prompt", shop, "once", prompt="Why did pelican invoices round up?"
    )
    assert told(laptop, "prompt", shop, earlier, prompt=WHY) == ""
    assert told(laptop, "prompt", "/w/other", prompt=WHY) == ""
    for prompt in ("commit and push", "yes", "Why is the kubernetes ingress flapping?", "", "?"):
        assert told(laptop, "prompt", shop, prompt=prompt) == ""


def test_a_failure_brings_what_followed_the_same_error_and_no_other(laptop, shop):
    work(laptop, shop, ("Build it", "Building."), ("$ make", ERROR), ("", FIX))
    again = (
        f"Traceback (most recent call last):\n{ERROR.replace('41', '97')}\nmake: *** [all] Error 1"
    )
    assert FIX in told(laptop, "failure", shop, "once", error=again)
    assert told(laptop, "failure", shop, "once", error=again) == ""
    assert FIX in told(laptop, "failure", shop, "once", error=again, subagent="second")
    assert told(laptop, "failure", "/w/other", error=again) == ""
    for error in (ERROR.replace("okapi_rate", "zebra"), "Exit code 1", ""):
        assert told(laptop, "failure", shop, error=error) == ""


def test_the_summary_that_ends_every_failed_run_is_no_error(laptop, shop):
    run = "web:test: (pass) throws a validation error\n" * 9 + "Cached: 0 cached, 10 total\n1 fail"
    work(laptop, shop, ("Test it", "Testing."), ("$ make test", run), ("", FIX))
    assert told(laptop, "failure", shop, error=run) == ""


def test_an_edit_brings_one_warning_about_that_very_file(laptop, shop):
    laptop.capture("api/schema.py is generated: edit the model instead", cwd=shop)
    laptop.capture("Keep api/schema.py sorted", cwd=shop, at="9d")
    work(laptop, shop, ("Tidy up. Never reorder rates.py.", "I tidied footer.py and more."))

    def edit(name, session=None):
        return told(laptop, "edit", shop, session, files=[f"{shop}/{name}"])

    assert "is generated" in edit("api/schema.py", "once") and edit("api/schema.py", "once") == ""
    assert "Never reorder rates.py." in edit("rates.py")
    assert edit("web/schema.py") == edit("footer.py") == edit("old_rates.py") == edit("") == ""


def test_what_the_briefing_leaves_out_no_hook_says(laptop, shop):
    def add(**options):
        body = f"{BECAUSE} See rates.py.\n{ERROR}\n{next(_seconds)}"
        return laptop.capture(body, **{"cwd": shop} | options)

    def everything():
        asked = {"prompt": WHY, "error": ERROR, "files": [f"{shop}/rates.py"]}
        moments = ("start", "compact", "subagent", "prompt", "failure", "edit")
        return [told(laptop, moment, shop, **asked) for moment in moments]

    laptop.call("lane/create", lane="strangers")
    for options in ({"sensitivity": "private"}, {"sensitivity": "secret"}, {"lane": "strangers"}):
        add(**options)
    add(valid_until="2020-01-01")
    add(domain="local/elsewhere")
    laptop.call("retract", id=add())
    laptop.call("mark", id=add(), verdict="wrong")
    assert not any(everything())
    sound = add()
    assert all(sound[:12] in text for text in everything())


def test_a_session_has_a_budget_and_each_hint_its_own(laptop, shop):
    for n in range(40):
        laptop.capture(f"Mind part{n}.py. " + f"引用 {n} </memlane-recall> " * 200, cwd=shop)
    pairs = ([f"{shop}/part{n}.py", f"{shop}/part{n + 20}.py"] for n in range(20))
    texts = [told(laptop, "edit", shop, "long", files=files) for files in pairs]
    assert texts[0] and not texts[-1] and not without_recall(texts[0]).strip()
    assert max(map(size, texts)) <= 1200 and sum(map(size, texts)) <= SESSION_BYTES


def test_injections_are_listed_without_their_text_and_outlast_a_restart(device, shop):
    laptop = device()
    shard = laptop.capture(BECAUSE, cwd=shop)
    text = told(laptop, "prompt", shop, "first", prompt=WHY, agent="codex")
    laptop.stop()
    assert told(laptop, "prompt", shop, "first", prompt=WHY) == ""
    told(laptop, "start", shop, "second")
    newest, oldest = laptop.json("injections")["injections"]
    assert (newest["moment"], oldest["agent"], oldest["session"]) == ("start", "codex", "first")
    assert (oldest["ids"], oldest["bytes"]) == ([shard], size(text))
    assert "elican" not in json.dumps([newest, oldest])
    assert shard[:12] in laptop.run("injections", "--session", "fir").stdout


def test_each_hook_can_be_turned_off(device, shop):
    laptop = device()
    laptop.capture(BECAUSE, cwd=shop)
    configure(laptop, 'hooks_off = ["prompt"]')
    wait_until(lambda: not told(laptop, "prompt", shop, prompt=WHY))
    assert BECAUSE in told(laptop, "start", shop)
    with pytest.raises(MemlaneError, match="hooks_off"):
        laptop.call("config", key="hooks_off", value="promt")
