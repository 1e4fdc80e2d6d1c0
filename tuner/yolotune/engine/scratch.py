"""The temporary folder of a worker or a driver, which goes however its process ends."""

import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

# It waits in the background and in a session of its own, since Ray ends a process's children and its process group.
_REMOVE_AT_END_OF_INPUT = 'exec 3<&0; (read _ <&3; rm -rf "$0" || { sleep 2; rm -rf "$0"; }) &'


@cache
def claim_scratch() -> Path:
    """Also makes it the place of this process's other temporary files."""
    folder = tempfile.mkdtemp(prefix="yolotune-")
    watched, _held_until_we_end = os.pipe()
    command = ["/bin/sh", "-c", _REMOVE_AT_END_OF_INPUT, folder]
    quiet = subprocess.DEVNULL
    subprocess.run(command, stdin=watched, stdout=quiet, stderr=quiet, cwd="/", start_new_session=True, check=True)
    os.close(watched)
    os.environ["TMPDIR"] = tempfile.tempdir = folder
    return Path(folder)
