"""Each export, opened by the program that it is for."""
import base64
import collections
import decimal
import html
import json
import os
import re
import subprocess

import pytest

from support.composer import ABSENT, MS, START, Composer
from support.names import checking_names
from support.perf_data import perf, private_cache
from support.tools import LOOKBACK, ROOT, events, lookback, need, program, record

FORMATS = ["pprof", "perf", "trace", "speedscope"]
HOSTILE = "a;b\n\x1b[31m\"\udcff"


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    snapshot = Composer(host="shop", arch="x86_64")
    web = snapshot.container("web", 1, pod="web-7", pod_namespace="prod")
    server = snapshot.task(10, "server", web, cgroup="/web", cid=77)
    worker = snapshot.row("task", pid=20, tid=21, comm="flusher", process_name="db",
                          container=snapshot.container("db", 2))
    copy = snapshot.frame("copy_user", kernel=True, offset=0xffffffff81000010)
    snapshot.samples(30, server, "main", "parse", weight=MS)
    snapshot.samples(10, server, "main", "render<int>(char)", time=100 * MS, weight=MS)
    snapshot.samples(30, worker, "main", "flush", copy, weight=2 * MS)
    snapshot.event("mark", 99 * MS, task=server, kind="span", name="checkout", duration=20 * MS)
    snapshot.event("mark", 110 * MS, task=server, kind="span", name="astride", duration=20 * MS)
    snapshot.event("mark", 50 * MS, task=server, kind="mark", name="cache miss", value=3)
    snapshot.event("wait", 200 * MS, task=server, state="io", duration=300 * MS, weight=300 * MS,
                   stack=snapshot.stack("main", "fsync"))
    snapshot.samples(2, server, "main", "grow", stream="fault", name="minor", address=0x7000,
                     page_size=4096)
    snapshot.event("counter", 5 * MS, task=snapshot.task(-1, "", web), source="cgroup",
                   name="nr_throttled", value=4, port=ABSENT)
    snapshot.gap(600 * MS, MS, "ring full", count=6)
    return snapshot.save(tmp_path_factory.mktemp("export") / "shop.lbk")


def export(snapshot, directory, format, *flags):
    output = directory / f"out.{format}"
    lookback("export", snapshot, "--format", format, "-o", output, *flags)
    return output


def pprof(path, *flags):
    result = subprocess.run([need("go"), "tool", "pprof", *flags, path], capture_output=True,
                            text=True, check=True)
    assert not result.stderr
    return result.stdout


def pprof_shares(path, *flags):
    """Each function's own and total share."""
    rows = re.findall(r"^ *\S+ +([\d.]+)% +[\d.]+% +\S+ +([\d.]+)% +(.*)$",
                      pprof(path, "-top", *flags), re.MULTILINE)
    return {name: (float(own), float(total)) for own, total, name in rows}


def test_pprof_shows_the_same_shares_and_labels(shop, tmp_path):
    profile = export(shop, tmp_path, "pprof")
    assert pprof_shares(profile) == {"copy_user": (60, 60), "parse": (30, 30), "flush": (0, 60),
                                     "render<int>(char)": (10, 10), "main": (0, 100)}
    assert pprof_shares(profile, "-sample_index=samples")["parse"] == (42.86, 42.86)
    for label, leaves in {"container=db": {"copy_user"}, "thread=flusher": {"copy_user"},
                          "pod=web-7": {"parse", "render<int>(char)"},
                          "span=checkout": {"render<int>(char)"}}.items():
        shares = pprof_shares(profile, f"-tagfocus={label}")
        assert {name for name, (own, _) in shares.items() if own} == leaves


def test_pprof_of_waits_counts_the_selected_time(shop, tmp_path):
    profile = export(shop, tmp_path, "pprof", "--stream", "wait", "--until", "+300ms")
    assert re.search(r"Type: wait.* 100ms +100% .* fsync", pprof(profile, "-top"), re.DOTALL)


