"""A study's figure and table."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nprl.algorithms.base import Metrics
from nprl.experiments.jobs import Job
from nprl.experiments.metrics import BALL_OFFSETS
from nprl.experiments.studies import PONG, Study
from nprl.inference.statistics import format_confidence_interval, format_mean
from nprl.inference.thresholds import get_pass_mark
from nprl.storage.log import EPISODES_FILE
from nprl.visualization.figures import create_figure, label_axes, plot_mean_curve
from nprl.visualization.plot import Series, plot_scores, read_score_curve

MAX_LISTED_SEED_COUNT = 5


class StudyResults(NamedTuple):
    study: Study
    variants: dict[str, list[Job]]  # a job for each seed, by label
    metrics: dict[Path, list[Metrics]]  # over training, by run directory

    def get_metric_names(self) -> list[str]:
        return [
            name
            for name in next(iter(self.metrics.values()), [{}])[0]
            if name != "steps" and " at " not in name
        ]


def format_markdown_table(rows: list[dict[str, str]]) -> str:
    """The table has a column for each key of any row."""
    columns = list(dict.fromkeys(name for row in rows for name in row))
    lines = [columns, ["---"] * len(columns), *([row.get(c, "") for c in columns] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def format_study_table(results: StudyResults) -> str:
    rows = [{"": label} | format_row(jobs, results) for label, jobs in results.variants.items()]
    configs = [job.config for job in next(iter(results.variants.values()))]
    return format_markdown_table(rows) + (
        f"\nAfter {configs[0].steps:,} steps with {configs[0].obs} features: the mean over "
        f"training seeds 0 to {configs[-1].seed}, ± its 95% interval. "
        "A single seed's score has its standard error over episodes.\n"
    )


def format_row(jobs: list[Job], results: StudyResults) -> dict[str, str]:
    metrics_per_seed = [get_final_metrics(job, results) for job in jobs]
    scores = [evaluation.scores for job in jobs if (evaluation := job.read_evaluation())]
    lists_seeds = len(jobs) <= MAX_LISTED_SEED_COUNT
    if lists_seeds:
        row = {"each seed's score": ", ".join(map(format_mean, scores))}
    else:
        scores.sort(key=fmean)
        row = {"worst seed": format_mean(scores[0]), "best seed": format_mean(scores[-1])}
    row |= {
        name: format_confidence_interval([metrics[name] for metrics in metrics_per_seed])
        for name in metrics_per_seed[0]
    }
    if lists_seeds and (pass_mark := get_pass_mark(jobs[0].config.env)) is not None:
        for x in results.study.x_axes:
            cells = [format_first_crossing(pass_mark, j.directory / EPISODES_FILE, x) for j in jobs]
            row[f"{x.replace('time', 'minutes')} to the pass mark"] = ", ".join(cells)
    return row


def get_final_metrics(job: Job, results: StudyResults) -> Metrics:
    evaluation = job.read_evaluation()
    assert evaluation
    metrics = {"score": evaluation.mean}
    if job.config.env == PONG["env"]:
        metrics["games won, %"] = 100 * fmean(score > 0 for score in evaluation.scores)
    return metrics | {n: results.metrics[job.directory][-1][n] for n in results.get_metric_names()}


def format_first_crossing(threshold: float, log_path: Path, x: str) -> str:
    """The x value at which a run's smoothed learning curve first exceeds `threshold`."""
    x_values, scores = read_score_curve(log_path, x)
    if not len(above := x_values[scores > threshold]):
        return "not yet"
    return f"{above[0]:.1f}" if x == "time" else f"{above[0] / 1000:,.0f}k"


def create_study_figure(results: StudyResults) -> Figure:
    all_series = [
        Series(
            jobs[0].config.env,
            label,
            [job.directory / EPISODES_FILE for job in jobs],
            jobs[0].config,
        )
        for label, jobs in results.variants.items()
    ]
    envs, metric_names = dict.fromkeys(s.env for s in all_series), results.get_metric_names()
    score_plots = [(env, x) for env in envs for x in results.study.x_axes]
    has_policy_plot = any("rule at 0" in row for rows in results.metrics.values() for row in rows)
    figure, subplots = create_figure(len(score_plots) + len(metric_names) + has_policy_plot)
    figure.suptitle(results.study.question)
    for (env, x), axes in zip(score_plots, subplots, strict=False):
        plot_scores(axes, [series for series in all_series if series.env == env], x)
    for name, axes in zip(metric_names, subplots[len(score_plots) :], strict=False):
        for label, jobs in results.variants.items():
            curves = [[(r["steps"], r[name]) for r in results.metrics[j.directory]] for j in jobs]
            plot_mean_curve(axes, label, [tuple(np.array(points).T) for points in curves])
        label_axes(axes, name, "steps", "")
    if has_policy_plot:
        plot_policies(subplots[-1], [rows[-1] for rows in results.metrics.values()])
    return figure


def plot_policies(axes: Axes, metrics_per_seed: list[Metrics]) -> None:
    for policy in "agent", "rule":
        keys = {offset: f"{policy} at {offset}" for offset in BALL_OFFSETS}
        curves = [
            [(x, metrics[key]) for x, key in keys.items() if key in metrics]
            for metrics in metrics_per_seed
        ]
        plot_mean_curve(axes, policy, [tuple(np.array(points).T) for points in curves])
    label_axes(axes, "approaching ball", "ball minus paddle, in pixels", "mean action (+1 is down)")
