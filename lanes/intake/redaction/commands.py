"""Passwords that a shell command gives away: after short flags, in pipes and in redirections."""

from collections.abc import Callable, Iterator

from lanes.intake.redaction.judging import Place
from lanes.intake.redaction.names import Hint, hint_of
from lanes.intake.redaction.rule import Found, Lazy, Rule, starts_word
from lanes.intake.redaction.values import QUOTE, secret_at

PROSE, CODE, LITERAL = Place

# ARGS matches the rest of one command, which a backslash may continue over several lines.
ARGS = r"(?:[^\n|;&]|(?<=\\)\n){0,240}?"
_COMMAND = Lazy(r"""(?:[^\n|;&"']++|"[^"\n]*+"|'[^'\n]*+'|["']|(?<=\\)\n)++""")
ARG = r"""(?:"[^"\n]{1,80}"|'[^'\n]{1,80}'|[^\s"'-]\S{0,80}+)"""
USER = rf"""{QUOTE}?[^\s:"'%,]{{0,80}}+"""

# These commands read a credential from standard input.
_READS_SECRET = Lazy(
    r"(?:password|passwd|pass|token|passphrase|key|secret)-(?:from-)?stdin|--with-(?:api-key|token)"
    r"|--stdin-?(?:pass|token)|--passphrase-fd|-pass(?:in)? stdin|sudo(?: -\w+)* -[a-z]*S"
    r"|(?:password|passphrase|token|key)(?:-file)?[ =](?:-|/dev/stdin)(?![^\s`])"
    r"|secrets? (?:create|set|put|versions add)|\b(?:pass insert|secret-tool store|vercel env add)"
    r"|(?<![\w/.-])(?:(?:smb)?passwd|kinit|cryptsetup)(?![\w.:-])|htpasswd -\w*i"
    r"|(?<![\w/.-])(?!grep|rg|echo|git)[a-z][\w-]* (?:auth )?(?:login|signin)(?![^\s`])"
    r"|(?P<pair>chpasswd)"
)
_PRINT = rf"(?i:echo|printf|write-output)(?: -[neE]+| --)*(?: {QUOTE}?%s(?:\\n)?{QUOTE}?)? +"
_WORD = r"""(?:"[^"\n]{1,4000}+"|'[^'\n]{1,4000}+'|[^\s"'|-][^\s|]{0,4000}+)"""
_PIPE = (
    rf"(?=(?P<word>{_WORD})(?:\s|\\\n){{0,20}}+\|(?!\|)\s{{0,20}}+"
    r"(?P<command>(?:[^\n;&]|(?<=\\)\n){1,240}+))"
)
_PIPED = Lazy(rf"{_PRINT}{_PIPE}")
# PowerShell pipes a string without any command that prints it.
_PIPED_STRING = Lazy(r"""(?m)(?:^|[;>`] ?)[ \t]*+(?="[^"\n]+"\Z|'[^'\n]+'\Z)""")
# This matches a here-string, `< <(echo …)`, and a here-document whose first line is one word.
_REDIRECTED = Lazy(
    rf"(?:<<< *+(?!<)(?:\$(?='))?|< <\({_PRINT}"
    r"""|<<-? ?["']?\w{1,40}+["']?[^\n]{0,200}+\n[ \t]*+(?=\S{1,4000}+\r?\n))"""
    rf"(?=(?P<word>{_WORD}))"
)
_SEPARATOR = Lazy(r"[\n;&]")
_ACCOUNT = Lazy(r"""["']?[\w.-]+:""")
_SAVED = Lazy(
    rf"(?:echo|printf)(?: -n)? (?={ARG} ?> ?(?:[^\s/]*+/)*+([\w.-]+?)(?:\.txt)?(?![^\s`\\]))"
)
_PRINTED = Lazy(
    r"(?:cat |printenv |echo \"?\$\{?)(?:[^\s/]*+/)*+([\w.-]+?)(?:\.txt)?\}?\"?\r?\n"
    r"(?=\S++(?:\r?\n|$))"
)
_USER_THEN_PASSWORD = Lazy(
    rf" (?:-[uU]|/ru) {ARG}(?: -\w {ARG}){{0,3}}? (?:-[pP]|/rp) (?![\"']?[\d.:]+\b)(?![\w.]*/)"
)
_OTHER_MEANING = Lazy(r"mysql|mariadb|rsync|docker (?:run|exec)|journalctl")


