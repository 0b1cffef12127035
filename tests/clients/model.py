"""A scripted model, which speaks the Anthropic, OpenAI and Gemini APIs and keeps each request."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


@dataclass
class Call:
    """A step that calls the tool whose name fits a pattern. Any other step is the text to say."""

    tool: str
    arguments: dict | str  # Codex's code tool takes text.


class Model(ThreadingHTTPServer):
    """A request that offers tools takes the next step. Any other, as for a title, takes none."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.turns = [], []
        self._lock = threading.Lock()

    def next_step(self, body):
        """Return the text to say or the call to make, with the tool's full name."""
        items = body["input"] if isinstance(body.get("input"), list) else []
        names = [name for holder in (body, *items) for name in _names(holder.get("tools"))]
        with self._lock:
            if not names:
                return "An aside."
            self.turns.append("\n".join(_texts(body)))
            step = self.steps.pop(0) if self.steps else "Done."
        if isinstance(step, str):
            return step
        name = next((name for name in names if re.search(step.tool, name)), None)
        return Call(name, step.arguments) if name else f"No tool fits {step.tool} in {names}."


def _names(tools):
    for tool in tools or ():
        if tool.get("type") == "namespace":
            yield from (f"{tool['name']}/{name}" for name in _names(tool["tools"]))
        elif "functionDeclarations" in tool:
            yield from _names(tool["functionDeclarations"])
        else:
            yield tool.get("function", tool).get("name", "")


def _texts(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)


def _anthropic(body, step):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "usage": usage}
    message["model"] = body["model"]
    if isinstance(step, Call):
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": step.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(step.arguments)}
        whole, stop = block | {"input": step.arguments}, "tool_use"
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": step}
        whole, stop = block | {"text": step}, "end_turn"
    if not body.get("stream"):
        return message | {"content": [whole], "stop_reason": stop}
    return [
        {"type": "message_start", "message": message | {"content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
        {"type": "message_stop"},
    ]


def _responses(body, step):
    if isinstance(step, Call):
        namespace, _, name = step.tool.rpartition("/")
        item = {"type": "custom_tool_call", "call_id": f"call_{uuid4().hex}", "name": name}
        item |= {"input": step.arguments} | ({"namespace": namespace} if namespace else {})
    else:
        content = [{"type": "output_text", "text": step}]
        item = {"type": "message", "role": "assistant", "content": content}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    response = {"id": f"resp_{uuid4().hex}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "output_index": 0, "item": item},
        {"type": "response.completed", "response": response | {"usage": usage}},
    ]


def _chat(body, step):
    said, stop = {"role": "assistant", "content": step}, "stop"
    if isinstance(step, Call):
        function = {"name": step.tool, "arguments": json.dumps(step.arguments)}
        call = {"index": 0, "id": f"call_{uuid4().hex}", "type": "function", "function": function}
        said, stop = {"role": "assistant", "tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    head = {"id": f"chatcmpl-{uuid4().hex}", "created": 1, "model": body["model"], "usage": usage}
    if not body.get("stream"):
        return head | {"choices": [{"index": 0, "message": said, "finish_reason": stop}]}
    return [
        head | {"choices": [{"index": 0, "delta": said}]},
        head | {"choices": [{"index": 0, "delta": {}, "finish_reason": stop}]},
    ]


def _gemini(body, step):
    if body.get("generationConfig", {}).get("responseMimeType") == "application/json":
        # Gemini CLI asks who should speak next, and how hard the task is.
        verdicts = {"next_speaker": "user", "complexity_score": 1}
        step = json.dumps(verdicts | {"reasoning": "", "complexity_reasoning": ""})
    is_call = isinstance(step, Call)
    part = {"functionCall": {"name": step.tool, "args": step.arguments}} if is_call else None
    content = {"role": "model", "parts": [part or {"text": step}]}
    return {"candidates": [{"content": content, "finishReason": "STOP"}]}


_APIS = {
    "/messages": _anthropic,
    "/responses": _responses,
    "/chat/completions": _chat,
    ":generateContent": _gemini,
    ":streamGenerateContent": lambda body, step: [_gemini(body, step)],
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send({"data": [], "models": []})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        path = self.path.partition("?")[0]
        api = next((api for ending, api in _APIS.items() if path.endswith(ending)), None)
        counted = {"input_tokens": 100, "totalTokens": 100}
        self._send(api(body, self.server.next_step(body)) if api else counted)

    def _send(self, answer):
        """A list is sent as a stream of events."""
        kind, text = "application/json", json.dumps(answer)
        if isinstance(answer, list):
            kind, text = "text/event-stream", "".join(map(_event, answer))
            text += "data: [DONE]\n\n" if "choices" in answer[0] else ""
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())


def _event(data):
    name = f"event: {data['type']}\n" if "type" in data else ""
    return f"{name}data: {json.dumps(data)}\n\n"
