"""Show an environment while it is played, or record it."""

import importlib.util
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import InputError, require
from dmfp_core.storage.replacing import replacing

MAX_BYTES = 2**30
"""Of frames in memory, such as 1,400 of 600 by 400 pixels. A video ends there."""
_EXTRA = 'in a clone of dmfp, run: pip install ".[video]"'


class Viewer:
    """Checks its arguments at once, so that a mistake costs no episode."""

    def __init__(self, video: str | Path | None, render: bool) -> None:
        self._path, self._render = Path(video).expanduser() if video else None, render
        self._frames: list[Any] = []
        if self._path:
            kind = self._path.suffix.lower()
            require(not render, "choose one of `video` and `render`")
            require(kind in (".gif", ".mp4"), f"`video` must end in .gif or .mp4, got {video}")
            require(not self._path.is_dir(), f"{video} is a folder")
            needs_ffmpeg = kind == ".mp4" and not importlib.util.find_spec("imageio_ffmpeg")
            require(not needs_ffmpeg, f"MP4 needs FFmpeg; {_EXTRA}")

    @contextmanager
    def watching(self, env: Any) -> Iterator[tuple[Any, Callable[[], None] | None]]:
        """The environment to play, and what to call after each of its resets and steps."""
        if not (self._path or self._render):
            yield env, None
            return
        modes, fps = env.metadata.get("render_modes", ()), env.metadata.get("render_fps") or 30
        mode = "rgb_array"
        if self._render and not {"human", mode} <= set(modes):
            mode = next((x for x in ("human", "ansi") if x in modes), mode)
        require(mode in modes, f"the environment draws no pictures; its render modes are {modes}")
        inner = env.unwrapped
        earlier, inner.render_mode = inner.render_mode, mode  # a factory may take no such argument
        try:
            if self._path:
                yield env, lambda: self._keep(env)
                self._write(self._path, fps)
            elif mode == "ansi":
                yield env, lambda: _print(env.render(), fps)
            else:
                yield env if mode == "human" else gym.wrappers.HumanRendering(env), None
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"cannot draw the environment: {error}") from None
        finally:
            inner.render_mode = earlier

    def _keep(self, env: Any) -> None:
        if self._frames and len(self._frames) * self._frames[0].nbytes >= MAX_BYTES:
            warnings.warn(f"the video ends after {len(self._frames):,} frames", stacklevel=1)
            return
        frame = np.array(env.render())
        require(frame.ndim == 3, "the environment's render() returned no picture")
        if frame.dtype.kind in "bf" and frame.max() <= 1:  # as Matplotlib reads such a picture
            frame = np.rint(255.0 * frame)
        self._frames.append(frame.astype(np.uint8, copy=False))

    def _write(self, path: Path, fps: float) -> None:
        import imageio.v3 as iio

        require(self._frames, "`video` needs at least one episode")
        kind = path.suffix.lower()
        options: Any = {"duration": max(1000 / fps, 20), "loop": 0}  # GIF shows no shorter frame
        if kind == ".mp4":  # its codec needs even sides
            options = {"fps": fps, "macro_block_size": 1, "plugin": "FFMPEG"}
            options["output_params"] = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]
        data = iio.imwrite("<bytes>", self._frames, extension=kind, **options)
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, or_beside=True) as file:
            file.write(data)


def _print(picture: str, fps: float) -> None:
    print(picture, flush=True)
    if sys.stdout.isatty():
        time.sleep(1 / fps)
