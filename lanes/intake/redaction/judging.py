"""Whether a value is a secret, or a placeholder, a reference, code or an ordinary word."""

from enum import IntEnum

from lanes.intake.redaction.languages import FOREIGN_PASSWORD, INTERFACE_TEXT, OTHER_LETTERS
from lanes.intake.redaction.names import Hint, words_of
from lanes.intake.redaction.randomness import has_words, is_random, wordiness
from lanes.intake.redaction.rule import Lazy, words


class Place(IntEnum):
    """Where a candidate stands, which says how likely it is to be a literal value."""

    PROSE = 0  # in a sentence, where it may be any word
    CODE = 1  # in code, where it may be a variable or an expression
    LITERAL = 2  # in quotes or in a setting, where it can only be a value


JUDGED_CHARS = 96  # a longer value is judged by this many of its first characters

# A value that holds a template, an ellipsis or a regular expression only stands in for a secret.
_HOLDS_STAND_IN = Lazy(
    r"\[redacted:|\$[{(]|\{\{|#\{|<%|\.\.\.|…|\*\*\*|•••|xxxxx|XXXXX|EXAMPLE|%\(|%s\W*%s"
    r"|\{[\w.]*\}|a-z|A-Z[\]a0]|0-9\]|\\[dws][+*{]|required\||^%[.\d]*[sd]\W"
)
_IS_STAND_IN = Lazy(
    # Variables and brackets.
    r"\$(?:env:)?[A-Z_][A-Z0-9_]*$|\$\d+$|%\w+%|<.*>$|\[.*\]$|\{.*\}$|\(.*\)$|<[a-z_-]+$"
    # Places where the secret is kept, and flags.
    r"|(?:vault|env|file|ssm|keyring|arn):|ENC[\[(]"
    r"|[a-z][a-z0-9+]{1,15}://|\.{1,2}/|~/|[A-Z]:[\\/]|--?[a-z][a-z-]*$"
    # Digests and public keys.
    r"|\$(?:2[aby]|argon2\w+)\$|pbkdf2\w*[$:]|(?i:sha)\d+[:-]|pk_(?:live|test)_|MIIBIjAN"
    # Dates, versions, addresses and files.
    r"|\d{4}-\d\d-\d\d|[v^~]?\d+\.\d+(?:\.\d|$)|[\w.+-]+@[a-z0-9-]+\.[a-z.]{2,}$"
    r"|.*\.(?:csv|json|txt|png|jpe?g|pdf|zip|7z|tar|gz|pem|key|ya?ml|html|[jt]sx?|py|log)$"
)
# These are references only when they are made of words.
_REFERENCE = Lazy(
    r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+$|[$@:*&!/\\]+[A-Za-z_][\w./:>\\-]*$|[\w@.-]+(?:/[\w.-]+)+/?$"
)
_DOTTED = Lazy(r"[\w-]+(?:\.[A-Za-z_][\w-]*)+(?::\d+)*$")
_EXPRESSION = Lazy(r"[!&*$@-]*([A-Za-z_][\w.?!]*+)(?:[(\[<{]|::|->)")
_VARIABLE = Lazy(r"[A-Za-z_]+\d?[A-Za-z_]*[!?]?|[A-Za-z0-9]*(?:_[A-Za-z0-9]*)+(?:,\w+)*")
_TERM = Lazy(
    r"(?i)(?:sha|md|base|utf|latin|aes|rsa|hs|rs|es|ed|ecdsa|argon|pbkdf|oauth|ntlm|scram|hmac"
    r"|socksv?"
    r"|chacha|x|u?int|[iuf]|bytes?|varchar|rfc|iso|nist|cve|cwe|tls|wpa|pkcs#?|ipv|python|win|v)"
    r"(?:-[a-z-]{0,8})?\d+(?:[a-z]{1,3}\d*)?(?:[-_/.+]\w+)*"
    r"|\d+[+-]?[a-z-]+|0x[0-9a-f]{1,8}|[\w./-]+:v?\d[\d.]*(?:-\w+)?"
)
# People build passwords such as Brioche_2031. Variables are in lower case, with shorter numbers.
_WORD_AND_NUMBER = Lazy(
    r"(?:(?:[A-Z][a-z]{2,}_?)+(?:[a-z]+_)*\d{2,}|[A-Za-z]{4,}_(?:[a-z]+_)?\d{3,}|\d{2,}_[A-Z][a-z]{2,})"
    r"[A-Za-z]?[_!?]*"
)
_FOREIGN_WORD_AND_NUMBER = Lazy(r"(?u:[^\W\d_]){2,16}[_-]?[0-9]{3,}[!?#$*@]*")
_OTHER_SCRIPT = Lazy(f"[{OTHER_LETTERS}]")
# In a sentence, only a number at the end sets a Chinese or Japanese password apart from words.
_ENDS_IN_NUMBER = Lazy(r"[^,(:]{2,16}?[0-9０-９]{3,}[!#$*@]*(?:です)?")
_JOINED_WORDS = Lazy(r"[a-z]{3,9}(?:-[a-z]{3,9}){3,7}")
# A form's label in another language is words alone, so this sets a password apart from one.
_JOINED_BY_SYMBOL = Lazy(r"(?u:\w)[-+._=~]+(?u:\w)")
_MIXED = Lazy(r"(?=[^A-Za-z]*+.)(?:\D*+\d|.*[!@#$%^&*](?<=\w.)[!@#$%^&*]*\w)")
_MACHINE_MADE = Lazy(r"[\w+/=.~:|%!@#$^&*-]+")
_IDENTIFIER = Lazy(r"(?i)(?:[a-z]+[-_:/.])*[0-9a-f-]+|[0-9A-Z]{26}|(?:[a-z]{2,8}_)+01\w+|.*:.*")
_FILLER = Lazy(r"(?i:x{8})|0{12}|EXAMPLE|1234567890[aA][bB]|(?i:abcdefghij)")

