"""A private network and process space, which needs no root and ends with the test process."""

import shutil
import subprocess

UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]


def why_unavailable():
    for tool in ("unshare", "nsenter", "ip"):
        if not shutil.which(tool):
            return f"{tool} is not installed"
    tried = subprocess.run([*UNSHARE, "true"], capture_output=True, text=True, check=False)
    return f"no user namespaces: {tried.stderr.strip()}" if tried.returncode else None


class Namespace:
    """Its first process waits for our end of a pipe to close, and takes all others with it."""

    def __init__(self):
        self._members = []
        self._holder = subprocess.Popen(
            [*UNSHARE, "sh", "-c", "ip link set lo up && echo up && cat; exit"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        if self._holder.stdout.readline() != b"up\n":
            self.close()
            raise RuntimeError("the lab's namespace did not come up")

    def start(self, argv, **options):
        spaces = f"/proc/{self._holder.pid}/ns"
        enter = [
            shutil.which("nsenter"),
            "--preserve-credentials",
            f"--user={spaces}/user",
            f"--net={spaces}/net",
            f"--mount={spaces}/mnt",
            f"--pid={spaces}/pid_for_children",
        ]
        options.setdefault("stdin", subprocess.DEVNULL)
        # A session of its own, so that a Ctrl-C meant for the product does not end the lab.
        member = subprocess.Popen([*enter, *map(str, argv)], start_new_session=True, **options)
        self._members.append(member)
        return member

    def close(self):
        for process in (self._holder, *self._members):
            with process:  # closes its pipes and waits
                pass
