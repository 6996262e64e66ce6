"""A TCP proxy on loopback that a test can shut, to cut one program off from another."""

import contextlib
import socket
import threading


class Valve:
    """While it is shut nothing passes and nothing is refused, as on a network that drops packets.

    Connections that it has silenced are reset when it opens again. It runs on threads of its own.
    """

    def __init__(self, target_port):
        self._target = ("127.0.0.1", target_port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._shut = False
        self._sockets = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def shut(self):
        self._shut = True

    def open(self):
        if self._shut:
            self._end(*self._sockets)
        self._shut = False

    def close(self):
        self._end(self._listener, *self._sockets)
        self._listener.close()

    def _end(self, *sockets):
        for each in sockets:
            self._sockets.discard(each)
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._serve, args=(near,), daemon=True).start()

    def _serve(self, near):
        with near, contextlib.suppress(OSError), socket.create_connection(self._target) as far:
            self._sockets |= {near, far}
            back = threading.Thread(target=self._pump, args=(far, near), daemon=True)
            back.start()
            self._pump(near, far)
            back.join()

    def _pump(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                if not self._shut:
                    sink.sendall(data)
        if not self._shut:
            self._end(source, sink)