def password_rule(
    name: str, triggers: str, find: Callable[[str, int], Found], example: str
) -> Rule:
    """Make a rule from comma-separated triggers. In the example, «» stands for a password."""
    return Rule(name, tuple(triggers.split(",")), find, example.replace("«»", "«<password:14>»"))


def _flag(programs: str, flag: str, example: str, bare: Place = CODE) -> Rule:
    """Make a rule for a password that follows `flag` in a command of one of the programs."""
    pattern = Lazy(rf"\s{flag}")

    def find(text: str, at: int) -> Iterator[tuple[int, int]]:
        command = _COMMAND.re.match(text, at, at + 300) if starts_word(text, at) else None
        if command:
            for match in pattern.re.finditer(text, at, command.end() + 1):
                yield from secret_at(text, match.end(), Hint.PASSWORD, LITERAL, bare)
            # The rest of a longer command is read if the program is named again.
            read_to = min(command.end(), at + 100)
            yield read_to, read_to

    return password_rule("password-flag", programs, find, example)


def _given_to(command: str, word: str, at: int) -> Found:
    """Find the value in the shell word that starts at `at`, if `command` reads a credential."""
    if not (reader := _READS_SECRET.re.search(command)):
        return ()
    account = _ACCOUNT.re.match(word) if reader["pair"] else None
    found = secret_at(word, account.end() if account else 0, Hint.PASSWORD, LITERAL, LITERAL)
    return [(at + start, at + end) for start, end in found]


def _skip_command(text: str, at: int) -> Found:
    """Mark the next stretch of this command as read, so that it is not searched at each trigger."""
    end = at + len(_SEPARATOR.re.split(text[at : at + 80], maxsplit=1)[0])
    return ((end, end),)


def _piped(text: str, at: int) -> Found:
    match = _PIPED.re.match(text, at)
    return _given_to(match["command"], match["word"], match.end()) if match else ()


def _piped_string(text: str, at: int) -> Found:
    command = text[at : at + 240].partition("\n")[0]
    if not _READS_SECRET.re.search(command):
        return _skip_command(text, at)
    string = _PIPED_STRING.re.search(text, max(0, at - 400), at + 1)
    return _given_to(command, text[string.end() : at + 1], string.end()) if string else ()


def _redirected(text: str, at: int) -> Found:
    if not (match := _REDIRECTED.re.match(text, at)):
        return ()
    before = text[max(0, at - 240) : at].replace("\\\n", " ")
    command = _SEPARATOR.re.split(before)[-1] + text[at : at + 240].partition("\n")[0]
    return _given_to(command, match["word"], match.end()) or _skip_command(text, at)


def _through_file(text: str, at: int) -> Found:
    """Find a value written to, or printed from, a file or variable named like a credential."""
    match = _SAVED.re.match(text, at, at + 200) or _PRINTED.re.match(text, at, at + 300)
    hint = hint_of(match[1][:64]) if match else Hint.NONE
    return secret_at(text, match.end(), hint, PROSE, PROSE) if match and hint else ()


def _after_user(text: str, at: int) -> Found:
    """Find `-u USER -p PASSWORD` in any program, except those whose `-p` means something else."""
    match = _USER_THEN_PASSWORD.re.match(text, at)
    if not match or _OTHER_MEANING.re.search(text, max(0, at - 120), at):
        return ()
    return secret_at(text, match.end(), Hint.PASSWORD, LITERAL, PROSE)


