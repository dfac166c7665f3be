#include "programs/lookback/config.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>

#include "base/text.h"
#include "programs/lookback/config_text.h"

#define MAX_LINE 4096

struct reading {
	struct lb_config *config;
	const struct lb_command *sibling;
	const char *rest;
	int line; /* which stays at the first error */
	struct lb_error *error;
};

static struct lb_error *assign(struct lb_config *config, const struct lb_flag *flag)
{
	lb_buffer_printf(&config->given[flag->group - config->command->groups], "%s=%s\n",
			 flag->option->name, flag->value ? flag->value : "");
	return lb_flag_apply(flag, config->arguments);
}

/* The size of each of the two quotes around `value`, or 0. Word processors curl them. */
static size_t quote_size(const char *value)
{
	static const char *const pairs[][2] = {{"\"", "\""}, {"'", "'"}, {"“", "”"}, {"‘", "’"}};

	for (size_t i = 0; i < LB_COUNT(pairs); i++)
		if (lb_starts_with(value, pairs[i][0]) &&
		    lb_ends_with(value + strlen(pairs[i][0]), pairs[i][1]))
			return strlen(pairs[i][0]);
	return 0;
}

/* Does what a shell would have done to the value of a flag. */
static struct lb_error *keep_value(struct lb_config *config, const char *value, const char **kept)
{
	bool at_home = lb_starts_with(value, "~/");
	const char *home = at_home ? getenv("HOME") : "";
	int quote = quote_size(value), length = strlen(value) - 2 * quote - at_home;

	if (!home)
		return lb_error_usage("'%s' starts with ~, but HOME is not set", value);

	char *copy = lb_aprintf("%s%.*s", home, length, value + quote + at_home);

	if (!copy || !lb_vector_push(&config->texts, copy)) {
		free(copy);
		return lb_error_no_memory();
	}
	*kept = copy;
	return NULL;
}

static struct lb_error *set(struct reading *reading, const char *typed, const char *value)
{
	struct lb_config *config = reading->config;
	char name[64];
	struct lb_suggestion suggestion = {.typed = name};
	struct lb_flag flag;

	lb_copy_text(name, sizeof(name), typed + strspn(typed, "-"));
	for (char *at = name; *at; at++)
		*at = *at == '_' ? '-' : tolower((uint8_t)*at);
	if (strcmp(name, "config") == 0)
		return lb_error_usage("a config file cannot name another");
	if (!lb_command_find_option(config->command, name, 0, &flag, &suggestion)) {
		if (reading->sibling &&
		    lb_command_find_option(reading->sibling, name, 0, &flag, &suggestion))
			return NULL;

		struct lb_error *error = lb_error_usage("there is no setting '%s'", typed);

		return suggestion.best ? lb_error_hint(error, "did you mean '%s'?", suggestion.best)
				       : error;
	}
	if (*value || flag.option->value_name)
		LB_TRY(keep_value(config, value, &flag.value));
	return lb_error_prefix(assign(config, &flag), "%s", name);
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
	struct reading *reading = context;

	reading->error = set(reading, name, value);
	return !reading->error;
}

/* Hands inih one line, with the '=' that "all" and "frequency 199" leave out. */
static char *next_line(char *line, int size, void *context)
{
	struct reading *reading = context;
	const char *start = reading->rest + strspn(reading->rest, " \t");
	int length = strcspn(start, "\r\n");

	if (!*start || reading->error)
		return NULL;
	reading->line++;
	reading->rest =
		start + length + (lb_starts_with(start + length, "\r\n") ? 2 : !!start[length]);
	if (length + 3 > size) {
		reading->error = lb_error_usage("the line is longer than %d bytes", size - 3);
		return NULL;
	}

	int name_length = strcspn(start, " \t=:\r\n");
	char after_name = start[name_length + strspn(start + name_length, " \t")];
	bool lacks_sign =
		length && !strchr("#;[", *start) && after_name != '=' && after_name != ':';

	snprintf(line, size, "%.*s%s%.*s\n", name_length, start, lacks_sign ? "=" : "",
		 length - name_length, start + name_length);
	return line;
}

static struct lb_error *read_file(struct reading *reading, const char *path)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer contents = {0};

	LB_TRY(lb_read_config_text(path, &contents));
	reading->rest = lb_buffer_text(&contents);
	ini_max_line = MAX_LINE;
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = (char *)";#";

	int bad_line = ini_parse_stream(next_line, reading, on_setting, reading);

	if (reading->error)
		return lb_error_prefix(reading->error, "%s, line %d", path, reading->line);
	return bad_line ? lb_error_usage("%s, line %d: it is not NAME = VALUE", path, bad_line)
			: NULL;
}

struct lb_error *lb_config_load(const struct lb_command *command, const struct lb_command *sibling,
				const char *path, const struct lb_operands *command_line,
				struct lb_config **loaded)
{
	LB_OWNED(lb_config) config = calloc(1, sizeof(*config));

	if (!config || !(config->arguments = lb_arguments_new(command)))
		return lb_error_no_memory();
	config->command = command;
	if (path)
		LB_TRY(read_file(&(struct reading){config, sibling}, path));
	lb_vector_for_each(flag, &command_line->flags)
		LB_TRY(lb_error_prefix(assign(config, flag), "--%s", flag->option->name));
	*loaded = LB_STEAL(config);
	return NULL;
}

bool lb_config_group_differs(const struct lb_config *a, const struct lb_config *b,
			     const struct lb_option *group)
{
	size_t i = 0;

	while (a->command->groups[i].options != group)
		i++;
	return a->given[i].size != b->given[i].size ||
	       (a->given[i].size &&
		memcmp(a->given[i].bytes, b->given[i].bytes, a->given[i].size) != 0);
}

void lb_config_free(struct lb_config *config)
{
	if (!config)
		return;
	if (config->arguments)
		lb_arguments_free(config->command, config->arguments);
	for (size_t i = 0; i < LB_MAX_OPTION_GROUPS; i++)
		lb_buffer_release(&config->given[i]);
	lb_vector_for_each(text, &config->texts)
		free(*text);
	lb_vector_release(&config->texts);
	free(config);
}
