"""Renders an environment's image together with the agent's features and outputs."""

import textwrap
from collections import deque
from functools import lru_cache

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from nprl.core import Array
from nprl.inference.playback import PlaybackStep

BACKGROUND, FOREGROUND = (24, 26, 32), (232, 232, 232)
MUTED, ACCENT = (110, 116, 130), (255, 184, 56)
CHANNEL_COLORS = np.array([ImageColor.getrgb(f"hsl({135 * i % 360}, 100%, 65%)") for i in range(8)])
IMAGE_HEIGHT, PANEL_WIDTH, LINE_HEIGHT, MARGIN = 315, 250, 14, 10
BAR_SIZE, MAX_GRID_SIZE = (110, LINE_HEIGHT - 2), 80
BAR_X, FONT = PANEL_WIDTH - 110, ImageFont.load_default(12)


@lru_cache(1024)
def render_text(text: str, anchor: str) -> tuple[Image.Image, int, int]:
    """A mask, and its offset from the anchor. Most labels are the same in every frame."""
    left, top, right, bottom = map(int, FONT.getbbox(text, anchor=anchor))
    mask = Image.new("L", (right - left, bottom - top))
    ImageDraw.Draw(mask).text((-left, -top), text, 255, FONT, anchor)
    return mask, left, top


class Canvas:
    """A column that is filled from top to bottom; `y` is the cursor."""

    def __init__(self, width: int) -> None:
        self.image = Image.new("RGB", (width, 1000), BACKGROUND)
        self.draw, self.y = ImageDraw.Draw(self.image), 0

    def draw_text(
        self, text: str, color: tuple[int, int, int] = FOREGROUND, x: int = 0, anchor: str = "la"
    ) -> None:
        mask, left, top = render_text(text, anchor)
        self.image.paste(color, (x + left, self.y + top), mask)

    def draw_heading(self, text: str) -> None:
        self.y += 6 * (self.y > 0)
        self.draw_text(text)
        self.y += LINE_HEIGHT + 2

    def to_image(self) -> Image.Image:
        return self.image.crop((0, 0, self.image.width, self.y))


def render_heatmap(values: Array, size: tuple[int, int]) -> Image.Image:
    """Positive values in orange and negative ones in blue, or the largest channel in its color."""
    if values.ndim == 3:
        level, color = values.max(axis=2), CHANNEL_COLORS[values.argmax(axis=2)]
    else:
        level = np.atleast_2d(values)
        color = np.where(level[..., None] > 0, ACCENT, (80, 160, 255))
    rgb = 44 + np.sqrt(np.abs(level[..., None]).clip(0, 1)) * (color - 44)
    return Image.fromarray(rgb.astype(np.uint8)).resize(size, Image.Resampling.NEAREST)


def stack_horizontally(images: list[Image.Image], margin: int = MARGIN) -> Image.Image:
    width = sum(image.width + 2 * margin for image in images)
    height = max(image.height for image in images) + 2 * margin
    result, x = Image.new("RGB", (width, height), BACKGROUND), margin
    for image in images:
        result.paste(image, (x, margin))
        x += image.width + 2 * margin
    return result


class Dashboard:
    def __init__(self, title: str, action_names: list[str], reward_scale: float = 1) -> None:
        self.title, self.action_names, self.reward_scale = title, action_names, reward_scale
        self.value_history: deque[float] = deque(maxlen=PANEL_WIDTH)  # one step per pixel

    def render_landscape(self, step: PlaybackStep) -> Image.Image:
        panel = Canvas(PANEL_WIDTH)
        self.draw_features(panel, step)
        self.draw_outputs(panel, step)
        return stack_horizontally([self.render_env(step).to_image(), panel.to_image()])

    def render_portrait(self, step: PlaybackStep) -> Image.Image:
        canvas = self.render_env(step)
        self.draw_outputs(canvas, step)
        return canvas.to_image()

    def render_env(self, step: PlaybackStep) -> Canvas:
        image = (
            Image.new("RGB", (1, IMAGE_HEIGHT), BACKGROUND)
            if step.image is None
            else Image.fromarray(step.image)
        )
        width = min(2 * PANEL_WIDTH, image.width * IMAGE_HEIGHT // image.height)
        canvas = Canvas(max(PANEL_WIDTH, width))
        for line in textwrap.wrap(self.title, 42):
            canvas.draw_heading(line)
        canvas.image.paste(
            image.resize((max(1, width), IMAGE_HEIGHT), Image.Resampling.NEAREST), (0, canvas.y)
        )
        if step.image is None:
            text = "\n".join(textwrap.wrap(f"observation: {step.observation!s:.600}", 38))
            canvas.draw.text((0, canvas.y), text, MUTED, FONT)
        canvas.y += IMAGE_HEIGHT
        canvas.draw_heading(f"score {step.score:g}")
        return canvas

    def draw_features(self, canvas: Canvas, step: PlaybackStep) -> None:
        canvas.draw_heading("features")
        grids = {name: values for name, values in step.thought.sees.items() if values.ndim > 1}
        for name, values in step.thought.sees.items():
            if name not in grids:
                canvas.draw_text(name.replace("_", " "), MUTED)
                canvas.image.paste(render_heatmap(values, BAR_SIZE), (BAR_X, canvas.y + 1))
                canvas.y += LINE_HEIGHT
        size = min(MAX_GRID_SIZE, PANEL_WIDTH // max(1, len(grids)) - 2)
        for index, (name, values) in enumerate(grids.items()):  # side by side, labeled below
            x = index * (size + 2)
            canvas.image.paste(render_heatmap(values, (size, size)), (x, canvas.y + 2))
            label = "\n".join(textwrap.wrap(name.replace("_", " "), 9))
            canvas.draw.text((x, canvas.y + size + 2), label, MUTED, FONT, spacing=1)
        canvas.y += (size + 2 * LINE_HEIGHT + 2) * bool(grids)

    def draw_outputs(self, canvas: Canvas, step: PlaybackStep) -> None:
        _, probabilities, q_values, value = step.thought
        canvas.draw_heading("action probabilities" if q_values is None else "Q-values")
        if q_values is not None:
            # Q-values differ by little, so the bars show each one's difference from the maximum.
            outputs, bar_lengths = (
                q_values,
                np.exp(10 * (q_values - q_values.max()) / self.reward_scale),
            )
        elif probabilities is not None:
            outputs = bar_lengths = probabilities
        for i in sorted(np.argsort(-outputs, kind="stable")[:18]):
            color = ACCENT if i == step.action_index else MUTED
            canvas.draw_text(self.action_names[i], color)
            canvas.draw_text(
                format(outputs[i], ".2f" if q_values is None else ".3g"),
                color,
                x=BAR_X - 4,
                anchor="ra",
            )
            box = BAR_X, canvas.y + 2, BAR_X + 109 * bar_lengths[i], canvas.y + LINE_HEIGHT - 3
            canvas.draw.rectangle(box, color)
            canvas.y += LINE_HEIGHT
        if value is not None:
            self.value_history.append(value)
            self.draw_value_history(canvas)

    def draw_value_history(self, canvas: Canvas, height: int = 46) -> None:
        values = np.array(self.value_history)
        canvas.draw_heading(f"value over time, now {values[-1]:.3g}")
        y = canvas.y + height - 2 - (values - values.min()) / (np.ptp(values) or 1) * (height - 4)
        canvas.draw.rectangle((0, canvas.y, PANEL_WIDTH, canvas.y + height), (44, 44, 44))
        canvas.draw.line(list(enumerate(y.tolist())), ACCENT)
        canvas.y += height
