"""Show an environment while it is played, or record it."""

import importlib.util
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from dmfp_core.errors import InputError, how_to_install, require
from dmfp_core.storage.replacing import replacing


class Viewer:
    """Checks its arguments at once, so that a mistake costs no episode."""

    def __init__(self, video: str | Path | None, render: bool) -> None:
        self._path, self._render = Path(video).expanduser() if video else None, render
        if self._path:
            kind = self._path.suffix.lower()
            require(not render, "choose one of `video` and `render`")
            require(kind in (".gif", ".mp4"), f"`video` must end in .gif or .mp4, got {video}")
            require(not self._path.is_dir(), f"{video} is a folder")
            needs_ffmpeg = kind == ".mp4" and not importlib.util.find_spec("imageio_ffmpeg")
            require(not needs_ffmpeg, f"MP4 needs FFmpeg; {how_to_install('video')}")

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
                with _recording(self._path, fps) as add:
                    yield env, lambda: add(_picture(env))
            elif mode == "ansi":
                yield env, lambda: _print(env.render(), fps)
            else:
                yield env if mode == "human" else gym.wrappers.HumanRendering(env), None
        except gym.error.DependencyNotInstalled as error:
            raise InputError(f"cannot draw the environment: {error}") from None
        finally:
            inner.render_mode = earlier


class _Gif:
    """Pillow's `save` would hold every frame in memory. Each has only the part that has changed."""

    def __init__(self, path: Path, fps: float) -> None:
        self._file, self._duration = path.open("wb"), max(1000 / fps, 20)  # GIF shows none shorter
        self._last: Any = None

    def append_data(self, frame: Any) -> None:
        from PIL import GifImagePlugin, Image, ImageChops

        image = Image.fromarray(frame[..., 0] if frame.shape[2] == 1 else frame).convert("RGB")
        box = 0, 0, *image.size
        if self._last is not None:
            require(image.size == self._last.size, "the environment's pictures change in size")
            box = ImageChops.difference(image, self._last).getbbox() or (0, 0, 1, 1)
        part = image.crop(box).quantize()
        if self._last is None:
            self._file.writelines(GifImagePlugin.getheader(part.copy(), info={"loop": 0})[0])
        options = {"duration": self._duration, "disposal": 1, "include_color_table": True}
        self._file.writelines(GifImagePlugin.getdata(part, box[:2], **options))
        self._last = image

    def close(self) -> None:
        with self._file:
            self._file.write(b";")


def _mp4(path: Path, fps: float) -> Any:
    import imageio.v2 as iio

    even = ["-vf", "pad=ceil(iw/2)*2:ceil(ih/2)*2"]  # its codec needs even sides
    options: Any = {"format": "FFMPEG", "macro_block_size": 1, "output_params": even}
    return iio.get_writer(path, fps=fps, **options)


@contextmanager
def _recording(path: Path, fps: float) -> Iterator[Callable[[Any], None]]:
    """What to call with each frame. It is encoded at once, so a video may have any length."""
    kind, is_empty = path.suffix.lower(), True

    def add(frame: Any) -> None:
        nonlocal is_empty
        writer.append_data(frame)
        is_empty = False

    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, f"video{kind}")
        with closing(_mp4(draft, fps) if kind == ".mp4" else _Gif(draft, fps)) as writer:
            yield add
        require(not is_empty, "`video` needs at least one episode")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, or_beside=True) as file, draft.open("rb") as video:
            shutil.copyfileobj(video, file)


def _picture(env: Any) -> Any:
    frame = np.asarray(env.render())
    require(frame.ndim == 3, "the environment's render() returned no picture")
    if frame.dtype.kind in "bf" and frame.max() <= 1:  # as Matplotlib reads such a picture
        frame = np.rint(255.0 * frame)
    return frame.astype(np.uint8, copy=False)


def _print(picture: str, fps: float) -> None:
    print(picture, flush=True)
    if sys.stdout.isatty():
        time.sleep(1 / fps)
