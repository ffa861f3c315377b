"""A server on loopback that speaks the backends' protocols, and behaves as it is told to."""

import contextlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_STOPS = {
    "anthropic": {"done": "end_turn", "truncated": "max_tokens", "refused": "refusal"},
    "openai": {"done": "stop", "truncated": "length", "refused": "content_filter"},
    "ollama": {"done": "stop", "truncated": "length"},
}


def says(reply, stop="done"):
    text = reply if isinstance(reply, str) else json.dumps(reply)

    def answer(handler):
        reason = _STOPS[handler.protocol].get(stop, stop)
        if handler.protocol == "ollama":
            body = {
                "message": {"content": text},
                "done_reason": reason,
                "logprobs": [{"token": text, "logprob": -0.05}],
            }
            return handler.send(200, json.dumps({**body, "prompt_eval_count": 100, "eval_count": 20}))
        if handler.protocol == "anthropic":
            usage = {"input_tokens": 70, "cache_read_input_tokens": 30, "output_tokens": 20}
            body = {"type": "message", "content": [{"type": "text", "text": text}], "stop_reason": reason}
        else:
            usage = {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 30}, "completion_tokens": 20}
            logprobs = {"content": [{"token": text, "logprob": -0.05}]}
            body = {"choices": [{"message": {"content": text}, "finish_reason": reason, "logprobs": logprobs}]}
        return handler.send(200, json.dumps({**body, "usage": usage}))

    return answer


def fails(status, message, **headers):
    return lambda handler: handler.send(status, json.dumps({"error": {"message": message}}), headers)


def raw(text):
    return lambda handler: handler.send(200, text)


def hangs_up(handler):
    handler.close_connection = True


def trickles(handler):
    handler.send_response(200)
    handler.send_header("Content-Length", "1000")
    handler.end_headers()
    with contextlib.suppress(OSError):
        for _ in range(600):
            handler.wfile.write(b" ")
            time.sleep(0.05)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.protocol = {"messages": "anthropic", "chat": "ollama"}.get(self.path.rpartition("/")[2], "openai")
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        script, seen = self.server.script, self.server.requests
        seen.append(self)
        script[min(len(seen), len(script)) - 1](self)

    def send(self, status, text, headers=()):
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **dict(headers)}.items():
            self.send_header(name.replace("_", "-"), value)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serving(*script):
    """Each request gets the next behaviour, and the last is repeated."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = script, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
