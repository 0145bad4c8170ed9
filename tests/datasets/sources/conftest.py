import hashlib
import io
import json
import shutil
import threading
import zipfile
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest

from tierbench.datasets.prepare import prepare
from tierbench.datasets.sources import transfer
from tierbench.datasets.sources.lookup import find_card


class Handler(BaseHTTPRequestHandler):
    """Serves ranges as RFC 9110 has them. A path's faults come first, one for each request."""

    def do_GET(self):
        server, path = self.server, unquote(self.path.partition("?")[0])
        server.asked.append((path, self.headers))
        fault = server.faults[path].pop(0) if server.faults[path] else None
        answer = fault if isinstance(fault, int | tuple) else server.answers.get(path, 404)
        if fault == "stall":
            server.ended.wait()
        elif isinstance(answer, bytes):
            self.send_file(answer, fault)
        else:
            self.send(*(answer if isinstance(answer, tuple) else [answer]))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.asked.append((self.path, self.headers))
        if answer := self.server.call(self.path, request):
            self.send(*answer)
        else:
            self.server.ended.wait()

    def send_file(self, content, fault):
        tag = f'"{hashlib.md5(content).hexdigest()}"'
        headers, start = ({"ETag": tag} if self.server.has_ranges else {}) | self.server.headers, 0
        if (
            self.server.has_ranges
            and self.headers["Range"]
            and (self.headers["If-Range"] == tag or fault == "heedless")
        ):
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        body = content[start:]
        sent = body[: len(body) // 2] if fault == "cut" else body
        self.server.bytes_sent += len(sent)
        self.send(206 if start else 200, sent, {"Content-Length": str(len(body))} | headers)

    def send(self, status, body=b"", headers=None):
        kind = "application/octet-stream" if isinstance(body, bytes) else "application/json"
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": kind, "Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """An answer is a file's bytes, a status, or a status with a body and headers. So is a fault, or it is a word."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answers, self.faults, self.headers, self.has_ranges = {}, defaultdict(list), {}, True
        self.asked, self.bytes_sent, self.ended = [], 0, threading.Event()

    def paths(self, start="/"):
        return [path.removeprefix(start) for path, _ in self.asked if path.startswith(start)]


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TIERBENCH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(transfer, "PAUSES", (0,) * len(transfer.PAUSES))
    monkeypatch.setattr(transfer, "BLOCK_BYTES", 64)
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.ended.set()
        server.shutdown()


@pytest.fixture
def text(shop):
    return shop.to_csv(index=False).encode()


@pytest.fixture
def prepared():
    return lambda source, **options: prepare(find_card(source, **{"target": "y"} | options), 0)


@pytest.fixture
def zipped():
    def pack(files):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
        return packed.getvalue()

    return pack


@pytest.fixture
def free_disk(monkeypatch):
    """Sets how many bytes the disk seems to have left."""
    usage = shutil.disk_usage(".")
    return lambda free: monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=free))
