import os

import pytest
from hypothesis import HealthCheck, settings

from cinelabel.models import save_model
from cinelabel.phantoms.beat import LANDMARKS
from cinelabel.phantoms.files import write_beats, write_sweeps
from cinelabel.tables import read_table
from cinelabel.tasks import LandmarkTask, Training, ViewTask
from cinelabel_trainers.train import train
from helpers import DATA

settings.register_profile(
    "quick", max_examples=60, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"needs the test data in {DATA}")
    return DATA


@pytest.fixture(scope="session")
def beat_table(tmp_path_factory):
    return write_beats(tmp_path_factory.mktemp("beats"), range(40), frames=30, size=64)


@pytest.fixture(scope="session")
def beat_model(beat_table, tmp_path_factory):
    """The folder of a small model of the beating phantom."""
    task = LandmarkTask(landmarks=LANDMARKS, lengths={"length": LANDMARKS}, training=Training(steps=350, size=96))
    folder = tmp_path_factory.mktemp("beat_model")
    save_model(train("beats", task, read_table(beat_table).lessons()), folder)
    return folder


@pytest.fixture(scope="session")
def sweep_table(tmp_path_factory):
    return write_sweeps(tmp_path_factory.mktemp("sweeps"), range(20), frames=50, size=96, hardness=0.3)


@pytest.fixture(scope="session")
def sweep_model(sweep_table, tmp_path_factory):
    task = ViewTask(training=Training(steps=900, size=96))
    folder = tmp_path_factory.mktemp("sweep_model")
    save_model(train("sweeps", task, read_table(sweep_table).lessons()), folder)
    return folder


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Where the data is meant to be present, as in CI, a skip would hide a test that never ran."""
    report = yield
    if report.skipped and os.environ.get("CINELABEL_NO_SKIPS"):
        report.outcome = "failed"
    return report
