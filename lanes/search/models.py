"""The embedding model in use: the built-in one, or another that loads in the background."""

import logging
import threading
from collections.abc import Sequence
from typing import Protocol

from lanes.search.columns import Array
from lanes.search.static_model import static_model

log = logging.getLogger(__name__)


class Model(Protocol):
    tag: int  # The tag is stored with each vector, so that two models' vectors are never compared.
    fast: bool  # A fast model can embed candidates while a query waits.

    def embed(self, texts: Sequence[str]) -> Array: ...


class Loader:
    """Loads the model when it is first asked for.

    A named model loads on a thread: its download may take minutes, and neither a write nor a
    recall should wait for that.
    """

    def __init__(self, name: str) -> None:
        self.problem = ""
        self._name = name
        self._loaded: Model | None = None
        self._thread = threading.Thread(target=self._load, name="model", daemon=True)
        self._starting = threading.Lock()

    def model(self) -> Model | None:
        """Return the model, or None if it is still loading or has failed to load."""
        if not self._name:
            return static_model()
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
