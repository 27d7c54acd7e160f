"""The tables and the figure of docs/results.md."""

import re
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter
from processes import BENCHMARKS_DIRECTORY, format_flags
from score_rows import ROWS

from nprl.experiments.study_report import format_markdown_table
from nprl.inference.statistics import format_mean

DOCS_DIRECTORY = BENCHMARKS_DIRECTORY.parent / "docs"
TABLE_PATTERN = r"(?:\|.*\n)+"
Runs = list[dict[str, Any]]
COLUMNS = {
    "atari": ["command", "game, features", "steps", "each seed, from 0", "median", "memory"],
    "homework": ["command", "test", "each seed, from 0", "pass mark"],
    "untuned": ["command", "steps", "score", "the CNN's steps", "the CNN's score"],
}


def format_command(name: str) -> str:
    return " ".join([f"train_{ROWS[name].trainer}.py", *format_flags(ROWS[name].overrides)])


def format_seed_scores(name: str, scores: dict[int, list[float]]) -> str:
    seeds = range(ROWS[name].seed_count)
    return ", ".join(format_mean(scores[s]) if s in scores else "not run" for s in seeds)


def format_cells(name: str, runs: Runs) -> dict[str, str]:
    config = runs[0]["config"]
    means = {run["seed"]: fmean(run["scores"]) for run in runs}
    game = config["env"].removeprefix("ALE/").removesuffix("-v5")
    return {
        "command": f"`{format_command(name)}`",
        "game, features": f"{game}, {config['obs']}",
        "steps": EngFormatter(sep="")(config["steps"]),
        "each seed, from 0": format_seed_scores(name, {r["seed"]: r["scores"] for r in runs}),
        "median": f"**{median(means.values()):.1f}**" if len(runs) == ROWS[name].seed_count else "",
        "memory": f"{max(run.get('megabytes', 0) for run in runs)} MB",  # not in every record
    }


def format_homework_cells(name: str, runs: Runs) -> dict[str, str]:
    scores = {run["seed"]: run["homework"]["scores"] for run in runs}
    test, pass_mark = (
        ("Pong, per game", "3") if "Pong" in ROWS[name].env else ("Breakout, per life", "40")
    )
    row = {
        "test": test,
        "each seed, from 0": format_seed_scores(name, scores),
        "pass mark": pass_mark,
    }
    return format_cells(name, runs) | row


def format_untuned_cells(name: str, runs: Runs) -> dict[str, str]:
    row = {"command": f"`{format_command(name)}`"}
    for prefix, run in ("", runs[0]), ("the CNN's ", runs[0]["peer"]):
        row[prefix + "score"] = format_mean(run["scores"])
        row[prefix + "steps"] = f"{run['steps'] / 1000:.0f}k"
    return row


def plot_curves(runs_by_row: dict[str, Runs], path: Path) -> None:
    figure = Figure(figsize=(11, 4), layout="constrained")
    for axes, game in zip(figure.subplots(1, 2), ["Pong", "Breakout"], strict=True):
        for color_index, name in enumerate(name for name in runs_by_row if game in ROWS[name].env):
            for run in runs_by_row[name]:
                [line] = axes.plot(*run["curve"], color=f"C{color_index}", linewidth=1.2)
            line.set_label(format_command(name).replace(f" --env {ROWS[name].env}", ""))
        axes.set(title=f"ALE/{game}-v5", xlabel="steps", ylabel="score of training episodes")
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.legend(fontsize="small", loc="lower right")
    figure.savefig(path, dpi=90)


def replace_table(page: Path, name: str, table: str) -> None:
    """Replaces the table under the page's <!-- name --> line."""
    marker = f"<!-- {name} -->\n\n"
    page.write_text(
        re.sub(f"{marker}({TABLE_PATTERN})?", marker + table, page.read_text("utf-8")), "utf-8"
    )


def write_table(name: str, rows: list[dict[str, str]]) -> None:
    replace_table(DOCS_DIRECTORY / "results.md", name, format_markdown_table(rows))


def write_score_tables(results: dict[tuple[str, int], dict[str, Any]]) -> None:
    runs_by_row = {name: [run for key, run in results.items() if key[0] == name] for name in ROWS}
    runs_by_row = {name: runs for name, runs in runs_by_row.items() if runs}
    tables: dict[str, list[dict[str, str]]] = defaultdict(list)
    for name, runs in runs_by_row.items():
        table = ROWS[name].table
        tables[table].append(
            (format_untuned_cells if table == "untuned" else format_cells)(name, runs)
        )
        if "homework" in runs[0]:
            tables["homework"].append(format_homework_cells(name, runs))
    for table, rows in tables.items():
        write_table(table, [{column: row[column] for column in COLUMNS[table]} for row in rows])
    plot_curves(runs_by_row, DOCS_DIRECTORY / "curves.png")
