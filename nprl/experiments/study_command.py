"""The study command: trains the missing runs, measures them, and writes a figure and a table."""

import json
from functools import cache, partial
from pathlib import Path
from timeit import timeit

from threadpoolctl import threadpool_limits
from tqdm import tqdm

from nprl.algorithms.base import Metrics
from nprl.envs.factory import EnvFactory
from nprl.experiments.jobs import Job, plan_jobs
from nprl.experiments.metrics import MeasureFunction, measure_hit_rate
from nprl.experiments.studies import STUDIES
from nprl.experiments.study_report import (
    StudyResults,
    create_study_figure,
    format_markdown_table,
    format_study_table,
)
from nprl.experiments.workers import map_jobs, report_failures, run_jobs
from nprl.games import GAMES
from nprl.inference.evaluation import evaluate
from nprl.inference.loading import load
from nprl.inference.statistics import format_mean
from nprl.inference.thresholds import RANDOM_PLAY_STEPS, measure_random_scores
from nprl.resources import resolve_cpu_count
from nprl.storage.files import write_atomic
from nprl.storage.run_directory import list_snapshots
from nprl.visualization.figures import save_figure

METRICS_FILE, MAX_MEASURED_STEPS = "metrics.json", 20_000
TRAINING_OVERHEAD = 1.3  # time of a training step, relative to an emulator step


def run_study(
    name: str,
    seeds: int | None = None,
    steps: int | None = None,
    out: str = "runs/studies",
    workers: int | None = None,
    scheduler: str | None = None,
) -> None:
    workers, directory = resolve_cpu_count("workers", workers), Path(out).expanduser()
    study, variants = STUDIES[name], {}
    seeds = study.seed_count if seeds is None else seeds
    steps = study.steps if steps is None else steps
    for label, (trainer, settings) in study.variants.items():
        grid = {key: [value] for key, value in (settings | {"steps": steps}).items()}
        [variants[label]] = plan_jobs(trainer, grid, seeds, directory)
    jobs = [job for variant in variants.values() for job in variant]
    print(study.question, describe_remaining_time(jobs, workers), sep="\n", flush=True)
    report_failures(run_jobs(jobs, workers, scheduler), len(jobs))

    metrics = measure_jobs(study.measure, jobs, workers) if study.measure else {}
    results = StudyResults(study, variants, metrics)
    table = format_study_table(results)
    if name == "rule":
        table += "\n" + format_markdown_table(evaluate_rule_based_agents())
    save_figure(create_study_figure(results), directory / f"{name}.png")
    write_atomic(directory / f"{name}.md", table.encode())
    print(f"\n{table}\nWrote {directory / name}.png and {directory / name}.md")


@cache
def estimate_step_seconds(env: str) -> float:
    return (
        TRAINING_OVERHEAD
        * timeit(partial(measure_random_scores, EnvFactory(env)), number=1)
        / RANDOM_PLAY_STEPS
    )


def describe_remaining_time(jobs: list[Job], worker_count: int) -> str:
    remaining = [(job, steps) for job in jobs if (steps := job.get_remaining_steps())]
    if not remaining:
        return f"All {len(jobs)} runs are trained already."
    seconds = [steps * estimate_step_seconds(job.config.env) for job, steps in remaining]
    minutes = max(sum(seconds) / worker_count, *seconds) / 60
    return (
        f"{len(remaining)} of {len(jobs)} runs need training: about {max(1, minutes):.0f} min with "
        f"--workers {worker_count} on this machine, plus some minutes of evaluation. "
        "Ctrl-C stops; the same command resumes."
    )


def measure_jobs(
    measure: MeasureFunction, jobs: list[Job], worker_count: int
) -> dict[Path, list[Metrics]]:
    """For each run directory, the metrics over its training. Nothing is cached."""
    print(f"Measuring {len(jobs)} runs.", flush=True)
    report_failures(map_jobs(partial(measure_job, measure), jobs, worker_count), len(jobs))
    return {j.directory: json.loads((j.directory / METRICS_FILE).read_bytes()) for j in jobs}


def measure_job(measure: MeasureFunction, job: Job) -> None:
    steps = min(MAX_MEASURED_STEPS, max(1500, job.config.steps // 10))
    agents = map(load, [*list_snapshots(job.directory)[:-1:2], job.directory])
    with threadpool_limits(1, "blas"):
        rows = [{"steps": agent.steps} | measure(agent, steps) for agent in agents]
    write_atomic(job.directory / METRICS_FILE, json.dumps(rows).encode())


def evaluate_rule_based_agents() -> list[dict[str, str]]:
    """A table row for each rule-based agent, with sticky actions and without."""
    cases = [
        (f"rule:{game.name}", env_id)
        for game in GAMES.values()
        for env_id in (game.env_id, f"{game.name.title()}NoFrameskip-v4")
    ]
    with threadpool_limits(1, "blas"):
        return [
            evaluate_rule_based_agent(*case)
            for case in tqdm(cases, "evaluating the rules", leave=False)
        ]


def evaluate_rule_based_agent(name: str, env_id: str) -> dict[str, str]:
    # Few episodes, because some last until the time limit.
    row = {"player": f"`{name}`", "environment": env_id}
    row["score of 6 games"] = format_mean(evaluate(name, 6, env=env_id).scores)
    hit_rate = measure_hit_rate(load(name), MAX_MEASURED_STEPS, env_id)
    return row | {column: f"{value:.1f}" for column, value in hit_rate.items()}
