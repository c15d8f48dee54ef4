"""A small real file system that a test can fill, and ways to spoil files."""

import errno
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest


@contextmanager
def small_disk(megabytes):
    """The folder of a new tmpfs, which any user may write to."""
    with tempfile.TemporaryDirectory(prefix="clsi-disk-") as folder:
        command = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=777", "tmpfs", folder]
        if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
            pytest.skip("needs the right to mount a tmpfs, to have a disk that can be filled")
        try:
            yield Path(folder)
        finally:
            subprocess.run(["umount", folder], check=True)


@contextmanager
def filled(disk):
    """A `small_disk` with no room left. It is shrunk first, since filling all of it would take long."""
    usage = shutil.disk_usage(disk)
    _resize(disk, min(usage.used + (16 << 20), usage.total))
    ballast = disk / "ballast"
    with ballast.open("wb", buffering=0) as file:
        try:
            while True:
                file.write(bytes(1 << 20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    try:
        yield
    finally:
        ballast.unlink()
        _resize(disk, usage.total)


def _resize(disk, size):
    subprocess.run(["mount", "-o", f"remount,size={size}", disk], check=True)


def overwrite(path):
    """Flip the bits of some bytes in the middle, in place, as a stray program would."""
    with path.open("r+b") as file:
        middle = file.seek(0, 2) // 2
        file.seek(middle)
        flipped = bytes(byte ^ 0xFF for byte in file.read(16))
        file.seek(middle)
        file.write(flipped)
