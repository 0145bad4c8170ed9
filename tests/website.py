"""A loopback web server of tables, which notes what it is asked for and can stall or refuse."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import PurePosixPath
from threading import Thread


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site, name = self.server, PurePosixPath(self.path).stem
        site.asked.append(name)
        site.before.get(name, lambda: None)()
        content = b"" if name in site.refused else site.tables[name].to_csv(index=False).encode()
        with suppress(ConnectionError):  # The client may have been killed meanwhile.
            self.send_response(403 if name in site.refused else 200)
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_):
        pass


@contextmanager
def serving(tables):
    """Yield the site. `before` may hold a function to call before a table is sent."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.tables, site.asked, site.before, site.refused = tables, [], {}, set()
        site.address = lambda name: f"http://127.0.0.1:{site.server_port}/{name}.csv"
        Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
