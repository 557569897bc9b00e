"""Run the `dmfp` command, in this process or in a new one, and read what it leaves."""

import csv
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from dmfp_scripts.main import main

ROOT = Path(__file__).parents[2]


def dmfp(line):
    return main(shlex.split(line))


def start(line, prelude="pass", **options):
    code = f"{prelude}; import sys; from dmfp_scripts.main import main; sys.exit(main())"
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parent)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(
        [sys.executable, "-c", code, *shlex.split(line)], env=env, **pipes, **options
    )


def wait_for_rows(folder, count, process):
    path = Path(folder, "episodes.csv")
    while not (path.exists() and path.read_text().count("\n") > count):
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.005)


def table(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def episodes(folder):
    return Path(folder, "episodes.csv").read_text()


def scalars(folder):
    """By tag, the (step, value) pairs that TensorBoard's own loader finds."""
    found = {}
    for path in sorted(Path(folder).glob("events.*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                found.setdefault(value.tag, []).append((event.step, value.simple_value))
    return found


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("[!.]*") if path.is_file()}
