"""Writes the README's GIFs. `games` needs the run directories of `atari5.py --suites test`."""

from argparse import ArgumentParser
from collections.abc import Iterator
from contextlib import closing
from itertools import islice

from atari5 import Run
from atari5_report import GAMES
from PIL import Image
from tables import DOCS_DIRECTORY

from nprl import load
from nprl.inference.playback import play_episode
from nprl.visualization.dashboard import Canvas, stack_horizontally
from nprl.visualization.watch import open_frames, write_gif


def generate_dashboard_frames(name: str) -> Iterator[Image.Image]:
    with open_frames(name) as frames:
        yield from islice(frames, 700, 940)


def generate_game_frames(game: str) -> Iterator[Image.Image]:
    """A fixed range of the first evaluation episode of training seed 0, under the game's name."""
    agent = load(Run("ppo", game, 0).directory)
    with closing(agent.make_env()) as env:
        for step in islice(play_episode(agent, env), 300, 600):
            canvas = Canvas(step.observation.shape[1])
            canvas.draw_heading(game)
            canvas.image.paste(screen := Image.fromarray(step.observation), (0, canvas.y))
            canvas.y += screen.height
            yield canvas.to_image()


GIFS = {
    "agents": (generate_dashboard_frames, ["pong", "breakout"], 0),
    "games": (generate_game_frames, GAMES["test"], 4),
}

if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=GIFS)
    generate_frames, sources, margin = GIFS[name := parser.parse_args().name]
    rows = zip(*map(generate_frames, sources), strict=False)
    with (DOCS_DIRECTORY / f"{name}.gif").open("wb") as file:
        write_gif((stack_horizontally(list(row), margin) for row in rows), 25, file)
