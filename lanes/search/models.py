"""The embedding model in use: the built-in one, another that loads in the background, or none."""

import logging
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np

from lanes.search import model_files
from lanes.search.columns import Array
from lanes.search.english import VAGUE_WORDS
from lanes.search.static_model import StaticModel, static_model

log = logging.getLogger(__name__)

VAGUE_SALIENCE = 0.4


class Model(Protocol):
    tag: int  # The tag is stored with each vector, so that two models' vectors are never compared.
    fast: bool  # A fast model can embed candidates while a query waits.

    def embed(self, texts: Sequence[str]) -> Array: ...


class Loader:
    """Loads the model when it is first asked for.

    A named model loads on a thread: its download may take minutes, and neither a write nor a
    recall should wait for that. `kept` is the folder for the built-in model's files, in an install
    that lacks their package. They may arrive there at any time.
    """

    def __init__(self, name: str = "", kept: Path | None = None) -> None:
        self.problem = ""
        self._name, self._kept = name, kept
        self._built_in: StaticModel | None = None
        self._loaded: Model | None = None
        self._thread = threading.Thread(target=self._load, name="model", daemon=True)
        self._starting = threading.Lock()

    @property
    def has_built_in(self) -> bool:
        return model_files.locate(self._kept) is not None

    @property
    def is_words_only(self) -> bool:
        """Whether there is no model to wait for, so that no document is behind for lack of one."""
        return not self._name and not self.has_built_in

    def built_in(self) -> StaticModel | None:
        if self._built_in is None and (folder := model_files.locate(self._kept)):
            try:
                self._built_in = static_model(folder)
            except OSError:  # Its files have gone since they were found.
                model_files.locate.cache_clear()
        return self._built_in

    def add_built_in(self, wheel: Path) -> None:
        assert self._kept
        model_files.unpack(wheel, self._kept)

    def salience(self, words: Sequence[str]) -> Array:
        """Return how much each word says, from 0 to 1."""
        if built_in := self.built_in():
            return built_in.salience(words)
        return np.array([VAGUE_SALIENCE if word in VAGUE_WORDS else 1.0 for word in words])

    def rest(self) -> None:
        if self._built_in:
            self._built_in.rest()

    def model(self) -> Model | None:
        """Return the model, or None if it is absent, is still loading or has failed to load."""
        if not self._name:
            return self.built_in()
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        return self._loaded

    def is_loading(self, patience: float) -> bool:
        """Return whether the model is still loading after up to `patience` more seconds."""
        if self._thread.is_alive():
            self._thread.join(patience)
        return self._thread.is_alive()

    def _load(self) -> None:
        try:
            from lanes.search.onnx_model import OnnxModel

            self._loaded = OnnxModel(self._name)
        except ImportError:
            self._fail("install the extra memlane[onnx], then restart the node")
        except Exception as error:
            # The hub, the tokenizer and the runtime each raise errors of their own.
            self._fail(f"{error}".partition("\n")[0])

    def _fail(self, reason: str) -> None:
        self.problem = f"recall is by words alone, as model {self._name} did not load: {reason}"
        log.warning("%s", self.problem)
