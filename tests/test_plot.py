"""Plots, the CSV files behind them, and intervals over seeds."""

from pathlib import Path

import numpy as np
import pytest
from helpers import train

from nprl import UserError
from nprl.cli import main
from nprl.inference.statistics import (
    compute_moving_average,
    compute_t_critical_value,
    format_confidence_interval,
)
from nprl.storage.csv_reader import read_table
from nprl.visualization.figures import create_figure, plot_mean_curve, smooth_curve
from nprl.visualization.plot import create_scores_figure, find_logs, group_seeds

CLEAN_LOG = "step,seconds,episode,score,length\n16,0.25,1,-1.5,9\n12000,3.5,2,1250,9\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN_LOG,
        "\ufeff" + CLEAN_LOG.replace("\n", "\r\n"),
        CLEAN_LOG.replace(",", ";").replace(".", ","),
        CLEAN_LOG.replace(",", "\t").upper().rstrip(),
        "My run, step by step\n\n" + CLEAN_LOG.replace("\n", "\n,,,,\n"),
        'Score , Step,Seconds,note\n"1,250","12,000",3.5,best\n−1.5,16,0.25,\n',
        "step;seconds;score\n16;0,25;-1,5\n12.000;3,5;1.250\n",
        CLEAN_LOG + "12016,3.6,3,12",
    ],
)
def test_log_reads_the_same_however_it_was_saved(text):
    Path("a.csv").write_bytes(text.encode())
    table = read_table(Path("a.csv"), ["score"])
    assert (table["step"].tolist(), table["score"].tolist()) == ([16, 12000], [-1.5, 1250])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN_LOG.encode("utf-16"), "UTF-8"),
        (CLEAN_LOG.replace("1250", "#REF!").encode(), "line 3: the score is '#REF!'"),
        (CLEAN_LOG.replace("1250", "inf").encode(), "line 3: the score is 'inf'"),
        (CLEAN_LOG.replace(",-1.5,9", "").encode(), "line 2: the score is ''"),
        (b"step;seconds;score\n1;0,25;1.5\n", "mixes decimal"),
    ],
)
def test_unreadable_log_names_the_cause(data, message):
    Path("a.csv").write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_table(Path("a.csv"), ["score"])


def test_seeds_share_a_line_and_reference_scores_are_drawn():
    for seed, lr in (0, 0.01), (1, 0.01), (0, 0.02):
        train("actor-critic", "CartPole-v1", steps=1000, seed=seed, lr=lr)
    [axes] = create_scores_figure(group_seeds(find_logs("runs")), "time").axes
    *runs, random_label, threshold_label = axes.get_legend_handles_labels()[1]
    assert sorted(runs) == ["actor-critic, lr 0.01, 2 seeds", "actor-critic, lr 0.02"]
    assert (
        18 < float(random_label.removeprefix("random play: ").split(" ± ")[0]) < 27
        and threshold_label == "pass mark: 475"
    )
    assert len(axes.collections) == 1
    main("plot runs --diagnostics --out d.svg".split())
    assert "gradient norm" in Path("d.svg").read_text("utf-8")


def test_empty_run_and_name_with_math_syntax():
    train("dqn", "CartPole-v1", steps=1, out="run")
    Path("_$x{$.csv").write_text(CLEAN_LOG)
    main(["plot", "run", "_$x{$.csv", "--out", "p.svg"])
    svg_text = Path("p.svg").read_text("utf-8")
    assert "nothing logged yet" in svg_text and "_$x{$.csv" in svg_text


def test_band_is_one_standard_error():
    _, [axes] = create_figure(1)
    plot_mean_curve(axes, "", [(np.array([0, 9]), np.array([y, y])) for y in (1, 3)])
    heights = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert (heights.min(), axes.lines[0].get_ydata()[0], heights.max()) == pytest.approx((1, 2, 3))


def test_curve_omits_the_first_episodes_to_end():
    _, scores = smooth_curve(np.arange(100), np.array([-1] + [-30] * 99), window=30)
    assert scores.max() < -27


def test_statistics():
    assert [compute_t_critical_value(n) for n in (1, 2, 9, 1000)] == pytest.approx(
        [12.706, 4.303, 2.262, 1.962], 1e-3
    )
    assert (format_confidence_interval([1, 2, 3]), format_confidence_interval([7])) == (
        "2.0 ± 2.5",
        "7",
    )
    assert format_confidence_interval([1000, 1200]) == "1100 ± 1300"
    assert compute_moving_average(np.array([1, 3, 8]), 2).tolist() == [1, 2, 5.5]
