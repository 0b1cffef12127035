"""Zstandard, which the standard library has only from Python 3.14."""

import sys

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd


def compressed(data: bytes) -> bytes:
    return zstd.compress(data, 1)


def decompressed(data: bytes) -> bytes:
    return zstd.ZstdDecompressor().decompress(data)  # zstd.decompress is slow for short data.
