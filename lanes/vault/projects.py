"""The verbs on projects."""

from lanes.storage import Storage


class Projects:
    def __init__(self, storage: Storage) -> None:
        self._storage = storage
