"""Records on Debian's arm64 kernel, under emulation, and reads the snapshots on this machine.

It fetches a kernel and takes a minute, so its name keeps it out of the usual runs:

    scripts/setup test guest-arm64 && scripts/test-arm64
    /usr/bin/python3 -m pytest -s tests/guest/record_on_arm64.py
"""
import base64
import collections
import os
import re
import shutil
import subprocess

import pytest

from support.stacks import assert_chain, callers, inside, is_whole, user_samples
from support.tools import PROGRAMS, ROOT, need, program, share

LOOKBACK = ROOT / "build-arm64/lookback"
INIT = """#!/busybox sh
/busybox mkdir -p /bin /proc /sys /dev /tmp
/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
echo "kernel $(uname -r) $(grep -m 1 -ow paca /proc/cpuinfo)"
record() {
    name=$1
    shift
    /lookback run --frequency 250 -o /tmp/out.lbk "$@"
    echo "<$name>$(base64 /tmp/out.lbk)</$name>"
}
record bare -- /bare 1000 split leaf signalled vdso plt library thread clones deep
record framed -- /framed 1000 deep
record chain --stacks fp -- /framed 1000 split leaf
record go -- /go 2000
poweroff -f
"""


def output_of(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


def add_libraries(image):
    """Those that lookback needs, which include the programs' C library."""
    sysroot = re.search(r"sys_root = '(.*)'", (LOOKBACK.parent / "arm64.ini").read_text())[1]
    listing = output_of(need("qemu-aarch64"), "-L", sysroot, "-E", "LD_TRACE_LOADED_OBJECTS=1",
                        LOOKBACK, text=True)
    for path in re.findall(r"(/\S+) \(0x", listing):
        (image / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(sysroot + path, image / path[1:])


def add_programs(image):
    flags = ("-fno-builtin", "-mbranch-protection=pac-ret")
    for name, more in (("bare", ()), ("framed", ("-fno-omit-frame-pointer",))):
        shutil.copy(program("call_shapes.c", *flags, *more, compiler="aarch64-linux-gnu-gcc"),
                    image / name)
    output_of(need("go"), "build", "-o", image / "go", PROGRAMS / "languages/chain.go",
              env=dict(os.environ, GOARCH="arm64", CGO_ENABLED="0"))
    shutil.copy(LOOKBACK, image)
    (image / "init").write_text(INIT)
    (image / "init").chmod(0o755)


def boot(directory):
    """Gives what the guest printed."""
    packages = ROOT / output_of(ROOT / "scripts/fetch-arm64", "linux-image-arm64", "busybox-static",
                                text=True).strip()
    image, initrd = directory / "image", directory / "initrd"
    image.mkdir()
    shutil.copy(packages / "bin/busybox", image)
    add_libraries(image)
    add_programs(image)
    initrd.write_bytes(output_of(need("cpio"), "-o", "-H", "newc", "--quiet", cwd=image,
                                 input=output_of("find", ".", cwd=image)))
    return output_of(need("qemu-system-aarch64"), "-M", "virt", "-cpu", "max,pauth-impdef=on",
                     "-m", "1024", "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot",
                     "-serial", "stdio", "-kernel", next(packages.glob("boot/vmlinuz-*")),
                     "-initrd", initrd, "-append", "quiet panic=-1 cryptomgr.notests",
                     stdin=subprocess.DEVNULL, text=True, timeout=600)


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    directory = tmp_path_factory.mktemp("arm64")
    console = boot(directory)
    snapshots = re.compile(r"<(\w+)>(.*?)</\1>", re.DOTALL)
    print(snapshots.sub("", console))
    assert re.search(r"kernel \S+ paca", console), "the guest does not sign return addresses"
    samples = {}
    for name, text in snapshots.findall(console):
        (directory / name).write_bytes(base64.b64decode(text))
        samples[name] = user_samples(directory / name)
        print(name, dict(collections.Counter(sample["stack_end"] for sample in samples[name])))
    return samples


def test_signed_return_addresses_give_the_exact_chains(recordings):
    samples = inside(recordings["bare"], "split")
    assert_chain(samples, "heavy", "middle", "split", "main")
    assert_chain(samples, "light", "split", "main")
    assert share(samples, lambda sample: "heavy" in sample["stack"]) == pytest.approx(.75, abs=.05)


@pytest.mark.parametrize("name", ["bare", "chain"])
def test_a_leaf_is_left_by_the_link_register(recordings, name):
    assert {sample["stack"][1] for sample in inside(recordings[name], "frameless")} == {"leaf"}


def test_a_signal_handler_leads_to_what_it_interrupted(recordings):
    assert_chain(inside(recordings["bare"], "handler"), "raise", "signalled", "main")


@pytest.mark.parametrize("shape", ["vdso", "plt", "library", "clones"])
def test_code_outside_the_program_leads_back_to_it(recordings, shape):
    assert_chain(recordings["bare"], shape, "main")


def test_nothing_but_a_deep_stack_is_cut(recordings):
    assert_chain(recordings["bare"], "in_thread", below=2)
    assert share([sample for sample in recordings["bare"] if "descend" not in sample["stack"]],
                 is_whole) > .98
    assert share(inside(recordings["bare"], "descend"),
                 lambda sample: sample["stack_end"] == "stack_copy_ended") > .9


def test_frame_pointers_carry_a_stack_past_the_copy(recordings):
    chain = ["descend"] * 59 + ["deep", "main"]
    assert share(inside(recordings["framed"], "descend"),
                 lambda sample: callers(sample, "descend")[:-3] == chain and is_whole(sample)) > .9


def test_go_reaches_the_start_of_its_goroutine(recordings):
    assert_chain(recordings["go"], "main.inner", "main.(*cart).middle", "main.outer", "main.main",
                 below=2)
