"""A span's trace id: as a field, a filter and a key."""
import collections
import json
import os

import pytest
from support.marks import scene
from support.names import checking_names
from support.tools import events, lookback, record

TRACE = "00112233445566778899aabbccddeeff"
OTHER = "b".zfill(32)
SPAN = "f0000000000000b7"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    return record(tmp_path_factory.mktemp("traces"), *scene("traces"),
                  env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"})


def names(snapshot, *filters):
    return [mark["name"] for mark in events(snapshot, "mark", *filters)]


def functions(snapshot, *filters):
    return {function for sample in events(snapshot, "cpu", *filters)
            for function in sample["stack"]} & {"parse", "render", "idle_work"}


def test_a_span_carries_its_ids(traced):
    assert [(mark["name"], mark.get("trace_id"), mark.get("span_id"), mark["ongoing"])
            for mark in events(traced, "mark")] == [
        ("checkout", TRACE, SPAN, False),
        ("parse", None, None, False),
        ("other request", OTHER, None, False),
        ("zeroes", None, None, False),
        ("null", None, None, False),
        (None, OTHER, None, False),
        ("x" * 71, OTHER, SPAN, True),
    ]


@pytest.mark.parametrize("typed", [
    TRACE, TRACE.upper(), f" {TRACE} ", f"0x{TRACE}", TRACE.lstrip("0"), f"00-{TRACE}-{SPAN}-01",
    "00112233-4455-6677-8899-aabbccddeeff", "1-00112233-445566778899aabbccddeeff"])
def test_an_id_is_taken_as_tracers_show_it(traced, typed):
    assert names(traced, "--trace", typed) == ["checkout", "parse"]


@pytest.mark.parametrize("typed", ["checkout", f"1{TRACE}", "0" * 32, "-"])
def test_what_is_no_id_is_refused(traced, typed):
    result = lookback("events", traced, "--trace", typed, status=2)
    assert f"'{typed}' is not a trace id" in result.stderr


def test_an_unknown_id_is_answered_with_those_that_there_are(traced):
    message = lookback("events", traced, "--trace", "abc").stderr
    assert "matches nothing" in message and TRACE in message


@pytest.mark.timing
def test_a_flood_of_ids_is_bounded_and_slow_spans_keep_theirs(tmp_path):
    snapshot = record(tmp_path, "sh", "-c", 'for i in 1 2 3 4 5; do "$@"; done', "sh",
                      *scene("many_traces", 3000),
                      env={**os.environ, "LOOKBACK_MARKS_WAIT_MS": "10000"})
    kept = collections.Counter((mark["name"], mark["trace_id"] != "(not kept)", "span_id" in mark)
                               for mark in events(snapshot, "mark"))
    assert kept["slow", True, True] == 5
    assert kept["fast", True, True] + kept["fast", False, False] == 15000
    assert 10000 <= kept["fast", True, True] < 14000
    assert "too many traced spans" in lookback("info", snapshot).stdout


@pytest.mark.timing
def test_a_trace_leads_to_its_stacks(traced):
    assert functions(traced, "--trace", TRACE) == {"parse", "render"}
    assert functions(traced, "--trace", OTHER) == {"render"}
    assert functions(traced, "--trace", TRACE, "--span", "parse") == {"parse"}


@pytest.mark.timing
def test_a_sample_between_two_traces_is_given_to_neither(traced):
    rows = json.loads(lookback("report", traced, "--by", "trace,function", "--format", "json",
                               "--limit", "0").stdout)
    traces = {function: {row["trace"] for row in rows if row["function"] == function}
              for function in ("parse", "render", "idle_work")}
    with checking_names():
        assert not (traces["render"] | traces["idle_work"]) & {TRACE, OTHER}
    assert traces["parse"] == {TRACE} and traces["render"]
