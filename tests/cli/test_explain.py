"""explain, on composed recordings whose cause is known and on a few live ones."""
import json
import resource
import shlex

import pytest

from support.composer import MS, SECOND, START
from support.scene import Scene
from support.tools import lookback, need, needs_root, program, record

BURST = (4.0, 4.4)


@pytest.fixture
def explain(tmp_path):
    def run(scene, *flags):
        path = scene.save(tmp_path / "scene.lbk")
        return json.loads(lookback("explain", path, "--format", "json", *flags).stdout)
    return run


def causes(result):
    return [(f["kind"], f["container"], f["function"]) for f in result["findings"]]


def told(result):
    return "{summary}\n{detail}".format(**result["findings"][0])


def window(result):
    return pytest.approx([(result["window"][end] - START) / SECOND for end in ("start", "end")],
                         abs=0.11)


def shop(share=0.3, away=(), **options):
    scene = Scene(**options)
    task = scene.thread("shop", 10)
    scene.run(task, 0, scene.seconds, share=share, away=away)
    return scene, task


def with_burst(start=BURST[0], end=BURST[1], **options):
    scene, task = shop(away=[(start, end)], **options)
    scene.run(task, start, end, "serve", "compact_logs", scene.libc("memcpy"))
    return scene


def with_neighbour(born=0):
    scene, victim = shop(share=1, away=[BURST])
    hog = scene.thread("batch", 20, born=born)
    scene.run(victim, *BURST, share=0.5)
    scene.run(hog, *BURST, "compact_logs", share=0.5)
    scene.queue(victim, *BURST, cause="task", other=hog)
    scene.queue(hog, *BURST, cause="task", other=victim)
    return scene, hog


@pytest.mark.parametrize("share", [0, 0.3, 1])
@pytest.mark.parametrize("length", [0.12, 0.4, 3])
def test_finds_a_burst_at_any_scale_and_load(explain, share, length):
    result = explain(with_burst(4, 4 + length, share=share))
    assert causes(result) == [("cpu", "shop", "compact_logs")]
    assert window(result) == [4, 4 + length]


def test_blames_the_function_that_is_new_and_not_a_helper_that_all_use(explain):
    scene = Scene()
    task = scene.thread("shop", 10)
    scene.run(task, 0, 10, "serve", "hash", share=0.4, away=[BURST])
    scene.run(task, *BURST, "rebuild_index", "hash")
    assert causes(explain(scene)) == [("cpu", "shop", "rebuild_index")]


def test_threads_find_a_burst_among_many_containers(explain):
    """Past 20,000 samples, containers are searched side by side."""
    scene = with_burst()
    for number in range(24):
        scene.run(scene.thread(f"steady-{number}", 100 + number), 0, scene.seconds)
    result = explain(scene)
    assert causes(result) == [("cpu", "shop", "compact_logs")]
    assert window(result) == list(BURST)


def test_of_many_victims_the_worst_are_looked_into(tmp_path):
    scene, hog = with_neighbour()
    for number in range(70):
        victim = scene.thread(f"small-{number}", 100 + number)
        scene.run(victim, 0, scene.seconds, share=0.02)
        scene.queue(victim, BURST[0], BURST[1] - 0.1, cause="task", other=hog)
    said = lookback("explain", scene.save(tmp_path / "scene.lbk")).stdout
    assert "because batch took it to run compact_logs" in said
    assert "containers waited for a CPU more than usual; the worst 64 were looked into" in said


def test_findings_that_tie_come_in_one_order(tmp_path):
    scene = Scene()
    for number in range(8):
        task = scene.thread(f"app-{number}", 100 + number)
        scene.run(task, 0, scene.seconds, share=0.3, away=[BURST])
        scene.event("wait", 4 * SECOND, task=task, duration=400 * MS, state="io",
                    stack=scene.stack("main", f"save_{number}"))
    path = scene.save(tmp_path / "scene.lbk")
    [said] = {lookback("explain", path).stdout for _ in range(4)}
    assert "for a disk" in said


def test_prefers_a_named_function(explain):
    scene, task = shop()
    scene.run(task, *BURST, "deflate", scene.frame("libz.so+0x40", flags=1))
    assert causes(explain(scene)) == [("cpu", "shop", "deflate")]


