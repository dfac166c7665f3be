"""Three sleeps of `cat`, of which the kernel shows the BPF program less and less."""
from support.tools import events, program

SLEEP = 500 * 10**6


def script(lookback):
    """For bash. It writes hooks.lbk."""
    shim = program("missing_hooks.c", "-shared", "-fPIC", "-lbpf")
    return f"""
        mkdir hooks
        pipes=$(mktemp -d -p /dev/shm)
        mkfifo $pipes/in $pipes/out
        LD_PRELOAD={shim} {lookback} run -o hooks.lbk -- cat <$pipes/in >$pipes/out &
        exec 3>$pipes/in 4<$pipes/out
        rm -r $pipes
        wake() {{ echo >&3; read -r <&4; }}
        turn() {{ touch hooks/$1; while [ -e hooks/$1 ]; do sleep 0.02; done; }}
        pause() {{ sleep {SLEEP / 1e9}; }}
        wake
        pause; turn on_waking.off; wake  # without its waking
        pause; turn on_switch.off; wake  # without the switch that ends it, too
        pause; turn on_switch.on; turn on_waking.on; wake  # without the switch that begins it
        exec 3>&-
        wait $!
    """


def check(snapshot, mended=2):
    """Only sched_exit_tp can stand in for the switch that ends a sleep: without it, one is kept."""
    kept = [wait for wait in events(snapshot, "wait") if wait["duration"] > SLEEP * 0.8
            and any("pipe_read" in name for name in wait["stack"])]
    assert [(wait["state"], wait["cause"]) for wait in kept] == [("sleeping", "unknown")] * mended
    assert [gap["count"] for gap in events(snapshot, "gap")
            if (gap["lost"], gap["reason"]) == ("wait", "not sent by the kernel")] == [1]
