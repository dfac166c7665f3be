"""The commands of the README and the guide work, and print what the pages show.

`pytest -s` prints each with its real output, for renewing a page.
"""
import os
import re

import pytest

from support import guide_stage as stage
from support.cgroups import unified_mount
from support.guide import blocks, copied_words, differences, examples, text_in
from support.tools import PROGRAMS, ROOT

PAGES = {page.stem: page for page in (ROOT / "README.md", *(ROOT / "docs").glob("*.md"))}

# What has happened on the host, and the pages that a reader then follows on it.
STORIES = {
    stage.fresh_install: ["install"],
    stage.locked_journal: ["first-incident", "sharing", "README"],
    stage.crash: ["host"],
    stage.node: ["kubernetes"],
    stage.slow_services: ["slow"],
    stage.fleet: ["fleet"],
}

# These reach beyond the staged host. Each has a file that runs it or its like, and the words there.
SERVICE = "tests/package/test_service.py"
API_SERVER = "tests/cluster/test_api_server.py"
RUN_ELSEWHERE = {
    "sudo scripts/demo": ("tests/support/guide_stage.py", 'DEMO / "start-containers"'),
    "sudo scripts/test": (".ci/run", "step scripts/test\n"),
    "scripts/build": (".ci/run", "step scripts/build "),
    "sudo scripts/build-deb": ("scripts/test-package", "scripts/build-deb"),
    "scripts/build-static": ("scripts/build-image", "scripts/build-static"),
    "scripts/build-image": ("scripts/test-package", "scripts/build-image"),
    "sudo apt install ./build/deb/lookback_*.deb": (SERVICE, "/deb/lookback_*.deb"),
    "sudo meson install -C build": ("tests/package/conftest.py", '"meson", "install", "-C"'),
    "sudo systemctl reload lookback": (SERVICE, "systemctl reload lookback"),
    "sudo journalctl --unit lookback": (SERVICE, "journalctl --unit lookback"),
    "sudo lookback record --all": ("tests/guest/test_hosts.py", "start_recorder --all"),
    "kubectl create namespace lookback": (API_SERVER, '"create", "namespace"'),
    "kubectl label namespace lookback pod-security.kubernetes.io/enforce=privileged":
        (API_SERVER, '"pod-security.kubernetes.io/enforce=privileged"'),
    'helm -n lookback install lookback packaging/helm/lookback --set image.repository="$image"':
        (API_SERVER, '"--set", "image.repository='),
    "helm -n lookback upgrade lookback packaging/helm/lookback --reset-then-reuse-values"
    " --set settings.history=30min": (API_SERVER, '"--reset-then-reuse-values", "--set"'),
    'kubectl -n lookback exec "$pod" -- lookback snap -o /dev/stdout >incident.lbk':
        ("tests/cluster/test_node.py", "lookback snap -o /dev/stdout"),
}

# No test has what these need. The reference says so, under "What has been run".
NOT_RUN = {
    "a registry": [
        "image=registry.example.com/lookback",
        'skopeo copy oci-archive:build/lookback-image.tar "docker://$image:0.1.0"',
    ],
    "a kubelet that has joined an API server": [
        "kubectl -n lookback rollout status daemonset/lookback",
        "pod=$(kubectl -n lookback get pods --field-selector spec.nodeName=node-7 -o name)",
        'kubectl -n lookback exec "$pod" -- lookback status',
        'kubectl -n lookback exec "$pod" -- lookback extract "$path" -o /dev/stdout >crash.lbk',
        "kubectl -n lookback create secret generic lookback-upload --from-file=credentials",
    ],
}
NOT_HERE = {*RUN_ELSEWHERE, *(command for commands in NOT_RUN.values() for command in commands)}

STAYS_ON_THE_STAGED_HOST = re.compile(
    r"(?!.* (--all|-a)\b)(sudo )?(lookback (?!record)|perf record .* -- |chown |install |find "
    r"|curl -s http://127\.0\.0\.1:9464/|(IMAGE=\w+ )?duckdb -f )")


