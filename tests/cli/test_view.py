"""The command, and the page as it is before any script runs. viewer/tests has the rest."""
import json
import os
import pty
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from support import view_incidents, view_snapshots
from support.composed_archive import MIDNIGHT, MINUTE, Run
from support.composer import Composer
from support.tools import LOOKBACK, lookback, wait_until


class Page(HTMLParser):
    """Its tags, the pieces of its text outside scripts, and the rows of its table."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.rows = [], [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        if data.strip() and self.tags[-1] not in ("script", "style"):
            self.texts.append(data)
            if self.tags[-1] == "td":
                self.rows[-1].append(data)


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    return view_snapshots.shop().save(tmp_path_factory.mktemp("view") / "shop.lbk")


def page_of(snapshot, *flags):
    return Page(lookback("view", snapshot, "-o", "-", *flags).stdout)


def test_findings_labels_and_table_need_no_script(shop):
    explanation = json.loads(lookback("explain", shop, "--format", "json").stdout)
    window = explanation["window"]
    report = json.loads(lookback("report", shop, "--since", window["start"], "--until",
                                 window["end"], "--by", "function", "--format", "json").stdout)
    page = page_of(shop)
    assert explanation["findings"][0]["function"] == "compact_logs"
    assert {finding["summary"] for finding in explanation["findings"]} <= set(page.texts)
    assert {"web", "batch", "sidecar"} <= set(page.texts)
    assert sorted(page.rows[1:]) == sorted(
        [row["function"] or "(no stack)", f"{row['self_percent']:.1f}%",
         f"{row['total_percent']:.1f}%", str(row["self_samples"])] for row in report)


def test_a_table_of_waits_needs_no_script(shop):
    rows = page_of(shop, "--stream", "wait", "--container", "web").rows
    assert rows[1][:2] == ["serve", "600 ms"]


def test_the_page_is_private_and_beside_its_input(shop):
    result = lookback("view", shop, umask=0)
    page = shop.with_name("shop.html")
    assert str(page) in result.stderr and not result.stdout
    assert page.stat().st_mode & 0o777 == 0o600
    assert "default-src 'none'" in page.read_text()


def test_a_filter_keeps_other_functions_off_the_page(shop):
    html = lookback("view", shop, "--container", "sidecar", "-o", "-").stdout
    assert '"relay"' in html and "grow_cache" not in html and "poll_queue" not in html


def test_names_add_no_tags(tmp_path):
    page = page_of(view_snapshots.hostile().save(tmp_path / "<u>.lbk"))
    assert page.tags.count("script") == 2
    assert not {"img", "svg", "iframe", "u"} & set(page.tags)
    for kind in "container", "function", "caller", "other":
        assert view_snapshots.HOSTILE[kind] in page.texts


def test_says_when_there_is_nothing(shop, tmp_path):
    for page in page_of(Composer().save(tmp_path / "empty.lbk")), page_of(shop, "--pid", "999"):
        assert "There are no events to show." in page.texts


def test_a_filter_that_matches_nothing_is_named(shop):
    assert any(text.startswith("--comm nope matches nothing") and "compactor" in text
               for text in page_of(shop, "--comm", "nope").texts)
    tenant = " ".join(page_of(shop, "--container", "nope").texts)
    assert "--container nope matches nothing" in tenant and "sidecar" not in tenant
    assert "sidecar" in " ".join(page_of(shop, "--container", "nope", "--unredacted").texts)


def test_each_incident_has_its_time_its_chain_and_each_warning_once(tmp_path):
    snapshot = view_incidents.incidents().save(tmp_path / "incidents.lbk")

    def pane(zone):
        html = lookback("view", snapshot, "-o", "-", env={**os.environ, "TZ": zone}).stdout
        return html[html.index('id="incidents"'):html.index("</aside>")]

    stall, bursts = (" ".join(Page(f"<p {part}").texts)
                     for part in pane("UTC").split('class="incident"')[1:])
    assert stall.startswith("Mon 2 Mar 00:00:07.0 to 00:00:11.0") and "_job" not in stall
    assert "web suffered db cause" in stall
    assert bursts.startswith("Sun 1 Mar 23:59:5") and "batch_job" in bursts
    assert "cron_job" in bursts and bursts.count("Likeliest cause") == 1
    assert bursts.count("ring overrun") == bursts.count("library 7 ") == 1
    assert " Mar " not in pane("Asia/Kolkata")


def test_a_failure_harms_no_file(shop, tmp_path):
    snapshot, page = shutil.copy(shop, tmp_path), tmp_path / "old.html"
    page.write_text("old")
    assert "being read" in lookback("view", snapshot, "-o", snapshot, status=2).stderr
    assert "-o PAGE is missing" in lookback("view", "-", input="", status=2).stderr
    lookback("view", __file__, "-o", page, status=1)
    assert page.read_text() == "old" and (tmp_path / "shop.lbk").read_bytes() == shop.read_bytes()


def test_opens_a_browser_only_with_a_desktop_and_a_terminal(shop, tmp_path):
    log, opener = tmp_path / "opened", tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" >>{log}\n')
    opener.chmod(0o755)
    ours, terminal = pty.openpty()

    def view(name, *flags, display=":0", output=terminal):
        environment = {**os.environ, "PATH": str(tmp_path), "DISPLAY": display,
                       "WAYLAND_DISPLAY": ""}
        subprocess.run([LOOKBACK, "view", shop, f"--output={name}", *flags], cwd=tmp_path,
                       env=environment, stdout=output, stderr=output, check=True)

    view("no-desktop.html", display="")
    view("no-terminal.html", output=subprocess.DEVNULL)
    view("declined.html", "--no-open")
    view("-a $(b); c.html")
    wait_until(lambda: log.exists() and log.read_text(), "the page is opened")
    assert log.read_text() == f"{tmp_path}/-a $(b); c.html\n"
    os.close(ours)
    os.close(terminal)


def test_a_tenants_page_is_not_called_after_a_neighbour(shop, tmp_path):
    snapshot = shutil.copy(shop, tmp_path / "20260301-031205.250-oom-rival.5d1c09e3a7b2.lbk")
    lookback("view", snapshot, "--container", "batch")
    assert [page.name for page in tmp_path.glob("*.html")] == ["20260301-031205.250.html"]


def test_a_pages_commands_keep_to_one_lifetime_in_any_part_of_an_archive(tmp_path):
    run = Run(tmp_path / "archive", MIDNIGHT)
    for life in range(3):
        with run.stretch(4 * life, 4 * life + 4) as it:
            # As after `docker restart`, the id and the cgroup stay.
            task = it.task(20 + life, "db", it.container("db", 70 + life, runtime_id="d" * 64))
            it.samples(5, task, f"life{life}", time=(4 * life + 2) * MINUTE)
    page = lookback("view", tmp_path / "archive", "--container", "db#2", "--unredacted", "-o", "-")
    about = json.loads(re.search('id="description">(.*?)</script>', page.stdout)[1])
    assert about["containerOptions"] == about["rows"][0]["option"] == " --container db@71"
    rows = lookback("report", tmp_path / "archive", "--container", "db@71", "--by", "function",
                    "--since", "2026-03-02T00:05:30Z", "--format", "json")
    assert [row["function"] for row in json.loads(rows.stdout)] == ["life1"]
