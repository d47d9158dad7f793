"""A loopback proxy in front of Redis that can lose the reply to a write."""

import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from ngg_stream.demo.processes import LOOPBACK

COMMIT = b"XADD"  # only the script that commits a write has it


class LossyProxy(ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, redis_port):
        super().__init__((LOOPBACK, 0), _Link)
        self.redis_port = redis_port
        self.url = f"redis://{LOOPBACK}:{self.server_address[1]}/0"
        self.losses_due = threading.Semaphore(0)
        self.replies_lost = 0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Link(BaseRequestHandler):
    doomed = False

    def handle(self):
        address = (LOOPBACK, self.server.redis_port)
        with suppress(OSError), socket.create_connection(address) as redis:
            for end in (redis, self.request):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self._answer, args=(redis,), daemon=True).start()
            try:
                while data := self.request.recv(1 << 16):
                    if COMMIT in data and self.server.losses_due.acquire(blocking=False):
                        self.doomed = True
                    redis.sendall(data)
            finally:
                redis.shutdown(socket.SHUT_RDWR)

    def _answer(self, redis):
        with suppress(OSError):
            while (data := redis.recv(1 << 16)) and not self.doomed:
                self.request.sendall(data)
        self.server.replies_lost += self.doomed
        with suppress(OSError):
            self.request.shutdown(socket.SHUT_RDWR)
