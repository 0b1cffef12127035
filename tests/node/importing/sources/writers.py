"""Writes one session as each tool that appends would, a message at a time.

A command is given as (command, output). An output of None is one whose result never comes.
"""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from tests.node.importing.sources.shapes import CURSOR, KIMI, NINE_O_CLOCK, QWEN

FOLDER = "/gone/shop"


def text(words):
    return [{"type": "text", "text": words}] if words else []


class Writer:
    """`prompt` and `reply` queue writes, and `flush` makes them."""

    at = ""

    def __init__(self, home):
        self.path, self.count = Path(home) / self.at, 0
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.start()

    def name(self):
        self.count += 1
        return f"m{self.count:07}"

    @property
    def ms(self):
        return (NINE_O_CLOCK + self.count) * 1000

    @property
    def iso(self):
        return datetime.fromtimestamp(self.ms / 1000, UTC).isoformat()

    def turn(self, number, output="3 passed"):
        self.prompt(f"Check part {number}")
        self.reply(f"Checking part {number}.", [(f"make check-{number}", output)])
        self.reply(f"Part {number} is fine.", [])

    def odd(self, rng):
        """Do something that only this tool does."""


class Log(Writer):
    def __init__(self, home):
        self.queued = bytearray()
        super().__init__(home)

    def start(self):
        pass

    def add(self, record):
        self.queued += (record if isinstance(record, str) else json.dumps(record) + "\n").encode()

    def flush(self, share=1.0):
        size = round(len(self.queued) * share)
        with self.path.open("ab") as file:
            file.write(self.queued[:size])
        del self.queued[:size]


class ClaudeCode(Log):
    at = ".claude/projects/-gone-shop/s1.jsonl"

    def say(self, role, content):
        common = {"uuid": self.name(), "sessionId": "s1", "cwd": FOLDER, "timestamp": self.iso}
        self.add({"type": role, "message": {"content": content}, **common})

    def prompt(self, words):
        self.say("user", words)

    def reply(self, words, commands):
        keys = [self.name() for _ in commands]
        if words:
            self.say("assistant", text(words))
        for key, (command, _) in zip(keys, commands, strict=True):
            use = {"type": "tool_use", "id": key, "name": "Bash", "input": {"command": command}}
            self.say("assistant", [use])
        for key, (_, output) in zip(keys, commands, strict=True):
            if output is not None:
                self.say("user", [{"type": "tool_result", "tool_use_id": key, "content": output}])

    def odd(self, rng):
        self.add({"type": "ai-title", "aiTitle": f"Title {rng.randrange(3)}"})
        for operation in ("enqueue", "remove")[: rng.randrange(3)]:
            queued = {"operation": operation, "content": f"Mind {self.name()}"}
            self.add({"type": "queue-operation", "timestamp": self.iso, **queued})


class Codex(Log):
    at = ".codex/sessions/2026/03/04/rollout-t1.jsonl"

    def line(self, kind, **payload):
        self.name()
        self.add({"timestamp": self.iso, "type": kind, "payload": payload})

    def start(self):
        self.line("session_meta", id="t1", cwd=FOLDER)

    def prompt(self, words):
        self.line("response_item", type="message", role="user", content=text(words))

    def reply(self, words, commands):
        self.line("response_item", type="message", role="assistant", content=text(words))
        for command, output in commands:
            key, given = self.name(), json.dumps({"cmd": command})
            self.line(
                "response_item", type="function_call", name="shell", arguments=given, call_id=key
            )
            if output is not None:
                output = f"Process exited with code 0\nOutput:\n{output}"
                self.line("response_item", type="function_call_output", call_id=key, output=output)

    def odd(self, rng):
        if rng.random() < 0.3:
            self.line("turn_context", turn_id=self.name() * 5, cwd=FOLDER)
        else:
            key, script = self.name(), f'tools.exec_command({{cmd: "ls {self.name()}"}})'
            self.line(
                "response_item", type="custom_tool_call", name="exec", input=script, call_id=key
            )
            self.line("response_item", type="custom_tool_call_output", call_id=key, output="")


