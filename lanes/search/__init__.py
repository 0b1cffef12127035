"""The search index: what is stored about each document, and how a query ranks them."""

from lanes.search.schema import VERSION
from lanes.search.search import Search
from lanes.search.types import StaleIndex

__all__ = ["VERSION", "Search", "StaleIndex"]
