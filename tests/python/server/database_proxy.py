"""A TCP proxy in front of PostgreSQL, whose connections can be made to stall."""

import select
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit

from local import ports


class DatabaseProxy:
    """While `is_stalling` is set, each connection stalls permanently: it stays open, and no data is forwarded."""

    def __init__(self, database_url):
        self._upstream = (ports.HOST, urlsplit(database_url).port)
        self._listener = socket.create_server((ports.HOST, 0))
        self.is_stalling = False
        self.url = database_url.replace(f":{self._upstream[1]}/", f":{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept_connections(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._forward_bytes, args=(client,), daemon=True).start()

    def _forward_bytes(self, client):
        with client, suppress(OSError):
            with socket.create_connection(self._upstream) as upstream:
                for endpoint in (client, upstream):
                    endpoint.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                while not self.is_stalling:
                    for source in select.select([client, upstream], [], [], 0.1)[0]:
                        if not (data := source.recv(1 << 16)):
                            return
                        (upstream if source is client else client).sendall(data)
            while client.recv(1 << 16):
                pass
