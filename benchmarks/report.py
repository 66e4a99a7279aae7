"""Write the tables of the README and docs/benchmarks.md, and the chart, from benchmarks/results."""

import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.chart import draw_chart
from benchmarks.common import load
from benchmarks.tables import LIVE, PUBLISHED, by_family, grid, table, times

ROOT = Path(__file__).parents[1]
PAGES = (ROOT / "README.md", ROOT / "docs" / "benchmarks.md")
EMBEDDING = ("encoder", "toolrank", "LangChain embeddings", "LlamaIndex")


def headline_tables() -> dict[str, str]:
    """The README's: the rival products, and every published model that is ahead."""
    quality, ms = load("quality"), load("speed")["4076 tools"]["search_ms"]
    measured = ("toolrank", "ratel-ai default", "LangChain default", "MiniLM cosine")
    rows = [[name, quality[name][LIVE], quality[name]["mean"], ms[name]] for name in measured]
    rows += [
        [f"{name} (published)", score, None, None]
        for name, score in PUBLISHED.items()
        if score > quality["toolrank"][LIVE]
    ]
    routes = {
        "Claude": "claude",
        "OpenAI Responses": "responses",
        "Chat Completions": "chat",
        "The same with [`strict` tools](docs/conversations.md#three-ways-to-load)": 'chat, `loading="bind"`',
    }
    shares = (
        "tool_tokens_saved_percent_first_call",
        "cost_percent_of_whole_list",
        "cost_percent_of_whole_list_already_cached",
    )
    turns = load("conversations")["ten_turns"]
    costs = (
        [
            name,
            *(f"{turns[route][share]:.0f}%" for share in shares),
            f"{turns[route]['model_calls']:.0f}, up from {turns[route]['model_calls_with_whole_list']:.0f}",
        ]
        for name, route in routes.items()
    )
    ranking = ["LiveMCPBench Recall@5, not tuned on", "nDCG@10 on seven sets that toolrank was tuned on"]
    cost = ["Tool tokens saved, first call", "Cost of the conversation", "Against an always cached list"]
    return {
        "headline-ranking": table(["", *ranking, "Search of 4,076 tools, ms"], rows),
        "headline-cost": table(["", *cost, "Model calls"], costs),
    }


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

    def routed(sets: Mapping[str, Any]) -> dict[str, str]:
        rows = sets.values()
        tasks = sum(row["tasks"] for row in rows)
        extra = sum(row["tasks"] * row["extra_model_calls"] for row in rows)
        return {
            "Finished, %": f"{100 * sum(row['finished'] for row in rows) / tasks:.0f}",
            "Extra model calls per task": f"{extra / tasks:.2f}",
        } | {
            f"{name}: {case}, %": f"{row[key]:.0f}"
            for name, row in sets.items()
            for case, key in (
                ("cost", "cost_percent_of_whole_list"),
                ("cached", "cost_percent_of_whole_list_already_cached"),
            )
        }

    results = load("tasks")
    sets = {f"{name}, {row['tools']:,} tools": row for name, row in results["planner"].items()}
    sets["All"] = sum(map(Counter, sets.values()), Counter())
    return {
        "tasks": grid("Set", {name: planned(row) for name, row in sets.items()}),
        "tasks-by-route": by_family({name: routed(sets) for name, sets in results["routes"].items()}),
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
        name: {title: f"{row[key]:.0f}" for key, title in columns.items()}
        | {"Extra model calls": f"{row['model_calls'] - row['model_calls_with_whole_list']:.1f}"}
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
        "cost": by_family(costs),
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


def rewritten(page: Path) -> str:
    """A page, with what stands between each pair of markers written afresh."""
    tables = headline_tables() | ranking_tables() | speed_tables() | selection_tables() | task_tables()
    tables |= adapter_tables() | learning_tables() | record_tables()
    marked = re.compile(r"(<!-- ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda match: f"{match[1]}\n{tables[match[2]]}\n{match[3]}", page.read_text("utf-8"))


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(rewritten(page), "utf-8")
    draw_chart(ROOT / "docs" / "quality-latency.png")
