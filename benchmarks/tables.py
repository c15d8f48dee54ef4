"""Results as Markdown."""

from collections.abc import Sequence


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def figure(value: float | None) -> str:
    """Three significant digits, or a whole number from 100 up."""
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 99.95 or isinstance(value, int) else f"{value:#.3g}"
