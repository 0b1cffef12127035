"""Which shards a query finds: words, code and other scripts."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from lanes.search.excerpt import excerpt
from tests.lanes.search.scratch import Scratch, document

BODIES = {
    "camel": "Raised maxRetryBudget after the outage",
    "snake": "Lowered the idle_worker_timeout setting",
    "acronym": "The HTTPServer class wraps getUserID",
    "path": "Edited: /srv/shop/billing/invoice/totals.py",
    "other path": "Edited: /srv/shop/invoice/billing/totals.py",
    "5432": "Staging postgres listens on port 5432",
    "5433": "Staging postgres listens on port 5433",
    "E0382": "The compiler stopped with E0382",
    "E0383": "The compiler stopped with E0383",
    "chinese": "我们决定把数据库迁移到新的服务器",
    "japanese": "東京のサーバーを再起動しました",
    "korean": "배포는 금요일에 하지 않는다",
    "thai": "ฐานข้อมูลช้ามาก",
    "russian": "Ошибка в настройках сервера, всё упало",
    "french": "Le café de la façade est fermé",
    "plain": "Her resume lists Zurich and Lodz",
    "german": "Die Straße ist gesperrt",
    "emoji": "🫠shipped⚠️warning",
    "verb": "She bought two keyboards",
}


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    scratch = Scratch(tmp_path_factory.mktemp("search") / "index.db")
    scratch.add(*BODIES.values())
    scratch.settle()
    yield scratch
    scratch.close()


def names(library, text, **options):
    return [list(BODIES)[shard - 1] for shard in library.find(text, **options)]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("retry budget", "camel"),
        ("maxretrybudget", "camel"),
        ("max_retry_budget", "camel"),
        ("idleWorkerTimeout", "snake"),
        ("http server", "acronym"),
        ("user id", "acronym"),
        ("invoice/totals.py", "path"),
        ("billing\\totals.py", "other path"),
        ("postgres port 5432", "5432"),
        ("postgres port 5433", "5433"),
        ("数据库", "chinese"),
        ("迁移", "chinese"),
        ("库", "chinese"),
        ("東京", "japanese"),
        ("ｻｰﾊﾞｰ", "japanese"),
        ("배포", "korean"),
        ("ข้อมูล", "thai"),
        ("ОШИБКИ", "russian"),
        ("сервер", "russian"),
        ("все", "russian"),
        ("cafe facade", "french"),
        ("cafe\u0301", "french"),
        ("résumé", "plain"),
        ("Łódź", "plain"),
        ("strasse", "german"),
        ("shipped", "emoji"),
        ("warning", "emoji"),
        ("buying", "verb"),
    ],
)
def test_the_right_shard_comes_first(library, text, first):
    assert names(library, text)[0] == first


@pytest.mark.parametrize("code", ["5433", "E0382"])
def test_a_code_does_not_find_its_near_miss(library, code):
    assert names(library, code) == [code]


@pytest.mark.parametrize(
    "text",
    ["", " ", "?!", "5434", "banana bread recipe", "xqzvkw", "天气预报", "погода", "port-9999"],
)
def test_an_unrelated_query_finds_nothing(library, text):
    assert names(library, text) == []


def test_the_last_word_may_be_unfinished(library):
    assert names(library, "outa") == names(library, "outa ", prefix=True) == []
    assert names(library, "outa", prefix=True) == ["camel"]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.text(st.characters(), max_size=40), st.booleans())
@example('" OR NEAR(a b) * ^ text: \0 \ud800', True)
@example("999 years ago, 31 February 1900, 0 may", False)
@example("x" * 200_000, True)
def test_any_text_is_a_query(library, text, prefix):
    assert "5433" in names(library, f"5433 {text}", prefix=prefix, limit=50)
    assert len(library.find(text, prefix=prefix, limit=3)) <= 3
    assert len(excerpt(text * 3, text, 20)[0]) <= 20


def test_titles_tags_and_amendments_are_searched(index):
    index.put(
        document(1, "", title="Router password", tags=["homelab"], sensitivity=2),
        document(2, "Deploys go out on Tuesdays"),
        document(3, "Moved to Thursdays after the freeze", shard=2),
    )
    assert index.find("router") == index.find("homelab") == [1]
    assert index.find("freeze") == index.find("deploys freeze") == [2]


def test_a_query_of_common_words_alone_still_matches(index):
    index.add("to be or not to be", "not to be missed or lost")
    assert index.find("to be or not to be") == [1, 2]


def test_languages_that_differ_only_in_their_signs_are_told_apart(index):
    languages = ["C", "C++", "C#", "F#"]
    ids = index.add(*(f"The driver is written in {name} these days." for name in languages))
    for name, shard in zip(languages, ids, strict=True):
        assert index.find(name) == index.find(f'"{name.lower()}"') == [shard]
        assert index.find(f"driver {name}")[0] == shard
    (recent,) = index.add("Needs C++17, and does count++ in a loop")
    assert recent in index.find("c++") and index.find("count") == [recent]
    index.remove(*ids)  # This fails unless each text is folded as it was when it was added.


@pytest.mark.parametrize("invisible", ["\u200d", "\u200c", "\u2060", "\u00ad", "\u200e"])
def test_invisible_characters_do_not_matter(index, invisible):
    joined, plain = index.add(f"ओवन की क्{invisible}षमता", "the firewall")
    assert index.find("क्षमता") == [joined]
    assert index.find(f"fire{invisible}wall") == [plain]
