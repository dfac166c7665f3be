"""`lookback run` as a wrapper around a command: statuses, signals, outputs and privileges."""
import os
import pty
import re
import resource
import shutil
import signal
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.recorder import Recorder, info
from support.stored import every_byte
from support.tools import (LOOKBACK, events, gaps, lookback, need, needs_root, program, record,
                           running, share, wait_until, without_bpf)


def start(output, *command, flags=(), **options):
    """Starts a recording of a shell command, and returns once that is running."""
    process = subprocess.Popen(
        [LOOKBACK, "run", "-F", "999", *flags, "-o", output, "--", "sh", "-c", "; ".join(command)],
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
    assert process.stdout.readline() == "ready\n"
    return process


def functions(snapshot):
    return {name for sample in events(snapshot, "cpu") for name in sample["stack"]}


@pytest.mark.timing
def test_passes_on_output_and_status_and_says_what_it_saved(tmp_path):
    snapshot = tmp_path / "my app.lbk"
    result = lookback("run", "-o", snapshot, "sh", "-c", "cat; exit 7", input="text", status=7)
    assert result.stdout == "text"
    summary, saved, advice = result.stderr.splitlines()[-3:]
    assert re.search(r"\d+ CPU samples?.* in .*, nothing lost", summary)
    assert str(snapshot) in saved
    assert advice.endswith(f"lookback report '{snapshot}'")
    assert stat.S_IMODE(snapshot.stat().st_mode) == 0o600
    assert os.listdir(tmp_path) == [snapshot.name]


def test_the_command_inherits_nothing_of_the_recorders(tmp_path):
    probe = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd; ulimit -n; "
             "cat /proc/self/coredump_filter"]

    def lower_limit():
        resource.setrlimit(resource.RLIMIT_NOFILE,
                           (500, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))

    plain = subprocess.check_output(probe, text=True, preexec_fn=lower_limit)
    assert lookback("run", "-o", tmp_path / "a", *probe, preexec_fn=lower_limit).stdout == plain


