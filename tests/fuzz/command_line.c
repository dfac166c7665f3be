#include "command_line.h"

#include <jansson.h>
#include <stdio.h>

#include "digest.h"
#include "fuzz.h"
#include "programs/lookback/command.h"

#define MAX_WORDS 16

static void check_text(struct lb_buffer *output)
{
	const char *text = lb_buffer_text(output);

	for (size_t at = 0, length; at < output->size; at += length) {
		uint32_t code;

		length = lb_utf8_decode(text + at, &code);
		REQUIRE(length);
		REQUIRE(code >= ' ' || code == '\n' || code == '\t' ||
			lb_starts_with(text + at, "\r\n"));
		REQUIRE(code < 0x7f || code > 0x9f);
	}
}

static void check_json(struct lb_buffer *output)
{
	const char *text = lb_buffer_text(output);
	json_error_t error;

	for (size_t at = 0; (at += strspn(text + at, "\n")) < output->size; at += error.position) {
		json_auto_t *document =
			json_loadb(text + at, output->size - at,
				   JSON_DISABLE_EOF_CHECK | JSON_DECODE_INT_AS_REAL, &error);

		if (!document)
			fuzz_fail(__FILE__, __LINE__, error.text);
	}
}

static void check_output(int fd, enum output_form form)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer output = {0};
	struct digest digest;

	fuzz_read_back(fd, &output);
	if (form == OUTPUT_TEXT || form == OUTPUT_JSON)
		check_text(&output);
	if (form == OUTPUT_JSON)
		check_json(&output);
	if (form == OUTPUT_SNAPSHOT)
		digest_whole_snapshot(fd, &digest);
}

static struct lb_error *run(char **words)
{
	const struct lb_command *const *command = lb_commands;
	struct lb_operands operands;
	bool wants_help = false;
	int exit_status = 0;

	while (strcmp((*command)->name, words[0]) != 0)
		REQUIRE(*++command);

	void *arguments = lb_arguments_new(*command);

	REQUIRE(arguments);
	REQUIRE_OK(lb_command_parse(*command, words + 1, arguments, &operands, &wants_help));

	struct lb_error *error = (*command)->run(arguments, operands, &exit_status);

	lb_arguments_free(*command, arguments);
	lb_vector_release(&operands.flags);
	return error;
}

/* The fuzzer keeps the real standard error: only the stream is replaced, not the descriptor. */
static struct lb_error *run_into(char **words, int output_fd, int messages_fd)
{
	LB_AUTOCLOSE int real_output = dup(STDOUT_FILENO);
	FILE *real_messages = stderr;

	REQUIRE(dup2(output_fd, STDOUT_FILENO) >= 0 && (stderr = fdopen(dup(messages_fd), "w")));

	struct lb_error *error = run(words);

	REQUIRE(fflush(stdout) == 0 && fclose(stderr) == 0 &&
		dup2(real_output, STDOUT_FILENO) >= 0);
	stderr = real_messages;
	return error;
}

void run_command_line(const char *line, const char *path, enum output_form form)
{
	LB_AUTOFREE char *copy = strdup(line);
	LB_AUTOCLOSE int output_fd = fuzz_file(NULL, 0);
	LB_AUTOCLOSE int messages_fd = fuzz_file(NULL, 0);
	char *words[MAX_WORDS + 1] = {0}, *rest = copy;

	REQUIRE(copy);
	for (size_t i = 0; rest && i < MAX_WORDS; i++)
		if (strcmp(words[i] = strsep(&rest, " "), "@") == 0)
			words[i] = (char *)path;
	if (!fuzz_refused(run_into(words, output_fd, messages_fd)))
		check_output(output_fd, form);
	check_output(messages_fd, OUTPUT_TEXT);
}
