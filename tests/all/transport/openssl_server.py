"""An HTTPS server that uses OpenSSL, as most receivers do. Prints its port, and serves requests until it is killed."""

import argparse
import ssl
from http.server import BaseHTTPRequestHandler, HTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok")


parser = argparse.ArgumentParser()
parser.add_argument("key_and_certificate")
parser.add_argument("--version", default="TLSv1_3", help="the maximum TLS version")
parser.add_argument("--ciphers", default="DEFAULT")
parser.add_argument("--client-certificate", default="CERT_NONE")
options = parser.parse_args()

context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(options.key_and_certificate)
context.maximum_version = ssl.TLSVersion[options.version]
context.set_ciphers(options.ciphers)
context.verify_mode = ssl.VerifyMode[options.client_certificate]

server = HTTPServer(("127.0.0.1", 0), Handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
print(server.server_port, flush=True)
server.serve_forever()
