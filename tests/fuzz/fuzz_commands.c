/* The reading commands. The first byte chooses one, and the rest is its snapshot. */
#include "command_line.h"
#include "fuzz.h"
#include "mutation.h"
#include "store/snapshot/snapshot.h"

static const struct {
	const char *line;
	enum output_form form;
} commands[] = {
	{"info @"},
	{"info @ -f json", OUTPUT_JSON},
	{"events @", OUTPUT_JSON},
	{"events @ --container * --since -5s", OUTPUT_JSON},
	{"events @ --span * --until 00:59:59", OUTPUT_JSON},
	{"report @"},
	{"report @ @ --by process,thread,line -f csv"},
	{"report @ --by container,span,binary -f json", OUTPUT_JSON},
	{"report @ -f tree"},
	{"report @ -f folded --by cgroup,pod,image"},
	{"report @ -f svg"},
	{"report @ --stream wait"},
	{"report @ --stream wait -f json --by thread,state", OUTPUT_JSON},
	{"report @ --stream wait -f tree --since +1s"},
	{"report @ --stream fault --by page_size,mapping"},
	{"report @ --stream event"},
	{"report @ --stream mark"},
	{"report @ --stream counter"},
	{"report @ --stream gap"},
	{"report @ --by time"},
	{"report @ --stream counter --by time -f json", OUTPUT_JSON},
	{"top @ --at -2s"},
	{"top @ -f json", OUTPUT_JSON},
	{"report @ --huge-pages"},
	{"explain @"},
	{"explain @ -f json", OUTPUT_JSON},
	{"explain @ --at -2s"},
	{"diff @ @ --before ..+2s --after -2s.."},
	{"diff @ @ --stream wait --after +1s.. -f json", OUTPUT_JSON},
	{"view @ -o -"},
	{"export @ -f pprof -o -", OUTPUT_BINARY},
	{"export @ -f perf -o -", OUTPUT_BINARY},
	{"export @ -f trace -o -", OUTPUT_JSON},
	{"export @ -f speedscope -o -", OUTPUT_JSON},
	{"export @ -f otlp --stream cpu,wait,event -o -", OUTPUT_BINARY},
	{"extract @ --since -5s -o -", OUTPUT_SNAPSHOT},
	{"extract @ --container web -o -", OUTPUT_SNAPSHOT},
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size <= LB_SNAPSHOT_MAGIC_SIZE || !lb_is_snapshot(data + 1))
		return 0;

	LB_AUTOCLOSE int fd = fuzz_file(data + 1, size - 1);
	size_t chosen = data[0] % LB_COUNT(commands);

	run_command_line(commands[chosen].line, fuzz_path_of(fd).text, commands[chosen].form);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	if (size < 2)
		return LLVMFuzzerMutate(data, size, max_size);
	if (one_in(&seed, 8))
		data[0] = pick(&seed, LB_COUNT(commands));
	return 1 + mutate_snapshot(data + 1, size - 1, max_size - 1, seed);
}