class CopilotCli(Log):
    at = ".copilot/session-state/p1/events.jsonl"

    def event(self, kind, **data):
        self.add({"type": kind, "id": self.name(), "timestamp": self.iso, "data": data})

    def start(self):
        self.event("session.start", sessionId="p1", context={"cwd": FOLDER})

    def prompt(self, words):
        self.event("user.message", content=words)

    def reply(self, words, commands):
        uses = [
            {"name": "bash", "arguments": {"command": command}, "toolCallId": self.name()}
            for command, _ in commands
        ]
        self.event("assistant.message", content=words, toolRequests=uses)
        for use, (_, output) in zip(uses, commands, strict=True):
            if output is not None:
                key = use["toolCallId"]
                self.event("tool.execution_complete", toolCallId=key, result={"content": output})


class QwenCode(Log):
    at = f"{QWEN}/chats/q1.jsonl"

    def say(self, kind, parts):
        common = {"uuid": self.name(), "sessionId": "q1", "cwd": FOLDER, "timestamp": self.iso}
        self.add({"type": kind, "message": {"parts": parts}, **common})

    def prompt(self, words):
        self.say("user", [{"text": words}])

    def reply(self, words, commands):
        uses = [{"id": self.name(), "name": "shell", "args": {"command": c}} for c, _ in commands]
        self.say("assistant", [{"text": words}, *({"functionCall": use} for use in uses)])
        for use, (_, output) in zip(uses, commands, strict=True):
            if output is not None:
                response = {"id": use["id"], "response": {"output": f"Output: {output}"}}
                self.say("tool_result", [{"functionResponse": response}])


class Pi(Log):
    at = ".pi/agent/sessions/--gone-shop--/2026-03-04T09-00-00-000Z_p1.jsonl"

    def say(self, role, content, **more):
        message = {"role": role, "content": content, **more}
        self.add({"type": "message", "id": self.name(), "timestamp": self.iso, "message": message})

    def start(self):
        self.add({"type": "session", "id": "p1", "timestamp": self.iso, "cwd": FOLDER})

    def prompt(self, words):
        self.say("user", text(words))

    def reply(self, words, commands):
        uses = [
            {"type": "toolCall", "id": self.name(), "name": "bash", "arguments": {"command": c}}
            for c, _ in commands
        ]
        self.say("assistant", text(words) + uses)
        for use, (_, output) in zip(uses, commands, strict=True):
            if output is not None:
                self.say("toolResult", text(output), toolCallId=use["id"])


class KimiCode(Log):
    at = f"{KIMI}/agents/main/wire.jsonl"

    def event(self, kind, **event):
        event |= {"type": kind, "uuid": self.name()}
        self.add({"type": "context.append_loop_event", "event": event, "time": self.ms})

    def start(self):
        self.add({"type": "profile.bind", "environmentDisclosure": {"cwd": FOLDER}})

    def prompt(self, words):
        message = {"role": "user", "id": self.name(), "content": text(words)}
        self.add({"type": "context.append_message", "message": message, "time": self.ms})

    def reply(self, words, commands):
        self.event("content.part", part={"type": "text", "text": words})
        for command, output in commands:
            key = self.name()
            self.event("tool.call", toolCallId=key, name="Bash", args={"command": command})
            if output is not None:
                self.event("tool.result", toolCallId=key, result={"output": output})


class GeminiCli(Log):
    at = ".gemini/tmp/shop/chats/session-2026-03-04T09-00-aaaaaaaa.jsonl"

    def start(self):
        self.messages = []
        self.add({"sessionId": "aaaaaaaa-1", "startTime": self.iso})

    def say(self, kind, words):
        message = {"id": self.name(), "timestamp": self.iso, "type": kind, "content": words}
        self.messages.append(message)
        self.add(message)
        self.add({"$set": {"lastUpdated": self.iso}})
        return message

    def prompt(self, words):
        self.say("user", words)

    def reply(self, words, commands):
        self.record_calls(self.say("gemini", words), commands)

    def record_calls(self, message, commands):
        for command, output in commands:
            result = [{"functionResponse": {"response": {"output": f"Output: {output}"}}}]
            call = {"name": "run_shell_command", "args": {"command": command}}
            call |= {} if output is None else {"status": "success", "result": result}
            message.setdefault("toolCalls", []).append(call)
            self.add(message)

    def odd(self, rng):
        earlier, kind = rng.choice(self.messages[-6:]), rng.randrange(5)
        if kind == 0:
            self.add({"$rewindTo": earlier["id"]})
        elif kind == 1:  # compression
            kept = [message | {"id": self.name()} for message in self.messages[-3:]]
            self.messages += kept
            self.add({"$set": {"messages": kept}})
        elif kind == 2:
            self.add({"$set": {"summary": f"Title {rng.randrange(3)}"}})
        elif kind == 3:
            earlier["content"] = rng.choice(("", "Reworded."))
            self.add(earlier)
        else:
            self.record_calls(earlier, [(f"ls {self.name()}", "late")])


