"""The built-in model's two data files: where they are, and taking them from their maker's release.

They come with the `wordllama` package where that has a wheel. Elsewhere they are kept in a folder
of the home, under the names that they have in the package.
"""

import zipfile
import zlib
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from lanes.system.files import write_private
from protocol.errors import InvalidInput, MemlaneError

TOKENIZER = "tokenizers/l2_supercat_tokenizer_config.json"
WEIGHTS = "weights/l2_supercat_256.safetensors"
# Stored vectors are made from exactly these files, so no others may take their place.
SHA256 = {
    TOKENIZER: "93248f2a9ec36c7b35f700a033d5f36228aae48db61aee31007fa49062cdeb68",
    WEIGHTS: "64b47a2dc493cb8e85944076601189739852d7b64e0e1eedcb1937a251cd9fd5",
}
LARGEST = 20 << 20  # Neither file has this many bytes, so no more is read of one.


@cache
def locate(kept: Path | None) -> Path | None:
    """Return the folder that has both files: the package's, or else `kept` if they are whole."""
    package = find_spec("wordllama")
    if package and package.origin:
        folder = Path(package.origin).parent
        if all((folder / name).is_file() for name in SHA256):
            return folder
    try:
        return kept if kept and all(_is_right(n, (kept / n).read_bytes()) for n in SHA256) else None
    except OSError:
        return None


def unpack(wheel: Path, kept: Path) -> None:
    """Copy the files out of a wheel that was built for any system. Nothing else of it is read."""
    files = {}
    try:
        with zipfile.ZipFile(wheel) as archive:
            for name in SHA256:
                with archive.open(f"wordllama/{name}") as file:
                    files[name] = file.read(LARGEST)
    except OSError as error:
        raise InvalidInput(f"cannot read {wheel}: {error.strerror or error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, RuntimeError) as error:
        raise InvalidInput(f"{wheel.name} is not a whole wheel of wordllama 0.4") from error
    for name, data in files.items():
        if not _is_right(name, data):
            raise InvalidInput(
                f"{wheel.name} was not used, because its {name} does not have the expected SHA-256"
            )
    for name, data in files.items():
        try:
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise MemlaneError(f"cannot write in {kept}: {error.strerror}") from error
        write_private(kept / name, data)
    locate.cache_clear()


def _is_right(name: str, data: bytes) -> bool:
    if name == TOKENIZER:
        data = data.replace(b"\r\n", b"\n")  # The wheels for Windows have its line ends.
    return sha256(data).hexdigest() == SHA256[name]
