"""A few seconds' worth of bench/floods.py."""
import importlib

import pytest

from support.tools import ROOT


@pytest.mark.timing
@pytest.mark.parametrize("floods", [["waits", "faults", "marks"], ["jit-workers"]], ids="+".join)
def test_a_quiet_container_keeps_its_events_and_names(cgroups, monkeypatch, floods):
    monkeypatch.syspath_prepend(ROOT / "bench")
    bench = importlib.import_module("floods")
    kept = bench.beside(floods, seconds=1.5)
    assert {measure: part for measure, part in kept.items() if part < bench.PROMISE} == {}
