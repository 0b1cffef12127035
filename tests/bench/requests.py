"""The median and p95 of each short operation, through each interface."""

import json
import uuid
from itertools import count

from tests.bench.measuring import Shim, time_each

NARROW = [{"after": "2026-01-01"}, {"project": "project3"}, {"as_of": "2999"}, {"role": "user"}]
FILES = [f"src/module{n}.py" for n in range(20)]


class Requests:
    def __init__(self, device, queries):
        self.device, self.queries, self.few = device, queries, queries[:20]
        self.ids = [hit["id"] for hit in device.call("timeline", limit=200)["hits"]]
        # The newest few sessions lose their shards to the requests that retract and forget.
        sessions = device.call("sessions", limit=40, offset=5)["sessions"]
        self.sessions = [each["id"] for each in sessions]
        # Shards that were written singly are notes, and a hand-off needs an imported session.
        self.project = max(sessions[:20], key=lambda each: bool(each["files"]))["project"]
        self.folder = f"/work-area/{self.project}"
        self.names = [f"name{n}" for n in range(5)]
        self._serial = count()

    def note(self, query):
        return f"{query}, noted {next(self._serial)}. {' '.join(self.few[:12])}"

    def spare(self, how_many):
        """Shards that no other request will use."""
        return [self.ids.pop() for _ in range(how_many)]

    def by_agents(self):
        queries, few, ids = self.queries, self.few, self.ids
        narrow = [NARROW[n % 4] | {"query": query} for n, query in enumerate(queries)]
        tools = {
            "recall": [{"query": query} for query in queries],
            "recall, filtered": narrow,
            "read": [{"ids": ids[n : n + 3]} for n in range(20)],
            "recall, by file": [{"query": q, "file": f} for q, f in zip(few, FILES, strict=True)],
            "timeline": [{}] * 20,
            "sessions": [{}] * 20,
            "sessions, by file": [{"file": path} for path in FILES],
            "sessions, hand-off": [{"handoff": id_} for id_ in self.sessions[:20]],
            "capture": [{"body": self.note(query)} for query in few],
            "revise": [{"id": id_, "action": "verify"} for id_ in ids[:20]],
            "forget": [{"ids": [id_], "yes": True} for id_ in self.spare(10)],
            "exec": [{"command": "true", "cwd": str(self.device.user_home)}] * 20,
        }
        with Shim(self.device) as shim:
            shim.call("timeline")
            return self._time("mcp", tools, lambda tool, fields: shim.call(tool, **fields))

    def by_hooks(self):
        """Each hook's whole process. Every call is in a new session, so nothing was said before."""
        prompts, make = self.queries[-40:], {"tool_name": "Bash", "tool_input": {"command": "make"}}
        sessions = [{"session_id": id_} for id_ in self.sessions[:20]]
        events = {
            "session-start": [{}] * 20,
            "session-start, compacted": [each | {"source": "compact"} for each in sessions],
            "session-start, subagent": [
                each | {"hook_event_name": "SubagentStart", "agent_id": "a"} for each in sessions
            ],
            "prompt": [{"prompt": prompt} for prompt in prompts],
            "tool, failure": [make | {"error": f"Exit code 1\n{text}"} for text in prompts],
            "tool, edit": [{"tool_name": "Edit", "tool_input": {"file_path": f}} for f in FILES],
            "tool, success": [make | {"tool_response": {"stdout": text}} for text in self.few],
        }

        def send(name, event):
            usual = {"cwd": self.folder, "session_id": str(uuid.uuid4())}
            return self.device.run("hook", name, input=json.dumps(usual | event)).stdout

        assert send("session-start", {}), "the hooks do not know the project"
        return self._time("hook", events, send)

    def over_http(self):
        device, few, some = self.device, self.few, self.ids[:40]
        device.call("lane/create", lane="team")
        each_lane = [{"lane": name} for name in self.names]
        confirmed = [{"lane": "team", "yes": True}] * 20
        named = [{"name": name} for name in self.names]
        by_session = [{"session": id_} for id_ in self.sessions[:20]]
        operations = {
            "recall": [{"query": query} for query in self.queries],
            "recall, as typed": [{"query": query[:-2], "prefix": True} for query in few],
            "capture": [{"body": self.note(query)} for query in self.queries],
            "import": [{"lines": json.dumps({"body": self.note(query)})} for query in few],
            **{key: [{"id": id_} for id_ in some] for key in ("show", "history", "verify")},
            "amend": [{"id": id_, "text": self.note("amended")} for id_ in some],
            "mark": [{"id": id_, "verdict": "useful"} for id_ in some],
            "share": [{"id": id_, "lane": "team"} for id_ in some],
            "retract": [{"id": id_} for id_ in self.spare(40)],
            "forget": [{"ids": [id_], "yes": True} for id_ in self.spare(20)],
            "forget, preview by text": [{"matching": query} for query in few[:3]],
            "forget, preview of a session": by_session,
            "forget, preview of a project": [{"project": self.project}] * 3,
            "share, preview of a project": [{"project": self.project, "lane": "team"}] * 3,
            "redact, preview": [{"text": query} for query in few[:3]],
            **dict.fromkeys(("handoff", "show/session", "export/session"), by_session),
            "sessions, of a project": [{"project": self.project}] * 20,
            "blame": [{"path": path} for path in FILES],
            "session_start": [{"cwd": self.folder}] * 20,
            "exec": [{"command": "true", "cwd": str(device.user_home)}] * 20,
            **dict.fromkeys(("timeline", "activity", "facets", "status", "health"), [{}] * 20),
            **dict.fromkeys(("progress", "sources", "sync", "lane/list"), [{}] * 20),
            **dict.fromkeys(("sessions", "project/list", "injections", "config"), [{}] * 20),
            "lane/create": each_lane,
            **dict.fromkeys(("lane/members", "lane/held", "lane/decline"), each_lane),
            **dict.fromkeys(("lane/accept", "lane/erase", "lane/rescue"), confirmed),
            "lane/leave": [fields | {"yes": True} for fields in each_lane],
            "tenant/add": named,
            "tenant/list": [{}] * 5,
            "tenant/remove": [fields | {"erase": True} for fields in named],
            "web/render": [{"texts": few}] * 20,
            **dict.fromkeys(("web/link", "web/signout", "invite"), [{}] * 10),
        }
        found = self._time("http", operations, lambda name, fields: device.call(name, **fields))
        own = [{"address": device.call("status")["listening"]}]
        peers = {"peer/add": own, "peer/remove": own}
        return found | self._time("http", peers, lambda name, fields: device.call(name, **fields))

    def by_command(self):
        """After `over_http`, which makes the lane and opens the peer port."""
        device, few, some = self.device, self.few[:10], [(id_,) for id_ in self.ids[40:50]]
        rows = device.user_home / "rows.jsonl"
        rows.write_text(json.dumps({"body": self.note("imported")}))
        named, bare = [(name,) for name in self.names], [()] * 10
        own = [(device.call("status")["listening"],)]
        sessions = [("--session", id_) for id_ in self.sessions[20:]]
        projects = [(each["domain"],) for each in device.call("project/list")["projects"][:5]]
        commands = {
            "recall": [(query,) for query in self.queries[-40:]],
            "capture": [(self.note(query),) for query in few],
            "import": [(rows,)] * 10,
            **dict.fromkeys(("show", "history", "verify"), some),
            "amend": [(*id_, self.note("amended")) for id_ in some],
            "mark": [(*id_, "useful") for id_ in some],
            "share": [(*id_, "--lane", "team") for id_ in some],
            "retract": [(id_,) for id_ in self.spare(10)],
            "forget": [(id_, "--yes") for id_ in self.spare(10)],
            "show, a session": sessions[:10],
            "share, a session": [(*each, "--lane", "team", "--yes") for each in sessions[:10]],
            "forget, a session": [(*each, "--yes") for each in sessions[10:15]],
            "blame": [(path,) for path in FILES[:10]],
            "handoff": [("--project", self.project)] * 10,
            **dict.fromkeys(("sessions", "project list", "injections", "config"), bare),
            "config, to set": [("hooks_off", "edit"), ("hooks_off", "--unset")] * 3,
            **dict.fromkeys(("project exclude", "project include"), projects),
            "project alias": [projects[3] + projects[4]],
            "recovery-key": [("--yes",)] * 5,
            "exec": [("true",)] * 10,
            **dict.fromkeys(("timeline", "status", "sync", "invite", "lane list"), bare),
            "invite, to list": [("--list",)] * 5,
            "up": [("--no-scan",)] * 10,
            "ui": [("--no-open",)] * 10,
            **dict.fromkeys(("connect", "disconnect"), [("cursor",)] * 5),
            **dict.fromkeys(("lane create", "lane members", "lane held"), named),
            **dict.fromkeys(("lane accept", "lane erase", "lane rescue"), [("team", "--yes")] * 5),
            "lane leave": [(*name, "--yes") for name in named],
            "tenant add": named,
            "tenant list": bare,
            "tenant remove": named,
            **dict.fromkeys(("peer add", "peer remove"), own),
        }
        return self._time("cli", commands, lambda name, words: device.run(*name.split(), *words))

    def _time(self, interface, table, send):
        return {
            f"{interface} {name}": time_each(
                lambda given, name=name: send(name.partition(",")[0], given), inputs
            )
            for name, inputs in table.items()
        }
