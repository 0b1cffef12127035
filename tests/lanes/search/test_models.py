import pytest

from lanes.search.model_files import TOKENIZER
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