def test_bursty_programs_raise_no_alarm(explain):
    alarms = 0
    for seed in range(20):
        scene = Scene(seed=seed)
        for index in range(3):
            task, time = scene.thread(f"app{index}", 10 + index), 0
            while time < 9.5:
                busy, idle = scene.chance.expovariate(20), scene.chance.expovariate(8)
                scene.run(task, time, time + busy, f"job{scene.chance.randrange(3)}")
                scene.wait(task, time + busy, time + busy + idle, "main", "next_job")
                scene.span(task, "job", time, time + busy)
                time += busy + idle
        alarms += bool(explain(scene)["findings"])
    assert alarms <= 1


@pytest.mark.parametrize("starts, found", [((3, 7), True), ((2, 5, 8), False),
                                           (range(1, 10), False)])
def test_twice_is_an_incident_but_periodic_work_is_not(explain, starts, found):
    scene, task = shop()
    for start in starts:
        scene.run(task, start, start + 0.3, "collect_garbage")
    assert causes(explain(scene)) == [("cpu", "shop", "collect_garbage")] * found


def test_start_up_exit_and_idling_are_not_incidents(explain):
    scene, task = shop(away=[(0, 1), (9.7, 10)], command="shop")
    scene.run(task, 0, 1, "load_config")
    scene.faults(task, 0, 1, "load_config")
    scene.run(task, 9.7, 10, scene.libc("exit"), "free_everything")
    parent, idler = scene.thread("shop", 9), scene.thread("shop", 10, 11)
    scene.run(parent, 0, 2, share=0.1)
    scene.wait(parent, 2, 8, "main", scene.libc("waitpid"), scene.kernel("do_wait"))
    scene.run(idler, 0, 6, share=0.1)
    scene.wait(idler, 6, 10, "main", "loop", scene.libc("epoll_wait"), ongoing=1)
    scene.wait(scene.thread("shop", 12), 3, 5, "main", scene.libc("nanosleep"))
    for task in scene.thread("late", 30, born=3), scene.thread("shop", 13):
        scene.run(task, 3, 3.4, "import_modules")
        scene.run(task, 3.4, 10, share=0.1)
    result = explain(scene)
    assert result["findings"] == [] and window(result) == [0, 10]
    assert "late started at" in result["caveats"][0]


@pytest.mark.parametrize("call, found", [
    ("pthread_cond_wait", []), ("pthread_cond_timedwait", []), ("pthread_cond_clockwait", []),
    ("recv", [("wait", "shop", "purge")])])
def test_a_thread_idle_on_a_condition_is_no_stall(explain, call, found):
    scene, _ = shop()
    purger = scene.thread("shop", 10, 11)
    scene.run(purger, 0, 6, share=0.1)
    scene.wait(purger, 6, 10, "main", "purge", scene.libc(call), ongoing=1)
    assert causes(explain(scene)) == found


@pytest.mark.parametrize("function, found", [("Condition.wait", 0), ("Condition.__enter__", 1)])
def test_a_python_thread_idle_on_a_condition_is_no_stall(explain, function, found):
    scene, _ = shop()
    purger = scene.thread("shop", 10, 11)
    source = scene.row("module", path="/usr/lib/python3.11/threading.py", kind=4)
    scene.run(purger, 0, 6, share=0.1)
    scene.wait(purger, 6, 10, "main", "purge", scene.row("frame", function=function, module=source),
               scene.libc("sem_wait"), ongoing=1)
    assert len(causes(explain(scene))) == found


def test_start_up_does_not_hide_a_later_storm_which_takes_in_its_cpu_time(explain):
    scene, task = shop(away=[BURST])
    scene.faults(task, 0, 1, "load_config")
    scene.faults(task, *BURST, "grow_cache", scene.libc("memset"), every=10 * MS)
    scene.run(task, *BURST, "grow_cache", scene.kernel("handle_mm_fault"))
    result = explain(scene)
    assert causes(result) == [("faults", "shop", "grow_cache")]
    assert "about 40,000 page faults" in result["findings"][0]["summary"]


