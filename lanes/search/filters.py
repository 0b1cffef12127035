"""Filters as a mask over all documents, so that they apply before any cut."""

from collections.abc import Sequence

import numpy as np

from lanes.search.columns import Array, View, among, integers
from lanes.search.labels import ORIGIN_FIELDS, lookup
from lanes.search.schema import LISTED, listed
from lanes.search.types import Filters, Tally
from lanes.system.database import Connection, value

_DOMAIN, _NAME = ORIGIN_FIELDS.index("domain"), ORIGIN_FIELDS.index("project")
# An imported row may name a project and no domain. The name then stands in for it.
_OF_PROJECTS = (
    f"coalesce(nullif(origin.key ->> {_DOMAIN}, ''), origin.key ->> {_NAME})"
    f" COLLATE NOCASE IN {LISTED}"
)
# In a thread's key, a comma and the lane follow its name.
_THREADS_NAMED = """(SELECT thread.id FROM json_each(?) CROSS JOIN thread
    ON thread.key > value || ',' AND thread.key < value || '-')"""


def visible(db: Connection, view: View, filters: Filters) -> Array:
    """Return a mask of the documents that pass. An amendment passes only if its shard does."""
    mask: Array = view["committed"] & (view["sensitivity"] <= filters.max_sensitivity)
    if not filters.retracted:
        retracted = view["retracted_time"]
        live = retracted == 0
        mask &= live if filters.as_of is None else live | (retracted > filters.as_of)
    if filters.as_of is not None:
        mask &= view["learned_time"] <= filters.as_of
    if filters.after is not None:
        late = view["event_time"] >= filters.after
        # An event time only ever moves back. The reader checks what it was at `as_of`.
        mask &= late if filters.as_of is None else late | view["recaptured"]
    if filters.before is not None:
        mask &= view["event_time"] < filters.before
    if filters.learned is not None:
        start, end = filters.learned
        mask &= (view["learned_time"] >= start) & (view["learned_time"] < end)
    if filters.lanes is not None:
        mask &= among(view["lane"], np.array(filters.lanes, np.int64))
    if filters.shards is not None:
        mask &= among(view["shard"], np.array(filters.shards, np.int64))
    if filters.sessionless:
        mask &= view["thread"] == 0
    for column, source, parameters in _label_queries(filters):
        (numbers,) = db.execute(f"SELECT group_concat(id) FROM {source}", parameters).fetchone()
        mask &= among(view[column], integers(numbers))
    if filters.other_than:
        query = f"SELECT group_concat(id) FROM {_THREADS_NAMED}"
        mask &= ~among(view["thread"], integers(value(db, query, _key_starts(filters.other_than))))
    amendments = view.amendments()
    mask[amendments] &= mask.take(view["shard"][amendments], mode="clip")
    return mask


def _label_queries(filters: Filters) -> list[tuple[str, str, list[str]]]:
    queries = [
        ("heading", "(SELECT heading AS id FROM tag WHERE name = ?)", [tag]) for tag in filters.tags
    ]
    if filters.thread:
        queries.append(("thread", _THREADS_NAMED, [_key_starts([filters.thread])]))
    if filters.threads is not None:
        queries.append(("thread", _THREADS_NAMED, [_key_starts(filters.threads)]))
    aliases = {"domain": filters.domain_aliases, "project": filters.project_aliases}
    tests, values = [], []
    for field in ORIGIN_FIELDS:
        if given := getattr(filters, field):
            test = f"? COLLATE NOCASE IN ({_origin_values(field)})"
            values.append(given)
            if aliases.get(field):
                test = f"({test} OR {_OF_PROJECTS})"
                values.append(listed(aliases[field]))
            tests.append(test)
    if tests:
        queries.append(("origin", f"origin WHERE {' AND '.join(tests)}", values))
    return queries


def _key_starts(threads: Sequence[str]) -> str:
    return listed([listed([thread]).removesuffix("]") for thread in threads])


def _origin_values(field: str) -> str:
    fields = ("project", "domain") if field == "project" else (field,)
    return ", ".join(f"key ->> {ORIGIN_FIELDS.index(name)}" for name in fields)


def in_domain(db: Connection, view: View, shards: Array, domains: str | Sequence[str]) -> Array:
    query = f"SELECT group_concat(id) FROM origin WHERE {_OF_PROJECTS}"
    wanted = listed([domains] if isinstance(domains, str) else domains)
    return among(view["origin"][shards], integers(db.execute(query, (wanted,)).fetchone()[0]))


def tally_projects(db: Connection, view: View, shards: Array) -> list[Tally]:
    """Count these shards by project. One project may have several tallies."""
    origins = view["origin"][shards]
    totals = np.bincount(origins)
    latest = np.zeros(len(totals), np.int64)
    np.maximum.at(latest, origins, view["learned_time"][shards])
    return [
        Tally(origin[_DOMAIN], origin[_NAME], int(totals[number]), int(latest[number]))
        for number, origin in lookup(db, "origin", np.flatnonzero(totals).tolist()).items()
        if origin[_DOMAIN] or origin[_NAME]
    ]
