import pytest

from roomtrace import Analyst, Calibration, Settings

CALIBRATION = Calibration("drawn rooms", {}, 100, strong=0.6, possible=0.3, joint_strong=0.5, joint_possible=0.2)


@pytest.fixture
def analyst(colour_index):
    """An analyst on the drawn gallery, with thresholds that a new view of a gallery hotel usually passes."""
    analyst = Analyst(Settings(index=str(colour_index)))
    analyst.method.calibration = CALIBRATION
    return analyst