class CursorTranscript(Log):
    at = ".cursor/projects/gone-shop/agent-transcripts/x1/x1.jsonl"
    END = b'{"type": "turn_ended"}\n'

    def prompt(self, words):
        self.add(
            {"role": "user", "message": {"content": text(f"<user_query>{words}</user_query>")}}
        )

    def reply(self, words, commands):
        uses = [
            {"type": "tool_use", "name": "Shell", "input": {"command": command, "note": output}}
            for command, output in commands
        ]
        self.add({"role": "assistant", "message": {"content": text(words) + uses}})

    def flush(self, share=1.0):
        """Cursor ends the file with a marker, and writes the next turn over it."""
        with self.path.open("a+b") as file:
            file.seek(max(file.tell() - len(self.END), 0))
            if file.read() == self.END:
                file.truncate(file.tell() - len(self.END))
        self.queued += self.END if share == 1 else b""
        super().flush(share)

    def odd(self, rng):
        self.queued += self.END


class CursorText(Log):
    at = ".cursor/projects/gone-shop/agent-transcripts/x2.txt"

    def prompt(self, words):
        self.add(f"user:\n<user_query>\n{words}\n</user_query>\n\n")

    def reply(self, words, commands):
        calls = "".join(f"[Tool call] Shell\n  {c}\n  {output!r}\n" for c, output in commands)
        self.add(f"assistant:\n{words}\n{calls}\n")


class VsCode(Log):
    at = ".config/Code/User/globalStorage/emptyWindowChatSessions/v1.jsonl"

    def start(self):
        self.requests = []
        self.add(self.snapshot())

    def snapshot(self):
        return {"kind": 0, "v": {"sessionId": "v1", "requests": self.requests}}

    def prompt(self, words, at=None):
        request = {"requestId": self.name(), "timestamp": self.ms, "message": {"text": words}}
        self.requests[len(self.requests) if at is None else at :] = [request | {"response": []}]
        self.add({"kind": 2, "k": ["requests"], "v": self.requests[-1:], "i": at})

    def reply(self, words, commands, at=-1):
        items, at = [{"value": words}], at % len(self.requests)
        for command, output in commands:
            data = {"kind": "terminal", "command": command}
            data["terminalCommandOutput"] = {"text": output}
            items.append({"kind": "toolInvocationSerialized", "toolSpecificData": data})
        self.requests[at]["response"] += items
        self.add({"kind": 2, "k": ["requests", at, "response"], "v": items})
        self.add({"kind": 1, "k": ["requests", 0, "followups"], "v": []})

    def compact(self):
        self.queued.clear()
        self.path.write_text(json.dumps(self.snapshot()) + "\n")

    def odd(self, rng):
        earlier, kind = rng.randrange(len(self.requests)), rng.randrange(5)
        if kind == 0:
            self.prompt("Try again", earlier)
        elif kind == 1:
            self.reply("And more.", [], earlier)
        elif kind == 2:
            self.add({"kind": 1, "k": ["customTitle"], "v": f"Title {rng.randrange(3)}"})
        elif kind == 3:
            self.prompt("")
        else:
            self.compact()


class Aider(Log):
    at = "files/.aider.chat.history.md"

    def start(self):
        self.name()
        self.add(f"\n# aider chat started at {self.iso[:19].replace('T', ' ')}\n\n> aider  \n")

    def prompt(self, words):
        self.add(f"\n#### {words}  \n")

    def reply(self, words, commands):
        self.add(f"\n{words}\n\n")
        for command, output in commands:
            self.add(f"> Running {command}  \n> {output!r}  \n")

    def odd(self, rng):
        self.start()