_PLACEHOLDER = words(
    "your yours example placeholder changeme change changeit dummy redacted here todo tbd fake "
    "sample insert replace enter paste removed hidden masked xxx xxxx"
)
CREDENTIAL = FOREIGN_PASSWORD | words(
    "password passwords passwd pass pwd pw passphrase secret secrets token tokens key keys apikey "
    "credential credentials creds auth mypassword mysecret mypass mytoken yourpassword newpassword "
    "psk bearer authorization"
)
# These words follow "password:" in schemas, forms, logs and sentences, and are not passwords.
_ORDINARY = words(
    "none null nil true false yes no on off undefined empty unset blank string str bytes text int "
    "integer number bool boolean char varchar any object optional required default value values "
    "test testing foo bar baz foobar abc xyz invalid incorrect wrong missing expired unknown error "
    "failed denied valid correct enabled disabled prompt ask auto random generated hashed hash "
    "encrypted plaintext plain input stdin env file user username name email login field label "
    "strong weak reset forgot forgotten changed unchanged updated always never same something "
    "whatever include omit sensitive secure private public present provided important unused "
    "flag option argument parameter instead requerida obligatoria incorrecta incorreta requis "
    "obligatoire erforderlich falsch verplicht wymagane"
)
_GRAMMAR = words(
    "a an the is are was be to of for in on at and or not no must should can with this that it "
    "if you please from by as too least"
)


def is_secret(value: str, hint: Hint, place: Place) -> bool:
    if len(value) < (4 if hint is Hint.PASSWORD else 8):
        return False
    if hint <= Hint.RANDOM and (len(value) < 16 or value.isdigit()):
        return False
    value = value[:JUDGED_CHARS]
    if _IS_STAND_IN.re.match(value) or _HOLDS_STAND_IN.re.search(value):
        return False
    if " " in value:
        return _is_passphrase(value) if hint is Hint.PASSWORD else _is_salt(value, place)
    if (
        hint is Hint.PASSWORD
        and not value.isascii()
        and _FOREIGN_WORD_AND_NUMBER.re.fullmatch(value)
    ):
        return True
    if hint >= Hint.SECRET and not value.isascii() and _is_foreign_text(value, place):
        is_value = place is Place.LITERAL or _ENDS_IN_NUMBER.re.fullmatch(value)
        return bool(is_value) and not INTERFACE_TEXT.re.search(value.removesuffix("です"))
    if hint is Hint.PASSWORD and "_" in value and _is_word_and_number(value):
        return True
    if _is_code(value, place):
        return False
    if _could_be_generated(value, hint, place) and _looks_generated(value, place):
        return hint > Hint.FAINT or _is_opaque(value)
    return hint >= Hint.TOKEN and _could_be_human_chosen(value, hint, place)


def is_sample(token: str) -> bool:
    """Whether this is what documentation writes in a token's place."""
    if len(set(token)) < 5 or _FILLER.re.search(token):
        return True
    is_phrase = "-" in token or "_" in token or token.islower() or len(token) >= 24
    return is_phrase and wordiness(token) > 0.62


def _is_foreign_text(value: str, place: Place) -> bool:
    """Whether the tests that rely on English spelling cannot judge this non-ASCII value."""
    return bool(_OTHER_SCRIPT.re.search(value)) or (place is Place.LITERAL and value.isalpha())


def _is_word_and_number(value: str) -> bool:
    if not _WORD_AND_NUMBER.re.fullmatch(value) or _TERM.re.fullmatch(
        value.replace("_", "", 1).lstrip("0123456789")
    ):
        return False
    parts = words_of(value)
    names_a_variable = not value.istitle() and (parts & CREDENTIAL or parts <= _ORDINARY)
    return not (names_a_variable or parts & _PLACEHOLDER)


