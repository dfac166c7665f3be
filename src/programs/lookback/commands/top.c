#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "programs/lookback/message.h"
#include "programs/lookback/reading.h"
#include "programs/lookback/top/session.h"

#define DEFAULT_INTERVAL (2 * LB_SECOND)
#define SHORTEST_INTERVAL LB_MILLISECOND
#define LONGEST_INTERVAL (366 * 24 * LB_HOUR)

struct arguments {
	struct lb_filter filter;
	struct lb_moment at;
	uint64_t interval; /* 0 where it was not given */
	enum lb_format format;
	bool has_format;
	bool runtime_frames;
	LB_VECTOR(char *) copies; /* the paths that stand in for pipes */
};

static struct lb_error *parse_format(const char *text, void *field)
{
	LB_CONTAINER_OF(field, struct arguments, format)->has_format = true;
	return lb_option_format(text, field);
}

static struct lb_error *parse_interval(const char *text, void *field)
{
	uint64_t *interval = field;

	LB_TRY(lb_parse_duration(text, interval));
	if (*interval < SHORTEST_INTERVAL || *interval > LONGEST_INTERVAL)
		return lb_error_usage("'%s' is not from a millisecond to a year", text);
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"at", 0, "TIME", lb_option_moment, FIELD(at),
	 "begin at the minute 3:12am, or around 03:12:05, '10m ago', -5s or +2s"},
	{"interval", 'i', "DURATION", parse_interval, FIELD(interval),
	 "how much time a table sums up (2s)"},
	{"format", 'f', "FORMAT", parse_format, FIELD(format), "print once, as table, json or csv"},
	LB_RUNTIME_FRAMES_OPTION(struct arguments),
	{0},
};

/* Each table opens the files anew, which a pipe does not allow. The copy lasts until the exit. */
static struct lb_error *copy_if_pipe(struct arguments *arguments, char **path)
{
	bool is_stdin = strcmp(*path, "-") == 0;
	struct stat status;
	char bytes[64 * LB_KIB];
	ssize_t size;

	if (is_stdin ? isatty(STDIN_FILENO) : stat(*path, &status) < 0 || !S_ISFIFO(status.st_mode))
		return NULL;

	LB_AUTOCLOSE int from = is_stdin ? dup(STDIN_FILENO) : lb_open(*path, O_RDONLY);
	LB_AUTOCLOSE int copy = from < 0 ? -1 : memfd_create("lookback-input", MFD_CLOEXEC);

	do
		size = copy < 0 ? -1 : read(from, bytes, sizeof(bytes));
	while (size > 0 && lb_write_all(copy, bytes, size));
	if (size)
		return lb_error_os(errno, "cannot read %s", is_stdin ? "standard input" : *path);

	LB_AUTOFREE char *name = lb_aprintf("/proc/self/fd/%d", copy);

	if (!name || !lb_vector_push(&arguments->copies, name))
		return lb_error_no_memory();
	*path = LB_STEAL(name);
	lb_steal_fd(&copy);
	return NULL;
}

/* --since and --until are another way to give the interval and its end. */
static struct lb_error *take_range(struct arguments *arguments, struct lb_operands operands,
				   struct lb_top_time *time)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {.shows_no_offsets = true};
	const struct lb_filter *filter = &arguments->filter;

	if (arguments->at.kind || (filter->since.kind && arguments->interval))
		return lb_error_usage("give --at and --interval, or else --since and --until");
	LB_TRY(lb_reading_open(&reading, operands.words, operands.count, filter));
	LB_TRY(lb_input_require_one_host(reading.input, "top"));
	LB_TRY(lb_require_recorded(reading.input, lb_input_asked_range(reading.input)));

	struct lb_range range = lb_input_range(reading.input);

	if (filter->since.kind)
		arguments->interval = LB_MAX(lb_range_length(range), SHORTEST_INTERVAL);
	*time = (struct lb_top_time){LB_TOP_ENDING_AT, {LB_MOMENT_MONOTONIC, range.until}};
	if (lb_meta_wall_time(lb_input_meta(reading.input), range.until, &time->moment.nanoseconds))
		time->moment.kind = LB_MOMENT_WALL;
	return NULL;
}

static uint64_t choose_interval(const struct arguments *arguments)
{
	if (arguments->interval)
		return arguments->interval;
	return arguments->at.precision >= LB_MINUTE ? arguments->at.precision : DEFAULT_INTERVAL;
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_top_page_release) struct lb_top_page page = {0};
	struct arguments *arguments = parsed;
	struct lb_top_source source = {operands, arguments->filter};
	struct lb_top_time time = {operands.count || arguments->at.kind ? LB_TOP_AROUND
									: LB_TOP_AT_END,
				   arguments->at};
	bool has_range = source.filter.since.kind || source.filter.until.kind;
	bool is_interactive =
		!arguments->has_format && isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

	if (source.filter.streams || lb_filter_needs_spans(&source.filter))
		return lb_error_usage("top cannot select by --stream, --span or --trace");
	for (int i = 0; i < operands.count && (is_interactive || has_range); i++)
		LB_TRY(copy_if_pipe(arguments, &operands.words[i]));
	if (has_range)
		LB_TRY(take_range(arguments, operands, &time));
	source.filter.since = source.filter.until = (struct lb_moment){0};
	source.filter.folds = !arguments->runtime_frames;

	struct lb_top_question question = {.interval = choose_interval(arguments)};

	if (is_interactive)
		return lb_top_session(&source, time, question.interval);
	LB_TRY(lb_top_read(&source, &question, &time, &page, exit_status));
	if (time.kind == LB_TOP_AT_END && !lb_top_reaches_present(&page))
		lb_say(LB_TOP_NO_RECORDER);
	return lb_top_page_print(&page, arguments->format, stdout);
}

static void release(void *parsed)
{
	struct arguments *arguments = parsed;

	lb_vector_for_each(path, &arguments->copies)
		free(*path);
	lb_vector_release(&arguments->copies);
}

const struct lb_command lb_top_command = {
	.name = "top",
	.summary = "watch each container, now or at any earlier moment",
	.synopsis = "[FILE...] [--at TIME] [--interval DURATION] [--format FORMAT]",
	.description =
		"Shows each container's CPU, time queued and throttled, memory, disk and network\n"
		"trouble, and its hottest own function. Enter opens a container, the arrows move\n"
		"through time, e explains the moment, and ? lists the keys. Off a terminal, or\n"
		"with --format, it prints one table.\n\n" LB_OPERANDS_HELP,
	.examples = "sudo lookback top\n"
		    "sudo lookback top --at 3:12am\n"
		    "lookback top incident.lbk --at -5s --format json",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.release = release,
	.run = run,
};
