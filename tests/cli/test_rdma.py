"""`lookback rdma`: layouts, rates, and the network namespace rule."""
import csv
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from support.rdma import set_counters
from support.tools import LOOKBACK, SHARED_DATA, lookback, needs_root, wait_until

# Any attribute of a real sysfs serves as a counter. This one holds a number everywhere.
REAL_DIRECTORY = "/sys/class/net/lo/statistics"
REAL_COUNTER = f"{REAL_DIRECTORY}/collisions"


def counters(sysfs, *flags):
    rows = json.loads(lookback("rdma", "--sysfs", sysfs, "--format", "json", *flags).stdout)
    assert all(list(row) == ["device", "port", "group", "name", "value"] for row in rows)
    return {tuple(row.values())[:4]: row["value"] for row in rows}


def test_a_real_hosts_tree_gives_the_values_that_node_exporter_expects():
    data = SHARED_DATA / "rdma"
    if not data.exists():
        pytest.skip(f"{data} is absent")
    found = counters(data / "sys")
    assert len(found) == len(list(data.glob("sys/class/infiniband/*/ports/*/counters*/*")))
    assert {value for key, value in found.items() if key[0] == "i40iw0"} == {None}

    metrics = (data / "expected-metrics.txt").read_text()
    for metric, group, name, scale in [
        ("port_data_received_bytes", "counters", "port_rcv_data", 4),
        ("port_packets_received", "counters", "port_rcv_packets", 1),
        ("port_discards_transmitted", "counters", "port_xmit_discards", 1),
        ("port_transmit_wait", "counters", "port_xmit_wait", 1),
        ("legacy_data_transmitted_bytes", "counters_ext", "port_xmit_data_64", 4),
    ]:
        expected = re.search(f'd_{metric}_total{{device="mlx4_0",port="1"}} (.*)', metrics)
        assert found["mlx4_0", 1, group, name] * scale == float(expected[1])


def test_every_layout_and_every_kind_of_value(tmp_path):
    set_counters(tmp_path, {
        "efa_0/hw_counters/submitted_cmds": 7,
        "efa_0/hw_counters/lifespan": 10,
        "efa_0/ports/1/hw_counters/never_heard_of": 2**64 - 1,
        "mlx4_0/ports/10/counters/symbol_error": "3\r",
        "mlx4_0/ports/2/counters/no_pma": "N/A (no PMA)",
        "mlx4_0/ports/2/counters/negative": -1,
        "mlx4_0/ports/2/counters/too_large": 2**64,
        "mlx4_0/ports/2/counters_ext/port_rcv_data_64": 5,
        "mlx4_0/ports/2/state": "4: ACTIVE",
        "bare/fw_ver": 1,
    })
    os.mkfifo(tmp_path / "class/infiniband/mlx4_0/ports/2/counters/pipe")
    assert list(counters(tmp_path).items()) == [
        (("efa_0", None, "hw_counters", "submitted_cmds"), 7),
        (("efa_0", 1, "hw_counters", "never_heard_of"), 2**64 - 1),
        (("mlx4_0", 2, "counters", "negative"), None),
        (("mlx4_0", 2, "counters", "no_pma"), None),
        (("mlx4_0", 2, "counters", "pipe"), None),
        (("mlx4_0", 2, "counters", "too_large"), None),
        (("mlx4_0", 2, "counters_ext", "port_rcv_data_64"), 5),
        (("mlx4_0", 10, "counters", "symbol_error"), 3),
    ]
    assert list(counters(tmp_path, "--errors").values()) == [3]


def test_the_table_explains_its_numbers(tmp_path):
    set_counters(tmp_path, {"d/ports/1/counters/port_rcv_data": 2**18,
                            "d/ports/1/counters/link_downed": 255,
                            "d/ports/1/counters/\x1b[31m": "?"})
    table = lookback("rdma", "--sysfs", tmp_path).stdout
    assert re.search(r"port_rcv_data +262144 +1 MiB", table)
    assert re.search(r"link_downed +255 +saturated", table)
    assert re.search(r"\\x1b\[31m +- +unreadable", table)


def test_no_devices_and_bad_arguments(tmp_path):
    assert counters(tmp_path) == {}
    assert "no RDMA device" in lookback("rdma", "--sysfs", tmp_path).stderr
    assert "no such file" in lookback("rdma", "--sysfs", tmp_path / "x", status=1).stderr
    assert "between 10 ms" in lookback("rdma", "--interval", "0", status=2).stderr


