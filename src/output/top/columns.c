#include "output/top/columns.h"

#include "base/clock.h"

#define OF(stream) LB_STREAM_BIT(LB_STREAM_##stream)

/* clang-format off */
const struct lb_top_column_schema lb_top_columns[LB_TOP_COLUMN_COUNT] = {
	[LB_TOP_CONTAINER] = {"container", "CONTAINER", LB_TOP_TEXT},
	[LB_TOP_CPU] = {"cpu_percent", "CPU", LB_TOP_PERCENT, 0, OF(CPU),
		.help = "of one CPU"},
	[LB_TOP_TREND] = {NULL, "TREND", LB_TOP_SPARKS, 3, OF(CPU),
		.help = "CPU in the last 10 intervals, up to the row's own peak"},
	[LB_TOP_QUEUED] = {"queued_percent", "QUEUE", LB_TOP_PERCENT, 2, OF(COUNTER) | OF(WAIT), 25,
		"of the time, it was ready to run but others had the CPUs"},
	[LB_TOP_THROTTLED] = {"throttled_percent", "THROT", LB_TOP_PERCENT, 2, OF(COUNTER), 10,
		"of the time, its own CPU quota held it; added up over CPUs"},
	[LB_TOP_MEMORY] = {"memory", "MEM", LB_TOP_BYTES, 1, OF(COUNTER),
		.help = "what its cgroup is charged, page cache included"},
	[LB_TOP_LIMIT] = {"memory_limit", "LIMIT", LB_TOP_BYTES, 2, OF(COUNTER),
		.help = "its memory limit"},
	[LB_TOP_MEMORY_STALL] = {"memory_stall_percent", "STALL", LB_TOP_PERCENT, 9, OF(COUNTER), 10,
		"of the time, it waited for memory"},
	[LB_TOP_OOM_KILLS] = {"oom_kills", "OOM", LB_TOP_COUNT, 10, OF(COUNTER), 1,
		"processes killed for lack of memory"},
	[LB_TOP_DISK] = {"disk_bytes_per_second", "DISK/s", LB_TOP_BYTES, 4, OF(DISK),
		.help = "read and written, in each second"},
	[LB_TOP_LATENCY] = {"disk_latency", "LAT", LB_TOP_DURATION, 6, OF(DISK), 100 * LB_MILLISECOND,
		"the mean time of a disk request"},
	[LB_TOP_NETWORK_ERRORS] = {"network_errors", "NETERR", LB_TOP_COUNT, 5, OF(NETWORK), 1,
		"retransmits, resets, failed connects and listen overflows"},
	[LB_TOP_EXECS] = {"execs", "EXECS", LB_TOP_COUNT, 8, OF(PROCESS),
		.help = "programs started"},
	[LB_TOP_FAILED_EXITS] = {"failed_exits", "FAILS", LB_TOP_COUNT, 7, OF(PROCESS), 1,
		"processes ended by a signal, or with a status other than 0"},
	[LB_TOP_HOTTEST] = {"function", "FUNCTION", LB_TOP_TEXT, 0, OF(CPU),
		.help = "its hottest own function, with the library and kernel code beneath"},
	[LB_TOP_HOTTEST_SHARE] = {"function_percent", "SHARE", LB_TOP_PERCENT, 11, OF(CPU),
		.help = "that function's part of its CPU"},

	[LB_TOP_PROCESS] = {NULL, "PROCESS", LB_TOP_TEXT, 1},
	[LB_TOP_THREAD] = {NULL, "THREAD", LB_TOP_TEXT},
	[LB_TOP_IO_WAIT] = {NULL, "IOWAIT", LB_TOP_PERCENT, 3, OF(WAIT), 25},
	[LB_TOP_FUNCTION] = {NULL, "FUNCTION", LB_TOP_TEXT},
	[LB_TOP_SHARE] = {NULL, "SHARE", LB_TOP_PERCENT, 1},
	[LB_TOP_KERNEL] = {NULL, "KERNEL", LB_TOP_PERCENT, 3, OF(CPU)},
	[LB_TOP_INNERMOST] = {NULL, "MOSTLY IN", LB_TOP_TEXT, 2, OF(CPU)},
	[LB_TOP_LONGEST_WAIT] = {NULL, "LONGEST", LB_TOP_DURATION, 0, OF(WAIT)},
	[LB_TOP_WAITS] = {NULL, "COUNT", LB_TOP_COUNT, 4, OF(WAIT)},
	[LB_TOP_STATE] = {NULL, "STATE", LB_TOP_TEXT, 3},
	[LB_TOP_TARGET] = {NULL, "TARGET", LB_TOP_TEXT},
	[LB_TOP_PEER] = {NULL, "PEER", LB_TOP_TEXT, 1},
	[LB_TOP_CALL] = {NULL, "IN", LB_TOP_TEXT, 5},
	[LB_TOP_RESIDENT] = {NULL, "RESIDENT", LB_TOP_BYTES, 0, OF(MEMORY)},
	[LB_TOP_BACKING] = {NULL, "BACKING", LB_TOP_TEXT, 2},
	[LB_TOP_DEVICE] = {NULL, "DEVICE", LB_TOP_TEXT},
	[LB_TOP_DIRECTION] = {NULL, "DIRECTION", LB_TOP_TEXT},
	[LB_TOP_OPERATIONS] = {NULL, "OPS/s", LB_TOP_COUNT, 1, OF(DISK)},
	[LB_TOP_SLOWEST] = {NULL, "SLOWEST", LB_TOP_DURATION, 2, OF(DISK)},
	[LB_TOP_ERROR] = {NULL, "KIND", LB_TOP_TEXT},
	[LB_TOP_REASON] = {NULL, "REASON", LB_TOP_TEXT, 2},
	[LB_TOP_PROGRAM] = {NULL, "PROGRAM", LB_TOP_TEXT},
	[LB_TOP_EXITS] = {NULL, "EXITS", LB_TOP_COUNT, 1, OF(PROCESS)},
};

