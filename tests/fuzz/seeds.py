"""Makes the files that fuzzing starts from: seeds.py DIRECTORY [TARGET...], as scripts/fuzz does.

Each function that has a target's name gives that target's seeds. Recordings are real where that is
possible, and short, since the fuzzer's speed falls with their size.
"""
import functools
import json
import random
import re
import struct
import subprocess
import sys
from pathlib import Path

from support import perf_data as made_up
from support.composer import ABSENT, MS, SECOND
from support.scene import Scene
from support.tools import BUILD, LOOKBACK, ROOT, lookback, need, wait_until

DIRECTORY = Path(sys.argv[1]).resolve()
WORK = DIRECTORY / "programs"
SHAPES = ROOT / "tests/fuzz/shapes.c"
COMPACT = ["-Wl,-z,noseparate-code,-z,norelro,-z,max-page-size=64,-z,common-page-size=64"]
COMMAND_COUNT = 32
GO_TEXT = 0x200  # so that Go's functions lie over the code of a small binary


def run(program, *arguments, **options):
    return subprocess.run([need(program), *map(str, arguments)], check=True, cwd=WORK,
                          stdout=subprocess.PIPE, **options).stdout


@functools.cache
def busy_program():
    """It needs no library, so that no run of a target is spent on parsing libc."""
    run("gcc", "-O1", "-static", "-nostdlib", "-fno-omit-frame-pointer", "-Wl,--build-id",
        "-Wl,-z,noseparate-code", ROOT / "tests/fuzz/busy.c", "-o", "busy")
    return WORK / "busy"


@functools.cache
def incident():
    """Every stream, and something for each of explain's findings."""
    scene = Scene(seconds=8, frequency="10", host="shop-1")
    web, batch = scene.thread("web", 10), scene.thread("batch", 20)
    nested = scene.task(30, "proxy", scene.container("sidecar", 9, owner=scene.made["web"]))
    scene.run(web, 0, 8, share=0.4, period=100 * MS)
    scene.run(nested, 0, 8, share=0.1, period=100 * MS)
    scene.run(batch, 5, 7, "compact", scene.kernel("clear_page"), period=100 * MS)
    scene.queue(web, 5.6, 6.2, cause="task", other=batch)
    scene.wait(web, 6.2, 7, "main", scene.libc("fsync"), scene.kernel("io_schedule"), state="io")
    for second in range(7):
        scene.span(web, "request", second, second + (0.9 if second == 6 else 0.05))
    scene.faults(batch, 5, 6, "grow", every=100 * MS)
    for name in "cpu.periods", "cpu.throttled_periods", "cpu.throttled_ns", "cpu.usage_ns":
        scene.counter("web", name, [(0, 0), (5, 10), (6, SECOND), (8, SECOND)])
    scene.rdma("out_of_buffer", [0, 0, 0, 0, 0, 0, 90, 90])
    scene.event("fault", SECOND, task=web, address=1 << 30, page_size=4096, mapping="[heap]")
    scene.event("region", SECOND, task=web, address=1 << 30, size=1 << 26, mapping="[heap]",
                basis=1, thp=1, small_bytes=1 << 25, huge_bytes=1 << 21, huge_page_size=1 << 21)
    scene.event("event", 7 * SECOND, task=batch, name="crash", value=11, cpu=ABSENT)
    scene.gap(2 * SECOND, 100 * MS, "ring overrun", lost="cpu", cpu=1)
    scene.note("a warning")
    scene.trigger(7 * SECOND, "crash", "batch crashed", "batch", "/batch")
    return scene.save(WORK / "incident.lbk").read_bytes()


@functools.cache
def snapshot():
    lookback("run", "-F", 499, "-o", WORK / "real.lbk", "--", busy_program())
    return [incident(), (WORK / "real.lbk").read_bytes(),
            (ROOT / "tests/data/version1.lbk").read_bytes()]


def commands():
    return [bytes([command]) + seed for seed in snapshot() for command in range(COMMAND_COUNT)]


