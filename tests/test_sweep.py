"""Sweeps and studies, in local processes and on a real local cluster."""

import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, get_output, start_python, train

import nprl
from nprl.cli import main
from nprl.experiments import metrics
from nprl.experiments.jobs import plan_jobs
from nprl.experiments.studies import STUDIES
from nprl.experiments.study_report import format_first_crossing
from nprl.inference.statistics import format_mean
from nprl.resources import get_cpu_count


def list_finished_runs():
    return {p.parent.name: p.stat().st_mtime_ns for p in Path().glob("runs/*/*/evaluation.json")}


def test_sweep_over_custom_environments_isolates_failures_and_reuses_runs():
    envs = [f"toy_envs:{name}-v0" for name in ("DelayedReward", "Crashing", "NaN")]
    command = "-m nprl sweep pg --seeds 1 --envs 1 --steps 3000 --env".split() + envs
    process = start_python(*command)
    stdout, stderr = process.communicate(timeout=120)
    assert process.returncode == 1 and "2 of 3 runs failed" in stderr and "NaN" in stdout
    first = list_finished_runs()
    assert list(first) == ["delayedreward-v0-reinforce-steps=3000-envs=1-seed0"]
    assert "(seeds: 1)" in get_output(*command[:-2]) and list_finished_runs() == first


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send these signals")
def test_interrupted_sweep_saves_and_resumes():
    command = "-m nprl sweep pg --env CartPole-v1 --steps 100000 --seeds 2 --workers 1".split()
    process = start_python(*command)
    while len(list(Path().glob("runs/sweep/*/snapshots/*.npz"))) < 2:
        assert process.poll() is None
        time.sleep(0.02)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1] and process.returncode == 130
    [directory] = Path("runs/sweep").iterdir()
    log = (directory / "episodes.csv").read_bytes()
    assert 10_000 <= nprl.load(directory).steps < 100_000
    get_output(*command, "--seeds", "1")
    assert nprl.load(directory).steps == 100_000
    assert (directory / "episodes.csv").read_bytes().startswith(log)


def test_grid_names_each_run_for_what_differs_from_the_defaults():
    choices = {"env": ["CartPole-v1"], "double": [False, True], "lr": [0.001, 0.5, 0.5]}
    groups = plan_jobs("dqn", choices, 2, Path("out"))
    names = ["dqn", "dqn-lr=0.5", "double-dqn", "double-dqn-lr=0.5"]
    assert [jobs[1].directory.name for jobs in groups] == [f"cartpole-v1-{n}-seed1" for n in names]
    train("dqn", "CartPole-v1", steps=1, out=groups[0][0].directory)
    with pytest.raises(nprl.UserError, match="other settings"):
        groups[0][0].get_remaining_steps()


def test_documented_cluster_uses_every_core_and_survives_a_killed_worker():
    distributed = pytest.importorskip("distributed")
    page = (ROOT / "docs" / "sweeps.md").read_text("utf-8")
    worker_flags = re.search(r"dask worker \S+ (.*) &", page)[1].split()
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as cluster:
        address, workers = cluster.scheduler_address, cluster.scheduler.workers
        launcher = start_python(
            "-m", "dask", "worker", address, *worker_flags, "--no-dashboard", "--host", "127.0.0.1"
        )
        try:
            distributed.Client(cluster, set_as_default=False).wait_for_workers(get_cpu_count(), 60)
            assert {(w.nthreads, w.memory_limit or 0) for w in workers.values()} == {(1, 0)}
            command = "-m nprl sweep pg --env CartPole-v1 --steps 30000 --scheduler".split()
            sweep = start_python(*command, address)
            while not (busy_workers := [w for w in list(workers.values()) if w.processing]):
                assert sweep.poll() is None, sweep.communicate()
                time.sleep(0.02)
            os.kill(busy_workers[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))
            assert "(seeds: 3)" in sweep.communicate(timeout=120)[0]
        finally:
            launcher.terminate()
            launcher.communicate(timeout=60)
    local_agent = train("reinforce", "CartPole-v1", steps=30_000, seed=2).agent
    remote_agent = nprl.load("runs/sweep/cartpole-v1-reinforce-steps=30000-seed2")
    assert np.array_equal(
        local_agent.networks["policy"].params, remote_agent.networks["policy"].params
    )


def test_study_estimates_trains_measures_and_reuses_runs(monkeypatch, capsys):
    variants = {b: ("pg", {"env": "CartPole-v1", "baseline": b}) for b in ("none", "mean")}
    monkeypatch.setitem(STUDIES, "baseline", STUDIES["baseline"]._replace(variants=variants))
    for _ in range(2):
        main("study baseline --seeds 2 --steps 2000".split())
    stdout = capsys.readouterr().out
    assert "4 of 4 runs need training: about 1 min" in stdout and "All 4 runs are trained" in stdout
    assert stdout.count("Measuring 4 runs") == 2
    rows = Path("runs/studies/baseline.md").read_text("utf-8").splitlines()[2:4]
    none, mean = (row.split(" | ") for row in rows)
    assert none[3] == "1 ± 0" and float(mean[3].split("±")[0]) < 1
    runs = sorted(Path("runs/studies").glob("*mean*"))
    assert mean[1] == ", ".join(format_mean(nprl.evaluate(run).scores) for run in runs)
    assert Path("runs/studies/baseline.png").stat().st_size > 10_000


def test_study_has_its_own_size_and_summarizes_many_seeds(monkeypatch):
    study = STUDIES["baseline-cartpole"]
    study = study._replace(variants={"mean": study.variants["mean"]}, seed_count=6, steps=100)
    monkeypatch.setitem(STUDIES, "baseline-cartpole", study)
    main(["study", "baseline-cartpole"])
    runs = Path("runs/studies").glob("*steps=100-*")
    scores = sorted((nprl.evaluate(run).scores for run in runs), key=sum)
    row = Path("runs/studies/baseline-cartpole.md").read_text("utf-8").splitlines()[2]
    assert len(scores) == 6
    assert row.split(" | ")[1:3] == [format_mean(scores[0]), format_mean(scores[-1])]


def test_threshold_crossing_ignores_one_outlier_episode():
    scores = [0] * 30 + [21] + [0] * 30 + [6] * 30
    rows = [f"{1000 * i},{6 * i},{i},{score},9" for i, score in enumerate(scores, 1)]
    (log := Path("log.csv")).write_text("\n".join(["step,seconds,episode,score,length", *rows]))
    assert [format_first_crossing(3, log, x) for x in ("steps", "time")] == ["77k", "7.7"]
    assert format_first_crossing(6, log, "steps") == "not yet"


def test_overestimation_compares_q_with_the_return_that_followed():
    agent = train("dqn", "Endless-v0", steps=1, gamma=0.5).agent
    agent.compute_logits_or_q = lambda features: np.full((len(features), 2), 5.0)
    assert list(metrics.measure_overestimation(agent, 700).values()) == pytest.approx([5, 2, 3])


def test_rule_based_agent_agrees_with_itself():
    actual = metrics.measure_rule_agreement(nprl.load("rule:pong"), 1500)
    assert actual["agreement with the rule, %"] == 100
    assert actual["agent at 0"] == actual["rule at 0"]
