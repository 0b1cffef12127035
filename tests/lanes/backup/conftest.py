from tests.lanes.vaults import vault

__all__ = ["vault"]