@pytest.mark.parametrize("born", [0, BURST[0]])
def test_a_neighbour_is_blamed_and_its_victim_is_not(explain, born):
    result = explain(with_neighbour(born)[0])
    assert causes(result)[0] == ("contention", "batch", "compact_logs")
    assert all(container == "batch" for _, container, _ in causes(result))
    assert result["findings"][0]["summary"].startswith("shop waited 200 ms for a CPU")


def test_a_neighbour_that_was_always_busy_elsewhere(explain):
    scene, hog = with_neighbour()
    scene.run(hog, 0, 10, "compact_logs", cpu=1, away=[BURST])
    assert causes(explain(scene)) == [("contention", "batch", "compact_logs")]


@pytest.mark.parametrize("usual", [0, 70 * MS])
def test_queueing_in_slices_too_short_to_be_waits(explain, usual):
    scene, _ = shop(share=1, away=[(4, 5)])
    scene.run(scene.thread("batch", 20, born=4), 4, 5, "compact_logs", share=0.5)
    scene.counter("shop", "cpu.wait_ns", [
        (tenth / 10, usual * tenth + 50 * MS * min(max(tenth - 40, 0), 10))
        for tenth in range(101)])
    assert causes(explain(scene)) == [("contention", "batch", "compact_logs")]


def test_a_filter_chooses_the_victim_but_an_extract_hides_the_neighbour(explain, tmp_path):
    scene, _ = with_neighbour()
    scene.run(scene.thread("other", 30), 7, 9, "louder", cpu=1)
    assert causes(explain(scene))[0] == ("cpu", "other", "louder")
    assert causes(explain(scene, "--container", "shop")) == [
        ("contention", "batch", "compact_logs")]
    lookback("extract", tmp_path / "scene.lbk", "--container", "shop", "-o", tmp_path / "own.lbk")
    text = lookback("explain", tmp_path / "own.lbk").stdout
    assert "because of something outside this recording" in text and "batch" not in text
    assert "whole host" not in text and "operator" in text


@pytest.mark.parametrize("by_waits", [True, False])
def test_throttling_ranks_above_what_it_slows(explain, by_waits):
    scene, task = shop(share=0.1, away=[(4, 5)])
    scene.run(task, 4, 5, "resize_images", share=0.5)
    scene.queue(task, 4, 5, cause="quota" if by_waits else "unknown")
    if not by_waits:
        scene.counter("shop", "cpu.throttled_ns", [(t, (t > 4) * 500 * MS) for t in range(11)])
    result = explain(scene)
    assert causes(result)[0] == ("throttling", "shop", "resize_images")
    assert "for 500 ms" in result["findings"][0]["summary"]


def test_a_limit_that_always_bites_ranks_below_what_changed(explain):
    scene = with_burst(4, 5)
    scene.queue(scene.thread("capped", 20), 0, 10, cause="quota")
    assert [kind for kind, _, _ in causes(explain(scene))] == ["cpu", "throttling"]


@pytest.mark.parametrize("kind", ["cpu", "wait"])
def test_a_lock_holder_its_waiters_and_their_spans_are_one_finding(explain, kind):
    scene, holder = shop(away=[BURST])
    waiter = scene.thread("shop", 10, 11)
    if kind == "cpu":
        scene.run(holder, *BURST, "flush_all")
    else:
        scene.wait(holder, *BURST, "main", "flush_all", scene.libc("fsync"), state="io")
    scene.wait(waiter, 3.99, 4.41, "main", "look_up", scene.libc("pthread_mutex_lock"),
               cause="task", other=holder,
               other_stack=scene.stack("main", "commit", scene.libc("pthread_mutex_unlock")))
    for start in range(1, 9):
        scene.span(waiter, "checkout", start - 0.02, start + (0.42 if start == 4 else 0))
    result = explain(scene)
    assert causes(result) == [(kind, "shop", "flush_all")]
    assert "shop waited 420 ms for a lock in look_up" in told(result)
    assert 'The span "checkout" of shop took 440 ms' in told(result)


@pytest.mark.parametrize("each", [0.03, 0.15])
def test_a_run_of_waits_that_are_alike(explain, each):
    scene, task = shop(away=[(4, 4.9)])
    for index in range(round(0.9 / each)):
        scene.wait(task, 4 + index * each, 4 + (index + 0.95) * each, "main", "ask_bank",
                   scene.libc("recv"))
    assert causes(explain(scene)) == [("wait", "shop", "ask_bank")]


