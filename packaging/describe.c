/* Prints the commands' tables as JSON, from which generate.py writes manuals and completions. */
#include <jansson.h>
#include <stdio.h>

#include "programs/lookback/command.h"

#define WORD_LETTERS "abcdefghijklmnopqrstuvwxyz_"

static bool accepts(const struct lb_command *command, const struct lb_flag *flag)
{
	void *arguments = lb_arguments_new(command);

	if (!arguments)
		abort();

	LB_OWNED(lb_error) error = lb_flag_apply(flag, arguments);

	lb_arguments_free(command, arguments);
	return !error;
}

/* The words of its help that an option takes as a value, unless it takes just any. */
static json_t *find_choices(const struct lb_command *command, struct lb_flag flag)
{
	const char *value_name = flag.option->value_name;
	json_t *choices = json_array();
	char word[64];

	flag.value = "nonsense";
	/* Which words are programs depends on the machine. */
	if (!value_name || strcmp(value_name, "PROGRAM") == 0 || accepts(command, &flag))
		return choices;
	flag.value = word;
	for (const char *at = lb_option_help(NULL, flag.option);
	     *(at += strcspn(at, WORD_LETTERS));) {
		size_t length = strspn(at, WORD_LETTERS);

		lb_copy_text(word, LB_MIN(length + 1, sizeof(word)), at);
		if (accepts(command, &flag))
			json_array_append_new(choices, json_string(word));
		at += length;
	}
	return choices;
}

static json_t *describe_group(const struct lb_command *command, const struct lb_option_group *group)
{
	json_t *options = json_array();

	for (const struct lb_option *option = group->options; option->name; option++)
		json_array_append_new(
			options, json_pack("{ss ss# ss ss so}", "name", option->name, "letter",
					   &option->letter, option->letter ? 1 : 0, "value",
					   option->value_name ?: "", "help",
					   lb_option_help(NULL, option), "choices",
					   find_choices(command, (struct lb_flag){group, option})));
	return json_pack("{ss so}", "title", group->title, "options", options);
}

static json_t *describe_command(const struct lb_command *command)
{
	const char *operands = command->max_operands ? "files" : "";
	json_t *groups = json_array();

	for (size_t i = 0; i < LB_MAX_OPTION_GROUPS && command->groups[i].options; i++)
		json_array_append_new(groups, describe_group(command, &command->groups[i]));
	return json_pack("{ss ss ss ss ss ss ss so}", "name", command->name, "summary",
			 command->summary, "synopsis", command->synopsis, "description",
			 command->description, "examples", command->examples, "operands",
			 command->takes_a_command ? "command" : operands, "streams",
			 command->streams ? command->streams().text : "", "groups", groups);
}

int main(void)
{
	json_auto_t *commands = json_array();

	for (const struct lb_command *const *command = lb_commands; *command; command++)
		if (json_array_append_new(commands, describe_command(*command)) < 0)
			return 1;
	return json_dumpf(commands, stdout, JSON_INDENT(1)) < 0 || fflush(stdout) == EOF;
}
