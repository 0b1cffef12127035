"""Tells whether a script prints files, the environment, a secret store or memlane's own shards.

Any program may run another, as `sudo`, `ssh`, `docker exec` and `xargs` do. So there is no list of
such programs: every word of a command is tried as the start of a command, and every quoted argument
as a script. A wrong yes costs only the output's digest.
"""

import re
from functools import lru_cache

from lanes.intake.redaction.rule import words
from lanes.intake.shell import Command, TooDeep, commands, program

_SCRIPT_CHARS = 64_000
_WORDS = 400
_DEPTH = 5

# These print the files that they are given. In a pipeline and without one, they only filter.
_VIEWERS = words(
    "cat tac bat batcat zcat gzcat bzcat xzcat zless head tail less more nl od xxd hexdump strings "
    "base64 base32 cut sort uniq paste column fold fmt rev pr expand iconv tr tee diff colordiff "
    "sdiff delta comm join shuf dd view vi vim nano ed ex xmllint plutil pdftotext envsubst "
    "get-content gc import-csv"
)
# These take a pattern or a program first, and then files.
_SEARCHERS = words("grep egrep fgrep zgrep rg ag ack ugrep findstr select-string sls ast-grep")
_TRANSFORMERS = words("sed gsed awk gawk mawk jq yq gojq dasel")
_RECURSIVE = words("rg ag ack ugrep ast-grep")
_NAMES_ONLY = re.compile(r"-[a-zA-Z]*[lLcq][a-zA-Z]*|--(?:files(?:-with.*)?|count|quiet)")
_TAKES_VALUE = {
    **dict.fromkeys(("head", "tail"), words("-n -c")),
    **dict.fromkeys(("cut", "sort", "column", "paste", "fold"), words("-d -f -c -k -t -w")),
    **dict.fromkeys(_SEARCHERS, words("-A -B -C -m -g -t --glob")),
    **dict.fromkeys(("awk", "gawk", "mawk"), words("-F -v")),
}
_ALWAYS = words(
    "printenv memlane history pbpaste xclip xsel wl-paste vault bao op bw lpass gopass sops "
    "secret-tool keyring keyctl keepassxc-cli doppler infisical chamber ansible-vault gpg gpg2 age "
    "get-secret get-clipboard get-variable htpasswd pwgen mkpasswd"
)
# These words are too common to count anywhere but at the start of a command.
_AS_PROGRAM = words("pass type")
_LISTS_VARIABLES = words("set export declare typeset alias")
_SHELLS = words("sh bash zsh dash ksh fish")
_SUBCOMMANDS = {
    name: re.compile(pattern)
    for names, pattern in {
        "git": r"(?:^| )(?:(?:show|diff|diff-tree|range-diff)(?= |$)(?!.* (?:--(?:short|num)?stat"
        r"|--name-(?:only|status)|--quiet|--no-patch|-s)\b)|blame|annotate|grep|cat-file|config"
        r"|credential\S*|-p|-u\d*(?<!push -u)(?<!add -u)|--patch|-[LU]\S*|--stdout)(?: |$)",
        "gh glab": r"auth token|--show-token|auth status.* -t|pr diff|mr diff|gist view|/contents/"
        r"|^(?:secret|variable) |/(?:secrets|variables)\b",
        "hg svn jj": r"\b(?:cat|diff|show|annotate|blame)\b",
        "kubectl oc k microk8s": r"\b(?:secrets?|configmaps?|cm|config view|token|describe)\b"
        r"|(?:-o|--output)[ =]?(?:ya?ml|json|go-template)",
        "docker podman nerdctl docker-compose": r"\b(?:inspect|config|secret|history)\b",
        "helm": r"\b(?:get|template|show)\b",
        "terraform tofu terragrunt pulumi": r"\b(?:output|show|state|console|config|export)\b",
        "aws gcloud az doctl": r"secret|ssm|keyvault|kms|token|password|credential|\bkeys?\b|sts "
        r"|configure|appsettings|get-function|s3 cp.* -$|connection-string",
        "heroku fly flyctl vercel netlify railway wrangler supabase firebase": r"config|secret"
        r"|token|\benv\b|variables|credentials|api-keys",
        "npm pnpm yarn pip pip3 poetry composer bundle": r"^(?:config|token|get)\b",
        "security": r"find-|dump-|export",
        "openssl": r"^(?:rand|rsa|ec|pkey|pkcs\d+|gen\w+|enc|passwd)\b",
        "systemctl launchctl tmux": r"show|getenv|print",
        "defaults reg": r"^(?:read|query|export)\b",
        "rails rake": r"credentials:|secret",
        "direnv": r"export|dump",
        "ps": r"^\w*e\w*\b|-\w*E",
        "unzip tar gzip gunzip": r"(?:^| )-p\b|-\w*O|--to-stdout|-dc|^-c ",
        "wg": r"genkey|genpsk|showconf",
        "curl": r"file://",
        "getent": r"shadow",
    }.items()
    for name in names.split()
}
# The arguments of these are prose or patterns, and never a command.
_RUNS_NOTHING = words("git gh glab echo printf cd mkdir ls rm which") | _SEARCHERS | _TRANSFORMERS
_ECHOES = words("echo printf print write-host write-output")
_VARIABLE = re.compile(r"\$\{?!?(?!(?:PWD|HOME|PATH|PIPESTATUS|SHELL|USER)\b)[A-Z_]|%\w\w+%")
_READS_IN_CODE = re.compile(
    r"\benviron\b|[gG]etenv|\b(?:process|Bun|Deno|meta)\.env\b|\bENV(?:IRON)?[\[.{]|[%$]ENV\b|\bopen\("
    r"|readFile|read_(?:text|bytes)|\b(?:File|IO)\.read|Bun\.file|file_get_contents|dotenv|keyring"
    r"|(?i:\benv:|ReadAllText)|require\([^)]{0,200}\.json|/dev/std(?:out|err)\s*$"
)


