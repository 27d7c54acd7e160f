"""The Atari-5 score of Aitchison, Sweetser and Hutter (2022), and its tables and figure."""

import csv
import math
from itertools import product
from statistics import fmean, median

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullFormatter
from processes import BENCHMARKS_DIRECTORY
from records import Record
from tables import DOCS_DIRECTORY, write_table

from nprl.inference.statistics import format_mean

with (BENCHMARKS_DIRECTORY / "atari_reference.csv").open() as file:
    REFERENCE = {
        row["game"]: {name: float(value) for name, value in row.items() if name != "game"}
        for row in csv.DictReader(file)
    }
WEIGHT_COLUMNS = {"test": "atari5_weight", "validation": "validation_weight"}
GAMES = {
    suite: [game for game, row in REFERENCE.items() if row[column]]
    for suite, column in WEIGHT_COLUMNS.items()
} | {"ball": ["Pong", "Breakout"]}
AGENT_LABELS = {"ppo": "nprl PPO", "dqn": "nprl Double DQN"}
PUBLISHED_LABELS = {"dqn": "convolutional DQN", "rainbow": "convolutional Rainbow"}
PUBLISHED_MILLIONS = 3, 10, 50
Records = dict[tuple[str, str, int], Record]  # by agent, game and seed


def compute_atari5(suite: str, scores: dict[str, float]) -> float:
    """10^(Σ weight × log10(1 + max(0, h))) − 1, with h = 100 (score − random) / (human − random)"""
    exponent = 0.0
    for game in GAMES[suite]:
        row = REFERENCE[game]
        h = 100 * (scores[game] - row["random"]) / (row["human"] - row["random"])
        exponent += row[WEIGHT_COLUMNS[suite]] * math.log10(1 + max(0, h))
    return 10**exponent - 1


def compute_published_atari5(suite: str, agent: str, millions: int) -> float:
    return compute_atari5(suite, {g: r[f"{agent}_{millions}m_steps"] for g, r in REFERENCE.items()})


def compute_atari5_by_seed(records: Records, suite: str, agent: str) -> list[float]:
    """One for each seed that has finished all of the suite's games."""
    return [
        compute_atari5(suite, {g: fmean(records[agent, g, seed]["scores"]) for g in GAMES[suite]})
        for seed in sorted({seed for *_, seed in records})
        if all((agent, game, seed) in records for game in GAMES[suite])
    ]


def format_game_row(records: Records, agent: str, game: str) -> dict[str, str]:
    runs = [record for key, record in sorted(records.items()) if key[:2] == (agent, game)]
    return {
        "game": game,
        "agent": AGENT_LABELS[agent],
        "each seed, from 0": ", ".join(format_mean(run["scores"]) for run in runs),
        "at the frame cap": ", ".join(str(run["capped"]) for run in runs),
        "time": f"{median(run['seconds'] for run in runs) / 60:.0f} min",
        "memory": f"{max(run['megabytes'] for run in runs):,} MB",
        "DQN, 3M": f"{REFERENCE[game]['dqn_3m_steps']:,g}",
        "DQN, 50M": f"{REFERENCE[game]['dqn_50m_steps']:,g}",
        "Rainbow, 10M": f"{REFERENCE[game]['rainbow_10m_steps']:,g}",
    }


def format_atari5_rows(records: Records) -> list[dict[str, str]]:
    rows = []
    for agent, label in AGENT_LABELS.items():
        rows.append({"agent": label, "steps": "3M"})
        for suite in WEIGHT_COLUMNS:
            atari5_scores = compute_atari5_by_seed(records, suite, agent)
            seeds = ", ".join(f"{score:.1f}" for score in atari5_scores)
            seeds = f"median of {seeds}" if atari5_scores[1:] else "one seed"
            cell = f"**{median(atari5_scores):.1f}** ({seeds})" if atari5_scores else "not run"
            rows[-1][f"{suite} games"] = cell
    for (agent, label), millions in product(PUBLISHED_LABELS.items(), PUBLISHED_MILLIONS):
        rows.append({"agent": label, "steps": f"{millions}M"})
        for suite in WEIGHT_COLUMNS:
            rows[-1][f"{suite} games"] = f"{compute_published_atari5(suite, agent, millions):.1f}"
    return rows


def plot_atari5(records: Records) -> None:
    suites = [suite for suite in WEIGHT_COLUMNS if compute_atari5_by_seed(records, suite, "ppo")]
    if not suites:
        return
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    subplots = figure.subplots(1, len(suites), sharey=True, squeeze=False)[0]
    for axes, suite in zip(subplots, suites, strict=True):
        for agent, label in PUBLISHED_LABELS.items():
            atari5_scores = [compute_published_atari5(suite, agent, m) for m in PUBLISHED_MILLIONS]
            axes.plot([m * 1e6 for m in PUBLISHED_MILLIONS], atari5_scores, "o-", label=label)
        for agent, label in AGENT_LABELS.items():
            if atari5_scores := compute_atari5_by_seed(records, suite, agent):
                legend = f"{label}, " + ("median of seeds" if atari5_scores[1:] else "one seed")
                axes.plot(3e6, median(atari5_scores), "*", markersize=16, label=legend)
        axes.set(title=f"{suite} games", xlabel="steps", ylabel="Atari-5", xscale="log")
        axes.set_xticks([m * 1e6 for m in PUBLISHED_MILLIONS])
        axes.xaxis.set(major_formatter=EngFormatter(sep=""), minor_formatter=NullFormatter())
        axes.legend(fontsize="small", loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2)
    figure.savefig(DOCS_DIRECTORY / "atari5.png", dpi=90)


def write_report(records: Records) -> None:
    finished = {key[:2] for key in records}
    pairs = [(a, game) for a in AGENT_LABELS for game in REFERENCE if (a, game) in finished]
    write_table("atari5", format_atari5_rows(records))
    write_table("atari5-games", [format_game_row(records, *pair) for pair in pairs])
    plot_atari5(records)
