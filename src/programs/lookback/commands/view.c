#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/io/atomic_file.h"
#include "base/io/file.h"
#include "output/html/html.h"
#include "programs/lookback/command.h"
#include "programs/lookback/message.h"
#include "programs/lookback/reading.h"
#include "read/caveats.h"
#include "recorder/snapshots/quota.h"

#define HEAVY_HTML (64 * LB_MIB)
#define SLOW_INPUT (128 * LB_MIB) /* takes some seconds */
#define FEWEST_EVENTS 1000

struct arguments {
	struct lb_filter filter;
	bool runtime_frames;
	const char *output;
	struct lb_moment at;
	uint64_t max_events;
	bool no_open;
	bool unredacted;
};

static struct lb_error *parse_max_events(const char *text, void *field)
{
	LB_TRY(lb_option_count(text, field));
	return *(uint64_t *)field < FEWEST_EVENTS
		       ? lb_error_usage("a page needs room for at least %d", FEWEST_EVENTS)
		       : NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct lb_option options[] = {
	{"output", 'o', "PAGE", lb_option_text, FIELD(output),
	 "the file to write (FILE's name with .html, or lookback.html); - for standard output"},
	{"at", 0, "TIME", lb_option_moment, FIELD(at),
	 "show this time, and look for findings around it"},
	{"max-events", 0, "N", parse_max_events, FIELD(max_events),
	 "sum by steps of time where there are more events than this (1,200,000)"},
	{"no-open", 0, NULL, lb_option_switch, FIELD(no_open), "do not open it in a browser"},
	LB_UNREDACTED_OPTION(struct arguments),
	LB_RUNTIME_FRAMES_OPTION(struct arguments),
	{0},
};

static bool is_redacted(const struct arguments *arguments)
{
	return !arguments->unredacted && lb_is_for_tenant(&arguments->filter);
}

static struct lb_error *name_output(const struct arguments *arguments, struct lb_operands operands,
				    struct lb_buffer *path)
{
	const char *input = operands.count ? operands.words[0] : "";
	struct stat from = {0};
	bool piped = strcmp(input, "-") == 0 || (stat(input, &from) == 0 && S_ISFIFO(from.st_mode));
	int stem = strlen(input) - (lb_ends_with(input, ".lbk") ? strlen(".lbk") : 0);

	/* A triggered snapshot is called after a container, which may be a neighbour. */
	if (is_redacted(arguments))
		stem = (int)lb_quota_anonymous_length(input) ?: stem;
	if (arguments->output)
		lb_buffer_printf(path, "%s", arguments->output);
	else if (operands.count != 1 || S_ISDIR(from.st_mode))
		lb_buffer_printf(path, "lookback.html");
	else if (piped)
		return lb_error_usage("-o PAGE is missing, and a pipe has no name to give it");
	else
		lb_buffer_printf(path, "%.*s.html", stem, input);
	return path->failed ? lb_error_no_memory()
			    : lb_refuse_to_overwrite(input, lb_buffer_text(path));
}

/* The terminal has listed the containers that there are, which a tenant's page may not. */
static void note_absent_tenant(struct lb_input *input, const struct arguments *arguments)
{
	if (is_redacted(arguments) && !lb_input_containers(input)->lifetimes.count)
		lb_vector_for_each(name, &arguments->filter.containers)
			lb_note(lb_input_notes(input),
				"--container %.64s matches nothing; a tenant's page names no other "
				"container, but lookback info does",
				*name);
}

static struct lb_error *compose(struct lb_input *input, const struct arguments *arguments,
				const struct lb_window *window, const struct lb_leads *leads,
				struct lb_buffer *html)
{
	LB_CLEANUP(lb_explanation_release) struct lb_explanation explanation = {0};
	uint32_t streams = lb_filter_streams(&arguments->filter, LB_ALL_STREAMS);
	struct lb_range focus = window->focus;
	struct lb_html_request request = {streams, &explanation, focus,
					  arguments->max_events ?: LB_HTML_DEFAULT_ROWS};
	const struct lb_meta *meta = lb_input_meta(input);

	if (*window->left_out)
		lb_note(lb_input_notes(input), "%s", window->left_out);
	if (lb_range_length(focus) + 1 < arguments->at.precision &&
	    focus.until < lb_input_range(input).until)
		lb_note(lb_input_notes(input), "findings were looked for only from %s to %s",
			lb_format_time(meta, focus.since, 0).text,
			lb_format_time(meta, focus.until, 0).text);
	lb_input_cut_stacks(input);
	LB_TRY(lb_explain_with_leads(input, focus, leads, &explanation));
	LB_TRY(lb_note_gaps(input, streams, lb_input_notes(input)));
	if (!explanation.matched) {
		note_absent_tenant(input, arguments);
		LB_TRY(lb_note_no_match(input, streams, false, lb_input_notes(input)));
	}
	LB_TRY(lb_html_write(input, &request, html));
	/* It lists names that the filter leaves out, so they stay off a page that shows events. */
	return explanation.matched ? lb_note_no_match(input, streams, true, lb_input_notes(input))
				   : NULL;
}

static struct lb_error *save(const char *path, const struct lb_buffer *html)
{
	LB_OWNED(lb_atomic_file) file = NULL;