RULES = (
    Rule("password-flag", (" -u ", " /ru "), _after_user, "upload -u sam -p «<password:14>» a.txt"),
    _flag(
        "mysql,mariadb",
        rf"(?:-u ?|--user[ =]){ARG}(?: -[hP] ?{ARG}){{0,2}} -p(?=[^\s-])",
        "mysql -u root -p«» app",
        LITERAL,
    ),
    _flag("mysql,mariadb,7z ,7za ,rar ,unrar ", r"-p(?=[^\s-])", "7z x -p«» backup.7z"),
    _flag("vercel ,codecov,doctl ,influx ", r"-t ", "vercel -t «» deploy", PROSE),
    _flag("altool,notarytool", r"-p ", "xcrun altool -u sam -p «»", LITERAL),
    _flag("sshpass", r"(?<=sshpass )-p ?", "sshpass -p «» ssh box", LITERAL),
    _flag(
        "login -,docker login ,podman login ,registry login ,oc login ,mongo ,mongosh,mongodump,"
        "mongorestore,mongoexport,mongoimport,cqlsh,cypher-shell,rabbitmqadmin,evil-winrm,"
        "rdesktop,unlock-keychain,twine ,poetry publish,psexec,beeline,couchbase-cli,"
        "useradd,usermod",
        r"-p[ =](?!\d+(?::\d+)?\b)",
        "docker login -u ci -p «» hub.internal",
    ),
    _flag(
        "docker login ,mongo ,mongosh,mongodump,cqlsh,cypher-shell",
        rf"(?:-u|--username) {ARG} -p ",
        "mongosh -u root -p «»",
        LITERAL,
    ),
    _flag("curl ", r"(?:--cert|-E) [\w./-]+:", "curl --cert client.p12:«» api.internal"),
    _flag("freerdp,xfreerdp,signtool", r"/p[: ]", "xfreerdp /u:sam /p:«» /v:box"),
    _flag("redis-cli,valkey-cli,keydb-cli", r"(?:-a|AUTH(?: default)?) ", "redis-cli -a «» ping"),
    _flag(
        "sqlcmd,bcp ,isql ,osql ,tsql ,ipmitool,zip ,unzip ,mosquitto_,ssh-keygen,security import",
        r"-P ?",
        "sqlcmd -S db -U sa -P «»",
    ),
    _flag("ssh-keygen", r"-N ", "ssh-keygen -t ed25519 -N '«»'"),
    _flag("ldap,add-generic-password,add-internet-password", r"-w ?", "ldapsearch -x -w «»"),
    _flag("openssl ,nuget push", r"-[kK] ", "openssl enc -aes-256-cbc -k «»"),
    _flag("snmpwalk,snmpget,snmpset", r"-[cAX] ", "snmpwalk -v2c -c «» switch"),
    _flag(
        "curl ,curl.exe,http ,https ,xh ,wget ,etcdctl ,skopeo ,ab -",
        rf"(?:-[a-zA-Z]{{0,4}}[uU] ?|-[aA] |--(?:[a-z]+-)?(?:user|auth|creds)[ =]){USER}:",
        "curl -u deploy:«» ci.internal",
        LITERAL,
    ),
    _flag(
        "curl ",
        rf"(?:-u|--user) {QUOTE}?(?=[\w-]{{20,}}+:(?:[\s\"']|$))",
        "curl -u «<alnum:32>»: api.internal",
    ),
    _flag("smbclient,rpcclient,lftp ", rf"-[uU] ?{USER}[%,]", "smbclient -U sam%«»", LITERAL),
    password_rule(
        "piped-password", "echo ,printf ,write-output ", _piped, "echo «» | sudo -S make"
    ),
    password_rule("piped-password", "\" |,' |", _piped_string, "'«»' | gh auth login --with-token"),
    password_rule("piped-password", "<<,< <(", _redirected, "sudo -S make <<< '«»'"),
    password_rule(
        "secret", "echo ,printf ,cat ,printenv ", _through_file, "echo «» > password.txt"
    ),
)
