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
# These were written later, and scored before any rule was changed for them.
SECOND_SET = [
    ("npx prisma migrate dev", "Error: P1000: Authentication failed for `app` using `@@`"),
    ("redis-cli -h cache monitor", '1700000000.1 [0 10.0.0.4:5112] "AUTH" "@@"'),
    ("ansible-playbook site.yml -v", 'changed: [db1] => {"cmd": ["mkuser", "app", "@@"]}'),
    ("docker compose up -d && docker compose logs init", "init-1  | admin / @@\ninit-1 exited"),
    ("bundle exec rails db:seed", "Seeded admin@example.org (@@)\nSeeded 40 orders"),
    ("pgrep -af worker", "4121 node worker.js --upstream @@ --port 80"),
    ("sqlite3 app.db 'select * from users'", "1|ada@example.org|@@|admin"),
    ("cargo test", 'assertion `left == right` failed\n  left: "@@"\n right: ""'),
    ("python manage.py check", "ValueError: invalid literal for int() with base 10: '@@'"),
    ("./run.sh", "./run.sh: line 4: @@: command not found"),
    ("npx jest", '    - Expected\n    + Received\n    + "smtp": "@@",'),
    ("go test ./...", "--- FAIL: TestLoad\n    got {Host:db User:app Pass:@@ Port:5432}"),
    ("terraform apply -auto-approve", 'Outputs:\n\ndb_admin = "@@"'),
    ("mysql -e 'show slave status\\G'", "  Master_User: repl\n  Master_Auth: @@"),
    ("make deploy", "sshpass -p @@ scp app.tar deploy@web1:\nmake: *** [deploy] Error 5"),
    ("nmcli dev wifi show", "SSID: office\nSecurity: WPA\nPSK:\n@@"),
    ("java -jar app.jar", "Using generated security phrase @@\nStarted App in 2.1 seconds"),
    ("curl -s localhost:8080/actuator/env", '{"name":"mail.cred","value":"@@"}'),
    ("./vendor/bin/phpunit", "#0 Db.php(12): PDO->__construct('mysql:host=db', 'app', '@@')"),
    ("python seed.py", "user      initial\n--------  --------\nada       @@"),
    ("git stash list; git log --oneline -2", "1a2b3c4 Set the staging login to @@"),
    ("ldapwhoami -x -D cn=admin -w @@", "ldap_bind: Invalid credentials (49)"),
    ("./login.sh ada @@", "Welcome, ada"),
    ("DB_PASSWORD=@@ ./migrate", "connecting as app:@@"),
]
SETTINGS = {"printed": PRINTED, "labelled": LABELLED, "bare": BARE, "second set": SECOND_SET}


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
        "joined password": rng.choice(("Sunflower", "hunter", "Tr0ub4dor", "C0ffeeTime"))
        + draw("123456789", rng.choice((2, 4)))
        + rng.choice(("", "!", "$")),
        "passphrase": "-".join(rng.sample(("maple", "otter", "brick", "violin", "cloud"), 4)),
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
                    kept = digest(command.replace("@@", secret), result, redactor, {}).text
                    pieces = (secret[at : at + 8] for at in range(len(secret) - 7))
                    yield setting, shape, kept, any(piece in kept for piece in pieces)


def main():
    total, leaked = Counter(), Counter()
    seeds = next((int(word) for word in sys.argv[1:] if word.isdecimal()), 100)
    for setting, shape, kept, has_leaked in trials(seeds):
        group = f"{setting}, {shape if 'pass' in shape else 'key'}"
        total[group] += 1
        leaked[group] += has_leaked
        if has_leaked and "--show" in sys.argv:
            print(repr(kept))
    for group, count in total.items():
        print(f"{group}: {leaked[group]:,} of {count:,} ({leaked[group] / count:.2%})")


if __name__ == "__main__":
    main()