def _is_code(value: str, place: Place) -> bool:
    """Whether this names a variable, a path or a call."""
    if place < Place.LITERAL and (call := _EXPRESSION.re.match(value)):
        callee = call[1]
        if len(callee) < 3 or "." in callee or call.end() == len(value) or "::" in call[0]:
            return True
        if wordiness(callee) >= 0.5:
            return True
    if _DOTTED.re.match(value):
        if place is Place.LITERAL and value[-1].isdigit() and not words_of(value) & CREDENTIAL:
            return False
    elif not _REFERENCE.re.match(value):
        return False
    return len(value) < 10 or not is_random(value) or has_words(value) or _has_short_runs(value)


def _has_short_runs(value: str) -> bool:
    return max(map(len, value.replace("_", ".").replace("-", ".").split("."))) < 8


def _could_be_generated(value: str, hint: Hint, place: Place) -> bool:
    """Whether the value has the length and characters of a generated secret, not an acronym's."""
    if hint is Hint.PASSWORD and place is Place.LITERAL:
        return not words_of(value) & CREDENTIAL or not _has_short_runs(value)
    any_symbol = hint is Hint.PASSWORD or (hint >= Hint.TOKEN and place is Place.LITERAL)
    if not (any_symbol or _MACHINE_MADE.re.fullmatch(value)):
        return False
    if _has_short_runs(value):
        # Licence keys and recovery codes are written in short groups.
        return len(value) >= 19 and any(map(str.isdigit, value)) and not has_words(value)
    sure = hint is Hint.PASSWORD or (hint >= Hint.TOKEN and place > Place.PROSE)
    is_snake_case = "_" in value and value.replace("_", "").isalpha() and len(value) < 28
    return len(value) >= (12 if sure else 16) and not (is_snake_case and has_words(value))


def _looks_generated(value: str, place: Place) -> bool:
    if is_random(value):
        return True
    # Chance makes one short key in a hundred half pronounceable.
    could_be_name = place < Place.LITERAL and value.isalpha()
    if len(value) < 14 or not value.isalnum() or could_be_name or len(set(value)) < 8:
        return False
    return wordiness(value) < 0.7 and not has_words(value)


def _is_opaque(value: str) -> bool:
    return len(value) >= 20 and not value.islower() and not _IDENTIFIER.re.fullmatch(value)


def _could_be_human_chosen(value: str, hint: Hint, place: Place) -> bool:
    """Whether a short or wordy value is one that a person would pick."""
    if value.isdigit():
        shortest = 4 if place is Place.LITERAL else 6
        return hint is Hint.PASSWORD and len(value) >= shortest and len(set(value)) > 2
    plain = not _MIXED.re.match(value)
    if plain and place < Place.LITERAL:
        is_joined = hint is Hint.PASSWORD and _JOINED_WORDS.re.fullmatch(value)
        return bool(is_joined) and not words_of(value) & (
            _GRAMMAR | _ORDINARY | CREDENTIAL | _PLACEHOLDER
        )
    parts = words_of(value)
    if not parts or parts & _PLACEHOLDER or len(set(value)) < 3 or _TERM.re.fullmatch(value):
        return False
    if place < Place.LITERAL and "=" in value.rstrip("="):
        return False
    generic = parts & CREDENTIAL or parts <= _ORDINARY
    if hint < Hint.PASSWORD:
        if generic or place is Place.PROSE or not _MACHINE_MADE.re.fullmatch(value):
            return False
        if plain:
            return hint is Hint.SECRET and value.isalpha()
        return place is Place.LITERAL or not _VARIABLE.re.fullmatch(value)
    if place is Place.LITERAL:
        is_label = not value.isascii() and (
            not _JOINED_BY_SYMBOL.re.search(value) or INTERFACE_TEXT.re.search(value)
        )
        return not plain or not (generic or is_label)
    if len(value) < 6:
        return False
    return not (_VARIABLE.re.fullmatch(value) and (generic or "_" in value))


def _is_salt(value: str, place: Place) -> bool:
    """Whether the value is random over all of ASCII, spaces included, like WordPress's salts."""
    is_long = place is Place.LITERAL and len(value) >= 32 and value.count(" ") <= 4
    return is_long and value.isascii() and wordiness(value) < 0.35


def _is_passphrase(value: str) -> bool:
    """Several words in quotes are a passphrase unless they read as a label or a message."""
    parts = words_of(value)
    if not (value.isascii() and parts) or value[-1] in ".:?" or set(value) & set("=(){}<>|/\\"):
        return False
    generic = len(parts & (_GRAMMAR | _ORDINARY)) + 2 * len(parts & (CREDENTIAL | _PLACEHOLDER))
    return generic == 0 or (value.islower() and len(parts) >= 4 * generic)
