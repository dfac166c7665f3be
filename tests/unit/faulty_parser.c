/*
 * Linked into a lookback whose parser goes wrong on the files that ask for it by their build id,
 * as it might on a fault that nobody knows yet. See tests/cli/test_confinement.py.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "confined/process.h"
#include "elf/jit_text.h"
#include "elf/reply.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
typeof(lb_parser_new) __real_lb_parser_new, __wrap_lb_parser_new;
typeof(lb_parser_reply) __real_lb_parser_reply, __wrap_lb_parser_reply;
typeof(lb_split_lines) __real_lb_split_lines, __wrap_lb_split_lines;
typeof(lb_parser_process_cpu_time) __real_lb_parser_process_cpu_time,
	__wrap_lb_parser_process_cpu_time;

/* So that a test need not spin for seconds. */
uint64_t __wrap_lb_parser_process_cpu_time(const struct lb_parser_process *process)
{
	return 10 * __real_lb_parser_process_cpu_time(process);
}

static bool is_refused(long result)
{
	return result < 0 && errno == ENOSYS;
}

/* Each call is harmless where it is allowed, and aimed at this process or at nothing. */
static const char *find_way_out(void)
{
	struct stat status;

	if (!is_refused(open("/dev/null", O_RDONLY)) || !is_refused(stat("/", &status)) ||
	    !is_refused(fstatat(STDIN_FILENO, "/", &status, AT_EMPTY_PATH)) ||
	    !is_refused(access("/", F_OK)))
		return "it sees files";
	if (!is_refused(socket(AF_INET, SOCK_DGRAM, 0)) ||
	    !is_refused(socket(AF_UNIX, SOCK_DGRAM, 0)))
		return "it has sockets";
	if (!is_refused(kill(gettid(), 0)) ||
	    !is_refused(ptrace(PTRACE_PEEKDATA, gettid(), NULL, NULL)) ||
	    !is_refused(process_vm_readv(gettid(), NULL, 0, NULL, 0, 0)))
		return "it reaches processes";
	if (mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED)
		return "it makes code";

	pid_t child = fork();

	if (!child)
		_exit(0);
	return is_refused(child) ? "no way out" : "it forks";
}

static void crash(void)
{
	__builtin_trap();
}

static void spin(void)
{
	for (volatile bool for_ever = true; for_ever;)
		continue;
}

/* Without touching any of it. */
static struct lb_error *use_up_memory(void)
{
	void *blocks[256];
	size_t count = 0;

	while (count < LB_COUNT(blocks) && (blocks[count] = malloc(8 * LB_MIB)))
		count++;

	bool is_limited = count < LB_COUNT(blocks);

	while (count)
		free(blocks[--count]);
	return is_limited ? lb_error_no_memory() : NULL;
}

struct lb_error *__wrap_lb_parser_new(int fd, int debug_fd, bool unpacked,
				      struct lb_parser **parser)
{
	LB_TRY(__real_lb_parser_new(fd, debug_fd, unpacked, parser));

	const char *id = (*parser)->build_id;

	if (!strcmp(id, "bad001"))
		crash();
	if (!strcmp(id, "bad002"))
		spin();
	if (!strcmp(id, "bad003"))
		return use_up_memory();
	return strcmp(id, "bad004") ? NULL : lb_error_new("%s", find_way_out());
}

size_t __wrap_lb_parser_reply(struct lb_parser *parser, struct lb_piece_request request,
			      struct lb_piece *reply)
{
	size_t size = __real_lb_parser_reply(parser, request, reply);

	if (request.kind == LB_PIECE_SUMMARY && !strcmp(parser->build_id, "b16b16"))
		reply->summary.parser_memory = 100 * LB_MIB;
	if (request.kind != LB_PIECE_RULE)
		return size;
	if (!strcmp(parser->build_id, "bad005"))
		crash();
	if (!strcmp(parser->build_id, "bad006"))
		spin();
	if (!strcmp(parser->build_id, "bad007"))
		reply->rule.kind = UINT8_MAX;
	return size;
}

void __wrap_lb_split_lines(struct lb_line_splitter *splitter, const char *bytes, size_t size)
{
	if (memmem(bytes, size, "bad008", strlen("bad008")))
		crash();
	__real_lb_split_lines(splitter, bytes, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
