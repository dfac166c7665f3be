"""Whatever a name holds, it stays text in every command's output and messages."""
import csv
import io
import json
import os
import re
import subprocess
import unicodedata
from xml.etree import ElementTree

import pytest

from support.everything import READINGS, everything, words_of
from support.recorder import Recorder
from support.tools import LOOKBACK, events, program, wait_until

# Unicode's Bidi_Control, and its two line breaks.
REORDERING = "\u061c\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069\u2028\u2029"
TROUBLE = f'\x1b[2J\r\x07\x7f\x9b\t{REORDERING}\udcff\udc9b\udcc3;"a,<b>&%n\uffff\nforged'


def hostile(name):
    return f"={name}{TROUBLE}"


def as_text(output):
    text = output.decode()
    steering = {c for c in set(text) - {"\n"} if unicodedata.category(c) == "Cc" or c in REORDERING}
    assert not steering, [line for line in text.split("\n") if steering & set(line)][:3]
    assert not re.search(r"^\s*forged", text, re.MULTILINE), text
    return text


def output_of(*arguments, status=0, **options):
    result = subprocess.run([LOOKBACK, *arguments], capture_output=True, timeout=60, **options)
    messages = as_text(result.stderr)
    assert result.returncode == status, messages
    return as_text(result.stdout), messages


def strings_in(value):
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, (list, tuple)):
        return {text for item in value for text in strings_in(item)}
    return {value} if isinstance(value, str) else set()


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    directory = tmp_path_factory.mktemp("names")
    return (everything(hostile).save(directory / hostile("file")),
            everything().save(directory / "plain"))


@pytest.mark.parametrize("reading", READINGS)
def test_every_reading(snapshots, tmp_path, reading):
    out = tmp_path / hostile("out")
    plain = output_of(*words_of(reading, snapshots[1], out))[0]
    text = output_of(*words_of(reading, snapshots[0], out))[0]
    if "-f json" in reading or reading.startswith("events"):
        values = json.loads(text if "json" in reading else f"[{','.join(text.splitlines())}]")
        whole = re.sub("[\udc80-\udcff]", "\ufffd", TROUBLE)
        assert any(whole in string for string in strings_in(values))
    elif "-f csv" in reading:
        rows = list(csv.reader(io.StringIO(text)))
        assert [*map(len, rows)] == [*map(len, csv.reader(io.StringIO(plain)))]
        assert not any(cell.startswith("=") for row in rows for cell in row)
    elif "-f folded" in reading:
        assert (sorted((line.count(";"), line.split()[-1]) for line in text.splitlines())
                == sorted((line.count(";"), line.split()[-1]) for line in plain.splitlines()))
    elif "-f svg" in reading:
        tags = [{element.tag for element in ElementTree.fromstring(svg).iter()}
                for svg in (text, plain)]
        assert tags[0] == tags[1]
    elif re.search("trace|speedscope", reading):
        assert any("forged" in text for text in strings_in(json.loads(as_text(out.read_bytes()))))
    elif reading.startswith("view"):
        assert "<b>&" not in as_text(out.read_bytes().replace(b"\t", b" "))


@pytest.mark.parametrize("arguments, status", [
    ("NAME", 2), ("info NAME", 1), ("report FILE --by NAME", 2), ("report FILE --NAME", 2),
    ("events FILE --since NAME", 2), ("report FILE --debug-dir NAME", 1),
    ("extract FILE --container NAME -o out", 1), ("status --dir NAME", 1),
    ("recover --dir NAME -o out", 1), ("run --config NAME true", 1), ("run --waits off NAME", 127),
    ("run --history NAME true", 2), ("record --cgroup NAME --dir d", 1),
])
def test_errors_quote_names_as_text(snapshots, arguments, status):
    words = [word.replace("NAME", hostile("name")) for word in
             words_of(arguments, str(snapshots[0]), None)]
    assert r"=name\x1b[2J" in output_of(*words, status=status)[1]


def test_rdma_devices(tmp_path):
    counters = tmp_path / "class/infiniband" / hostile("device") / "ports/1/hw_counters"
    counters.mkdir(parents=True)
    (counters / hostile("counter")).write_text("7\n")
    for name in "table", "json", "csv":
        assert "forged" in output_of("rdma", "--sysfs", tmp_path, "-f", name)[0]


def test_a_live_recorder(tmp_path, cgroups):
    parent = tmp_path / hostile("directory")
    parent.mkdir()
    # The kernel lets a cgroup's name hold anything but a newline.
    name = hostile("cgroup").replace("\n", "")
    burn = program("burn.c", name=f"=\x1b[2J\nforged{TROUBLE}")
    with Recorder(parent, "--cgroup", cgroups.make(name), "--after", 0, "-F", 999) as recorder:
        subprocess.run(cgroups.container(f"{name}/{name}", burn, 50, "segv"))
        wait_until(recorder.snapshots, "the crash is saved")
        recorder.settle()
        where = "--dir", recorder.directory
        for command in ["status"], ["pause"], ["resume"], ["status", "-f", "json"]:
            output_of(*command, *where)
        assert "forged" in output_of("status", *where)[0]
        output_of("snap", *where, "-o", parent / "snap")
    assert "forged" in as_text(recorder.log_path.read_bytes())
    output_of("recover", *where, "-o", parent / "recovered")
    for path in recorder.snapshots():
        as_text(os.fsencode(path.name))
        assert "forged" in output_of("explain", path)[0]
    assert "=\x1b[2J\nforged\x1b[2" in {sample["comm"] for sample in events(parent / "snap", "cpu")}
