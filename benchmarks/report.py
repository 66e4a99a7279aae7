"""Write the tables of docs/benchmarks.md, and its chart, from benchmarks/results."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from benchmarks.common import load

DOCS = Path(__file__).parents[1] / "docs"
LIVE = "livemcpbench recall@5"
EMBEDDING = ("encoder", "toolrank", "LangChain embeddings", "LlamaIndex")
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


def ranking_tables() -> dict[str, str]:
    published = {f"{name} (published)": {LIVE: score} for name, score in PUBLISHED.items()}
    encoders = {
        system: {name: result["ndcg@10"] for name, result in sets.items()}
        for system, sets in load("encoders").items()
    }
    return {
        "quality": grid("System", load("quality") | published),
        "everyday": grid("System", load("everyday")),
        "intervals": grid(
            "System",
            {
                name: row
                for name, row in load("intervals").items()
                if "toolrank" in name and "only" not in name
            },
        ),
        "weights": grid("Term", load("weights")["terms"]),
        "fits": table(["Weights", "Mean nDCG@10"], load("weights")["fits"].items()),
        "encoders": grid("System", encoders),
    }


def speed_tables() -> dict[str, str]:
    def speed(size: Any, system: str) -> list[object]:
        ms = size["search_ms"]
        return [ms[system], times(ms[system], ms["encoder"]), size["first_indexing_s"].get(system)]

    def scale(size: Any) -> dict[str, object]:
        processes = {name: size[name] for name in ("ingest", "ingest, vectors cached", "search process")}
        return {
            "Search, median ms": size["median_ms"],
            "Against the encoder": times(size["median_ms"], size["encoder_ms"]),
            "Search, p99 against median": times(size["p99_ms"], size["median_ms"]),
            "Encoder, p99 against median": times(size["encoder_p99_ms"], size["encoder_ms"]),
            "Requests of up to 200 characters, p99 against median": times(size["short_p99_to_median"]),
            "Exact top 10 kept, %": float(size["exact_top_10_kept"]),
        } | {
            name: cost and f"{cost['seconds']:.2f} s, {cost['peak_mb']:.0f} MB"
            for name, cost in processes.items()
        }

    sizes, grown, server = load("speed"), load("scale"), load("server")
    by_size = {name: scale(size) for name, size in grown.items() if name.endswith("tools")}
    alone = grown["10000 tools"]["encoder process"]["seconds"]
    change, rounds = grown["change"], server["rounds"]
    return {
        "speed": table(
            [
                "System",
                *(
                    f"{size}: {what}"
                    for size in sizes
                    for what in ("ms", "against the encoder", "indexing, s")
                ),
            ],
            (
                [name, *(cell for size in sizes.values() for cell in speed(size, name))]
                for name in sizes["525 tools"]["search_ms"]
            ),
        ),
        "own-requests": grid(
            "Median ms",
            {
                size: {name: result["own_requests_ms"][name] for name in EMBEDDING}
                for size, result in sizes.items()
            },
        ),
        "processes": grid(
            "Process",
            {
                f"{size}, {name}": {
                    what: f"{value:.{0 if 'MB' in what else 2}f}" for what, value in row.items()
                }
                for size, result in sizes.items()
                for name, row in result["processes"].items()
            },
        ),
        "scale": grid(
            "Measure", {row: {size: by_size[size][row] for size in by_size} for row in by_size["1000 tools"]}
        ),
        "start": table(
            ["At 10,000 tools", "Ratio"],
            [
                (
                    f"A search process against one that only encodes ({alone:.2f} s)",
                    times(grown["10000 tools"]["search process"]["seconds"], alone),
                ),
                (
                    f"Changing one tool against first indexing ({change['first_indexing_s']:.0f} s)",
                    f"{change['one_change_s'] / change['first_indexing_s']:.1%}",
                ),
            ],
        ),
        "server": table(
            ["Measure", "Result"],
            [
                ("REST searches a second, against the library's", f"{server['rest_ratio']:.0%}"),
                ("MCP searches a second, against the library's", f"{server['mcp_ratio']:.0%}"),
                ("Errors", server["errors"]),
                ("Resident MB after each round", ", ".join(f"{one['server_mb']:.0f}" for one in rounds)),
            ],
        ),
    }


def selection_tables() -> dict[str, str]:
    sets = load("selection")
    preload = {
        name: {
            f"{route}: {what}": float(value)
            for route in ("with a search tool", "without one")
            for what, value in result[route].items()
        }
        for name, result in sets.items()
    }
    return {
        "preload": grid("Set", preload),
        "turns": table(["Turn", "Holds every needed tool, %"], sets["bfcl_live"]["conversations"].items()),
        "cut": grid("Set", {name: result["cut"] for name, result in sets.items()}),
        "weak": grid(
            "Set",
            {
                name: {case: float(share) for case, share in result["marked weak"].items()}
                for name, result in sets.items()
            },
        ),
    }


def task_tables() -> dict[str, str]:
    def planned(row: Mapping[str, int]) -> dict[str, object]:
        return {
            "Tasks": row["tasks"],
            "Finished, %": 100 * row["finished"] / row["tasks"],
            "With no search, %": 100 * row["without_a_search"] / row["tasks"],
            "Searches per task": f"{row['searches'] / row['tasks']:.2f}",
            "Unfinished": row["tasks"] - row["finished"],
            "Of those, a tool has no description": row["undescribed"],
        }

    def routed(sets: Mapping[str, Any]) -> dict[str, object]:
        rows = sets.values()
        tasks, extra = (
            sum(row["tasks"] for row in rows),
            sum(row["tasks"] * row["extra_model_calls"] for row in rows),
        )
        costs = ("cost_percent_of_whole_list", "cost_percent_of_whole_list_already_cached")
        return {
            "Finished": f"{sum(row['finished'] for row in rows)} of {tasks}",
            "Extra model calls per task": f"{extra / tasks:.2f}",
        } | {f"{name}: cost, %": " / ".join(f"{row[key]:.0f}" for key in costs) for name, row in sets.items()}

    results = load("tasks")
    sets = {f"{name}, {row['tools']:,} tools": row for name, row in results["planner"].items()}
    sets["All"] = sum(map(Counter, sets.values()), Counter())
    return {
        "tasks": grid("Set", {name: planned(row) for name, row in sets.items()}),
        "tasks-by-route": grid("Route", {name: routed(sets) for name, sets in results["routes"].items()}),
    }


def adapter_tables() -> dict[str, str]:
    overhead, talks = load("overhead"), load("conversations")
    columns = {
        "tool_tokens_saved_percent_first_call": "Tool tokens saved, first call, %",
        "tool_tokens_saved_percent_last_call": "Last call, %",
        "cost_percent_of_whole_list": "Cost, %",
        "cost_percent_of_whole_list_already_cached": "Cost if the list is already cached, %",
        "needed_tools_called_percent": "Needed tools called, %",
    }
    costs = {
        name: {title: round(row[key]) for key, title in columns.items()}
        | {"Extra model calls": float(row["model_calls"] - row["model_calls_with_whole_list"])}
        for name, row in talks["ten_turns"].items()
    }
    lengths = (
        [name, *(times(case["ratio"]) for case in cases.values())]
        for name, cases in talks["toolrank_time"].items()
    )
    resident = talks["resident_mb_by_requests"]
    return {
        "overhead": table(
            ["Adapter", "Added ms", "Added searches"],
            ((name, row["added_ms"], row["added_searches"]) for name, row in overhead.items()),
        ),
        "stalls": grid(
            "Adapter",
            {
                name: row["longest_stall_searches"]
                for name, row in overhead.items()
                if "longest_stall_searches" in row
            },
        ),
        "cost": grid("Route", costs),
        "length": table(
            ["Adapter", "Mean of all calls", "Last turn, after the user", "Last turn, after a result"],
            lengths,
        ),
        "memory": table(["Requests", *resident], [["Resident MB", *map(round, resident.values())]]),
    }


def learning_tables() -> dict[str, str]:
    results = load("learning")
    gains = {
        f"{name}, {case}": row for name in ("metatool", "bfcl_live") for case, row in results[name].items()
    }
    costs = ((name, times(ratio)) for name, ratio in results["cost in searches"].items())
    return {
        "learning": table(
            ["Examples", "Before", "Gain", "Untaught tools"],
            (
                [name, row["before"], f"{row['gain']:+.2f}", row["untaught"] and f"{row['untaught']:+.2f}"]
                for name, row in gains.items()
            ),
        ),
        "head": grid("metatool", results["head on metatool"]),
        "large-store": table(
            ["100,000 examples", "Against a search"],
            ((name, times(ratio)) for name, ratio in results["search after a learn"].items()),
        ),
        "learning-cost": table(["Cost", "Against an unlearnt search"], costs),
    }


def record_tables() -> dict[str, str]:
    results = load("record")
    growth = results["growth"]
    memory = growth["python_mb_1000000"] / growth["python_mb_100000"]
    rows = [
        ["Recording a request, against one search", times(results["overhead"]["searches"])],
        ["A report on 1,000,000 events, against one on 100,000", times(growth["ratio"])],
        ["The peak of its Python memory, likewise", times(memory)],
        ["Events lost to `kill -9`", f"the last {results['loss']['seconds_lost']:.2f} s"],
    ]
    return {"record": table(["What", "Measured"], rows)}


def page() -> str:
    """The page, with what stands between each pair of markers written afresh."""
    tables = ranking_tables() | speed_tables() | selection_tables() | task_tables()
    tables |= adapter_tables() | learning_tables() | record_tables()
    marked = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(
        lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}", (DOCS / "benchmarks.md").read_text()
    )


def draw_chart() -> None:
    import matplotlib.pyplot as plt

    quality, sizes = load("quality"), load("speed")
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    panels = (
        (left, "mean", "4076 tools", "Mean nDCG@10, seven sets"),
        (right, LIVE, "525 tools", "LiveMCPBench Recall@5"),
    )
    for axes, metric, size, title in panels:
        for system, ms in sizes[size]["search_ms"].items():
            if system in quality:
                axes.scatter(
                    ms, quality[system][metric], color="C0" if system.startswith("toolrank") else "grey"
                )
                axes.annotate(
                    system,
                    (ms, quality[system][metric]),
                    xytext=(5, 3),
                    textcoords="offset points",
                    fontsize=8,
                )
        axes.set(xscale="log", xlabel=f"Median search at {size}, ms", title=title)
        axes.margins(x=0.4, y=0.1)
    for system, score in PUBLISHED.items():
        right.axhline(score, color="C1", linestyle="--", linewidth=1)
        right.text(
            0.01,
            score + 0.2,
            f"{system} (published, no latency)",
            fontsize=8,
            transform=right.get_yaxis_transform(),
        )
    figure.savefig(DOCS / "quality-latency.png", dpi=110)


if __name__ == "__main__":
    (DOCS / "benchmarks.md").write_text(page())
    draw_chart()
