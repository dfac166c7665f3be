"""Checks of names. A stall may cost a recording a name, but can never excuse a wrong one."""
import contextlib


class WrongName(Exception):
    """It gets no second try. It is no AssertionError, so that nothing takes it for a lesser one."""


@contextlib.contextmanager
def checking_names():
    """An assertion that fails in here has found a wrong name."""
    try:
        yield
    except AssertionError as failure:
        raise WrongName(failure) from failure


def fits(found, right):
    """Whether it is the right name, or none; for a tuple, in each place."""
    if isinstance(right, tuple) and isinstance(found, tuple):
        return len(found) == len(right) and all(map(fits, found, right))
    return found in (right, None)


def assert_names(found, right):
    """Two sets, or two lists, are equal. Only what is missing makes an ordinary failure."""
    remaining = iter(right)
    with checking_names():
        for name in found:
            candidates = remaining if isinstance(right, list) else right
            assert any(fits(name, each) for each in candidates), (name, found, right)
    assert found == right
