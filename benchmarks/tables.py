"""Markdown tables, and the published figures that stand beside ours."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

LIVE = "livemcpbench recall@5"
# LiveMCPBench Recall@5 as published by github.com/yasinyaman/toolrank. Not measured here.
PUBLISHED = {
    "Qwen3-Embedding-0.6B": 47.4,
    "Qwen3-Embedding-8B": 50.8,
    "Qwen3-Embedding-8B, trained heads": 53.5,
}


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Iterable[object]) -> str:
        texts = (
            f"{cell:.1f}" if isinstance(cell, float) else "" if cell is None else str(cell) for cell in cells
        )
        return f"| {' | '.join(texts)} |\n"

    return line(headers) + "|---|" + "--:|" * (len(headers) - 1) + "\n" + "".join(map(line, rows))


def grid(corner: str, rows: Mapping[str, Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(column for row in rows.values() for column in row))
    return table([corner, *columns], ([name, *map(row.get, columns)] for name, row in rows.items()))


def times(value: float, floor: float = 1) -> str:
    return f"{value / floor:.2f}\N{MULTIPLICATION SIGN}"


def by_family(routes: Mapping[str, Mapping[str, str]]) -> str:
    """A row for each API or framework, with its routes' range. A route that sets an option stays apart."""
    families = defaultdict(list)
    for name, row in routes.items():
        families[name if "=" in name else name.split()[0]].append(row)

    def spread(figures: Sequence[str]) -> str:
        low, high = min(figures, key=float), max(figures, key=float)
        return low if low == high else f"{low}-{high}"

    return grid(
        "Through",
        {
            family: {column: spread([row[column] for row in rows]) for column in rows[0]}
            for family, rows in families.items()
        },
    )
