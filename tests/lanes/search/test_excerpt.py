import pytest

from lanes.search.excerpt import excerpt


def marked(body, query, width=200):
    text, ranges = excerpt(body, query, width)
    return [text[start:end] for start, end in ranges]


@pytest.mark.parametrize(
    ("body", "query", "words"),
    [
        ("She retries the Retry", "what is the retry", ["retries", "Retry"]),
        ("set maxRetryBudget", "budget", ["Budget"]),
        ("set maxRetryBudget", "maxRetryBudget", ["maxRetryBudget"]),
        ("import a portable port", "port", ["port"]),
        ("Die Straße zum Café", "cafe strasse", ["Straße", "Café"]),
        ("把数据库迁移", "数据库", ["数据库"]),
        ("Ошибка сервера", "сервер", ["сервера"]),
        ("she bought it", "buy", ["bought"]),
        ("In C, C++ or C#", "c++", ["C++"]),
        ("In C, C++ or C#", "c# C", ["C", "C#"]),
        ("the fire\u200dwall", "firewall", ["fire\u200dwall"]),
        ("nothing here", "", []),
    ],
)
def test_matches_follow_the_word_rules(body, query, words):
    assert marked(body, query) == words


def test_the_window_holds_the_most_different_words():
    body = "cache cache cache " + "filler " * 100 + "the cache expires hourly " + "filler " * 100
    text, _ = excerpt(body, "cache expires", 60)
    assert len(text) <= 60 and text[0] == text[-1] == "…"
    assert marked(body, "cache expires", 60) == ["cache", "expires"]


def test_a_passage_starts_with_its_sentence_and_runs_on_to_the_reason():
    reason = "In the end we dropped Redis. It lost sessions on every restart."
    text, _ = excerpt(f"{'Some filler. ' * 30}{reason}{' More filler.' * 30}", "redis", 80)
    assert text.startswith(f"…{reason}")


def test_without_a_match_it_is_the_beginning():
    assert excerpt("one two three four five six", "zebra", 15) == ("one two three…", [])
    assert excerpt("short", "zebra", 15) == ("short", [])
