"""Files that pass every checksum and that no recorder would write, as fuzzing has found them."""
import json

from support.composer import SECOND, START, Composer
from support.tools import lookback


def test_a_recording_that_ends_before_it_starts_covers_no_time(tmp_path):
    path = Composer(length=-5 * SECOND).save(tmp_path / "a.lbk")
    info = json.loads(lookback("info", path, "-f", "json").stdout)
    assert (info["start"], info["duration"]) == (START - 5 * SECOND, 0)