	if (strcmp(path, "-") != 0)
		LB_TRY(lb_atomic_file_open(path, &file));
	if (!lb_write_all(file ? file->fd : STDOUT_FILENO, html->bytes, html->size))
		return lb_error_os(errno, "cannot write %s", file ? path : "to standard output");
	return file ? lb_reading_commit(file) : NULL;
}

static bool has_desktop(void)
{
	return isatty(STDERR_FILENO) && isatty(STDOUT_FILENO) &&
	       (*(getenv("DISPLAY") ?: "") || *(getenv("WAYLAND_DISPLAY") ?: ""));
}

/* The browser gets a session of its own, since it may outlive the terminal. */
static void open_in_browser(const char *page)
{
	LB_AUTOFREE char *path = realpath(page, NULL);
	char program[] = "xdg-open", *words[] = {program, path, NULL};
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	struct stat status;
	pid_t child;

	if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
		return;
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
	posix_spawn_file_actions_init(&files);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		posix_spawn_file_actions_addopen(&files, fd, "/dev/null", O_RDWR, 0);

	int failure = posix_spawnp(&child, program, &files, &attributes, words, environ);

	if (failure)
		lb_say("open it in a browser yourself; xdg-open: %s", strerror(failure));
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
}

static void announce(const struct lb_input *input)
{
	struct lb_range range = lb_input_range(input);
	double bytes = lb_bytes_within(lb_input_members(input), range);

	if (bytes > SLOW_INPUT)
		lb_say("reading %s of record (%s); --at, or --since and --until, is quicker",
		       lb_format_duration(lb_range_length(range)).text, lb_format_size(bytes).text);
}

static struct lb_error *run(void *parsed, struct lb_operands operands, int *exit_status)
{
	LB_CLEANUP(lb_reading_release) struct lb_reading reading = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer name = {0}, html = {0};
	struct arguments *arguments = parsed;
	struct lb_leads leads = {0};
	struct lb_input_request request =
		lb_reading_request(operands.words, operands.count, &arguments->filter);
	struct lb_window window;

	arguments->filter.folds = !arguments->runtime_frames;
	reading.shows_no_offsets = !is_redacted(arguments);
	LB_TRY(name_output(arguments, operands, &name));
	lb_request_surroundings(&request, &arguments->at);
	LB_TRY(lb_reading_open_request(&reading, request, &arguments->filter));
	LB_TRY(lb_input_require_one_host(reading.input, "view"));
	LB_TRY(lb_choose_surroundings(reading.input, &arguments->at, &window));
	LB_TRY(lb_reading_check_output(&reading, lb_buffer_text(&name)));
	announce(reading.input);
	if (!arguments->at.kind)
		LB_TRY(lb_find_leads(reading.input, &leads));
	if (is_redacted(arguments))
		LB_TRY(lb_reading_keep_extracts(&reading));
	LB_TRY(compose(reading.input, arguments, &window, &leads, &html));

	const char *path = lb_buffer_text(&name);

	LB_TRY(save(path, &html));
	if (html.size > HEAVY_HTML)
		lb_warn("so large a page is slow to open; --since or --container makes it smaller");
	if (strcmp(path, "-") != 0) {
		lb_say("wrote %s (%s)", path, lb_format_size(html.size).text);
		if (!arguments->no_open && has_desktop())
			open_in_browser(path);
	}
	return lb_reading_finish(&reading, 0, true, exit_status);
}

const struct lb_command lb_view_command = {
	.name = "view",
	.summary = "write a page to explore in a browser",
	.synopsis = "[FILE...] [FILTER...] [-o PAGE.html]",
	.description =
		"Writes one HTML file with the findings, a timeline, a flame graph and a table\n"
		"of functions. It works offline and can be sent to somebody else. Where there is\n"
		"a desktop and a terminal, it is opened in the browser. With --container it holds\n"
		"only what that tenant may see, as an extract does. Of a long record it has\n"
		"single events around the findings, and sums for all the rest. With --at alone\n"
		"it has up to half an hour of an archive.\n\n" LB_OPERANDS_HELP,
	.examples = "lookback view incident.lbk\n"
		    "sudo lookback view\n"
		    "sudo lookback view --at 3:12am\n"
		    "sudo lookback view --since 3am --until 3:30am\n"
		    "lookback view incident.lbk --since -30s -o last.html",
	.groups = {{"Options", options}, LB_FILTER_GROUP(FIELD(filter))},
	.operand_name = "FILE",
	.max_operands = -1,
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
