lookback(1)

# NAME

lookback - a flight recorder for Linux container hosts

# SYNOPSIS

*lookback* _COMMAND_ [_ARGUMENT_...]++
*lookback* [_COMMAND_] *--help*++
*lookback* *--version*

# DESCRIPTION

lookback keeps the last minutes of what every container did: CPU stacks, waits,
page faults, application marks and counters. When you ask, or when a trigger
fires, it saves them as a _snapshot_: one small file that can be read on any
machine, without privilege and without the programs that ran.

Where *lookback.service* runs, an incident is three commands:

```
sudo lookback snap -o incident.lbk
sudo lookback explain incident.lbk
sudo lookback view incident.lbk
```

A _FILE_ to be read is a snapshot or a perf.data file. A _DURATION_ reads like
250ms, 5min or 1h30m, and a bare number is seconds. A _SIZE_ reads like 64m or
64MiB, in powers of 1024 either way. Results go to standard output, and all else
to standard error.

# COMMANDS

@COMMAND_SECTIONS@

# SHARED OPTIONS

@SHARED_SECTIONS@

# EXIT STATUS

0 on success, 1 on failure, and 2 on wrong usage or a bad setting. *run* exits
with its command's status.

# ENVIRONMENT

*DEBUGINFOD_URLS*
	Servers to ask for debug files when reading. A static build cannot, and
	says so.

*NO_COLOR*
	Turns colour off.

*NOTIFY_SOCKET*, *WATCHDOG_USEC*, *WATCHDOG_PID*
	Set by a service manager, which *record* then keeps informed; see
	*sd_notify*(3).

*XDG_STATE_HOME*
	Stands for ~/.local/state in an ordinary user's default *--dir*.

# FILES

@CONFIG@
	The service's settings. Other recorders read it only with *--config*.

/var/lib/lookback
	Root's default *--dir*, and the service's. Triggered snapshots land in
	_snapshots_ there, and the last day is in _archive_.

# SEE ALSO

*lookback.conf*(5), *liblookback*(3), *liblookback-marks*(3), *perf*(1)

The guide is docs/ in the source, with the reference in docs/reference. The
Debian package has both under /usr/share/doc/lookback.