@pytest.mark.timing
def test_rates_through_a_reset_saturation_and_a_device_that_goes_away(tmp_path):
    port = "a/ports/1/counters"
    set_counters(tmp_path, {f"{port}/rises": 100, f"{port}/resets": 100,
                            f"{port}/symbol_error": 65000, "b/hw_counters/x": 1})
    output = tmp_path / "output"

    def rows():
        return list(csv.DictReader(output.read_text().rpartition("\n")[0].split("\n")))

    with output.open("w") as file, subprocess.Popen(
            [LOOKBACK, "rdma", "--sysfs", tmp_path, "--interval", "50ms", "--format", "csv"],
            stdout=file, stderr=subprocess.PIPE, text=True) as watcher:
        try:
            wait_until(rows, "the first interval has passed")
            shutil.move(tmp_path / "class/infiniband/b", tmp_path / "b")
            set_counters(tmp_path, {f"{port}/rises": 600, f"{port}/resets": 7,
                                    f"{port}/symbol_error": 65535, "c/hw_counters/y": 5})
            wait_until(lambda: sum(row["name"] == "y" for row in rows()) >= 2, "c is seen twice")
        finally:
            watcher.terminate()
        assert watcher.stderr.read().count("b has gone away") == 1

    def changes(name):
        return [(row["state"], row["change"]) for row in rows()
                if row["name"] == name and row["change"] != "0"]

    assert changes("rises") == [("ok", "500")]
    assert 0 < max(float(row["rate"]) for row in rows() if row["name"] == "rises") <= 500 / 0.01
    assert changes("resets") == [("reset", "")]
    assert set(changes("symbol_error")) == {("saturated", "")}
    assert changes("y") == [("new", "")]
    assert changes("name") == [], "the header is written once"


def test_count_ends_the_watch(tmp_path):
    set_counters(tmp_path, {"d/hw_counters/x": 1})
    table = lookback("rdma", "--sysfs", tmp_path, "--interval", "10ms", "--count", 3).stdout
    assert table.count("PER SECOND") == 3


def unshared(namespaces, setup, *flags):
    return subprocess.run(["unshare", namespaces, "sh", "-c", f'{setup} && exec "$@"', "sh",
                           LOOKBACK, "rdma", "--format", "json", *flags],
                          capture_output=True, text=True)


def assert_withheld(result, why):
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    assert "withheld" in result.stderr and why in result.stderr, result.stderr


needs_initial_netns = pytest.mark.skipif(
    not Path("/proc/sys/net/core/netdev_max_backlog").exists(),
    reason="needs the initial network namespace")


@needs_root
@pytest.mark.parametrize("namespaces, setup", [
    ("-n", "true"),
    ("-rn", "true"),
    ("-nm", "mount -t sysfs sysfs /sys"),
    ("-nm", "mount -t tmpfs none /proc/sys/net/core && "
            "touch /proc/sys/net/core/netdev_max_backlog"),
])
def test_another_network_namespace_gets_nothing(namespaces, setup):
    assert_withheld(unshared(namespaces, setup), "initial network namespace")
    assert_withheld(unshared(namespaces, setup, "--sysfs", "/sys"), "initial network namespace")


@needs_root
@needs_initial_netns
def test_doubt_withholds():
    # Only /proc/sys is hidden, because the sanitizers need the rest of /proc.
    assert_withheld(unshared("-m", "mount -t tmpfs none /proc/sys"), "cannot tell")


@needs_root
@needs_initial_netns
def test_another_namespaces_sysfs_is_withheld_from_the_initial_one_too():
    assert_withheld(unshared("-m", "unshare -n mount -t sysfs sysfs /sys"),
                    "mounted in another network namespace")


@needs_root
def test_plain_files_work_anywhere_even_on_an_overlay(tmp_path):
    plain = set_counters(tmp_path / "plain", {"d/hw_counters/x": 5})
    (tmp_path / "top").mkdir()
    overlay = f"mount -t overlay -o lowerdir={plain}:{tmp_path}/top none {tmp_path}/top"
    for setup, sysfs in ("true", plain), (overlay, tmp_path / "top"):
        result = unshared("-nm", setup, "--sysfs", sysfs)
        assert [row["value"] for row in json.loads(result.stdout)] == [5], result.stderr


@needs_root
@pytest.mark.parametrize("setup", [
    f"ln -sf {REAL_COUNTER} hw_counters/x",
    f"rm -r hw_counters && ln -s {REAL_DIRECTORY} hw_counters",
    f"mount --bind {REAL_COUNTER} hw_counters/x",
    f"mount --bind {REAL_DIRECTORY} hw_counters",
])
def test_a_plain_directory_is_no_way_to_a_real_sysfs(tmp_path, setup):
    set_counters(tmp_path, {"d/hw_counters/x": 5})
    result = unshared("-nm", f"cd {tmp_path}/class/infiniband/d && {setup}", "--sysfs", tmp_path)
    assert_withheld(result, "not the initial network namespace")


@needs_root
@needs_initial_netns
def test_the_initial_namespace_may_read_a_real_sysfs(tmp_path):
    set_counters(tmp_path, {"d/fw_ver": 1})
    (tmp_path / "class/infiniband/d/hw_counters").symlink_to(REAL_DIRECTORY)
    assert counters(tmp_path)["d", None, "hw_counters", "collisions"] == 0
