from datetime import datetime

import pytest

from lanes.index.sessions.questions import sessions_asked


def at(day):
    return int(datetime(2026, 3, day).timestamp()) * 1_000_000


FRIDAY_NOON = at(6) + 12 * 3600 * 1_000_000


@pytest.mark.parametrize(
    "question, after, before",
    [
        ("Where did I leave off?", None, None),
        ("let's pick up where we left off", None, None),
        ("what was I working on in this repo", None, None),
        ("catch me up", None, None),
        ("summarize my last session", None, None),
        ("What did I do on Tuesday?", at(3), at(4)),
        ("what did we work on tuesday", at(3), at(4)),
        ("what happened yesterday", at(5), at(6)),
        ("what have I been doing since Monday", at(2), None),
        ("what did I get done on March 4th", at(4), at(5)),
    ],
)
def test_a_question_about_time_asks_for_sessions(question, after, before):
    assert sessions_asked(question, FRIDAY_NOON)[1:] == (after, before)


@pytest.mark.parametrize(
    "question",
    ["what did I do to fix the deadlock", "where are sessions stored", "sessions", "on Tuesday"],
)
def test_a_question_about_a_topic_does_not(question):
    assert sessions_asked(question, FRIDAY_NOON) is None
