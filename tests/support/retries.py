"""A pytest plugin: in CI, a test marked `timing` gets a second try, if a stall can be to blame."""
import os
import subprocess

import pytest
from _pytest.runner import runtestprotocol

from support.crashes import Process, sign_in
from support.names import WrongName

# The processes behind each fixture's present value, which may be older than the test.
made_by_fixture = {}
raised = []


def pytest_configure():
    subprocess.Popen = Process


@pytest.hookimpl(hookwrapper=True)
def pytest_fixture_setup(fixturedef):
    before = len(Process.started)
    yield
    made_by_fixture[fixturedef] = Process.started[before:]


def pytest_runtest_makereport(call):
    error = call.excinfo and call.excinfo.value
    while error:
        raised.append(error)
        error = error.__context__


def run(item, nextitem):
    Process.started.clear()
    raised.clear()
    item._report_sections.clear()
    return runtestprotocol(item, log=False, nextitem=nextitem)


def what_no_stall_explains(item, reports):
    if any(isinstance(error, WrongName) for error in raised):
        return "a wrong name"
    fixtures = [each for same in item._fixtureinfo.name2fixturedefs.values() for each in same]
    processes = Process.started + [process for fixture in fixtures
                                   for process in made_by_fixture.get(fixture, ())]
    texts = [*map(str, raised), *(text for report in reports for _, text in report.sections)]
    return next(filter(None, [*map(Process.harm, processes), *map(sign_in, texts)]), None)


def prepare_second_try(item, reports):
    """Gives the reason why there can be none, if any."""
    # Every fixture goes, since the stall may have spoilt a module's recording, or a guest.
    ending = pytest.CallInfo.from_call(lambda: item.session._setupstate.teardown_exact(None),
                                       "teardown")
    return (what_no_stall_explains(item, reports)
            or ending.excinfo and str(ending.excinfo.getrepr()))


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = run(item, nextitem)
    failures = [report for report in reports if report.failed]
    if failures and os.environ.get("CI") and item.get_closest_marker("timing"):
        if reason := prepare_second_try(item, reports):
            failures[0].sections.append(("No second try", reason))
        else:
            for failure in failures:
                failure.outcome = "retried"
            reports = failures + run(item, nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.hookimpl(tryfirst=True)
def pytest_report_teststatus(report):
    return ("retried", "R", "RETRIED") if report.outcome == "retried" else None


def pytest_terminal_summary(terminalreporter):
    for report in terminalreporter.stats.get("retried", ()):
        terminalreporter.write_sep("=", f"FAILED once, and tried again: {report.nodeid}")
        terminalreporter.write_line(report.longreprtext)
        for title, text in report.sections:
            terminalreporter.write_sep("-", title)
            terminalreporter.write_line(text)