def perf_samples(path, env=None):
    script = perf("script", "-i", path, "-F", "comm,pid,tid,time,period,event,ip,sym", "--ns",
                  "--no-inline", "--max-stack", 1024, env=env)
    for sample in script.strip("\n").split("\n\n"):
        head, *frames = sample.strip("\n").split("\n")
        comm, pid, tid, time, weight, event = re.match(
            r" *(.*?) +(-?\d+)/(-?\d+) +([\d.]+): +(\d+) +(\S+):", head).groups()
        yield {"comm": comm, "pid": int(pid), "tid": int(tid), "time": int(time.replace(".", "")),
               "weight": int(weight), "event": event,
               "stack": [frame.split(None, 1)[1] for frame in frames]}


def summary(samples):
    return sorted((each["time"], each["pid"], each["tid"], each["comm"], each["weight"],
                   len(each["stack"])) for each in samples)


@pytest.mark.timing
def test_perf_shows_the_same_samples_and_functions(tmp_path):
    snapshot = record(tmp_path, program("languages/chain.c"), 100, flags=("--frequency", 2000))
    ours = events(snapshot, "cpu")
    data, env = export(snapshot, tmp_path, "perf"), private_cache(tmp_path)
    theirs = list(perf_samples(data, env))
    assert summary(theirs) == summary(ours)
    wanted = {"inner", "middle", "outer", "main"}
    with checking_names():
        assert [[name in wanted and name for name in each["stack"]] for each in theirs] == [
            [name in wanted and name for name in each["stack"]] for each in ours]

    report = perf("report", "-i", data, "--stdio", "--no-children", "-g", "none", "-n", "-s", "sym",
                  env=env)
    count = sum(each["stack"][:1] == ["inner"] for each in ours)
    assert count > 20 and re.search(rf" {count} +\[\.\] inner", report)
    assert [each["stack"] for each in events(data, "cpu") if "inner" in each["stack"][:1]] == \
        [each["stack"] for each in ours if "inner" in each["stack"][:1]]


def test_perf_keeps_streams_kernel_names_and_losses(shop, tmp_path):
    data = export(shop, tmp_path, "perf", "--stream", "cpu,wait,fault")
    theirs = list(perf_samples(data))
    assert summary(theirs) == summary(events(shop, "cpu,wait,fault"))
    assert collections.Counter(each["event"] for each in theirs) == {"cpu-clock": 70, "wait": 1,
                                                                     "minor": 2}
    assert {each["stack"][0] for each in theirs if each["tid"] == 21} == {"copy_user"}
    assert not perf("report", "-i", data, "--stdio", text=False).stderr.count(b"can't be resolved")
    fault = events(data, "fault")[0]
    assert (fault["address"], fault["page_size"], fault["container"]) == ("0x7000", 4096, "web")
    assert [gap["count"] for gap in events(data, "gap")] == [6]


def test_perf_never_names_a_frame_from_another_binary(tmp_path):
    binary = str(program("languages/chain.c"))
    symbols = subprocess.check_output([need("nm"), binary], text=True)
    offset = int(re.search(r"(\w+) t inner", symbols)[1], 16) + 4
    genuine = re.search(r"Build ID: (\w+)",
                        subprocess.check_output([need("readelf"), "-n", binary], text=True))[1]
    snapshot = Composer(arch="x86_64")
    for pid, build_id in enumerate([genuine, "ab" * 20, ""], 1):
        module = snapshot.row("module", path=binary, **({"build_id": build_id} if build_id else {}))
        snapshot.samples(1, snapshot.task(pid, "app", snapshot.container(f"c{pid}", pid)),
                         snapshot.row("frame", function="f", module=module, offset=offset))
    snapshot.save(tmp_path / "in.lbk")
    for filters, leaves in [((), ["inner", "[unknown]", "[unknown]"]),
                            (("--pid", "2"), ["[unknown]"]), (("--pid", "3"), ["[unknown]"])]:
        data = export(tmp_path / "in.lbk", tmp_path, "perf", *filters)
        assert [each["stack"][0] for each in perf_samples(data, private_cache(tmp_path))] == leaves


