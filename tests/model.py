"""For tests that depend on whether the built-in embedding model is installed."""

import pytest

from lanes.search.model_files import locate

PACKAGE = locate(None)
needs_model = pytest.mark.skipif(not PACKAGE, reason="wordllama has no wheel for this system")


def hiding_the_model(folder):
    """Return the variables under which a node finds a wordllama that has no data files."""
    (folder / "hidden/wordllama").mkdir(parents=True, exist_ok=True)
    (folder / "hidden/wordllama/__init__.py").touch()
    return {"PYTHONPATH": str(folder / "hidden")}