@pytest.mark.parametrize("until, found", [(8, True), (10, False)])
def test_a_sleep_is_a_stall_unless_the_command_then_ends(explain, until, found):
    scene, task = shop(away=[(7, until)], command="shop")
    scene.wait(task, 7, until, "main", "back_off", scene.libc("nanosleep"))
    assert causes(explain(scene)) == [("wait", "shop", "back_off")] * found


def test_a_deadlock(explain):
    scene = Scene()
    for tid, function in (11, "credit"), (12, "debit"):
        task = scene.thread("bank", 10, tid)
        scene.run(task, 0, 1, share=0.3)
        scene.wait(task, 1, 10, function, scene.libc("pthread_mutex_lock"), ongoing=1)
    result = explain(scene)
    assert causes(result) == [("wait", "bank", "credit")]
    assert "may have a deadlock" in told(result) and "for another in debit" in told(result)


def test_a_burst_is_not_the_cause_of_a_wait_that_began_before_it(explain):
    scene, _ = shop()
    stuck = scene.thread("shop", 10, 11)
    scene.run(stuck, 0, 7.5, share=0.3)
    scene.wait(stuck, 7.5, 10, "debit", scene.libc("pthread_mutex_lock"), ongoing=1)
    scene.run(scene.thread("shop", 10, 12), 8.5, 9.7, "tidy")
    result = explain(scene)
    assert set(causes(result)) == {("wait", "shop", "debit"), ("cpu", "shop", "tidy")}


def test_a_run_of_slow_spans(explain):
    scene, task = shop()
    time = 0
    while time < 9.9:
        length = scene.chance.lognormvariate(-6, 0.5) + (0.05 if 4 <= time < 4.4 else 0)
        scene.span(task, "checkout", time, time + length)
        time += length + 0.002
    result = explain(scene)
    assert [cause[:2] for cause in causes(result)] == [("span", "shop")]
    assert window(result) == list(BURST)


@pytest.mark.parametrize("name, values, rise", [
    ("port_rcv_errors", [5] * 5 + [6] * 6, 1),
    ("out_of_sequence", [100 * t + 9000 * (t > 4) for t in range(11)], 9100),
    ("out_of_sequence", [100 * t for t in range(11)], None),
    ("port_rcv_errors", [50] * 5 + [0] * 6, None),
    ("port_xmit_data", [5] * 5 + [10**9] * 6, None),
])
def test_rdma_errors(explain, name, values, rise):
    scene, _ = shop()
    scene.rdma(name, values)
    result = explain(scene)
    assert causes(result) == [("rdma", None, None)] * bool(rise)
    if rise:
        assert f"{name} of mlx5_0 port 1 rose by {rise:,};" in result["findings"][0]["summary"]
        assert window(result) == [4, 5]


def test_an_oom_kill_shows_what_took_the_memory(explain):
    scene, task = shop(away=[(6, 10)])
    scene.faults(task, 5, 6, "load_everything")
    scene.event("event", 6 * SECOND, task=task, name="oom", value=9)
    result = explain(scene)
    assert causes(result)[0] == ("memory", "shop", "load_everything")
    assert "killed for lack of memory" in result["findings"][0]["summary"]


@pytest.mark.parametrize("frames, site", [(["main", "parse_header"], "parse_header"), ([], None)])
def test_a_crash_without_samples_is_placed_by_its_own_stack(explain, frames, site):
    scene = Scene()
    library = [scene.libc("strlen")] if frames else []
    scene.event("event", 6 * SECOND, task=scene.thread("shop", 10), name="crash", value=11,
                stack=scene.stack(*frames, *library, scene.kernel("get_signal")))
    result = explain(scene)
    assert causes(result) == [("cpu", "shop", site)]
    assert result["findings"][0]["summary"].endswith(f"SIGSEGV in {site}." if site else "SIGSEGV.")


