"""Past work that bears on a prompt."""

from msgspec import structs

from lanes.index import prose
from lanes.index.reader import Reader
from lanes.index.recalling import Found, recall
from lanes.index.views import Showing
from lanes.search.types import Query
from protocol.entries import Sensitivity


def bearing_on(reader: Reader, query: Query) -> list[Found]:
    if prose.is_chatter(query.text):
        return []
    found = recall(reader, structs.replace(query, limit=4), Showing(Sensitivity.NORMAL, 400))
    return found.hits if found.closeness > 0.45 else []