@lru_cache(maxsize=512)
def prints_stored_data(script: str) -> bool:
    try:
        return _script_prints(script, 0)
    except TooDeep:
        return True


def _script_prints(script: str, depth: int) -> bool:
    if depth > _DEPTH or len(script) > _SCRIPT_CHARS:
        return True
    return any(_command_prints(command, depth) for command in commands(script))


def _command_prints(command: Command, depth: int) -> bool:
    names = [program(word) for word in command.words]
    if not names or len(names) > _WORDS:  # `$(< file)` has no words
        return True
    if names[0] in _AS_PROGRAM or _program_prints(names[0], command.words[1:], command):
        return True
    if names[0] in _RUNS_NOTHING or names[0] in _VIEWERS:
        return any("ENVIRON" in word or word in ("env", "$ENV") for word in command.words[1:])
    is_given_files = not {"xargs", "parallel", "-exec", "-execdir", "-x"}.isdisjoint(names)
    inner = Command([], [], command.piped, command.reads_file or is_given_files)
    for at, name in enumerate(names[1:], 1):
        if _program_prints(name, command.words[at + 1 :], inner):
            return True
        if name == "pass" and names[at + 1 : at + 2] == ["show"]:
            return True
    return any(
        _READS_IN_CODE.search(text)
        or (("\n" in text or " " in text or ";" in text) and _script_prints(text, depth + 1))
        for text in (*command.words, *command.documents)
    )


def _program_prints(name: str, arguments: list[str], command: Command) -> bool:
    if name in _VIEWERS or name in _SEARCHERS or name in _TRANSFORMERS:
        return _is_reading_files(name, arguments, command)
    if name in _SUBCOMMANDS:
        # An argument with a space in it is a message, whose words say nothing of the command.
        return bool(_SUBCOMMANDS[name].search(" ".join(a for a in arguments if " " not in a)))
    if name in _ECHOES:
        return not command.writes_to and any(map(_VARIABLE.search, arguments))
    if name == "env":
        return all(argument.startswith("-") or "=" in argument for argument in arguments)
    if name in _LISTS_VARIABLES or name in _SHELLS:
        # Tracing prints the value of every variable that the script uses.
        traces = any(re.fullmatch(r"-[a-z]*x[a-z]*|xtrace", each) for each in arguments[:2])
        return traces or arguments[:1] in ([], ["-p"])
    if name in _ALWAYS and arguments[:1] in (["run"], ["exec"]) and name != "memlane":
        return False  # it passes secrets to another command, which is judged by itself
    return name in _ALWAYS or name.startswith(("docker-credential-", "git-credential-"))


def _is_reading_files(name: str, arguments: list[str], command: Command) -> bool:
    options = [argument for argument in arguments if argument.startswith("-")]
    if command.writes_to and not command.writes_to.startswith("/dev/"):
        return False
    if name in _SEARCHERS and any(map(_NAMES_ONLY.fullmatch, options)):
        return False
    if name in ("sed", "gsed") and any(option.startswith("-i") for option in options):
        return False
    if command.reads_file or (name in _RECURSIVE and not command.piped):
        return True
    if name in ("tr", "tee"):  # their operands are not files to read
        return False
    if name in _SEARCHERS and any(re.match(r"-[a-zA-Z]*[rR]|--recursive|-e.", o) for o in options):
        return True
    takes_value = _TAKES_VALUE.get(name, ())
    operands = sum(
        not argument.startswith("-") and before not in takes_value
        for before, argument in zip(["", *arguments], arguments, strict=False)
    )
    return operands > (name not in _VIEWERS)