class Database(Writer):
    schema = ""

    def start(self):
        self.queued = []
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(f"PRAGMA synchronous = OFF; {self.schema}")

    def run(self, statement, *values):
        values = [json.dumps(each) if isinstance(each, dict | list) else each for each in values]
        self.queued.append((statement, values))

    def insert(self, table, *values):
        self.run(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values))})", *values)

    def flush(self, share=1.0):
        count = round(len(self.queued) * share)
        with closing(sqlite3.connect(self.path)) as db, db:
            db.execute("PRAGMA synchronous = OFF")
            for statement, values in self.queued[:count]:
                db.execute(statement, values)
        del self.queued[:count]


class OpenCode(Database):
    at, session = ".local/share/opencode/opencode.db", "s1"
    schema = """
        CREATE TABLE session (id TEXT PRIMARY KEY, directory, title, time_created);
        CREATE TABLE message (id TEXT PRIMARY KEY, session_id TEXT, time_created INTEGER, data);
        CREATE INDEX by_session ON message (session_id, time_created, id);
        CREATE TABLE part (id TEXT PRIMARY KEY, message_id TEXT, session_id, time_updated, data);
        CREATE INDEX by_message ON part (message_id, id);
        CREATE TABLE session_message
            (id TEXT PRIMARY KEY, session_id TEXT, type, seq, time_created, time_updated, data);
        CREATE UNIQUE INDEX in_order ON session_message (session_id, seq);
    """

    def start(self):
        super().start()
        for number in range(1, 6):
            self.insert("session", f"s{number}", FOLDER, "New session - 1", self.ms)

    def say(self, role, words):
        name = self.name()
        self.insert("message", name, self.session, self.ms, {"role": role})
        self.insert("part", self.name(), name, self.session, self.ms, *text(words or " "))
        return name

    def prompt(self, words):
        self.say("user", words)

    def tool(self, command, output):
        state = {"input": {"command": command}, "output": output}
        state["status"] = "running" if output is None else "completed"
        return {"type": "tool", "tool": "bash", "state": state}

    def reply(self, words, commands):
        message = self.say("assistant", words)
        for command, output in commands:
            name = self.name()
            self.insert("part", name, message, self.session, self.ms, self.tool(command, None))
            update = "UPDATE part SET time_updated = ?, data = ? WHERE id = ?"
            self.run(update, self.ms + 1, self.tool(command, output), name)

    def odd(self, rng):
        since, kind = f"m{max(self.count - rng.randrange(30), 0):07}", rng.randrange(5)
        if kind == 0:  # a revert
            for table, name in (
                ("message", "id"),
                ("part", "message_id"),
                ("session_message", "id"),
            ):
                self.run(
                    f"DELETE FROM {table} WHERE session_id = ? AND {name} > ?", self.session, since
                )
        elif kind == 1:
            self.run("UPDATE session SET title = ? WHERE id = ?", self.name(), self.session)
        else:
            self.session = f"s{rng.randint(1, 5)}"


class OpenCode2(OpenCode):
    def say(self, role, data):
        name = self.name()
        self.insert("session_message", name, self.session, role, self.count, self.ms, 0, data)
        return name

    def prompt(self, words):
        self.say("user", {"text": words})
        self.say("system", {"text": "A reminder."})

    def reply(self, words, commands):
        name, content = self.say("assistant", {"content": text(words)}), text(words)
        for number, command in enumerate(commands, 1):
            content.append(self.tool(*command))
            update = "UPDATE session_message SET time_updated = ?, data = ? WHERE id = ?"
            self.run(update, number, {"content": content}, name)


class KiloCode(OpenCode):
    at = ".local/share/kilo/kilo.db"


