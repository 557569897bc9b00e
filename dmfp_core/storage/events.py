"""Write TensorBoard event files.

The records are framed here, because TensorBoard's `RecordWriter` checksums in Python, which adds up
to 10% to a run's CPU time and 70% to reopening it, and tensorboardX takes a second to import Torch.
"""

import functools
import math
import os
import struct
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import google_crc32c
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

PATTERN = "events.out.tfevents.*.dmfp"
"""Ours. Users may write events of their own into a run's folder."""


def retire_events(folder: Path) -> None:
    """Empty the event files. TensorBoard's Python loader gives up a run whose file is deleted."""
    for old in folder.glob(PATTERN):
        os.truncate(old, 0)


def new_event_file(folder: Path) -> IO[bytes]:
    """In the place of the earlier ones. Loaders go by name, so it sorts last on any clock."""
    retire_events(folder)
    stamps = (old.name.split(".")[3] for old in folder.glob(PATTERN))
    stamp = max([time.time_ns(), *(int(x) + 1 for x in stamps if x.isdigit())])
    return (folder / f"events.out.tfevents.{stamp}.dmfp").open("wb")


def tags_in(folder: Path, tags: Iterable[str]) -> set[str]:
    """Those of `tags` that the folder's events have."""
    contents = [path.read_bytes() for path in folder.glob(PATTERN)]
    return {tag for tag in tags if any(tag.encode() in content for content in contents)}


def pictures_in(folder: Path) -> list[Any]:
    """The events that hold maps, which no other file has."""
    found = []
    for data in map(Path.read_bytes, sorted(folder.glob(PATTERN))):
        start, last = 0, data.rfind(b"maps/")
        while start + 12 < last:
            end = start + 16 + struct.unpack_from("<Q", data, start)[0]
            record, start = data[start + 12 : end - 4], end
            if b"maps/" in record and _checksum(record) == data[end - 4 : end]:
                found.append(Event.FromString(record))
    return [x for x in found if x.summary.value and x.summary.value[0].HasField("image")]


def copy_events(source: Path, folder: Path, tags: Sequence[str]) -> None:
    """In the place of the folder's own. Any of `tags` that only those had is withdrawn."""
    gone, writer = tags_in(folder, tags) - tags_in(source, tags), EventWriter(folder)
    with writer.file:
        writer.withdraw(gone)
        writer.file.writelines(map(Path.read_bytes, sorted(source.glob(PATTERN))))


class EventWriter:
    """Starts the folder's events afresh, so that no step can be shown twice."""

    def __init__(self, folder: Path) -> None:
        self.file = new_event_file(folder)
        self.write(Event(file_version="brain.Event:2"))
        # TensorBoard's Python loader drops what it holds from this step on.
        self.write(Event(step=0, session_log=SessionLog(status=SessionLog.START)))
        self._events: dict[tuple[str, ...], tuple[Event, list[object]]] = {}

    def scalars(
        self, step: int, tags: tuple[str, ...], values: Iterable[float], when: float | None = None
    ) -> None:
        if tags not in self._events:
            event = Event()
            self._events[tags] = event, [event.summary.value.add(tag=tag) for tag in tags]
        event, slots = self._events[tags]
        event.step = step
        for slot, value in zip(slots, values, strict=True):
            slot.simple_value = value  # type: ignore[attr-defined]
        self.write(event, when)

    def pictures(self, step: int, files: Mapping[str, bytes]) -> None:
        """PNG files by tag."""
        event = Event(step=step)
        for tag, png in files.items():
            image = event.summary.value.add(tag=tag).image
            image.width, image.height = struct.unpack_from(">II", png, 16)
            image.colorspace, image.encoded_image_string = 3, png
        self.write(event)

    def withdraw(self, tags: Iterable[str]) -> None:
        """TensorBoard's default loader drops a tag's points only when it gets an earlier one."""
        for tag in sorted(tags):
            self.scalars(0, (tag,), [math.nan])

    def margin_chart(self, title: str, tags: Sequence[str]) -> None:
        """Declare a chart, under Custom Scalars, of the tags (mean, lower edge, upper edge)."""
        from tensorboard.plugins.custom_scalar import layout_pb2, metadata
        from tensorboard.util.tensor_util import make_tensor_proto

        layout = layout_pb2.Layout()
        chart = layout.category.add(title="Means with 95% bands").chart.add(title=title)
        chart.margin.series.add(value=tags[0], lower=tags[1], upper=tags[2])
        event = Event()
        event.summary.value.add(
            tag=metadata.CONFIG_SUMMARY_TAG,
            metadata=metadata.create_summary_metadata(),
            tensor=make_tensor_proto(layout.SerializeToString()),
        )
        self.write(event)

    def hparams(self, values: Mapping[str, str | float | bool]) -> None:
        """Make the folder a row of the HParams tab, with its last scalars as the metrics."""
        from tensorboard.plugins.hparams.summary_v2 import hparams_pb

        self.write(Event(summary=hparams_pb(values, trial_id="")))  # so the folder names the row

    def write(self, event: Event, when: float | None = None) -> None:
        event.wall_time = when or time.time()
        data = event.SerializeToString()
        self.file.write(_header(len(data)) + data + _checksum(data))


@functools.lru_cache(64)
def _header(size: int) -> bytes:
    length = struct.pack("<Q", size)
    return length + _checksum(length)


def _checksum(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
