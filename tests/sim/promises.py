"""How a check says that a promise was broken."""


class Broken(AssertionError):
    """A promise that did not hold."""


def expect(holds, promise, *details):
    if not holds:
        raise Broken(promise, *details)