def test_at_and_the_trigger_choose_between_incidents(explain, tmp_path):
    scene = with_burst()
    scene.run(scene.thread("db", 20), 7, 9, "vacuum")
    assert causes(explain(scene)) == [("cpu", "db", "vacuum"), ("cpu", "shop", "compact_logs")]
    assert causes(explain(scene, "--at", "+4.2s")) == [("cpu", "shop", "compact_logs")]
    assert causes(explain(scene, "--at", "+2s")) == []
    scene.trigger(5 * SECOND, "request", "payment failed")
    assert causes(explain(scene)) == [("cpu", "shop", "compact_logs")]
    assert "choose a time from" in lookback("explain", tmp_path / "scene.lbk", "--at", "+1h",
                                            status=1).stderr


def test_the_container_of_the_trigger_comes_first(explain):
    scene = with_burst()
    scene.run(scene.thread("db", 20), 3, 5, "vacuum")
    scene.trigger(5 * SECOND, "request", "payment failed", "shop")
    assert [container for _, container, _ in causes(explain(scene))] == ["shop", "db"]


def test_a_quiet_trigger_widens_the_search(explain):
    scene = with_burst()
    scene.trigger(9 * SECOND, "request", "payment failed")
    result = explain(scene)
    assert window(result) == list(BURST) and "whole recording" in result["caveats"][0]


def test_a_gap_is_named_and_does_not_make_the_rest_look_busy(explain):
    scene, _ = shop(share=1, away=[(0, 3), (6, 10)])
    scene.gap(0, 3 * SECOND, "paused")
    scene.gap(6 * SECOND, 4 * SECOND, "paused")
    result = explain(scene)
    assert result["findings"] == []
    [caveat] = result["caveats"]
    assert caveat.startswith("2 gaps from") and caveat.endswith("(paused) hide events.")


@pytest.mark.parametrize("seconds", [0, 0.01, 5])
def test_says_when_there_is_too_little_to_go_on(tmp_path, seconds):
    text = lookback("explain", Scene(seconds).save(tmp_path / "empty.lbk")).stdout
    assert "nothing stands out" in text and "too few CPU samples (0)" in text


def test_names_stay_text_and_the_command_works(tmp_path):
    scene = Scene()
    scene.run(scene.thread("a b;$(x)", 10), *BURST, "evil\x1b[2J")
    path = scene.save(tmp_path / "my file.lbk")
    text = lookback("explain", path).stdout
    assert "\x1b" not in text and "evil\\x1b[2J" in text
    assert text == lookback("explain", path).stdout
    command = shlex.split(text.split("See: ")[1])
    rows = json.loads(lookback(*command[1:], "--format", "json").stdout)
    assert rows[0]["function"] == "evil\x1b[2J" and rows[0]["self_samples"] == 40


def test_a_filter_that_matches_nothing_says_so(tmp_path):
    result = lookback("explain", with_burst().save(tmp_path / "a.lbk"), "--container", "shopp")
    assert "--container shopp matches nothing" in result.stderr
    assert result.stdout.startswith("No event is selected") and "stands out" not in result.stdout


def live_findings(path):
    """Other work on the machine is real contention, but not what is being tested."""
    result = json.loads(lookback("explain", path, "--format", "json").stdout)
    return [finding for finding in result["findings"] if finding["kind"] != "contention"]


@pytest.mark.timing
@needs_root
def test_a_live_deadlock(tmp_path):
    first = live_findings(record(tmp_path, program("mishap.c"), "deadlock"))[0]
    assert (first["kind"], first["function"]) == ("wait", "transfer")
    assert all(word in str(first) for word in ("deadlock", "credit", "debit", "in transfer"))


@pytest.mark.timing
@needs_root
def test_a_live_crash_shows_what_ran_last(tmp_path):
    path = record(tmp_path, program("mishap.c"), "crash", status=139,
                  preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CORE, (0, 0)))
    first = live_findings(path)[0]
    assert "crashed with SIGSEGV" in first["summary"] and first["function"] == "compact_logs"


def test_perf_data(tmp_path):
    need("perf")
    path = with_burst().save(tmp_path / "a.lbk")
    lookback("export", path, "--format", "perf", "-o", tmp_path / "perf.data")
    result = json.loads(lookback("explain", tmp_path / "perf.data", "--format", "json").stdout)
    assert result["findings"][0]["kind"] == "cpu"
