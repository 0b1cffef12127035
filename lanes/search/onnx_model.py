"""A sentence model in ONNX form, from a folder or the Hugging Face hub. Needs the `onnx` extra."""

from collections.abc import Sequence
from pathlib import Path
from zlib import crc32

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

from lanes.search.columns import Array

GRAPHS = ("onnx/model.onnx", "model.onnx")
TOKENIZER = "tokenizer.json"
# Only this many tokens are embedded: time grows with their square, and a write may be waiting.
TOKENS = 128
CHARACTERS = 8 * TOKENS


class OnnxModel:
    fast = False

    def __init__(self, name: str) -> None:
        folder = Path(name).expanduser()
        if not folder.is_dir():
            folder = _from_hub(name)
        graph = _graph_in(folder)
        if not graph or not (folder / TOKENIZER).is_file():
            raise FileNotFoundError(f"it needs {TOKENIZER}, and {' or '.join(GRAPHS)}")
        self.tag = 0
        with graph.open("rb") as file:
            while block := file.read(1 << 20):
                self.tag = crc32(block, self.tag)
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(TOKENS)
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(str(graph), options, ["CPUExecutionProvider"])
        self.embed(["A graph that cannot run should fail now, not in a query."])

    def embed(self, texts: Sequence[str]) -> Array:
        return np.stack([self._mean_of_tokens(text) for text in texts])

    def _mean_of_tokens(self, text: str) -> Array:
        encodable = text[:CHARACTERS].encode(errors="replace").decode()
        ids = np.array([self._tokenizer.encode(encodable).ids], np.int64)
        known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": ids * 0}
        inputs = {wanted.name: known[wanted.name] for wanted in self._session.get_inputs()}
        output = self._session.run(None, inputs)[0]
        mean: Array = output.reshape(-1, output.shape[-1]).mean(axis=0)
        return mean * bool(text.strip())


def _graph_in(folder: Path) -> Path | None:
    return next((folder / name for name in GRAPHS if (folder / name).is_file()), None)


def _from_hub(name: str) -> Path:
    """The hub is asked only for a model that is not yet in its cache."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    cached = try_to_load_from_cache(name, TOKENIZER)
    if isinstance(cached, str) and _graph_in(Path(cached).parent):
        return Path(cached).parent
    return Path(snapshot_download(name, allow_patterns=[TOKENIZER, *GRAPHS]))