const struct lb_top_tab_schema lb_top_tabs[LB_TAB_COUNT] = {
	[LB_TAB_CONTAINERS] = {"Containers", "Nothing ran.", LB_STREAM_COUNT, LB_TOP_CPU, {
		LB_TOP_CONTAINER, LB_TOP_CPU, LB_TOP_TREND, LB_TOP_QUEUED, LB_TOP_THROTTLED,
		LB_TOP_MEMORY, LB_TOP_LIMIT, LB_TOP_MEMORY_STALL, LB_TOP_OOM_KILLS, LB_TOP_DISK,
		LB_TOP_LATENCY, LB_TOP_NETWORK_ERRORS, LB_TOP_EXECS, LB_TOP_FAILED_EXITS,
		LB_TOP_HOTTEST_SHARE, LB_TOP_HOTTEST}},
	[LB_TAB_PROCESSES] = {"Processes", "No process ran.", LB_STREAM_CPU, LB_TOP_CPU, {
		LB_TOP_PROCESS, LB_TOP_CPU, LB_TOP_KERNEL, LB_TOP_QUEUED, LB_TOP_IO_WAIT,
		LB_TOP_DISK, LB_TOP_HOTTEST_SHARE, LB_TOP_HOTTEST}},
	[LB_TAB_THREADS] = {"Threads", "No thread ran.", LB_STREAM_CPU, LB_TOP_CPU, {
		LB_TOP_THREAD, LB_TOP_PROCESS, LB_TOP_CPU, LB_TOP_KERNEL, LB_TOP_QUEUED,
		LB_TOP_IO_WAIT, LB_TOP_HOTTEST_SHARE, LB_TOP_HOTTEST}},
	[LB_TAB_FUNCTIONS] = {"Functions", "No function ran.", LB_STREAM_CPU, LB_TOP_CPU, {
		LB_TOP_CPU, LB_TOP_SHARE, LB_TOP_KERNEL, LB_TOP_FUNCTION, LB_TOP_INNERMOST}},
	[LB_TAB_WAITS] = {"Waits", "No wait stands out.", LB_STREAM_WAIT, LB_TOP_LONGEST_WAIT, {
		LB_TOP_LONGEST_WAIT, LB_TOP_WAITS, LB_TOP_STATE, LB_TOP_PROCESS, LB_TOP_FUNCTION,
		LB_TOP_CALL, LB_TOP_TARGET, LB_TOP_PEER}},
	[LB_TAB_MEMORY] = {"Memory", "No sampled page is known to be resident.", LB_STREAM_MEMORY,
			   LB_TOP_RESIDENT, {
		LB_TOP_RESIDENT, LB_TOP_SHARE, LB_TOP_BACKING, LB_TOP_PROCESS, LB_TOP_FUNCTION}},
	[LB_TAB_DISKS] = {"Disks", "No disk was used.", LB_STREAM_DISK, LB_TOP_DISK, {
		LB_TOP_DEVICE, LB_TOP_DIRECTION, LB_TOP_DISK, LB_TOP_OPERATIONS, LB_TOP_LATENCY,
		LB_TOP_SLOWEST}},
	[LB_TAB_NETWORK] = {"Network", "No network errors.", LB_STREAM_NETWORK, LB_TOP_NETWORK_ERRORS, {
		LB_TOP_NETWORK_ERRORS, LB_TOP_ERROR, LB_TOP_REASON, LB_TOP_TARGET, LB_TOP_PEER}},
	[LB_TAB_EXECS] = {"Execs", "No process started or ended.", LB_STREAM_PROCESS, LB_TOP_EXECS, {
		LB_TOP_EXECS, LB_TOP_EXITS, LB_TOP_FAILED_EXITS, LB_TOP_PROGRAM}},
};
/* clang-format on */