def read_trace(path):
    """
    Checks the rules of the Trace Event format, and gives (container, track, name, start, length).
    Perfetto's own reader is in neither Debian nor conda-forge.
    """
    trace = json.loads(path.read_text(), parse_float=decimal.Decimal)["traceEvents"]
    names, stacks, clocks, loose, slices = {}, collections.defaultdict(list), {}, {}, []
    for event in trace:
        phase, track, time = event["ph"], (event["pid"], event["tid"]), event["ts"] * 1000
        assert phase in ("M", "B", "E", "X", "b", "e", "i", "C") and time == int(time)
        assert all(isinstance(number, int) and 0 < number < 2**31 for number in track)
        if phase == "M":
            key = {"process_name": track[0], "thread_name": track}[event["name"]]
            assert key not in names
            names[key] = event["args"]["name"]
            continue
        place, stack = (names[track[0]], None if phase == "C" else names[track]), stacks[track]
        if phase == "e":
            name, start = loose.pop((track[0], event["cat"], event["id2"]["local"]))
            assert name == event["name"] and start <= time
            slices.append((*place, name, start - START, time - start))
            continue
        assert time >= clocks.get(track, 0)
        clocks[track] = time
        if phase == "B":
            stack.append((event["name"], time))
        elif phase == "E":
            name, start = stack.pop()
            slices.append((*place, name, start - START, time - start))
        elif phase == "b":
            loose[track[0], event["cat"], event["id2"]["local"]] = event["name"], time
        elif phase == "X":
            end = time + event["dur"] * 1000
            assert not [other for other in slices if other[:2] == place and other[4]
                        and time < START + other[3] + other[4] < end], "slices must nest"
            slices.append((*place, event["name"], time - START, end - time))
        elif phase == "C":
            slices += [(*place, f"{event['name']} {key}={value:d}", time - START, None)
                       for key, value in event["args"].items()]
        else:
            slices.append((*place, event["name"], time - START, None))
    assert not loose and all(not stack for stack in stacks.values())
    return slices


def test_a_trace_has_every_stream_under_its_container(shop, tmp_path):
    slices = read_trace(export(shop, tmp_path, "trace"))
    assert collections.Counter(each[0] for each in slices if each[2] == "sample") == {"web": 40,
                                                                                      "db": 30}
    assert {each for each in slices if each[2] != "sample"} == {
        ("web", "server 10/10 cpu", "main", 0, 30 * MS),
        ("web", "server 10/10 cpu", "parse", 0, 30 * MS),
        ("web", "server 10/10 cpu", "main", 100 * MS, 10 * MS),
        ("web", "server 10/10 cpu", "render<int>(char)", 100 * MS, 10 * MS),
        *(("db", "flusher 20/21 cpu", name, 0, 31 * MS) for name in ("main", "flush", "copy_user")),
        ("web", "server 10/10 mark", "checkout", 99 * MS, 20 * MS),
        ("web", "server 10/10 mark", "astride", 110 * MS, 20 * MS),
        ("web", "server 10/10 mark", "cache miss", 50 * MS, None),
        ("web", "server 10/10 wait", "io", 200 * MS, 300 * MS),
        ("web", "server 10/10 fault", "minor", 0, None),
        ("web", "server 10/10 fault", "minor", MS, None),
        ("web", None, "cgroup nr_throttled=4", 5 * MS, None),
        ("(host)", "gap", "ring full", 600 * MS, MS),
    }


