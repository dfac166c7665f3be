"""Process records from BPF on the kernels that allow it to enter their functions."""
from support.names import assert_names
from support.recorder import info
from support.tools import events, program


def test_hooks_tell_of_the_scope_and_of_nothing_else(guest):
    member, stranger = (program("burn.c", "-static", name=name) for name in ("member", "stranger"))
    result = guest.run(f"""
        mkdir /sys/fs/cgroup/kept
        start_recorder --cgroup /sys/fs/cgroup/kept --waits off --faults off --stacks fp \\
            --frequency 199 --trigger off
        in_cgroup kept_not {stranger} 60000 &
        in_cgroup kept {member} 60000 &
        in_container kept/inner {program("lifecycle.c", "-pie")} protect
        lookback snap --dir history -o first.lbk
        ls -l /proc/$recorder/fd
        stop_recorder out.lbk
    """)
    assert "process records" not in info(result / "out.lbk")["properties"]
    # The recorder holds each binary that it has heard of.
    assert "member" in result.stdout
    assert "stranger" not in result.stdout
    samples = events(result / "out.lbk", "cpu")
    assert_names({(sample["comm"], sample["container"]) for sample in samples
                  if sample["stack"][:1] == ["made_executable"]}, {("lifecycle", "inner")})
