"""A proxy on loopback in front of the lab's API server, which spoils chosen requests."""

import contextlib
import http.client
import json
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Proxy:
    """Each fault is (text of the request line, what to do) and strikes once. Those left in `faults` never struck."""

    def __init__(self, cluster, faults=()):
        self.cluster, self.faults, self.requests = cluster, list(faults), []
        self.stalled = threading.Event()
        self.closing = threading.Event()
        self._lock = threading.Lock()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fault_for(self, line):
        with self._lock:
            self.requests.append(line)
            fault = next((fault for fault in self.faults if all(part in line for part in fault[0].split())), None)
            if fault:
                self.faults.remove(fault)
        return "stall" if self.stalled.is_set() else fault and fault[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_arguments):
        pass

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        dry = "dry" if "dryRun" in self.path else "real"
        fault = self.server.proxy.fault_for(f"{self.command} {self.path} [{dry}]")
        self.close_connection = True
        with contextlib.suppress(OSError, http.client.HTTPException):
            getattr(self, fault or "forward")(body)

    do_GET = do_POST = do_PATCH = do_DELETE = serve

    def _upstream(self, body):
        cluster = self.server.proxy.cluster
        tls = ssl.create_default_context(cafile=cluster.ca_cert)
        connection = http.client.HTTPSConnection("127.0.0.1", cluster.port, context=tls, timeout=60)
        connection.request(self.command, self.path, body or None, dict(self.headers))
        return connection

    def _answer(self, status, chunks, **headers):
        self.send_response(status)
        for name, value in {"Transfer-Encoding": "chunked", "Connection": "close", **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def forward(self, body):
        with contextlib.closing(self._upstream(body)) as connection:
            response = connection.getresponse()
            self._answer(response.status, iter(lambda: response.read1(65536), b""))

    def drop(self, _body):
        self.connection.shutdown(socket.SHUT_RDWR)

    def lose_answer(self, body):
        with contextlib.closing(self._upstream(body)) as connection:
            connection.getresponse().read()
        self.drop(body)

    def cut(self, body):
        def half_an_event():
            yield b'{"type": "MODIFIED", "obj'
            self.drop(body)

        self._answer(200, half_an_event())

    def stall(self, _body):
        self.server.proxy.closing.wait()

    def throttle(self, _body):
        self._answer(429, [b"Too many requests, please try again later.\n"], **{"Retry-After": "1"})

    def gone(self, _body):
        self._answer(410, [json.dumps(_EXPIRED).encode()])

    def expire(self, _body):
        self._answer(200, [json.dumps({"type": "ERROR", "object": _EXPIRED}).encode() + b"\n"])


_EXPIRED = {"kind": "Status", "message": "too old resource version: 1 (2)", "reason": "Expired", "code": 410}
