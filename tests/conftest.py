import gc
import importlib.util
import os
import sys

import pytest
from hypothesis import settings

import dmfp_envs  # noqa: F401 (registers the tasks)

os.environ["MPLBACKEND"] = "agg"
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.fsync = lambda _: None  # no test cuts the power, and waiting for the disk is half of a small run
gc.set_threshold(100_000, 20, 20)  # each collection walks all of Torch, Numba and the tests
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=10, database=None)
settings.load_profile("seeded")


HAS_TORCH = bool(importlib.util.find_spec("torch"))
collect_ignore = [] if HAS_TORCH else ["agents/deep"]


@pytest.fixture(autouse=not HAS_TORCH)
def _skip_deep_agents(monkeypatch):
    """Where Torch has no wheel, a test is skipped once it asks for a deep agent."""
    from dmfp_agents import registry

    def named(name, find=registry.class_named):
        return pytest.skip("needs torch") if name in registry.DEEP else find(name)

    monkeypatch.setattr(registry, "class_named", named)


@pytest.fixture(autouse=True)
def _sketch_figures(request, monkeypatch):
    """Drawing a figure takes longer than most runs. A test marked `figures` gets real ones."""
    from dmfp.report.chart import Chart

    def sketch(chart, folder, name):
        for kind in ("png", "pdf"):
            (folder / f"{name}.{kind}").write_text(str(chart.panels))

    if not request.node.get_closest_marker("figures"):
        monkeypatch.setattr(Chart, "save", sketch)
        monkeypatch.setattr("dmfp.report.curves.plot_run", lambda x, _, to: x.returns.tofile(to))


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield tmp_path
    for name, module in list(sys.modules.items()):  # another test may write one of that name
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]