@functools.cache
def recorder_session():
    """The history of a short recording, and its status."""
    script = f"read go; {busy_program()}; echo done; read stop"
    with subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          bufsize=0) as shell, \
            subprocess.Popen([LOOKBACK, "record", "--pid", str(shell.pid), "--history-size", "256k",
                              "--dir", WORK / "recorder"], stderr=subprocess.DEVNULL) as recorder:
        try:
            wait_until(lambda: lookback("status", "--dir", WORK / "recorder",
                                        status=None).returncode == 0, "the recorder has started")
            shell.stdin.write(b"\n")
            shell.stdout.readline()
            status = lookback("status", "--dir", WORK / "recorder", "-f", "json").stdout
        finally:
            recorder.terminate()
    return (WORK / "recorder/history").read_bytes(), json.loads(status)


def history():
    return [recorder_session()[0], (ROOT / "tests/data/version1.history").read_bytes()]


def perf_record(*flags, output="perf.data", event="cpu-clock:u"):
    command = made_up.record_command("-F", 299, "--no-buildid-cache", *flags, event=event)
    piped = run(*command, "-o", output, "--", busy_program(), env=made_up.private_cache(WORK))
    return piped or (WORK / output).read_bytes()


@functools.cache
def perf_pipes():
    return [perf_record("--call-graph", "dwarf,128", output="-"),
            perf_record("-g", "-d", "--data-page-size", "--namespaces", "--switch-events", "-s",
                        "--sample-cpu", "-W", output="-", event="{cpu-clock:u,page-faults:u}:S")]


def perf_data():
    with open("/proc/kallsyms") as kallsyms:
        kept = [line for number, line in enumerate(kallsyms) if number < 40 or " _e" in line]
    (WORK / "kallsyms").write_text("".join(kept))
    incident()
    lookback("export", WORK / "incident.lbk", "-f", "perf", "-o", WORK / "exported.data")
    kernel = 0xffffffff81000000
    rare = made_up.pipe(
        made_up.build_id("/bin/app", "ab" * 20), made_up.comm(1, "app", 1),
        made_up.mmap(1, 0x1000, 0x1000, "/bin/app", 2), made_up.mmap(1, 0x4000, 99, "//anon", 2),
        made_up.mmap(-1, kernel, 1 << 20, "[kernel.kallsyms]_text", 0, misc=made_up.KERNEL),
        made_up.sample(1, kernel + 8, 5, misc=made_up.KERNEL), made_up.sample(1, 0x4010, 4),
        made_up.ROUND, *(made_up.side_record(kind, bytes(24), 6) for kind in (2, 5, 6, 13, 17, 19)),
        made_up.sample(1, 0x1010, 7, stack=bytes(16)))
    return [*perf_pipes(), rare, (WORK / "exported.data").read_bytes(),
            perf_record("-g", "--buildid-mmap", "-k", "monotonic"),
            perf_record("-g", "-z", "--overwrite", "-e", "page-faults:u")]


def ring_records():
    """The first event's attributes, and the kernel's records among what perf wrote."""
    def split(pipe):
        attrs, records, at = [], b"", 16
        while at < len(pipe):
            kind, _, size = struct.unpack_from("<IHH", pipe, at)
            if kind == 64:
                attrs.append(pipe[at + 8:at + 136])
            elif kind < 64:
                records += pipe[at:at + size]
            at += size
        return attrs[0] + records[:4096]
    return [split(pipe) for pipe in perf_pipes()]


def marks():
    return [run(str(BUILD / "tests/fuzz/dump_arena"))]


def compiled(source, *flags, compiler="gcc"):
    run(compiler, "-O2", "-D_GNU_SOURCE", *COMPACT, source, *flags, "-o", "binary")
    return (WORK / "binary").read_bytes()


def for_arm64(*flags):
    return compiled(SHAPES, "--target=aarch64-linux-gnu", "-fuse-ld=lld", "-nostdlib", "-shared",
                    "-mbranch-protection=standard", *flags, compiler="clang")


def unwind():
    chance = random.Random(1)
    without_tables = "-fno-asynchronous-unwind-tables"
    binaries = [compiled(SHAPES, "-s"), compiled(SHAPES, "-g1", "-gz", without_tables),
                compiled(SHAPES, "-s", "-static", without_tables, compiler="musl-gcc"),
                for_arm64("-s")]
    real_go_table()
    compiled(SHAPES, "-s", "-nostdlib", "-shared", "-fPIC", without_tables)
    run("objcopy", "--add-section=.gopclntab=table", "binary")
    binaries.append((WORK / "binary").read_bytes())
    return [struct.pack("<HHH", flags, 0, 17) + chance.randbytes(250) + binary
            for binary in binaries for flags in (0, 1)]


