#include <stdio.h>

#include "programs/lookback/command.h"

#define HELP_COLUMN 28
#define LINE_WIDTH 80

static void print_wrapped(const char *text, int column)
{
	while (*text) {
		int length = strcspn(text, " ");

		if (column > HELP_COLUMN && column + 1 + length > LINE_WIDTH) {
			putchar('\n');
			column = 0;
		}
		column += printf("%*s%.*s", LB_MAX(HELP_COLUMN - column, 1), "", length, text);
		text += length + (text[length] == ' ');
	}
	putchar('\n');
}

const char *lb_option_help(const struct lb_command *command, const struct lb_option *option)
{
	static struct lb_stream_names names;

	if (strcmp(option->name, "stream") != 0)
		return option->help;
	names = command && command->streams ? command->streams()
					    : lb_name_streams(LB_ALL_STREAMS, "or");
	return names.text;
}

static void print_option(const struct lb_command *command, const struct lb_option *option)
{
	int column = option->letter ? printf("  -%c, --%s", option->letter, option->name)
				    : printf("  --%s", option->name);

	if (option->value_name)
		column += printf(" %s", option->value_name);
	if (column >= HELP_COLUMN - 1) {
		putchar('\n');
		column = 0;
	}
	print_wrapped(lb_option_help(command, option), column);
}

static void print_indented(const char *lines)
{
	while (*lines) {
		int length = strcspn(lines, "\n");

		printf("%s%.*s\n", length ? "  " : "", length, lines);
		lines += length + (lines[length] == '\n');
	}
}

void lb_command_print_help(const struct lb_command *command)
{
	printf("Usage: lookback %s %s\n\n%s\n", command->name, command->synopsis,
	       command->description);
	for (size_t i = 0; i < LB_MAX_OPTION_GROUPS && command->groups[i].options; i++) {
		printf("\n%s:\n", command->groups[i].title);
		for (const struct lb_option *option = command->groups[i].options; option->name;
		     option++)
			print_option(command, option);
	}
	printf("\nExamples:\n");
	print_indented(command->examples);
}

void lb_print_overview(void)
{
	printf("Usage: lookback COMMAND [ARGUMENT...]\n\n"
	       "A flight recorder for Linux container hosts.\n\nCommands:\n");
	for (const struct lb_command *const *command = lb_commands; *command; command++)
		printf("  %-9s %s\n", (*command)->name, (*command)->summary);
	printf("\nExamples:\n");
	print_indented("lookback run -o app.lbk -- ./start-my-containers\n"
		       "lookback report app.lbk --by container,function\n"
		       "lookback report --help");
}
