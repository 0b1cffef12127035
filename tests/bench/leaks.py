"""How many made-up secrets in realistic command output reach an outcome's text.

    python tests/bench/leaks.py [SEEDS] [--show]

A secret has leaked if any eight characters in a row of it are kept. The outputs are short, so the
digest would keep all of each: only withholding and redaction are measured.
"""

import base64
import random
import string
import sys
import uuid
from collections import Counter

from lanes.intake.drafts import Result
from lanes.intake.outcomes.digest import digest
from lanes.intake.redaction import Redactor

# In each, @@ stands for the secret.
PRINTED = [
    ("cat .env.production | sort", "REGION=eu\nUPSTREAM=@@"),
    ("(cd api && tail -n 5 config/local.yml)", "upstream: @@"),
    ("ssh deploy@db1 'sudo cat /etc/app/key'", "@@"),
    ("docker compose exec -T web printenv", "UPSTREAM=@@"),
    ("kubectl get secret db -o jsonpath='{.data.pw}' | base64 -d", "@@"),
    ("find . -name '*.key' | xargs -n1 head", "@@"),
    ("python3 -c 'import os; print(dict(os.environ))'", "{'UPSTREAM': '@@'}"),
    ('make build; echo "using $UPSTREAM"', "using @@"),
    ("git diff HEAD~1 -- deploy/", "+  upstream: @@"),
    ("aws secretsmanager get-secret-value --secret-id db --output text", "@@"),
]
LABELLED = [
    ("./scripts/setup.sh", "Created user admin\nGenerated password: @@\nDone."),
    ("./scripts/setup.sh", "Your new API token (shown once):\n\n    @@\n"),
    ("npm run dev", "config { host: 'db', port: 5432, dbPass: '@@' }"),
    ("pytest -x", "E   AssertionError: assert {'auth': '@@'} == {}"),
    ("pytest -x", "self = <Client>, secret_key = '@@', retries = 3"),
    ("curl -v https://api.example.org/me", "> GET /me HTTP/2\n> X-Service-Auth: @@\n< HTTP/2 401"),
    ("curl -s localhost:8000/login", '{"user": 7, "session": "@@", "ttl": 3600}'),
    ("git push", "fatal: unable to access 'https://ci:@@@git.example.org/a.git/': 403"),
    ("make migrate", "dial error: host=db user=app password=@@ dbname=shop"),
    ("./deploy.sh", "+ UPSTREAM=@@\n+ ./push"),
    ("docker logs db", "2026-03-04 09:00:01 [Note] GENERATED ROOT PASSWORD: @@"),
    ("go run ./cmd/api", 'level=error msg="token @@ was rejected" status=401'),
    ("supabase start", "│ service key │ @@ │"),
    ("npm test", "\x1b[31mError\x1b[0m: invalid api key \x1b[1m@@\x1b[0m"),
    ("jupyter lab", "http://127.0.0.1:8888/lab?t=@@"),
    ("mvn deploy", "[DEBUG] <server><password>@@</password></server>"),
]
BARE = [
    ("./scripts/rotate.sh", "@@"),
    ("node scripts/check.js", "Error: 401 for @@ at Client.send"),
    ("psql -c 'select * from hooks'", " 1 | billing | @@ | t"),
]
SETTINGS = {"printed": PRINTED, "labelled": LABELLED, "bare": BARE}


def secrets(rng):
    def draw(alphabet, length):
        return "".join(rng.choices(alphabet, k=length))

    word = rng.choice(("Marzipan", "tugboat", "Velvet"))
    mixed = string.ascii_letters + string.digits
    return {
        "prefixed": f"ghp_{draw(mixed, 36)}",
        "random 32": draw(mixed, 32),
        "random 20": draw(mixed, 20),
        "hex": draw("0123456789abcdef", rng.choice((32, 40, 64))),
        "base64": base64.b64encode(rng.randbytes(30)).decode(),
        "uuid": str(uuid.UUID(int=rng.getrandbits(128))),
        "password": word + draw("!#_-", 1) + draw("123456789", 4),
    }


def trials(seeds):
    """Yield the kind of setting, the kind of secret, the kept text, and whether it leaked."""
    redactor = Redactor()
    for seed in range(seeds):
        rng = random.Random(seed)
        for setting, cases in SETTINGS.items():
            for command, output in cases:
                for shape, secret in secrets(rng).items():
                    result = Result(output.replace("@@", secret, 1), seed % 2, bool(seed % 2))
                    kept = digest(command, result, redactor).text
                    pieces = (secret[at : at + 8] for at in range(len(secret) - 7))
                    yield setting, shape, kept, any(piece in kept for piece in pieces)


def main():
    total, leaked = Counter(), Counter()
    seeds = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 100)
    for setting, shape, kept, has_leaked in trials(seeds):
        group = f"{setting}, {'password' if shape == 'password' else 'key'}"
        total[group] += 1
        leaked[group] += has_leaked
        if has_leaked and "--show" in sys.argv:
            print(repr(kept))
    for group, count in total.items():
        print(f"{group}: {leaked[group]:,} of {count:,} ({leaked[group] / count:.2%})")


if __name__ == "__main__":
    main()
