"""What differs on Windows, with its behaviour mocked."""

import ast
import os
import sys
import time
from pathlib import Path

import pytest
from commands import ROOT, dmfp, episodes, table

from dmfp_core.storage.recorder import progress_of
from dmfp_scripts.cli.messages import with_flags

pytestmark = pytest.mark.usefixtures("here")
TRAIN = "train --agent ce --env dmfp/Chain-v0 --checkpoint-seconds 0"


@pytest.fixture
def held(monkeypatch):
    """The names of the files that another program has open. Waiting takes no time."""
    names = set()

    def guarded(function):
        def call(*paths, **options):
            if any(Path(x).name in names and Path(x).exists() for x in paths):
                raise PermissionError(13, "Access is denied")
            return function(*paths, **options)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr(time, "sleep", lambda _: None)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda _, file, **__: file.write(b"x"))
    return names


def test_a_checkpoint_that_is_held_open_ends_nothing_and_loses_nothing(held, capsys):
    assert (
        dmfp(f"{TRAIN} --episodes 12 --out whole") == dmfp(f"{TRAIN} --episodes 3 --out run") == 0
    )
    held |= {"checkpoint.npz", "config.json", "regret.png"}
    assert dmfp("train --resume run --episodes 8 --checkpoint-seconds 0") == 0
    assert f"holds {Path('run/checkpoint.npz')} open" in capsys.readouterr().err
    assert progress_of(Path("run")).episodes == 8
    assert dmfp("train --resume run") == 0
    assert len(table("run/episodes.csv")) == 8
    held.clear()
    assert dmfp("train --resume run --episodes 12") == 0
    assert episodes("run") == episodes("whole")
    assert not list(Path("run").glob("*newer*"))


def test_a_record_that_is_held_open_is_waited_for(held, monkeypatch, capsys):
    assert dmfp(f"{TRAIN} --episodes 3 --out run") == 0
    before = episodes("run")
    held.add("episodes.csv")
    assert dmfp("train --resume run --episodes 5") == 1
    assert "episodes.csv open, or it is read-only" in capsys.readouterr().err
    assert episodes("run") == before
    naps = iter(range(100))
    monkeypatch.setattr(time, "sleep", lambda _: next(naps) < 50 or held.clear())
    assert dmfp("train --resume run --episodes 5") == 0
    assert "for another program to close" in capsys.readouterr().out
    assert len(table("run/episodes.csv")) == 5


def test_a_summary_that_is_held_open_gets_a_newer_one_beside_it(held):
    line = "compare --agents ce --env dmfp/Chain-v0 --episodes 2 --workers 1 --out out --seeds"
    assert dmfp(f"{line} 1") == 0
    held.add("summary.csv")
    assert dmfp(f"{line} 2") == 0
    assert table("out/summary.dmfp-newer.csv")[0]["seeds"] == "2"


@pytest.mark.parametrize(
    ("platform", "folder", "word"),
    [
        ("win32", r"runs\Chain-v0\ce-seed-0", r"runs\Chain-v0\ce-seed-0"),
        ("win32", r"C:\My runs\it's", '"C:\\My runs\\it\'s"'),
        ("win32", r"out\dmfp,beta=1", r'"out\dmfp,beta=1"'),
        ("linux", "my runs/a", "'my runs/a'"),
    ],
)
def test_a_printed_command_is_quoted_for_the_shell(platform, folder, word, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", platform)
        printed = with_flags(f"`resume={folder!r}`")
    assert printed == f"dmfp train --resume {word}"


def test_the_library_and_the_commands_use_nothing_that_only_unix_has():
    unix = {
        "resource",
        "fcntl",
        "pwd",
        "grp",
        "termios",
        "pty",
        "fork",
        "getuid",
        "setsid",
        "killpg",
    }
    unix |= {"sched_getaffinity", "SIGKILL", "SIGHUP", "SIGALRM", "SIGUSR1", "SIGPIPE", "SIGQUIT"}
    folders = ("dmfp", "dmfp_core", "agents", "envs", "scripts/cli", "scripts/paper")
    files = [
        *ROOT.glob("scripts/*.py"),
        *(x for top in folders for x in (ROOT / top).rglob("*.py")),
    ]
    for file in files:
        for node in ast.walk(ast.parse(file.read_bytes())):
            names = {getattr(node, key, None) for key in ("module", "name", "attr")}
            assert not names & unix, file
