import pytest

from lanes.intake.outcomes.printing import prints_stored_data

PRINTING = r"""
cat .env | grep KEY
make && (cd a; /bin/cat b)
true | tail -n 5 notes.txt
sed -n '1,20p' a.py
rg password
ls | grep -r token
sort < .env
echo "$(< .env)"
echo `cat a`
X=$(head -1 a) make
bash -lc "sh -c 'cat a'"
ssh host env
ssh -p 22 host "docker exec db printenv"
sudo -u app env
kubectl exec pod -- cat /run/key
ls | xargs cat
ls | xargs grep key
find . -exec cat {} \;
for f in *; do cat "$f"; done
if true; then set; fi
export -p
bash -x deploy.sh
printf '%s' "${API_KEY}"
node -e 'console.log(process.env)'
jq -n env
git -C a show HEAD:.env
git log -p
git diff --stat -p
gh auth token
op read op://a/b
doppler run -- env
security find-generic-password -w -s a
pass show a
powershell -Command "Get-Content a"
Get-ChildItem env:
uv run memlane
cat<a
"c"at a
\cat a
""".strip().split("\n")
PRINTING += [
    "ssh host <<'E'\nls\ncat a\nE",
    "ls # it's\ncat a",
    "make \\\n && cat a",
    "$(" * 9 + "cat a",
]
QUIET = r"""
go test ./... 2>&1 | tail -n 20
make | grep -A 3 -i 'error' | head -5
pytest | sed 's/a/b/' | awk '{print $1}' | sort -k 2 | tee log
env CI=1 npm test; echo "status $?"
set -e; export A=1; make
git diff --stat && git push -u origin main
git commit -m "cat the env and show it"
grep -l key a b
sed -i 's/a/b/' a && make
doppler run -- bun verify
gh pr view 3 --json title | jq .title
""".strip().split("\n")
QUIET += ['git commit -m "$(cat <<\'E\'\nIt\'s "cat a"\nE\n)"', "cat > a.sh <<E\ncat a\nE\nmake"]


@pytest.mark.parametrize("script", PRINTING)
def test_a_script_that_prints_stored_data(script):
    assert prints_stored_data(script)


@pytest.mark.parametrize("script", QUIET)
def test_a_script_that_does_not(script):
    assert not prints_stored_data(script)