class Goose(Database):
    at, session = ".local/share/goose/sessions/sessions.db", "20260304_1"
    schema = """
        CREATE TABLE sessions (id TEXT PRIMARY KEY, name, working_dir, created_at);
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT,
            message_id, session_id, role, content_json, created_timestamp);
        CREATE INDEX by_session ON messages (session_id);
    """

    def start(self):
        super().start()
        for number in range(1, 6):
            self.insert("sessions", f"20260304_{number}", "New Chat", FOLDER, self.iso)

    def say(self, role, blocks, early=0):
        name = self.name()
        self.insert("messages", None, name, self.session, role, blocks, self.ms // 1000 - early)

    def prompt(self, words):
        self.say("user", text(words))

    def reply(self, words, commands):
        self.say("assistant", text(words))
        for command, output in commands:
            key, use = self.name(), {"name": "shell", "arguments": {"command": command}}
            self.say("assistant", [{"type": "toolRequest", "id": key, "toolCall": {"value": use}}])
            if output is not None:
                result = {"value": {"content": text(output)}}
                self.say("user", [{"type": "toolResponse", "id": key, "toolResult": result}], 2)

    def odd(self, rng):
        kind, columns = rng.randrange(5), "message_id, session_id, role, content_json"
        if kind == 0:  # compaction
            columns, mine = f"{columns}, created_timestamp", "FROM messages WHERE session_id = ?"
            self.run(f"CREATE TABLE kept AS SELECT {columns} {mine}", self.session)
            self.run(f"DELETE {mine}", self.session)
            self.run(f"INSERT INTO messages ({columns}) SELECT * FROM kept")
            self.run("DROP TABLE kept")
        elif kind == 1:
            self.run("UPDATE sessions SET name = ? WHERE id = ?", self.name(), self.session)
        else:
            self.session = f"20260304_{rng.randint(1, 5)}"


class CursorEditor(Database):
    at = f"{CURSOR}/globalStorage/state.vscdb"
    schema = "CREATE TABLE cursorDiskKV (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"

    def start(self):
        super().start()
        self.chat, self.headers = "c1", {}

    def say(self, kind, words, name=None, **more):
        if not name:
            name = self.name()
            self.headers.setdefault(self.chat, []).append({"bubbleId": name, "type": kind})
        bubble = {"type": kind, "text": words, "createdAt": self.iso, **more}
        self.insert("cursorDiskKV", f"bubbleId:{self.chat}:{name}", bubble)
        return name

    def prompt(self, words):
        self.say(1, words)

    def reply(self, words, commands):
        self.say(2, words)
        for command, output in commands:
            tool = {"name": "run_terminal_cmd", "params": {"command": command}}
            name = self.say(2, "", toolFormerData=tool)
            if output is not None:
                tool |= {"status": "completed", "result": json.dumps({"output": output})}
                self.say(2, "", name, toolFormerData=tool)

    def list_chat(self):
        composer = {"workspaceIdentifier": {"uri": {"fsPath": FOLDER}}, "name": "Title"}
        composer["fullConversationHeadersOnly"] = self.headers.get(self.chat, [])
        self.insert("cursorDiskKV", f"composerData:{self.chat}", composer)

    def flush(self, share=1.0):
        self.list_chat()
        super().flush(share)

    def odd(self, rng):
        headers, kind = self.headers.get(self.chat), rng.randrange(4)
        if kind == 0 and headers:
            self.say(2, "Reworded.", rng.choice(headers)["bubbleId"])
        elif kind == 1 and headers:  # an earlier prompt is edited, which drops what followed it
            del headers[rng.randrange(len(headers)) :]
        elif kind == 2:
            self.list_chat()
            self.chat = f"c{rng.randint(1, 5)}"


class CursorStore(Database):
    at = ".cursor/chats/0a/a1/store.db"
    schema = "CREATE TABLE meta (key, value); CREATE TABLE blobs (id TEXT PRIMARY KEY, data BLOB)"

    def say(self, role, content):
        self.insert("blobs", self.name(), {"role": role, "content": content})

    def prompt(self, words):
        self.say("user", f"<user_query>{words}</user_query>")

    def reply(self, words, commands):
        self.say("assistant", text(words))
        for command, output in commands:
            key = {"toolCallId": self.name()}
            use = {"type": "tool-call", "toolName": "Shell", "args": {"command": command}}
            self.say("assistant", [use | key])
            if output is not None:
                result = f"Exit code: 0\nCommand output:\n```\n{output}\n```"
                self.say("tool", [{"type": "tool-result", "result": result} | key])


LOGS = (ClaudeCode, Codex, CopilotCli, QwenCode, Pi, KimiCode, GeminiCli, VsCode)
LOGS += (CursorTranscript, CursorText, Aider)
WRITERS = (*LOGS, OpenCode, OpenCode2, KiloCode, Goose, CursorEditor, CursorStore)
