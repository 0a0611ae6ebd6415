"""Let processes outside the lab reach one port inside it, under the same loopback address."""

import contextlib
import socket
import threading


def _in_background(function, *arguments):
    thread = threading.Thread(target=function, args=arguments, daemon=True)
    thread.start()
    return thread


def _copy(source, destination):
    with contextlib.suppress(OSError):
        while chunk := source.recv(65536):
            destination.sendall(chunk)
    with contextlib.suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)


class Relay:
    """While nothing listens inside, a connection from outside is accepted and closed, not refused."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        sandbox.reserve_port(self.port)
        sandbox.on_exit(self._close)
        _in_background(self._accept)

    def _close(self):
        self._listener.shutdown(socket.SHUT_RDWR)  # wakes the thread in accept()
        self._listener.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                _in_background(self._join, self._listener.accept()[0])

    def _join(self, outside):
        with contextlib.suppress(OSError), outside, self._sandbox.connect(self.port) as inside:
            for end in (outside, inside):
                end.settimeout(None)
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            upstream = _in_background(_copy, outside, inside)
            _copy(inside, outside)
            upstream.join()