def test_speedscope_opens_it(shop, tmp_path):
    page = ROOT / "tests/node_modules/speedscope/dist/release/index.html"
    if not page.exists():
        need("speedscope, from `npm install --prefix tests`,")
    contents = base64.b64encode(export(shop, tmp_path, "speedscope", "--pid", 10).read_bytes())
    loader = tmp_path / "load.js"
    loader.write_text(f"speedscope.loadFileFromBase64('shop.json', '{contents.decode()}')")
    shown = subprocess.run(
        [need("chromium"), "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}/browser",
         "--enable-unsafe-swiftshader", "--disable-background-networking", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--virtual-time-budget=10000", "--dump-dom",
         f"{page.as_uri()}#view=sandwich&localProfilePath={loader}"],
        capture_output=True, text=True, check=True, timeout=300).stdout
    text = html.unescape(re.sub(r"(<[^>]*>)+", "|", shown))
    assert "web: server 10/10, cpu" in text
    assert "|30.00ms (75%)|30.00ms (75%)|parse|" in text
    assert "|10.00ms (25%)|10.00ms (25%)|render<int>(char)|" in text


def test_speedscope_has_a_profile_for_each_thread(shop, tmp_path):
    file = json.loads(export(shop, tmp_path, "speedscope").read_text())
    frames = [frame["name"] for frame in file["shared"]["frames"]]
    assert [(each["name"], sum(each["weights"]), [frames[i] for i in each["samples"][-1]])
            for each in file["profiles"]] == [
        ("db: flusher 20/21, cpu", 60 * MS, ["main", "flush", "copy_user"]),
        ("web: server 10/10, cpu", 40 * MS, ["main", "render<int>(char)"])]


@pytest.mark.parametrize("filters", [(), ("--pid", 99)], ids=["odd names", "nothing"])
def test_odd_recordings_stay_readable(filters, tmp_path):
    snapshot = Composer()
    task = snapshot.task(5, HOSTILE, snapshot.container(HOSTILE, 1))
    snapshot.samples(1, task, HOSTILE, snapshot.frame(HOSTILE * 900, kernel=True))
    snapshot.samples(1, 0, time=MS)
    snapshot.save(tmp_path / "odd.lbk")
    outputs = {name: export(tmp_path / "odd.lbk", tmp_path, name, *filters) for name in FORMATS}
    count = 0 if filters else 2
    assert "\x1b" not in pprof(outputs["pprof"], "-raw")
    assert len(perf("script", "-i", outputs["perf"], "-F", "period").split()) == count
    assert sum(each[2] == "sample" for each in read_trace(outputs["trace"])) == count
    profiles = json.loads(outputs["speedscope"].read_text())["profiles"]
    assert profiles and sum(len(each["samples"]) for each in profiles) == count


@pytest.mark.parametrize("format", FORMATS)
def test_output_is_whole_or_absent(format, shop, tmp_path):
    piped = subprocess.check_output([LOOKBACK, "export", shop, "--format", format, "-o", "-"])
    output = export(shop, tmp_path, format)
    assert output.read_bytes() == piped

    output.write_text("precious")
    result = subprocess.run(["sh", "-c", 'trap "" XFSZ; exec prlimit --fsize=100 "$@"', "sh",
                             LOOKBACK, "export", shop, "--format", format, "-o", output],
                            capture_output=True, text=True)
    assert result.returncode == 1 and "too large" in result.stderr
    assert output.read_text() == "precious" and os.listdir(tmp_path) == [output.name]


@pytest.mark.parametrize("flags, message", [
    ("-o OUT", "--format is missing"),
    ("--format pprof", "-o OUT is missing"),
    ("--format svg -o OUT", "speedscope"),
    ("--format pprof --stream counter -o OUT", "holds only stacks"),
    ("--format trace -o IN", "is the file being read"),
])
def test_wrong_usage(flags, message, shop, tmp_path):
    words = [{"IN": shop, "OUT": tmp_path / "out"}.get(word, word) for word in flags.split()]
    assert message in lookback("export", shop, *words, status=2).stderr
    assert not os.listdir(tmp_path)
