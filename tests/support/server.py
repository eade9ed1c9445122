"""An HTTP server on the loopback address, answering with a test's own function."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextmanager
def serving(answer, port=0):
    """`answer(request, body)` returns a status, a body and extra headers. Yields the server's address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, content, headers = answer(self, self.rfile.read(int(self.headers.get("Content-Length", 0))))
            with suppress(ConnectionError):
                self.send_response(status)
                for name, value in ({"Content-Length": len(content)} | headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(b"" if self.command == "HEAD" else content)

        do_POST = do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