# On some virtual machines the kernel drops one tick in a few hundred, and lookback rightly says so.
DROPPED_TICK = "dropped by the kernel"
TELLS_OF_IT = rf"{DROPPED_TICK}$|not printed: .*(lost +nothing|nothing lost)$|, with \d+ gaps?$"


def test_every_page_has_its_story():
    assert sorted(name for names in STORIES.values() for name in names) == sorted(PAGES)


def test_every_block_is_of_a_kind_that_is_checked():
    assert {kind for page in PAGES.values() for kind, _ in blocks(page)} == {
        "sh", "console", "ini", "c"}


def test_every_command_is_accounted_for():
    every = [example for page in PAGES.values() for example in examples(page)]
    assert {each.command for each in every
            if not STAYS_ON_THE_STAGED_HOST.match(each.command)} == NOT_HERE
    assert [each.command for each in every if each.command in NOT_HERE and each.shown] == []


def test_what_runs_elsewhere_is_still_there():
    assert [command for command, (file, words) in RUN_ELSEWHERE.items()
            if words not in (ROOT / file).read_text()] == []


def test_the_code_is_that_of_the_recorded_program():
    source = (PROGRAMS / "guide/orders.c").read_text()
    assert [part for page in PAGES.values() for part in text_in(page, "c").split("\n\n")
            if part not in source] == []


@pytest.mark.parametrize("output, is_same", [
    ("lookback: saved a.lbk (1.2 MiB)\n██▏  21.0%  1,100  serve", True),
    ("lookback: saved a.lbk (16 KiB)\n▏  2.0%  11  idle", False),
    ("lookback: wrote a.lbk (16 KiB)\n▏  2.0%  11  serve", False),
    ("lookback: saved a.lbk (16 KiB)\n▏  2.0%  serve", False),
    ("lookback: saved a.lbk (16 KiB)\n▏  2.0%  11  serve\nlookback: warning: a gap", False),
])
def test_only_figures_may_differ(output, is_same):
    shown = ["lookback: saved a.lbk (16 KiB)", "▏  2.0%  11  serve"]
    assert (differences(shown, output) == []) == is_same


def test_the_time_of_day_may_differ():
    shown = ["covers 2026-12-31T05:02:18.1+00:00", "20261231T050823.611Z-crash.lbk"]
    real = "covers 2027-01-01T23:59:00.0+00:00\n20270101T101033.810Z-crash.lbk"
    assert differences(shown, real) == []


def follow(page, host):
    """Types the page's commands, and gives what was not as it says."""
    copied = {}
    for example in examples(page):
        if example.command in NOT_HERE:
            continue
        assert STAYS_ON_THE_STAGED_HOST.match(example.command), example.command
        command = " ".join(copied.get(word, word) for word in example.command.split(" "))
        status, output = host.type(command)
        host.transcript += f"$ {command}\n{output}"
        faults = [f"exit status {status}"] if status else []
        if example.shown is not None:
            faults += differences(example.shown, output)
            copied.update(copied_words(example.shown, output))
        yield from (f"{page.name}: {example.command}: {fault}" for fault in faults)


@pytest.mark.timing
@pytest.mark.skipif(os.geteuid() != 0 or not unified_mount(), reason="needs root and cgroup v2")
@pytest.mark.parametrize("story", STORIES)
def test_the_commands_print_what_is_shown(story, tmp_path):
    pages = [PAGES[name] for name in STORIES[story]]
    settings = "".join(text_in(page, "ini") for page in pages)
    with stage.Host(tmp_path, settings=settings) as host:
        story(host)
        assert host.recorder or not settings, "no recorder was given the page's settings"
        faults = [fault for page in pages for fault in follow(page, host)]
    if DROPPED_TICK in host.transcript:
        faults = [fault for fault in faults if not re.search(TELLS_OF_IT, fault)]
    print(host.transcript)
    assert not faults, "\n".join(faults)
