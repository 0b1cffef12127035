"""Builds texts from templates, so that the repository holds no token.

`<alphabet:length>` becomes random characters, and «» enclose what must be removed.
In the template files, ⏎ ␍ ⇥ and ␛ stand for newline, return, tab and escape.
"""

import base64
import random
import re
import string
import uuid
from pathlib import Path

ALNUM = string.ascii_letters + string.digits
ALPHABETS = {
    "x": "x",
    "digit": string.digits,
    "hex": string.digits + "abcdef",
    "lower": string.ascii_lowercase + string.digits,
    "upper": string.ascii_uppercase + "234567",
    "alnum": ALNUM,
    "word": ALNUM,
    "url": ALNUM + "-_",
    "dotted": ALNUM + "-_",
    "base64": ALNUM + "+/",
}


def _templates(name):
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()[1:]
    return [line.translate(str.maketrans("⏎␍⇥␛", "\n\r\t\x1b")) for line in lines]


SETTINGS = _templates("settings.txt")
LOOK_ALIKES = _templates("look_alikes.txt")


def _draw(rng, kind, size):
    if kind in ("begin", "end"):
        return f"-----{kind.upper()} PRIVATE KEY-----"
    if kind == "uuid":
        return str(uuid.UUID(bytes=rng.randbytes(16), version=4))
    if kind == "bytes":
        return base64.b64encode(rng.randbytes(size)).decode()
    if kind == "syllables":
        return "".join(rng.choice("bdklmnrst") + rng.choice("aeiou") for _ in range(size))
    if kind == "password":
        return rng.choice(string.ascii_letters) + _draw(rng, "alnum", size - 2) + rng.choice("2379")
    return "".join(rng.choices(ALPHABETS[kind], k=size))


def build(template, seed):
    """The text, its secrets, and the stretches around them."""
    rng = random.Random(f"{seed} {template}")
    filled = re.sub(r"<([a-z0-9]+):(\d+)>", lambda m: _draw(rng, m[1], int(m[2])), template)
    pieces = re.split("[«»]", filled)
    return "".join(pieces), pieces[1::2], pieces[0::2]


def survives(secret, redacted, around=()):
    """Whether any six characters in a row are left of the secret, other than by coincidence."""
    left = re.sub(r"\[redacted:[a-z0-9-]+\]", "\0", redacted)
    pieces = (secret[at : at + 6] for at in range(max(1, len(secret) - 5)))
    return any(piece in left and not any(piece in text for text in around) for piece in pieces)