def symbols():
    whole = compiled(SHAPES, "-fcf-protection", "-Wl,-z,ibtplt")
    run("objcopy", "--only-keep-debug", "binary", "binary.debug")
    run("xz", "-0", "--keep", "--force", "--check=none", "binary.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=binary.debug",
        "--add-section", ".gnu_debugdata=binary.debug.xz", "binary")
    return [whole, (WORK / "binary").read_bytes(), for_arm64(),
            compiled(SHAPES, "-m32", "-nostdlib", "-shared", "-fPIC")]


def shortened_go_table(table, count):
    """The first functions of the table that Go 1.18 and later write."""
    _, _, _, names, _, _, depths, functions = struct.unpack_from("<8Q", table, 8)
    rows = struct.unpack_from(f"<{2 * count + 1}I", table, functions)
    strings, listed, records = bytearray(1), b"", b""

    def moved(start):
        position = len(strings)
        strings.extend(table[start:table.index(0, start) + 1])
        return position

    for entry, position in zip(rows[::2], rows[1::2]):
        _, name, _, _, depth = struct.unpack_from("<5I", table, functions + position)
        listed += struct.pack("<2I", entry, 8 * count + 4 + len(records))
        records += struct.pack("<5I", entry, moved(names + name), 0, 0, moved(depths + depth))
    strings.extend(bytes(-len(strings) % 8))
    end = 72 + len(strings)
    return (table[:8] + struct.pack("<8Q", count, 0, GO_TEXT, 72, end, end, 72, end) + strings
            + listed + struct.pack("<I", rows[-1]) + records)


@functools.cache
def real_go_table():
    """Go's own tools have one, and compiling would take longer than the fuzzing."""
    tool = Path(run("go", "env", "GOROOT", text=True).strip()) / "bin/gofmt"
    run("objcopy", "-O", "binary", "--only-section=.gopclntab", tool, "table")
    table = shortened_go_table((WORK / "table").read_bytes(), 12)
    (WORK / "table").write_bytes(table)
    return table


def go_table():
    table = real_go_table()
    # As a linker for C leaves it, with the address of the code to be found elsewhere.
    (WORK / "merged").write_bytes(bytes(16) + table[:24] + bytes(8) + table[32:])
    (WORK / "module").write_bytes(bytes(192))

    def with_sections(*sections):
        compiled("-xc", "/dev/null", "-s", "-nostdlib", "-shared")
        # It would warn that a section which is usually loaded is not.
        run("objcopy", *(f"--add-section={section}" for section in sections), "binary",
            stderr=subprocess.DEVNULL)
        return (WORK / "binary").read_bytes()
    return [with_sections(".gopclntab=table"),
            with_sections(".data.rel.ro=merged", ".go.buildinfo=module", ".go.module=module")]


def replies():
    def piece(kind, body):
        whole = struct.pack("<QQIHH", kind, 0x1000, 64, len(body), 0) + body
        return whole + bytes(-len(whole) % 8)

    def rule(kind):
        return struct.pack("<iIBBH12B", 16, 1 << 16, kind, 7, 1, *[0] * 12)
    row = struct.pack("<IBB BBq BBQ2s", 1 << 16, 16, 0, 4, 7, 8, 5, 0, 2, b"\x77\x08")
    pieces = [piece(0, struct.pack("<QQIHH", 0, 0x1000, 1, 1, 1)), piece(1, b"main\0"),
              piece(2, rule(1)), piece(2, rule(2) + row), piece(3, b"\1")]
    return [*(first[:1] + struct.pack("<Q", 0x1010) + first + b"".join(pieces) for first in pieces),
            bytes(1028) + struct.pack("<QQ", 0x1000, 0x103f) + b"generated\0",
            b"0123abcd".ljust(129, b"\0") + b"app.debug"]


def jit_map():
    return [b"7f0000001000 40 LazyCompile:*work /app/index.js:12\n7f0000001020 80 py::f:/a.py\r\n"
            b"0x00007f0000002000 0x0000000000000100 int Chain.middle(int)\n7f00000020 1 unfinis",
            b"ffffffff81000000 T _stext\nffffffff81000010 t __pfx_idle\nffffffff81000020 t idle\n"
            b"ffffffff81000100 T _etext\nffffffffc0000000 t read_block\t[ext4]\n"
            b"ffffffffc0002000 t bpf_prog_1\t[bpf]\n"]


