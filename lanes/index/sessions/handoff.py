"""The pieces that another agent needs to carry on from a session. Their wording is elsewhere."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from msgspec import structs

from lanes.index import landmarks, prose
from lanes.index.reader import Reader
from lanes.index.sessions.listing import by_end, newest
from lanes.index.sessions.outline import Outline, Said, Scope
from lanes.index.sessions.questions import asks_to_carry_on
from lanes.index.views import Brief, Failure, Handoff
from lanes.intake import facts
from lanes.search.types import Filters
from protocol.errors import NotFound

_LIVE = 15 * 60 * 1_000_000  # A session that has been silent for longer is not the one asking.
_CANDIDATES, _TURNS_READ, _OUTCOMES_READ = 5, 24, 80
_MOST = 8
_CHECKS = re.compile(
    r"(?:\w+=\S+ |env |timeout \d+ |\S+ run -- )*(?:\S*/)?"
    r"(?:(?:go|cargo|npm|pnpm|yarn|bun|deno|dotnet|swift|mix|zig|mise|turbo|uv|poetry|bundle|npx"
    r"|bunx|python3?)\b[^|;&\n]{0,80}?\b(?:test|pytest|build|lint|check|typecheck|vet|verify|clippy"
    r"|tsc|fmt|rspec|vitest|jest)|make|just|pytest|tox|ruff|mypy|tsc|eslint|golangci-lint|mvn"
    r"|gradlew?|ctest|cmake|rspec|phpunit)\b"
)
_PLUMBING = re.compile(r"\s*(?:2>&1|\| *(?:tail|head)\b[^|;&]*)")
_TROUBLE_IN_OUTPUT = re.compile(r"\bFAIL|\(fail\)|\b[1-9]\d* (?:fail|error)|\berror\b(?::| TS)")


def handoff(reader: Reader, session: str, filters: Filters) -> Handoff:
    for outline in Scope.around(reader, filters).outlines([session]):
        return _pieces(outline)
    raise NotFound(f"session {session[:60]} has nothing that can be shown")


def so_far(reader: Reader, session: str, filters: Filters) -> Handoff | None:
    """Like `handoff`, from only the shards that pass every filter."""
    return next(map(_pieces, Scope(reader, filters).outlines([session])), None)


def briefs(reader: Reader, filters: Filters, branch: str, limit: int) -> list[Brief]:
    """Sum up the newest sessions that had a goal. Those of the branch take all places but one.

    Only shards that pass every filter are read, since a session may move between projects.
    """
    scope, found = Scope(reader, filters), dict[str, Brief]()
    rounds = [(Scope(reader, structs.replace(filters, branch=branch)), limit - 1)] if branch else []
    for chosen, most in [*rounds, (scope, limit)]:
        for session in islice(by_end(scope, chosen), limit + _CANDIDATES):
            if len(found) < most and session not in found:
                for brief in filter(None, map(_brief, scope.outlines([session]))):
                    if all(brief.goal != other.goal for other in found.values()):
                        found[session] = brief
    return list(found.values())


def _brief(outline: Outline) -> Brief | None:
    asked = outline.marked(landmarks.REQUEST)
    requests = outline.read(list(dict.fromkeys([*asked[:3], *asked[-1:]])))
    goal = next((s.content.body for s in requests if not prose.is_chatter(s.content.body)), "")
    if not goal:
        return None
    session, replies = outline.session(), outline.last_replies()
    outcome = session.recap if replies else ""
    next_step = _next_step(outline, requests, replies) if replies else ""
    return Brief(session, prose.shortened(prose.plain(goal), 300), outcome, next_step)


def earlier(reader: Reader, filters: Filters, limit: int, live: str, now: int) -> list[Outline]:
    """Return the newest conversations, without the one that is asking. `live` may name that."""
    asker = reader.threads().session_of(live) if live else None
    return [
        outline
        for outline in newest(reader, filters, limit + _CANDIDATES)
        if outline.id != asker
        and (outline.marked(landmarks.REQUEST) or outline.having(facts.MESSAGE, "assistant"))
        and not _is_asking(outline, now)
    ][:limit]


def latest(reader: Reader, filters: Filters, live: str, now: int) -> Handoff | None:
    return next(map(_pieces, earlier(reader, filters, 1, live, now)), None)


def _is_asking(outline: Outline, now: int) -> bool:
    """Whether the session has only just begun, with a request for earlier work."""
    asked = outline.marked(landmarks.REQUEST)
    if not asked or now - outline.scope.view["event_time"][asked[-1]] > _LIVE or outline.edits():
        return False
    return any(asks_to_carry_on(said.content.body, now) for said in outline.read(asked[-1:]))


def _pieces(outline: Outline) -> Handoff:
    session, asked = outline.session(), outline.marked(landmarks.REQUEST)
    requests = outline.read(list(dict.fromkeys([*asked[:4], *asked[-_TURNS_READ:]])))
    real = [said for said in requests if not prose.is_chatter(said.content.body)] or requests
    steering = outline.read(outline.marked(landmarks.STEERING)[-_TURNS_READ:])
    ruled = outline.marked(landmarks.RULE)
    ruling = outline.read(list(dict.fromkeys([*ruled[:_MOST], *ruled[-_TURNS_READ:]])))
    rules = [(s.number, rule) for s in ruling for rule in prose.rules_in(s.content.body)]
    rules += [(s.number, s.content.body) for s in steering if s.facts.form == facts.CORRECTION]
    instructions = _distinct(text for _, text in sorted(rules, key=lambda r: outline.place[r[0]]))
    replies, plans = outline.last_replies(), outline.read(outline.marked(landmarks.PLAN)[-1:])
    outcomes = outline.read(outline.having(facts.OUTCOME, "tool")[-_OUTCOMES_READ:])
    edits = Counter(path for _, path in reversed(outline.edits()))
    later = real[1:] + [said for said in requests[-1:] if said not in real]
    return Handoff(
        session=session,
        goal=prose.shortened(prose.plain(real[0].content.body), 600) if real else session.title,
        requests=_distinct((prose.plain(said.content.body) for said in later), 500)[-_MOST:],
        plan=prose.shortened(prose.plain(plans[0].content.body), 700) if plans else "",
        instructions=instructions[:3] + instructions[3:][3 - _MOST :],
        decisions=[d for d in _decisions(outline, real, steering) if d not in instructions][
            -_MOST:
        ],
        files=sorted(edits, key=lambda path: (path.startswith("/"), -edits[path])),
        commands=_working_commands(outcomes),
        last_failure=_last_failure(outline, outcomes),
        outcome=" ".join(
            prose.shortened(prose.plain(s.prose), 1100) for s in replies if not s.facts.form
        ),
        next_step=prose.shortened(_next_step(outline, requests, replies), 400),
    )


def _decisions(outline: Outline, requests: Sequence[Said], steering: Sequence[Said]) -> list[str]:
    """The agent's choices are taken from the replies that end a turn. The others are narration."""
    found = [(s.number, c) for s in requests for c in prose.choices_in(s.content.body, True)]
    for said in steering:
        pairs = re.findall(r"(?m)^Asked: (.*)\nAnswer: (.*)", said.content.body)
        found += [(said.number, f"{prose.shortened(ask, 140)} → {answer}") for ask, answer in pairs]
    replies, asked = outline.having(facts.MESSAGE, "assistant"), outline.marked(landmarks.REQUEST)
    talk, is_reply = sorted([*replies, *asked], key=outline.place.__getitem__), set(replies)
    following = [*talk[1:], 0]
    last = [n for n, then in zip(talk, following, strict=False) if then not in is_reply]
    ends = outline.read([number for number in last if number in is_reply][-_TURNS_READ // 2 :])
    agents = [(s.number, c) for s in ends for c in prose.choices_in(s.prose, False)[:1]]
    found += [pair for pair in agents if pair[1][0].isupper()][-4:]
    in_order = sorted(found, key=lambda pair: outline.place[pair[0]])
    return _distinct(text.lstrip("-* ") for _, text in in_order)


def _next_step(outline: Outline, requests: Sequence[Said], replies: Sequence[Said]) -> str:
    answers = outline.having(facts.MESSAGE, "assistant")
    for request in requests[-1:]:
        if not answers or outline.place[request.number] > outline.place[answers[-1]]:
            return f"No reply followed the last request: {prose.plain(request.content.body)}"
    for reply in replies[-1:]:
        if reply.facts.form == facts.PLAN:
            return "The plan was put up for approval, and the session ended there."
        if reply.prose.endswith(":") and not outline.current_recap():
            return f"It stopped in the middle of this: {prose.plain(reply.prose[-300:])}"
    proposed = [outline.current_recap(), *(said.prose for said in replies[-1:])]
    return next(filter(None, map(prose.next_step_in, proposed)), "")


def _command_and_output(outcome: Said) -> tuple[str, str]:
    """An outcome is `$ command`, its further lines after `> `, how it ended, and the output."""
    lines = outcome.content.body.split("\n")
    end = next((n for n, line in enumerate(lines) if n and not line.startswith("> ")), len(lines))
    command = "\n".join(line[2:] for line in lines[:end])
    return _PLUMBING.sub("", command).strip(), "\n".join(lines[end + 1 :])


def _has_passed(outcome: Said) -> bool:
    """A command that is piped into `tail` ends well whatever happened, so its output is read."""
    return not (outcome.facts.failed or _TROUBLE_IN_OUTPUT.search(_command_and_output(outcome)[1]))


def _working_commands(outcomes: Sequence[Said]) -> list[str]:
    """Return the builds, tests and checks whose last run passed, the most used first."""
    runs = [
        (check, said) for said in outcomes for check in _checks_in(_command_and_output(said)[0])
    ]
    last, uses = dict(runs), Counter(command for command, _ in reversed(runs))
    return [command for command, _ in uses.most_common() if _has_passed(last[command])][:4]


def _checks_in(script: str) -> list[str]:
    """Return a script's builds, tests and checks, each after the `cd` that it depends on."""
    checks, place = [], ""
    for step in [] if "\n" in script else map(str.strip, re.split(r"&&|; | \|\| ", script)):
        command = step.partition(" | ")[0].removesuffix(">/dev/null").strip()
        if command.startswith("cd "):
            place = "" if command[3:4] in "/~" else f"{command} && "
        elif _CHECKS.match(command) and not (command.count('"') % 2 or command.count("'") % 2):
            checks.append(place + command)
    return [check for check in checks if len(check) < 160]


def _last_failure(outline: Outline, outcomes: Sequence[Said]) -> Failure | None:
    """A search that found nothing also fails, so a failure must have printed something."""
    for said in reversed(outline.read(outline.marked(landmarks.FAILURE)[-_MOST:])):
        command, output = _command_and_output(said)
        if output.strip() and not said.facts.output_withheld:
            place = outline.place[said.number]
            later = [each for each in outcomes if outline.place[each.number] > place]
            if len(later) > _MOST and not _checks_in(command):
                continue  # The work went on long past this slip.
            lines = output.splitlines()
            telling = next(
                (n for n, line in enumerate(lines) if _TROUBLE_IN_OUTPUT.search(line)), 0
            )
            output = "\n".join(lines[telling:])
            again = [each for each in later if _command_and_output(each)[0] == command]
            asked = [n for n in outline.marked(landmarks.REQUEST) if outline.place[n] > place]
            passed = bool(again) and _has_passed(again[-1])
            return Failure(command, said.facts.exit_status, output, passed, len(asked))
    return None


def _distinct(texts: Iterable[str], chars: int = 260) -> list[str]:
    return list(dict.fromkeys(prose.shortened(text, chars) for text in texts))
