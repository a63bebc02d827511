"""A phone whose owner never taps Allow: it answers every key with a new challenge."""

import os
import socketserver
import struct
import sys

HEADER = struct.Struct("<4s5I")
AUTH_TOKEN, AUTH_PUBLIC_KEY = 1, 3


class Challenge(socketserver.StreamRequestHandler):
    def handle(self):
        while header := self.rfile.read(HEADER.size):
            command, kind, _, size, _, _ = HEADER.unpack(header)
            self.rfile.read(size)
            if (command, kind) != (b"AUTH", AUTH_PUBLIC_KEY):
                token = os.urandom(20)
                magic = int.from_bytes(b"AUTH", "little") ^ 0xFFFFFFFF
                self.wfile.write(HEADER.pack(b"AUTH", AUTH_TOKEN, 0, 20, sum(token), magic) + token)


if __name__ == "__main__":
    with socketserver.ThreadingTCPServer(("127.0.0.1", int(sys.argv[1])), Challenge) as server:
        print("listening", flush=True)
        server.serve_forever()
