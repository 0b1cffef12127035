import pytest

from lanes.search.model_files import TOKENIZER
from lanes.search.models import Loader
from lanes.search.static_model import static_model
from tests.model import PACKAGE, needs_model

MINILM = "Xenova/all-MiniLM-L6-v2"
BODIES = ("The mechanic says the car needs a new gearbox", "Latency doubled after the upgrade")


@needs_model
def test_the_built_in_model_splits_words_as_its_own_tokenizer_does():
    from tokenizers import Tokenizer  # The model's package brings it.

    model, reference = static_model(PACKAGE), Tokenizer.from_file(str(PACKAGE / TOKENIZER))
    for word in ("database", "kubernetes", "gearbox", "idempotent", "postgresql", "refactoring"):
        assert model._merge(word) == reference.encode(word, add_special_tokens=False).ids


def test_a_model_that_will_not_load_is_reported_and_words_still_work(index, tmp_path):
    index.restart(model=str(tmp_path))
    index.add(*BODIES)
    index.settle()
    assert (index.find("gearbox"), index.search.unembedded(index.reader)) == ([1], 2)
    assert "did not load" in index.models.problem


@pytest.fixture(scope="module")
def minilm():
    pytest.importorskip("onnxruntime")
    from huggingface_hub import snapshot_download

    try:
        return snapshot_download(MINILM, allow_patterns=["tokenizer.json", "onnx/model.onnx"])
    except Exception as error:
        pytest.skip(f"the hub is unavailable: {error}")


@pytest.mark.parametrize("by_name", [True, False])
def test_changing_the_model_embeds_again_and_never_mixes_vectors(index, minilm, by_name):
    index.add(*BODIES)
    index.settle()
    index.restart(model=MINILM if by_name else minilm)
    assert (index.find("automobile repair"), index.search.unembedded(index.reader)) == ([], 2)
    with index.transaction() as db:
        while not index.search.embed(db, index.bodies, 1):
            assert index.search.tidy(db)
    assert index.find("automobile repair") == [1]
    assert "vector" not in index.rank("latency")[0].signals
    index.settle()
    assert index.find("slower response times since updating") == [2]
    assert index.reader.execute("SELECT DISTINCT length(embedding) FROM vector").fetchall() == [
        (384,)
    ]
    index.restart()
    assert index.search.unembedded(index.reader) == (2 if PACKAGE else 0)


@pytest.fixture
def words_only(index, monkeypatch):
    monkeypatch.setattr(Loader, "built_in", lambda _: None)
    index.add(*(f"Unrelated remark number {n} on gardening" for n in range(20)))
    return index


def test_without_a_model_a_text_about_the_query_goes_before_one_that_mentions_it(words_only):
    aside, about = words_only.add(
        "Invoice rounding: see billing, taxes, refunds, coupons, shipping, currency, audits, fees",
        "Invoice rounding: so it is that we do it, and then we do it again, as we did before",
    )
    hits = words_only.rank("invoice rounding policy")
    assert [hit.shard for hit in hits] == [about, aside]
    assert hits[0].signals["vector"] > hits[1].signals["vector"] > 0


def test_without_a_model_a_wordy_question_finds_its_answer_and_another_topic_nothing(words_only):
    (answer,) = words_only.add("Backups run nightly at two")
    assert words_only.find("which kind of thing did we end up using to make backups") == [answer]
    assert words_only.find("which ingress controller does the staging cluster run") == []
