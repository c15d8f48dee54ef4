"""Advice for a missing optional dependency."""

import shlex
import sys


def install_command(extra: str) -> str:
    """Adds an extra from any folder. It leaves the project as installed, so its compiled kernels stay valid."""
    return shlex.join([sys.executable, "-m", "pip", "install", f"clsi-search[{extra}]"])
