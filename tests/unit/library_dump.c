/*
 * Prints what the public library gives, a line an event, for comparison with `lookback events`.
 *   library_dump FILE [MEMBER=VALUE...] FIELD...
 * Texts are in hex, and what is missing is "-". The last word of a line is the stack.
 */
#include <inttypes.h>
#include <lookback/lookback.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_text(const char *text)
{
	putchar('x');
	for (; *text; text++)
		printf("%02x", (unsigned char)*text);
}

static void print_event(lookback_cursor *cursor, char **fields)
{
	struct lookback_frame frame = {sizeof(frame)};
	uint64_t number;

	for (; *fields; fields++) {
		if (!strcmp(*fields, "other.stack") &&
		    lookback_field_frame(cursor, *fields, 0, &frame))
			for (size_t depth = 0; lookback_field_frame(cursor, *fields, depth, &frame);
			     depth++)
				print_text(frame.function);
		else if (lookback_number(cursor, *fields, &number))
			printf("%" PRIu64, number);
		else if (lookback_text(cursor, *fields))
			print_text(lookback_text(cursor, *fields));
		else
			putchar('-');
		putchar(' ');
	}
	for (size_t depth = 0; lookback_stack_frame(cursor, depth, &frame); depth++)
		print_text(frame.function);
	putchar('\n');
}

static const char *take(char ***words, const char *prefix)
{
	return **words && !strncmp(**words, prefix, strlen(prefix)) ? *(*words)++ + strlen(prefix)
								    : NULL;
}

int main(int argc, char **argv)
{
	struct lookback_open_options options = {sizeof(options)};
	struct lookback_filter filter = {sizeof(filter)};
	char **words = argv + 2;
	lookback_file *file;
	lookback_cursor *cursor = NULL;

	options.debug_dir = take(&words, "debug-dir=");
	filter.stream = take(&words, "stream=");
	filter.container = take(&words, "container=");
	filter.comm = take(&words, "comm=");
	filter.since = take(&words, "since=");
	filter.until = take(&words, "until=");

	const char *pid = take(&words, "pid=");

	filter.pid = pid ? strtoll(pid, NULL, 10) : 0;

	lookback_error *error = lookback_open(argv[1], &options, &file);

	if (!error)
		error = lookback_select(file, &filter, &cursor);
	while (!error && lookback_next(cursor))
		print_event(cursor, words);
	for (size_t i = 0; file && lookback_warning(file, i); i++)
		fprintf(stderr, "%s\n", lookback_warning(file, i));
	if (error)
		fprintf(stderr, "%s\n", lookback_error_message(error));

	int status = error || lookback_damaged(file);

	lookback_error_free(error);
	lookback_cursor_free(cursor);
	lookback_close(file);
	return status;
}
