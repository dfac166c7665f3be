#include "programs/lookback/command.h"

struct parser {
	const struct lb_command *command;
	void *arguments;
	char **next_word;
	struct lb_operands *operands;
};

/* One option as it was typed: "--name", "--name=value", "-o" or "-ovalue". */
struct spelling {
	char name[64];
	char letter;
	const char *value;
};

static struct spelling split_option(const char *word)
{
	struct spelling spelling = {0};

	if (word[1] != '-') {
		lb_copy_text(spelling.name, sizeof(spelling.name), word + 1);
		spelling.letter = word[1];
		spelling.value = word[2] ? word + 2 + (word[2] == '=') : NULL;
		return spelling;
	}

	size_t length = strcspn(word + 2, "=");

	lb_copy_text(spelling.name, LB_MIN(length + 1, sizeof(spelling.name)), word + 2);
	spelling.value = word[2 + length] ? word + 3 + length : NULL;
	return spelling;
}

void *lb_arguments_new(const struct lb_command *command)
{
	void *arguments = calloc(1, LB_MAX(command->arguments_size, 1));

	for (size_t i = 0; arguments && i < LB_MAX_OPTION_GROUPS; i++)
		if (command->groups[i].init)
			command->groups[i].init((char *)arguments + command->groups[i].offset);
	if (arguments && command->init)
		command->init(arguments);
	return arguments;
}

void lb_arguments_free(const struct lb_command *command, void *arguments)
{
	if (command->release)
		command->release(arguments);
	for (size_t i = 0; i < LB_MAX_OPTION_GROUPS; i++)
		if (command->groups[i].release)
			command->groups[i].release((char *)arguments + command->groups[i].offset);
	free(arguments);
}

bool lb_command_find_option(const struct lb_command *command, const char *name, char letter,
			    struct lb_flag *flag, struct lb_suggestion *suggestion)
{
	for (size_t i = 0; i < LB_MAX_OPTION_GROUPS && command->groups[i].options; i++) {
		const struct lb_option_group *group = &command->groups[i];

		for (const struct lb_option *option = group->options; option->name; option++) {
			*flag = (struct lb_flag){group, option};
			if (letter ? letter == option->letter : strcmp(name, option->name) == 0)
				return true;
			lb_suggestion_offer(suggestion, option->name);
		}
	}
	return false;
}

struct lb_error *lb_flag_apply(const struct lb_flag *flag, void *arguments)
{
	return flag->option->parse(flag->value,
				   (char *)arguments + flag->group->offset + flag->option->offset);
}

static struct lb_error *apply(struct parser *parser, struct lb_flag flag, const char *value)
{
	const struct lb_option *option = flag.option;

	if (value && !option->value_name)
		return lb_error_usage("--%s takes no value", option->name);
	if (!value && option->value_name) {
		if (!*parser->next_word)
			return lb_error_usage("--%s needs a value: %s", option->name,
					      option->value_name);
		value = *parser->next_word++;
	}
	flag.value = value;
	if (!lb_vector_push(&parser->operands->flags, flag))
		return lb_error_no_memory();
	return lb_error_prefix(lb_flag_apply(&flag, parser->arguments), "--%s", option->name);
}

static struct lb_error *parse_option(struct parser *parser, const char *word)
{
	const struct lb_command *command = parser->command;
	struct spelling typed = split_option(word);
	struct lb_suggestion suggestion = {.typed = typed.name};
	struct lb_flag flag;

	if (lb_command_find_option(command, typed.name, typed.letter, &flag, &suggestion))
		return apply(parser, flag, typed.value);
	lb_suggestion_offer(&suggestion, "help");

	struct lb_error *error = lb_error_usage("%s has no option %s", command->name, word);

	return suggestion.best ? lb_error_hint(error, "did you mean --%s?", suggestion.best)
			       : error;
}

static struct lb_error *check_operands(const struct lb_command *command,
				       const struct lb_operands *operands)
{
	struct lb_error *error = NULL;

	if (operands->count < command->min_operands)
		error = lb_error_usage("%s is missing", command->operand_name);
	else if (command->max_operands >= 0 && operands->count > command->max_operands)
		error = lb_error_usage("unexpected argument '%s'",
				       operands->words[command->max_operands]);
	return lb_error_hint(error, "usage: lookback %s %s", command->name, command->synopsis);
}

struct lb_error *lb_command_parse(const struct lb_command *command, char **words, void *arguments,
				  struct lb_operands *operands, bool *wants_help)
{
	struct parser parser = {command, arguments, words, operands};
	bool options_ended = false;

	*operands = (struct lb_operands){.words = words};
	while (*parser.next_word) {
		char *word = *parser.next_word++;

		if (options_ended || word[0] != '-' || !word[1]) {
			words[operands->count++] = word;
			options_ended |= command->takes_a_command;
		} else if (strcmp(word, "--") == 0) {
			options_ended = true;
		} else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
			*wants_help = true;
			return NULL;
		} else {
			LB_TRY(parse_option(&parser, word));
		}
	}
	words[operands->count] = NULL;
	return check_operands(command, operands);
}
