"""A small file system of its own, as a container's volume is."""

import itertools
import subprocess
from pathlib import Path

import pytest

MOUNT = 'mount -t tmpfs -o "size=$1" volume "$2" && echo mounted && exec cat'


class Volume:
    """A tmpfs at `path`, which only programs that are started behind `wrapper` see there."""

    def __init__(self, path, size):
        path.mkdir(exist_ok=True)
        self.path = path
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", MOUNT, "sh", size, path]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        if self._holder.stdout.readline() != b"mounted\n":
            self.close()
            pytest.skip("this system allows no user namespaces")
        pid = self._holder.pid
        self.wrapper = ["nsenter", f"-t{pid}", "-U", "-m", "--preserve-credentials", "--wd=."]
        self._filler = Path(f"/proc/{pid}/root{path}/filler")

    def fill(self):
        """Takes all the room that is left, as another program might."""
        with self._filler.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
            file.writelines(itertools.repeat(bytes(1 << 16)))

    def free(self):
        self._filler.unlink()

    def close(self):
        self._holder.communicate()
