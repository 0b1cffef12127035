"""What a name such as DB_PASSWORD or nextPageToken says about the value it is given."""

import re
from enum import IntEnum
from functools import lru_cache

from lanes.intake.redaction.languages import FOREIGN_PASSWORD
from lanes.intake.redaction.rule import Lazy, words


class Hint(IntEnum):
    """The stronger the hint, the plainer a value may be and still count as a secret."""

    NONE = 0
    FAINT = 1  # `key`: as often an identifier, so digests and UUIDs stay
    RANDOM = 2  # `STRIPE_KEY`: any long random value
    TOKEN = 3  # `api_key`: the value is usually generated
    SECRET = 4  # `JWT_SECRET`: a token, or one word that a person chose
    PASSWORD = 5  # `password`: a person chose the value, so it may be short and readable


_WORD = Lazy(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\x00-\x7f]+")

_OWNERS = (
    "db|pg|my|mysql|redis|user|admin|root|bind|smtp|imap|mail|ftp|ssh|proxy|wifi|auth|app|vnc|ldap"
    "|mqtt"
)
_PASSWORD = Lazy(
    rf"[a-z]*pass(?:word|wd|phrase|code)|(?:{_OWNERS}|store|key|require|new)(?:pass|pwd?)"
    r"|pwd?|pswd|psw|psk|mnemonic|masterauth"
)
_OWNER = Lazy(_OWNERS)
_TOKEN = Lazy(r"[a-z]*(?:token|secret)|(?:api|access|secret|private|auth|app|license)key")
_RANDOM = words(
    "auth authorization bearer credential credentials creds pat pepper salt jwt hmac cookie "
    "tokens secrets passwords apikeys"
)
# Two words that name a credential, though the last alone does not.
PAIRS = (
    *("access code", "recovery code", "backup code", "secret id", "totp seed", "mfa seed"),
    *("otp seed", "wallet pk", "deployer pk", "sonar login", "honeycomb team", "art api"),
)
_SECRET_KEYS = words(
    "api secret private priv access auth authentication signing sign encryption encrypt decryption "
    "crypto master license licence account client app application shared preshared subscription "
    "admin service role hmac aes jwt consumer developer deploy webhook recovery unseal fernet "
    "write ingest integration routing functions security activation root storage cipher stream "
    "validation isakmp"
)
_PLAIN_TOKENS = words(
    "public page next prev previous continuation cursor pagination sync resume cancel cancellation "
    "fencing change delta lock idempotency idempotence dedup dedupe request key"
)
_PLAIN_KEYS = _PLAIN_TOKENS | words(
    "pub publishable cache primary foreign partition sort row range hash object deduplication "
    "unique lookup index shard group map dict message host site gpg pgp kms ssh issue project "
    "translation bucket file entity record trace correlation commit build blob query item node "
    "peer verify etag socket s"
)
# These words may follow "key" or "password" in a name without changing what the name means.
_SAME = words(
    "value val material base data string str text plain plaintext raw hex b bytes encoded old new "
    "prod production staging dev test live local default confirm confirmation current header"
)
# These words make it the name of something else, as in `password_file`.
_ABOUT = words(
    "id ids name names file path dir url uri endpoint arn ref hash hashed digest sha md checksum "
    "fingerprint thumbprint type kind version address addr uuid guid prefix pattern regex chars "
    "charset alphabet characters public pub commit rev revision etag sid mint contract salt "
    "py js ts tsx go rs rb java json yaml yml txt pem accessor identifier image tenant nonce "
    "uid txid"
)


def words_of(text: str) -> set[str]:
    return set(map(str.lower, _WORD.re.findall(text)))


def names_something_else(label: str) -> bool:
    """Whether the words before a value call it an id, a digest or the like."""
    parts = words_of(label)
    return not (_ABOUT.isdisjoint(parts) and _PLAIN_KEYS.isdisjoint(parts - {"key", "s"}))


@lru_cache(maxsize=4096)
def hint_of(name: str) -> Hint:
    if name.lower() in FOREIGN_PASSWORD:  # splitting it into words would break at an accent
        return Hint.PASSWORD
    parts = [part.lower() for part in _WORD.re.findall(name)]
    is_constant = name.isupper() and re.search("[A-Z0-9]_[A-Z]", name) is not None
    for at in reversed(range(len(parts))):
        hint = _hint(parts[at], parts[at - 1] if at else "", is_constant)
        if hint is None:
            continue
        rest = parts[at + 1 :]
        if _SAME.issuperset(rest):
            return hint
        if _ABOUT.isdisjoint(rest) and hint >= Hint.TOKEN:
            return Hint.RANDOM
        break
    return Hint.NONE


def _hint(word: str, before: str, is_constant: bool) -> Hint | None:
    if word in FOREIGN_PASSWORD or _PASSWORD.re.fullmatch(word):
        return Hint.NONE if before in ("hashed", "hash") else Hint.PASSWORD
    if word == "pass":
        return Hint.PASSWORD if is_constant or _OWNER.re.fullmatch(before) else Hint.TOKEN
    if word == "phrase" and before in ("seed", "recovery", "pass", "secret"):
        return Hint.PASSWORD
    if f"{before} {word.removesuffix('s')}" in PAIRS:
        return Hint.RANDOM
    if word in ("key", "keys"):
        if before in _SECRET_KEYS:
            return Hint.TOKEN if word == "key" else Hint.RANDOM
        if before in _PLAIN_KEYS:
            return Hint.NONE
        return Hint.RANDOM if is_constant else Hint.FAINT
    if word == "secret" and is_constant:
        return Hint.SECRET
    if _TOKEN.re.fullmatch(word):
        return Hint.NONE if word == "token" and before in _PLAIN_TOKENS else Hint.TOKEN
    return Hint.RANDOM if word in _RANDOM else None
