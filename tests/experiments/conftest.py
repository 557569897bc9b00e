import pytest

from dmfp.report.chart import Chart


@pytest.fixture(autouse=True)
def _in_a_new_folder(here):
    pass


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(Chart, "save", lambda *_: None)
    monkeypatch.setattr("dmfp.report.curves.plot_run", lambda *_: None)
