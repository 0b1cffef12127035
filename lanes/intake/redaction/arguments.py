"""Passwords that only their position gives away: among arguments, and in set phrases."""

from lanes.intake.redaction.commands import ARG, ARGS, USER, password_rule
from lanes.intake.redaction.judging import Place, is_secret
from lanes.intake.redaction.names import Hint, hint_of
from lanes.intake.redaction.rule import Found, Lazy, Rule, starts_word
from lanes.intake.redaction.values import QUOTE, secret_at

PROSE, CODE, LITERAL = Place

_STRING = r"""(?:\\*+"[^"\n]*"|'[^'\n]*'|[\w.$]+)"""
_NAMED_AFTER = Lazy(
    r" \w++(?: (?:the|my|y?our))?+(?: [\w-]++)??((?: [\w-]++)? (?:pass\w+|token|secret|key))\b"
)
_WORD_BEFORE = Lazy(r"""(?<![^\s"'`(])([^\s"'`]{8,200}+)["'`]?$""")
_CALLED = [f" {verb} {whose} " for verb in ("as", "is") for whose in ("the", "my", "your", "our")]


def _argument(triggers: str, lead: str, example: str, bare: Place | None = CODE) -> Rule:
    """Make a rule for a password that follows the pattern `lead`, which starts at a trigger."""
    pattern = Lazy(lead)

    def find(text: str, at: int) -> Found:
        match = pattern.re.match(text, at, at + 400) if starts_word(text, at) else None
        return secret_at(text, match.end(), Hint.PASSWORD, LITERAL, bare) if match else ()

    return password_rule("password-argument", triggers, find, example)


def _named_after(text: str, at: int) -> Found:
    name = _NAMED_AFTER.re.match(text, at, at + 100)
    hint = hint_of(name[1]) if name else Hint.NONE
    if hint is Hint.FAINT and text.startswith(" is my ", at):
        hint = Hint.RANDOM
    word = _WORD_BEFORE.re.search(text, max(0, at - 202), at) if hint else None
    return (word.span(1),) if word and is_secret(word[1], hint, PROSE) else ()


RULES = (
    _argument(
        "htpasswd -",
        rf"htpasswd(?: -\w+)* -\w*b\w*(?: -\w+)*(?: {ARG}){{1,2}} (?=\S+(?:\s*$|\s*[\n|>;&]))",
        "htpasswd -bc .htpasswd sam «»",
    ),
    _argument(
        "add_user ,change_password ,wpa_passphrase ,net use,mc alias set ",
        rf"(?:(?:\w+_\w+|net user) {ARG}|net use {ARGS}/user:\S+|mc alias set(?: {ARG}){{3}}) ",
        "rabbitmqctl add_user app «»",
    ),
    _argument(
        "vault login ,cargo login ,wandb login ,snyk auth ,operator unseal ",
        r"\w+ \w+ ",
        "wandb login «<hex:40>»",
        PROSE,
    ),
    _argument(
        "bw unlock ,bw login ,-setairportnetwork ,db2 connect ,acl setuser ,isakmp key ,> auth ,"
        "http-basic.,bundle config ",
        rf"bw unlock |bw login {ARG} |-\w+ {ARG} {ARG} |db2 {ARGS} using |isakmp key (?:\d )?"
        rf"|(?i:acl setuser {ARGS} >|> auth (?:[a-z]+ )?)|http-basic\.\S+ {ARG} "
        rf"|bundle config {ARGS} {USER}:",
        "ACL SETUSER app on >«» ~*",
        PROSE,
    ),
    _argument(
        'auth=,auth = ,auth:,auth":',
        r"(?:AUTH|auth)\"?(?:=|: | = )[\"']?\w{2,32}+(?::|(?<=neo4j)/)",
        "BASIC_AUTH=admin:«<syllables:3><digit:2>»",
        PROSE,
    ),
    _argument(
        "password = ,password := ",
        r"(?:(?<=user, )|(?<=username, ))password :?= [\"'][^\"']+[\"'], ",
        'user, password = "sam", "«»"',
        None,
    ),
    _argument("-passin ,-passout ,-pass ", rf"-\w+ {QUOTE}?pass:", "-passin pass:«»", LITERAL),
    _argument("rootpw ,bindpw ", r"\w+ +(?=\S+(?:\r?\n|$))", "bindpw «»", LITERAL),
    _argument("btoa(,b64encode(", rf"\w+\(b?(?=[\"']){USER}:(?!/)", 'btoa("ci:«»")', PROSE),
    _argument(
        "bcrypt.hash,hashpw(,password_hash(,make_password(",
        r"[\w.]+\(",
        'bcrypt.hash("«»", 10)',
        None,
    ),
    _argument("sqlplus ,expdp ,impdp ,rman ", r"\w+ (?:-\w+ |target )*\w+/", "sqlplus scott/«»"),
    _argument(
        "identified ,convertto-securestring ,enable secret ,snmp-server community ,"
        "set password for ",
        r"(?i)identified (?:with \w+ )?by (?=['\"]|\S*\d)|convertto-securestring (?:-\w+ )*"
        r"|enable secret (?:\d )?|snmp-server community |set password for \S+ = ",
        "CREATE USER app IDENTIFIED BY '«»';",
    ),
    _argument(
        "auth=(,auth = (,auth: (,auth(,basicauth(,httpbasicauth(,httpdigestauth(,setbasicauth(,"
        "plaincredentials(,usernamepasswordcredentials(,basicawscredentials(,"
        "login(,credentials(,withcredentials(,authenticate(,networkcredential(,"
        "passwordauthentication(,credentials.basic(,auth.basic(,userpassword(,wifi.begin(,"
        "username_pw_set(,bind_s(,jwt.sign(,jwt.verify(,jwt.encode(,jwt.decode(,createhmac(",
        rf"[\w.=: ]+\(\s*(?:(?={QUOTE})|(?=[^)\d]*+\d)){_STRING},\s*(?:Some\()?(?={QUOTE})",
        'requests.get(url, auth=("ci", "«»"))',
        None,
    ),
    _argument(
        "getconnection(,mysqli(,mysqli_connect(,pdo(,dbi->connect(,create_user(,create_superuser(",
        rf"[\w>-]+\(\s*{_STRING},\s*{_STRING},\s*",
        'DriverManager.getConnection(url, "app", "«»")',
        None,
    ),
    _argument(
        "fernet(,secretkeyspec(,aes.new(,hmac.new(,newcipher(,hmac256(,hmacshakeyfor(",
        r"[\w.]+\((?:\[\]byte\()?(?=b?[\"'][^\"'\s]{16})",
        'Fernet(b"«<url:43>=»")',
        None,
    ),
    _argument(
        "login,log in,sign in,creds,credentials,user/pass,username/pass",
        r"(?i)(?:log ?in|sign in|cred\w+|user\w*/pass\w*)(?: for \w+)?"
        r"(?: (?:with|as|using|are|is)|[:=]) ?"
        r"`?[\w.@-]{2,40}+`?(?: / | and |:(?!/)|/(?!/|Git))",
        "log in with admin / «»",
        PROSE,
    ),
    Rule(
        "secret",
        (*_CALLED, " as password", " for the password"),
        _named_after,
        "use «<password:14>» as the admin password",
    ),
)
