"""An API server that only replays generated lists, and the events that it is given. Its pages are
ready in memory, so it is far faster than a real one."""

import itertools
import json
import multiprocessing
import socket
import ssl
import threading
import time
import urllib.parse
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from deploy.local import Json, objects
from deploy.local.api import Api
from deploy.local.certificates import Authority
from deploy.local.process import free_port
from deploy.local.waiting import wait_until
from tests.bench import generated
from tests.bench.client import encode

PAGE_SIZE = 500


class Replay:
    """Serves from a process of its own while `running`."""

    def __init__(self, folder: Path, nodes: int, waiting: int = 0, allocations: int = 0) -> None:
        authority = Authority(folder / "pki")
        self.nodes = nodes
        self._waiting = waiting
        self._allocations = allocations
        self.serving = authority.issue("localhost")
        self.api = Api(free_port(), authority.certificate, "anybody")
        self.kubeconfig = self.api.write_kubeconfig(folder / "kubeconfig")
        self._processes = multiprocessing.get_context("fork")
        # Set it to end the watch of pods as too old. It is cleared when they are watched again.
        self.relisting = self._processes.Event()
        self.writes = self._processes.Value("l", 0)
        self._events, self._sender = self._processes.Pipe(duplex=False)

    def send(self, kind: str, items: Sequence[Json]) -> None:
        """Puts the objects on the latest watch of their kind. They are in no later list."""
        lines = (encode({"type": "MODIFIED", "object": item}) + b"\n" for item in items)
        self._sender.send((kind, b"".join(lines)))

    @contextmanager
    def running(self) -> Iterator[None]:
        listening = self._processes.Event()
        process = self._processes.Process(target=lambda: self._serve(listening.set), daemon=True)
        process.start()
        try:
            wait_until(listening.is_set, "the lists to be generated", timeout=600)
            yield
        finally:
            process.kill()
            process.join()

    def _serve(self, announce: Callable[[], None]) -> None:
        names = generated.NAMESPACES + [f"idle-{i}" for i in range(self._allocations)]
        namespaces = [objects.make("Namespace", name) for name in names]
        for idle in namespaces[len(generated.NAMESPACES) :]:
            idle["metadata"]["labels"] = {"orslot.io/managed": "true"}
        pods = generated.running_pods(self.nodes), generated.waiting_pods(self._waiting)
        pages = {
            "nodes": _paginate(encode(generated.node(i)) for i in range(self.nodes)),
            "pods": _paginate(itertools.chain(*pods)),
            "allocations": _paginate(generated.idle_allocations(self._allocations)),
            "namespaces": _paginate(map(encode, namespaces)),
        }
        reports: dict[str, bytes] = {}  # By path: the one kind that is kept as it is written.
        relisting, writes = self.relisting, self.writes
        relisted = threading.Event()
        watches: dict[str, Callable[[bytes], None]] = {}
        watched = threading.Condition()

        def relay() -> None:
            while True:
                kind, lines = self._events.recv()
                with watched:
                    watched.wait_for(partial(watches.__contains__, kind))
                    with suppress(OSError):
                        watches[kind](lines)

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_GET(self) -> None:
                url = urllib.parse.urlsplit(self.path)
                kind, query = url.path.rpartition("/")[2], dict(urllib.parse.parse_qsl(url.query))
                if url.path in reports:
                    self.answer(200, reports[url.path])
                elif "labelSelector" in query and kind == "reports":
                    wanted = "/reports/" + query["labelSelector"].rpartition("=")[2]
                    found = (body for path, body in list(reports.items()) if wanted in path)
                    self.answer(200, b'{"metadata":{},"items":[%s]}' % b",".join(found))
                elif "watch" not in query:
                    listed = pages.get(kind) or _paginate([])
                    self.answer(200, listed[int(query.get("continue", 0))])
                else:
                    self.watch(kind, int(query["timeoutSeconds"]))

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                with writes.get_lock():
                    writes.value += 1
                if "/reports/" in (path := self.path.partition("?")[0]):
                    reports.pop(path, None)
                    if body:
                        object_ = json.loads(body)
                        object_["metadata"]["namespace"] = path.split("/")[-3]
                        reports[path] = encode(object_)
                self.answer(201, b"{}")

            do_PATCH = do_DELETE = do_POST

            def watch(self, kind: str, seconds: int) -> None:
                self.send_response_only(200)
                self.send_header("Transfer-Encoding", "chunked")
                self.end_headers()
                with watched:
                    watches[kind] = self.send_chunk
                    watched.notify()
                if kind == "pods" and relisted.is_set():
                    relisted.clear()
                    relisting.clear()
                if kind != "pods":
                    time.sleep(seconds)
                elif relisting.wait(seconds):
                    relisted.set()
                    self.send_chunk(encode({"type": "ERROR", "object": {"code": 410}}) + b"\n")
                with watched:
                    if watches.get(kind) == self.send_chunk:
                        del watches[kind]
                self.send_chunk(b"")

            def send_chunk(self, data: bytes) -> None:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

            def answer(self, status: int, body: bytes) -> None:
                self.send_response_only(status)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def handle(self) -> None:
                with suppress(OSError):  # The client is killed when it has been measured.
                    super().handle()

        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.serving.certificate, self.serving.key)
        server = ThreadingHTTPServer(("127.0.0.1", self.api.port), Handler)
        server.socket.listen(socket.SOMAXCONN)
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=relay, daemon=True).start()
        announce()
        server.serve_forever()


def _paginate(items: Iterable[bytes]) -> list[bytes]:
    pages: list[bytes] = []
    rest = iter(items)
    batch = list(itertools.islice(rest, PAGE_SIZE))
    while batch or not pages:
        following = list(itertools.islice(rest, PAGE_SIZE))
        metadata = {"resourceVersion": "1", "continue": str(len(pages) + 1) if following else ""}
        pages.append(b'{"metadata":%s,"items":[%s]}' % (encode(metadata), b",".join(batch)))
        batch = following
    return pages
