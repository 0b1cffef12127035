"""Splits a shell script into its simple commands, well enough to tell what each one runs.

`shlex` knows neither here-documents nor substitutions, and refuses the unbalanced quotes that
scripts for other shells have. Nothing here is ever executed.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

_DEPTH = 8
_OPENS_DOCUMENT = re.compile(r"""(?<!<)<<-?[ \t]*\\?(['"]?)([A-Za-z_][\w.-]*)\1""")
_DOCUMENT = re.compile(r"<<\0(\d+)\0")
_TOKEN = re.compile(
    r"""(?P<document><<\0\d+\0)
    |(?P<redirect>\d?>&[\d-]|(?:&|\d)?>>?\|?|<<<|<(?!\())
    |(?P<operator>\|\||\|&?|&&?|[;\n`)]|[$<]?\()
    |\#[^\n]*
    |(?P<word>(?:[^\s|&;()<>`'"\\$]++|\$(?!\()|\\.|'[^']*+'|"(?:[^"\\]++|\\.)*+")++)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]++|\\.)*+)"|\\([ '"$`])""", re.DOTALL)
_ESCAPED = re.compile(r"""\\(["\\$`])""")
_SUBSTITUTION = re.compile(r"(?<!\\)(?:\$\(|`)")
_ASSIGNMENT = re.compile(r"\w+=")
_KEYWORDS = frozenset(("if", "then", "elif", "else", "do", "while", "until", "!", "{", "}"))


class Command(Struct, gc=False):
    words: list[str]  # without quotes, keywords and leading assignments
    documents: list[str]  # the here-documents that it is given
    piped: bool = False  # its input is the output of the command before it
    reads_file: bool = False  # its input is redirected from a file
    writes_to: str = ""  # the file that its output is redirected to


class TooDeep(ValueError):
    """Substitutions are nested further than any real script nests them."""


def commands(script: str) -> list[Command]:
    """Return every simple command, those in subshells and substitutions too."""
    documents: list[str] = []
    script = script.replace("\0", "")
    if "<<" in script:
        script = _set_documents_aside(script, documents)
    found = _commands(script.replace("\\\n", " "), documents, 0)
    return [command for command in found if command.words or command.reads_file]


@lru_cache(maxsize=1024)
def program(word: str) -> str:
    return word.rpartition("/")[2].rpartition("\\")[2].lower().removesuffix(".exe")


def _set_documents_aside(script: str, documents: list[str]) -> str:
    """Put a number in place of each here-document, whose text follows no rules of quoting."""
    kept, lines = [], iter(script.split("\n"))
    ends = {line.strip() for line in script.split("\n")}

    def take(opening: re.Match[str]) -> str:
        if opening[2] not in ends:
            return opening[0]
        body = []
        for line in lines:
            if line.strip() == opening[2]:
                break
            body.append(line)
        documents.append("\n".join(body))
        return f"<<\0{len(documents) - 1}\0"

    for line in lines:
        kept.append(_OPENS_DOCUMENT.sub(take, line))
    return "\n".join(kept)


def _commands(script: str, documents: list[str], depth: int) -> Iterator[Command]:
    if depth > _DEPTH:
        raise TooDeep
    command, redirect = Command([], []), ""
    for token in _TOKEN.finditer(script):
        kind, text = token.lastgroup, token[0]
        if kind == "operator":
            yield command
            piped = text in ("|", "|&") or (command.piped and not command.words)
            command, redirect = Command([], [], piped), ""
        elif kind == "redirect":
            redirect = "" if ">&" in text else text
        elif kind == "document":
            command.documents.append(documents[int(text[3:-1])])
        elif kind == "word":
            if '"' in text:
                for quoted in _QUOTED.finditer(text):
                    if quoted[2] and (inner := _SUBSTITUTION.search(quoted[2])):
                        yield from _commands(quoted[2][inner.start() :], documents, depth + 1)
            if "\0" in text:
                command.documents += [documents[int(n)] for n in _DOCUMENT.findall(text)]
            is_quoted = '"' in text or "'" in text or "\\" in text
            word = _QUOTED.sub(_unquoted, text) if is_quoted else text
            if redirect == "<":
                command.reads_file = word != "/dev/null"
            elif redirect in (">", ">>", "1>", "&>"):
                command.writes_to = word
            elif not redirect and (
                command.words or not (word in _KEYWORDS or _ASSIGNMENT.match(word))
            ):
                command.words.append(word)
            redirect = ""
    yield command


def _unquoted(quoted: re.Match[str]) -> str:
    return _ESCAPED.sub(r"\1", quoted[2]) if quoted[2] else quoted[1] or quoted[3] or ""