def runtimes():
    identity, uid = "0123456789abcdef" * 4, "0b7e2c1a-93d4-4c55-8a10-6f2e9d3c7b41"
    pod = f"/kubepods.slice/kubepods-pod{uid.replace('-', '_')}.slice"
    labels = {"io.kubernetes.container.name": "web", "io.kubernetes.pod.name": "shop",
              "io.kubernetes.pod.namespace": "prod", "io.kubernetes.cri-o.ImageName": "nginx"}
    notes = {f"io.kubernetes.cri.{key}": "web" for key in (
        "container-type", "container-name", "image-name", "sandbox-name", "sandbox-namespace")}
    listed = [{"id": identity, "names": ["web"], "metadata": json.dumps({"image-name": "nginx"})}]
    cases = [
        (f"/docker/{identity}", "", {"Name": "/k8s_web", "Config": {"Labels": labels}}),
        (f"{pod}/cri-containerd-{identity}.scope", f"prod_shop_{uid}", {"annotations": notes}),
        (f"{pod}/crio-{identity}", "", {"annotations": labels}),
        (f"/kubepods/pod{uid}/{identity}", f"shop_prod_web-{identity}.log", {}),
        (f"/machine.slice/libpod-{identity}.scope/lxc.payload.db", "", listed),
        (f"/user.slice/user@1000.service/a.slice:docker:{identity}", "", {}),
        ("/machine.slice/machine-my\\x2dbox.scope/slurm/uid_1/job_7/step_0", "", {}),
    ]
    return [f"{path}\n{log}\n{json.dumps(state)}".encode() for path, log, state in cases]


def config():
    """Each option that --help lists, with a value of its kind, and each trigger in the manual."""
    examples = {"DURATION": "1m30s", "SIZE": "16 MiB", "HZ": "199", "N": "100", "PID": "1",
                "NAME": "context-switches/10", "RUNTIME=DIR": "docker=/srv/docker",
                "URL": "http://127.0.0.1:9000/bucket/hosts/", "[ADDRESS:]PORT": "[::1]:9464"}
    options = re.findall(r"^  (?:-\w, )?--([\w-]+)(?: ([^ |]+))?",
                         lookback("record", "--help").stdout, re.MULTILINE)
    triggers = re.findall(r"`([a-z]+[:@][^` ]+)`",
                          (ROOT / "docs/reference/triggers.md").read_text())
    triggers += ["crash@web", "throttling:25%", "pressure:memory:10%", "spike:3x,container=a",
                 "wait:io:500ms", "span:checkout:200ms", "tracepoint:tcp:tcp_probe:100", "none"]
    whole = "# the host\r\n[record]\r\nall\r\nFrequency 49\r\nhistory_size: '1M' ; small\r\n"
    return [whole.encode("utf-8-sig"), whole.encode("utf-16"),
            b"[default]\naws_access_key_id = made-up\naws_secret_access_key = made-up\n",
            *(f"{name} = {examples.get(kind, kind)}\n".encode() for name, kind in options),
            *(f"trigger = {trigger}\n".encode() for trigger in triggers)]


def images():
    return [path.read_bytes() for path in sorted(ROOT.glob("tests/data/images/*/*.image"))]


def times():
    return [text.encode() for text in (
        "02:30:05.2", "2026-10-25T01:12:05Z", "2026/10/25 3:12 am +02:00", "11:00pm UTC", "-5s",
        "+1h30m", "@1792886400", "2000000000000", "250 \u00b5s", "1.5GiB", "64 MB", "4096",
        "Sun Oct 25 02:30:05 CEST 2026", "[25/Oct/2026:01:12:05 +0000]", "10/25/2026, 3:12 a.m.",
        "1792886400000", "5m ago")]


def control():
    messages = [{"command": name} for name in ("status", "pause", "resume")]
    triggered = {**recorder_session()[1], "notes": ["a warning"],
                 "triggers": [{"wall_time": 1, "text": "web crashed", "snapshot": "/a.lbk"}]}
    messages += [{"command": "snap", "last": SECOND}, {"error": "it failed"}, triggered]
    # The length chooses the format of status.
    return [(json.dumps(message, separators=",:") + " " * padding).encode()
            for message in messages for padding in range(3)]


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for target in sys.argv[2:]:
        (DIRECTORY / target).mkdir(exist_ok=True)
        for number, seed in enumerate(globals()[target]()):
            (DIRECTORY / target / str(number)).write_bytes(seed)