def test_a_crash_of_the_command_leaves_a_snapshot_that_says_so(tmp_path):
    snapshot = record(tmp_path, program("burn.c"), 50, "segv", flags=["-F", "999"],
                      status=128 + signal.SIGSEGV, cwd=tmp_path)
    assert "burn" in functions(snapshot)
    assert "crashed with SIGSEGV" in info(snapshot)["trigger"]["text"]
    assert list(tmp_path.glob("*.lbk")) == [snapshot]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_reaches_the_command_and_leaves_a_snapshot(tmp_path, number):
    process = start(tmp_path / "a.lbk", f"{program('burn.c')} 50", "echo ready", "exec cat",
                    preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    process.send_signal(number)
    assert process.wait(30) == 128 + number
    assert "burn" in functions(tmp_path / "a.lbk")


@pytest.mark.parametrize("wrapper, number", [
    ([], signal.SIGINT), (["setsid"], signal.SIGINT), ([], signal.SIGHUP)])
def test_ctrl_c_and_a_hang_up_of_the_terminal_reach_the_command(tmp_path, wrapper, number):
    terminal, its_end = pty.openpty()
    process = subprocess.Popen(
        ["setsid", "--ctty", LOOKBACK, "run", "-o", tmp_path / "a.lbk", "--", *wrapper,
         "sh", "-c", "echo ready; exec sleep 60"], stdin=its_end, stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    os.close(its_end)
    with process, open(terminal, "wb", buffering=0) as keyboard:
        assert process.stdout.readline() == b"ready\n"
        if number == signal.SIGINT:
            keyboard.write(b"\x03")
        else:
            keyboard.close()
        assert process.wait(30) == 128 + number
    assert (tmp_path / "a.lbk").exists()


def test_sigusr2_saves_and_goes_on(tmp_path):
    output = tmp_path / "a.lbk"
    process = start(output, f"{program('burn.c')} 50", "echo ready", "read line",
                    f"{program('burn.c', '-DWORK=later')} 50")
    process.send_signal(signal.SIGUSR2)
    wait_until(output.exists, "the snapshot is saved")
    process.communicate("\n", timeout=30)
    [early] = tmp_path.glob("a-*-signal.lbk")
    assert {"burn", "later"} & functions(early) == {"burn"}
    assert {"burn", "later"} <= functions(output)


def test_a_pipe_gets_one_snapshot_and_others_land_in_the_working_directory(tmp_path):
    command = "kill -USR2 $PPID; until [ -e lookback-*-signal.lbk ]; do sleep 0.02; done"
    piped = subprocess.check_output([LOOKBACK, "run", "-o", "/dev/fd/1", "sh", "-c", command],
                                    cwd=tmp_path, timeout=60)
    (tmp_path / "piped.lbk").write_bytes(piped)
    assert "DAMAGED" not in lookback("info", tmp_path / "piped.lbk").stdout


@pytest.mark.timing
def test_keeps_only_the_last_history(tmp_path):
    script = f"{program('burn.c')} 50; sleep 1.2; {program('burn.c', '-DWORK=later')} 20"
    snapshot = record(tmp_path, "sh", "-c", script, flags=["-F", "999", "--history", "1s"])
    assert {"burn", "later"} & functions(snapshot) == {"later"}


@pytest.mark.timing
def test_an_overrun_is_a_gap_that_accounts_for_the_samples(tmp_path):
    process = start(tmp_path / "a.lbk", "echo ready", "read line", f"{program('burn.c')} 600",
                    "echo done", flags=["-F", "5000", "--ring-budget", f"{os.cpu_count()}MiB"])
    process.send_signal(signal.SIGSTOP)
    process.stdin.write("\n")
    process.stdin.flush()
    assert process.stdout.readline() == "done\n"
    process.send_signal(signal.SIGCONT)
    assert "gap" in process.communicate(timeout=30)[1]
    lost = sum(gap["count"] for gap in events(tmp_path / "a.lbk", "gap")
               if gap["lost"] == "cpu" and gap["reason"] == "ring overrun")
    assert lost > 500
    assert lost + len(events(tmp_path / "a.lbk", "cpu")) == pytest.approx(3000, rel=0.25)


@needs_root
@pytest.mark.timing
def test_a_set_id_program_is_a_gap_only_in_plain_events(tmp_path):
    app = shutil.copy(need("id"), tmp_path / "privileged")
    os.chown(app, 0, 1)
    app.chmod(0o2755)
    command = [LOOKBACK, "run", "-o", tmp_path / "a.lbk", "sh", "-c", f"id -g; {app} -g"]
    subprocess.run(command, check=True)
    assert not gaps(tmp_path / "a.lbk")
    result = subprocess.run([*without_bpf(), *command], capture_output=True, text=True, check=True)
    if result.stdout.split()[-1] != "1":
        pytest.skip("set-id bits have no effect here")
    assert "privileged and its children are not recorded" in result.stderr
    assert [gap["reason"] for gap in events(tmp_path / "a.lbk", "gap")] == ["set-id program"]
    subprocess.run([*command[:2], "-e", "cs,faults", *command[2:]], check=True)
    assert [(gap["reason"], gap["lost"], gap["comm"]) for gap in events(tmp_path / "a.lbk", "gap")
            ] == [("set-id program", "event", "privileged")]


@pytest.mark.timing
def test_without_bpf_it_says_when_short_threads_hide_much_of_the_time(tmp_path):
    result = subprocess.run(
        [*without_bpf(), LOOKBACK, "run", "-F", "5", "-o", tmp_path / "a.lbk", "sh", "-c",
         f"for i in $(seq 12); do {program('burn.c')} 30; done"],
        capture_output=True, text=True, check=True)
    assert "short threads hid up to" in result.stderr
    assert any("sampling period" in note for note in info(tmp_path / "a.lbk")["notes"])


def test_stack_bytes_never_reach_the_file(tmp_path):
    secret = "a-secret-on-the-stack"
    snapshot = record(tmp_path, program("burn.c"), 50, flags=["-F", "999"],
                      env={**os.environ, "SECRET": secret})
    assert events(snapshot, "cpu")
    assert secret not in lookback("events", snapshot).stdout
    assert secret.encode() not in every_byte(snapshot)


@pytest.mark.parametrize("command, status, cause", [
    ("no-such-program", 127, "no such file"), ("/etc/passwd", 126, "permission denied")])
def test_a_command_that_cannot_run_keeps_the_earlier_file(tmp_path, command, status, cause):
    (tmp_path / "a.lbk").write_text("earlier")
    result = lookback("run", "-o", tmp_path / "a.lbk", "--", command, status=status)
    assert f"cannot run {command}: {cause}" in result.stderr
    assert (tmp_path / "a.lbk").read_text() == "earlier"


@pytest.mark.parametrize("output", ["missing/a.lbk", ".", "/proc/a.lbk"])
def test_an_unwritable_output_is_found_before_the_command_starts(tmp_path, output):
    result = lookback("run", "-o", output, "--", "touch", "ran", status=1, cwd=tmp_path)
    assert f"cannot write {output}" in result.stderr
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize("flags, complaint", [
    ([], "the command to record is missing"),
    (["--frequncy", "9", "true"], "did you mean --frequency?"),
    (["--frequency", "0", "true"], "not a whole number from 1"),
    (["--history", "soon", "true"], "not a duration"),
    (["--stacks", "unwnd", "true"], "did you mean 'unwind'?"),
])
def test_wrong_usage_is_explained(flags, complaint):
    assert complaint in lookback("run", *flags, status=2).stderr


@needs_root
def test_a_full_disk_costs_neither_the_earlier_file_nor_the_recording(tmp_path):
    (tmp_path / "disk").mkdir()
    script = f"""
        mount -t tmpfs -o size=16k tmpfs disk
        echo earlier >disk/a.lbk
        cat /dev/zero >disk/filler 2>/dev/null
        TMPDIR=. {LOOKBACK} run -F 999 -o disk/a.lbk {program("burn.c")} 50
        echo $? $(cat disk/a.lbk) $(ls -A disk)
    """
    result = subprocess.run(["unshare", "--mount", "sh", "-c", script], cwd=tmp_path,
                            capture_output=True, text=True)
    assert result.stdout == "1 earlier a.lbk filler\n"
    assert "no space left on device" in result.stderr
    [rescued] = tmp_path.glob("lookback-*-rescued.lbk")
    assert "burn" in functions(rescued)


@pytest.mark.timing
@needs_root
@pytest.mark.parametrize("locked", ["8388608", "65536"])
def test_an_ordinary_user_gets_whole_user_stacks(locked):
    if Path("/proc/sys/kernel/perf_event_paranoid").read_text().strip() != "2":
        pytest.skip("perf_event_paranoid is not 2")
    with tempfile.TemporaryDirectory() as home:
        shutil.chown(home, "nobody")
        result = subprocess.run(
            [need("prlimit"), f"--memlock={locked}", "setpriv", "--reuid=nobody",
             "--regid=nogroup", "--clear-groups", shutil.copy(LOOKBACK, home), "run", "-F", "499",
             "-o", "a.lbk", program("burn.c"), "100", "abort"],
            cwd=home, capture_output=True, text=True)
        assert result.returncode == 128 + signal.SIGABRT, result.stderr
        assert "time in the kernel is not sampled" in result.stderr
        samples = events(f"{home}/a.lbk", "cpu")
        assert info(f"{home}/a.lbk")["trigger"]["kind"] == "crash"
    assert share(samples, lambda s: s["stack_end"] == "root" and "burn" in s["stack"]) > 0.85


@pytest.mark.parametrize("flags, command", [
    ([], "sh"), (["--arguments"], "sh -c true 'pass word'"),
    (["--config", "run.conf"], "sh -c true 'pass word'")])
def test_arguments_are_kept_only_on_request(tmp_path, flags, command):
    (tmp_path / "run.conf").write_text("arguments = yes\n")
    snapshot = record(tmp_path, "sh", "-c", "true", "pass word", flags=flags, cwd=tmp_path)
    assert info(snapshot)["properties"]["command"] == command
    assert (b"pass word" in every_byte(snapshot)) == bool(flags)


@pytest.mark.parametrize("flags", [[], ["--arguments"]])
def test_so_are_those_of_a_running_process_but_never_the_recorders(tmp_path, flags):
    hook = tmp_path / "hook-with-token"
    hook.symlink_to(shutil.which("true"))
    with running("sleep", "987.654") as process, \
            Recorder(tmp_path, "--pid", process.pid, "--hook", hook, *flags) as recorder:
        stored = every_byte(recorder.snap())
    assert (b"sleep 987.654" in stored) == bool(flags) and b"token" not in stored
