"""Stand-in phones behind the real adb server.

adbd asks for no key and listens on every address, so it and the server live in a private network
namespace. The server alone is handed a socket that listens on this machine's loopback.
"""

import itertools
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil

from tests.lab.android_parts import ADB, make_system, setup, why_unavailable
from tests.lab.android_phone import LabPhone
from tests.lab.namespace import Namespace
from tests.lab.sshd import wait_until

__all__ = ["LabPhone", "PhoneLab", "setup", "wait_until", "why_unavailable"]


class AdbServer:
    """`address` is what `adb_servers` takes."""

    def __init__(self, lab):
        self._lab = lab
        # Bound but not listening: it keeps the port ours while the server is down.
        self._reservation = socket.socket()
        self._reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reservation.bind(("127.0.0.1", 0))
        self.port = self._reservation.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    @property
    def running(self):
        return self._process.poll() is None

    def start(self):
        folder = self._lab.folder
        with (
            socket.create_server(("127.0.0.1", self.port), backlog=1024) as listener,
            (folder / f"adb-{self.port}.log").open("ab") as log,
        ):
            self._process = self._lab.namespace.start(
                [ADB, "-L", f"acceptfd:{listener.fileno()}", "server", "nodaemon"],
                env={"HOME": str(folder), "ADB_MDNS": "0", "ADB_EMU": "0", "ADB_USB": "0"},
                pass_fds=[listener.fileno()],
                stdout=log,
                stderr=log,
            )
        self.ask("host:version")
        for serial in self._lab.serials:
            self.ask(f"host:connect:{serial}")

    def kill(self):
        for server in psutil.Process(self._process.pid).children():
            server.kill()
        self._process.wait()

    def restart(self):
        """The phones that are up come back by themselves, as they would on USB."""
        if self.running:
            self.kill()
        self.start()

    def ask(self, request):
        with socket.create_connection(("127.0.0.1", self.port), timeout=30) as connection:
            connection.sendall(f"{len(request):04x}{request}".encode())
            with connection.makefile("rb") as answer:
                return answer.read()[8:].decode()

    def plug_in(self, serial, state):
        def seen():
            self.ask(f"host:connect:{serial}")
            return f"{serial}\t{state}\n" in self.ask("host:devices")

        self.ask(f"host:disconnect:{serial}")
        wait_until(seen, f"{serial} to be listed as {state}")

    def close(self):
        self._reservation.close()


class PhoneLab:
    """with PhoneLab(folder) as lab: phone = lab.add_phone("SM8650")"""

    def __init__(self, folder):
        self.folder = Path(folder).resolve()
        self.phones = []
        self.serials = []
        self._servers = []
        self._ports = itertools.count(20001)

    def __enter__(self):
        setup()
        make_system(self.folder / "system")
        self.namespace = Namespace()
        try:
            self.server = self.add_server()
        except BaseException:
            self.namespace.close()
            raise
        return self

    def __exit__(self, *_):
        self.namespace.close()
        for server in self._servers:
            server.close()

    @property
    def env(self):
        """The variables under which `local` is this lab's server, for adb and for the product."""
        return {
            "ANDROID_ADB_SERVER_PORT": str(self.server.port),
            "ADB_SERVER_SOCKET": f"tcp:{self.server.address}",
            "ADBUTILS_ADB_PATH": "/bin/false",  # never start a server outside the lab
            "PATH": f"{ADB.parent}{os.pathsep}{os.environ['PATH']}",
        }

    def add_phone(self, soc_part="SM8650", **options):
        """Options: `props` (None drops one), `ram_gb`, `disk_bytes` (a reboot empties that)."""
        self.phones.append(LabPhone(self, next(self._ports), soc_part, **options))
        return self.phones[-1]

    def add_unauthorized_phone(self):
        """Returns its serial."""
        port = next(self._ports)
        peer = Path(__file__).parent / "phone/locked_phone.py"
        self.namespace.start([sys.executable, peer, port], stdout=subprocess.PIPE).stdout.readline()
        self.plug_in(f"127.0.0.1:{port}", "unauthorized")
        return f"127.0.0.1:{port}"

    def add_server(self):
        """One more adb server, which sees the same phones."""
        self._servers.append(AdbServer(self))
        return self._servers[-1]

    def restart_server(self):
        self.server.restart()

    def plug_in(self, serial, state="device"):
        if serial not in self.serials:
            self.serials.append(serial)
        for server in self._servers:
            if server.running:
                server.plug_in(serial, state)
