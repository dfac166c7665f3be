#include <signal.h>
#include <stdio.h>

#include "base/text.h"
#include "programs/lookback/command.h"
#include "programs/lookback/message.h"
#include "sandbox/serve.h"

static struct lb_error *find_command(const char *name, const struct lb_command **found)
{
	struct lb_suggestion suggestion = {.typed = name};

	for (const struct lb_command *const *command = lb_commands; *command; command++) {
		if (strcmp((*command)->name, name) == 0) {
			*found = *command;
			return NULL;
		}
		lb_suggestion_offer(&suggestion, (*command)->name);
	}

	struct lb_error *error = lb_error_usage("there is no command '%s'", name);

	if (suggestion.best)
		lb_error_hint(error, "did you mean '%s'?", suggestion.best);
	else
		lb_error_hint(error, "lookback --help lists the commands");
	return error;
}

static struct lb_error *run_command(const struct lb_command *command, char **words,
				    int *exit_status)
{
	void *arguments = lb_arguments_new(command);
	struct lb_operands operands;
	bool wants_help = false;

	if (!arguments)
		return lb_error_no_memory();
	/* A limit on file sizes is an error to report. A recorded command must not inherit that. */
	if (!command->takes_a_command)
		signal(SIGXFSZ, SIG_IGN);

	struct lb_error *error =
		lb_command_parse(command, words, arguments, &operands, &wants_help);

	if (wants_help)
		lb_command_print_help(command);
	else if (!error)
		error = command->run(arguments, operands, exit_status);
	lb_arguments_free(command, arguments);
	lb_vector_release(&operands.flags);
	if (error && error->usage && !error->hint)
		lb_error_hint(error, "see lookback %s --help", command->name);
	return error;
}

static struct lb_error *dispatch(char **words, int *exit_status)
{
	const struct lb_command *command;

	if (!words[0])
		return lb_error_hint(lb_error_usage("a command is missing"),
				     "usage: lookback COMMAND; lookback --help lists them");
	if (!strcmp(words[0], "--version") || !strcmp(words[0], "version")) {
		printf("lookback %s\n", LB_VERSION);
		return NULL;
	}

	bool help =
		!strcmp(words[0], "--help") || !strcmp(words[0], "-h") || !strcmp(words[0], "help");

	if (help && !words[1]) {
		lb_print_overview();
		return NULL;
	}
	LB_TRY(find_command(words[help], &command));
	if (!help)
		return run_command(command, words + 1, exit_status);
	lb_command_print_help(command);
	return NULL;
}

int main(int argc, char **argv)
{
	lb_serve_if_parser(argv);

	int exit_status = 0;
	LB_OWNED(lb_error) error = dispatch(argv + (argc > 0), &exit_status);

	if (!error && (fflush(stdout) == EOF || ferror(stdout)))
		error = lb_error_os(errno, "cannot write to standard output");
	if (!error)
		return exit_status;
	lb_print_error(error);
	if (exit_status)
		return exit_status;
	return error->usage ? 2 : 1;
}
