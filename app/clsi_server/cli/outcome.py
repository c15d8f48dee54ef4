"""What a run of `import` or `sync` has to tell."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import clsi_client
from clsi_server.cli.terminal import counted, remark
from clsi_server.errors import InvalidInput, TooLarge, UnsupportedMedia

# Faults of one file, as we or the service find them. The other files still go.
BAD_INPUT = (InvalidInput, TooLarge, UnsupportedMedia, clsi_client.InvalidInput, clsi_client.TooLarge)

_PARAMETER = re.compile(r"\b(date_order|decimal|types|id_field|columns)=")


@dataclass
class Outcome:
    count: int = 0  # distinct ids
    files: int = 0
    revision: int | None = None
    failed: list[dict[str, str]] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    warnings: list[dict[str, str]] = field(default_factory=list)

    def fail(self, path: object, message: object) -> None:
        self.failed.append({"path": str(path), "message": _as_flags(str(message))})

    def warn(self, path: object, message: str) -> None:
        self.warnings.append({"path": str(path), "message": _as_flags(message)})

    def print_remarks(self) -> None:
        for warning in self.warnings:
            remark(f"Warning: {warning['path']}: {warning['message']}")
        if self.skipped:
            kinds = Counter(Path(path).suffix.lower() or "no extension" for path in self.skipped)
            listed = ", ".join(f"{kind} ({count:,})" for kind, count in kinds.most_common())
            remark(f"Skipped {counted(len(self.skipped), 'file')} that import does not read: {listed}.")
        for failure in self.failed:
            remark(f"Failed: {failure['path']}: {failure['message']}")


def _as_flags(message: str) -> str:
    """Messages name the query parameters, which here are options."""
    message = message.replace("header=true", "--header")
    return _PARAMETER.sub(lambda name: f"--{name[1].replace('_', '-')} ", message)
