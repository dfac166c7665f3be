"""Asserting on the user frames of recorded stacks."""
from support.names import checking_names
from support.tools import events, share

KERNEL_ENTRIES = ("entry_SYSCALL", "asm_", "ret_from_fork", "el0t_64_")


def user_frames(stack):
    entries = [i for i, name in enumerate(stack) if name.startswith(KERNEL_ENTRIES)]
    return stack[entries[-1] + 1:] if entries else stack


def user_samples(snapshot):
    return [dict(sample, stack=user_frames(sample["stack"])) for sample in events(snapshot, "cpu")
            if sample["stack_end"] != "no_user_stack"]


def inside(samples, function, at_least=20):
    chosen = [sample for sample in samples if function in sample["stack"]]
    assert len(chosen) >= at_least, function
    return chosen


def callers(sample, function):
    return sample["stack"][sample["stack"].index(function) + 1:]


def is_whole(sample):
    return sample["stack_end"] == "root"


def assert_chain(samples, function, *chain, below=3):
    """Samples in `function` came by `chain`, and then by `below` frames of the C library.

    None may be wrong, but a few may be cut: the kernel copies nothing while the stack is growing.
    """
    chosen = inside(samples, function)
    with checking_names():
        for sample in chosen:
            found = callers(sample, function)
            if is_whole(sample):
                assert found[:-below] == list(chain), sample
            else:
                assert found[:len(chain)] == list(chain[:len(found)]), sample
    assert share(chosen, is_whole) > .9
