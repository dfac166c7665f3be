#include "host/program_name.h"

#include "base/text.h"
#include "host/proc.h"

/* Lists of words have a space on both sides of each. */
struct options {
	const char *code; /* letters after which the program is no file */
	const char
		*switches;  /* letters without a value; NULL where no short option has one apart */
	const char *valued; /* letters with one, in the same word or the next */
	const char *long_code, *long_valued;
	const char *before_script; /* options whose value is what runs */
	const char *extensions;
};

static const struct options shell = {
	"cs", "abefhiklmnprtuvxBCEHPT", "oO", "", " --init-file --rcfile ", "", " .sh .bash ",
};
static const struct options python = {
	"c", "bBdEiIOPqRsSuvx", "WX", "", " --check-hash-based-pycs ", " -m ", " .py .pyz ",
};
static const struct options node = {
	.code = "ep",
	.switches = "ci",
	.valued = "rC",
	.long_code = " --eval --print ",
	.long_valued = " --require --import --loader ",
	.before_script = "",
	.extensions = " .js .mjs .cjs .ts ",
};
static const struct options java = {
	.long_code = "",
	.long_valued = " -cp -classpath --class-path -p --module-path --add-opens --add-exports "
		       "--add-modules --add-reads --patch-module --enable-native-access ",
	.before_script = " -jar -m --module ",
	.extensions = " .java ",
};
static const struct options ruby = {"e", "acdlnpsSvwy", "CEIr", "", "", "", " .rb "};
static const struct options perl = {"eE", "aclnpsStTuUwWX", "I", "", "", "", " .pl "};
static const struct options php = {"raBERS", "CeHnq", "cdtz", "", "", " -f ", " .php .phar "};

static const struct interpreter {
	const char *name;
	const struct options *options;
} interpreters[] = {
	{"sh", &shell},	 {"ash", &shell},   {"bash", &shell},	 {"dash", &shell},
	{"ksh", &shell}, {"zsh", &shell},   {"python", &python}, {"pypy", &python},
	{"node", &node}, {"nodejs", &node}, {"java", &java},	 {"ruby", &ruby},
	{"perl", &perl}, {"php", &php},
};

const char *lb_interpreter_name(size_t index)
{
	return index < LB_COUNT(interpreters) ? interpreters[index].name : NULL;
}

/* As for "python3.13t". */
static const struct options *options_of(const char *program)
{
	for (size_t i = 0; i < LB_COUNT(interpreters); i++) {
		if (!lb_starts_with(program, interpreters[i].name))
			continue;

		const char *version = program + strlen(interpreters[i].name);
		size_t digits = strspn(version, "0123456789.");

		if (!version[digits] || (digits && strcmp(version + digits, "t") == 0))
			return interpreters[i].options;
	}
	return NULL;
}

static bool is_listed(const char *word, const char *list)
{
	size_t length = strlen(word);

	for (; length && (list = strchr(list, ' ')); list++)
		if (strncmp(list + 1, word, length) == 0 && list[length + 1] == ' ')
			return true;
	return false;
}

static const char *next_word(struct lb_command_line *line)
{
	const char *word = line->words, *end = line->size ? memchr(word, 0, line->size) : NULL;

	if (!end)
		return NULL;
	line->size -= end + 1 - word;
	line->words = end + 1;
	return word;
}

enum after_option {
	ANYTHING,
	ITS_VALUE,
	UNKNOWN, /* it may have had a value, or been code */
	THE_SCRIPT,
	NO_SCRIPT,
};

static enum after_option after_letters(const struct options *options, const char *letters)
{
	const char *last = letters + strspn(letters, options->switches);
	const char alone[] = {'-', *last, '\0'};

	if (!*last)
		return *letters ? ANYTHING : NO_SCRIPT;
	if (strchr(options->code, *last))
		return NO_SCRIPT;
	if (is_listed(alone, options->before_script))
		return last[1] ? NO_SCRIPT : THE_SCRIPT;
	if (strchr(options->valued, *last))
		return last[1] ? ANYTHING : ITS_VALUE;
	return UNKNOWN;
}

static enum after_option after(const struct options *options, const char *option)
{
	const char *equals = strchr(option, '=');
	char name[32];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(option, "="), option);
	if (is_listed(name, options->long_code))
		return NO_SCRIPT;
	if (is_listed(name, options->before_script))
		return equals ? NO_SCRIPT : THE_SCRIPT;
	if (is_listed(option, options->long_valued))
		return ITS_VALUE;
	if (option[1] == '-')
		return equals ? ANYTHING : UNKNOWN;
	return options->switches ? after_letters(options, option + 1) : ANYTHING;
}

static const char *find_script(const struct options *options, struct lb_command_line line)
{
	enum after_option expected = ANYTHING;
	bool in_doubt = false;

	next_word(&line);
	for (const char *word; expected != NO_SCRIPT && (word = next_word(&line));) {
		if (expected == THE_SCRIPT)
			return word;
		in_doubt |= expected == UNKNOWN;
		if (expected == ITS_VALUE)
			expected = ANYTHING;
		else if (*word == '-' && strcmp(word, "--") != 0)
			expected = after(options, word);
		else if (*word == '-')
			return in_doubt || options == &php ? NULL : next_word(&line);
		else if (*word == '@' || *word == '+') /* more options: in a file, or a shell's */
			return NULL;
		else
			return !in_doubt || is_listed(strrchr(word, '.') ?: "", options->extensions)
				       ? word
				       : NULL;
	}
	return NULL;
}

struct lb_program_name lb_name_program(const char *program, const char *script,
				       struct lb_command_line line)
{
	const struct options *options = options_of(program = lb_base_name(program));
	struct lb_program_name name;

	script = lb_base_name(script ?: (options ? find_script(options, line) : NULL) ?: "");
	snprintf(name.text, sizeof(name.text), "%s%s%s", program, *script ? " " : "", script);
	return name;
}

struct lb_program_name lb_name_running_program(const char *comm, struct lb_command_line line)
{
	struct lb_command_line rest = line;
	const char *first = lb_base_name(next_word(&rest) ?: "");
	bool comm_is_cut = strlen(comm) == LB_COMM_SIZE - 1 && lb_starts_with(first, comm) &&
			   !strpbrk(first, " :");
	struct lb_program_name name;

	if (options_of(first) || comm_is_cut)
		return lb_name_program(first, NULL, line);
	lb_copy_text(name.text, sizeof(name.text), comm);
	return name;
}
