"""A stand-in for a provider's service, which any release of any SDK can be pointed at."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer):
    """The URL of a server that sends `answer(request)`: JSON, or a list of stream events."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = answer(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            if isinstance(reply, list):
                events = (f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in reply)
                kind, body = "text/event-stream", "".join(events)
            else:
                kind, body = "application/json", json.dumps(reply)
            self.send_response(200)
            self.send_header("content-type", kind)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
