#!/bin/bash
# Read before every script that runs in the guest. Any command that fails ends the script.
set -Eeuo pipefail
exec {log}>&2
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&$log' ERR

# wait_until COMMAND...: polls, for up to a minute or $patience seconds.
wait_until() {
	local deadline=$((SECONDS + ${patience:-60}))
	until "$@" >/dev/null 2>&1; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting until: $*" >&"$log"
			"$@" >&"$log" 2>&1
			return 1
		fi
		/busybox usleep 100000
	done
}

# in_cgroup PATH COMMAND...: runs it in that cgroup v2, which is made if need be.
in_cgroup() (
	mkdir -p "/sys/fs/cgroup/$1"
	echo 0 >"/sys/fs/cgroup/$1/cgroup.procs"
	shift
	exec "$@"
)

# in_container PATH COMMAND...: the same in a new cgroup namespace, which makes it a container.
in_container() {
	in_cgroup "$1" unshare --cgroup "${@:2}"
}

as_nobody() {
	setpriv --reuid 65534 --regid 65534 --clear-groups "$@"
}

# start_recorder FLAG...: returns once `lookback record --dir history` samples. Sets $recorder.
start_recorder() {
	lookback record --dir history "$@" &
	recorder=$!
	wait_until recorder_is_up_or_dead
	kill -0 "$recorder"
}

recorder_is_up_or_dead() {
	lookback status --dir history || ! kill -0 "$recorder"
}

# stop_recorder FILE: takes a last snapshot, and checks that the recorder ends well.
stop_recorder() {
	lookback snap --dir history -o "$1"
	kill "$recorder"
	wait "$recorder"
}

# answer_early: ends Guest.run() while the script goes on. The guest can then only be stopped.
answer_early() {
	/busybox dmesg -c >"${0%/*}/dmesg"
	echo 0 >/dev/ttyS1
}
