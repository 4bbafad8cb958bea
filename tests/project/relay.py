"""A relay on loopback that notes the requests which pass through it to an object store."""

import re
import socket
import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer
from typing import NamedTuple

_HEAD = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) ([^ ?]+)\S* HTTP/1\.1\r\n(.*?)\r\n\r\n", re.DOTALL)


class Request(NamedTuple):
    method: str
    path: str
    key: str
    size: int


def _request(head):
    method, path, headers = (part.decode() for part in head.groups())
    span = re.search(r"(?i)range: bytes=(\d+)-(\d+)", headers)
    size = int(span[2]) - int(span[1]) + 1 if span else 0
    return Request(method, path, re.search(r"Credential=(\w+)", headers)[1], size)


def _pass_on(source, target, requests):
    with suppress(OSError):
        while data := source.recv(2**20):
            if head := _HEAD.match(data):
                requests.append(_request(head))
            target.sendall(data)
    with suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


@contextmanager
def counting_relay(port, store_port):
    requests = []

    class Relay(BaseRequestHandler):
        def handle(self):
            with suppress(OSError), socket.create_connection(("127.0.0.1", store_port)) as store:
                for end in (store, self.request):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(
                    target=_pass_on, args=(store, self.request, []), daemon=True
                ).start()
                _pass_on(self.request, store, requests)

    with ThreadingTCPServer(("127.0.0.1", port), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield requests
        server.shutdown()
