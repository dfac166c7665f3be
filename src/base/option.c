#include "base/option.h"

#include <strings.h>

#include "base/text.h"
#include "base/units.h"

struct lb_error *lb_option_switch(const char *text, void *field)
{
	static const char *const agreeing[] = {"on", "yes", "y", "true", "1", "enabled"};
	bool *on = field;

	*on = !text;
	for (size_t i = 0; text && i < LB_COUNT(agreeing); i++)
		*on |= !strcasecmp(text, agreeing[i]);
	if (*on || lb_means_off(text) || !strcmp(text, "0") || !strcasecmp(text, "n"))
		return NULL;
	return lb_error_usage("'%s' is neither yes nor no", text);
}

struct lb_error *lb_option_text(const char *text, void *field)
{
	if (!*text)
		return lb_error_usage("the value is empty");
	*(const char **)field = text;
	return NULL;
}

struct lb_error *lb_option_list(const char *text, void *field)
{
	lb_text_list *list = field;

	LB_TRY(lb_option_text(text, &text));
	return lb_vector_push(list, text) ? NULL : lb_error_no_memory();
}

struct lb_error *lb_option_count(const char *text, void *field)
{
	return lb_parse_count(text, 0, INT64_MAX, field);
}

struct lb_error *lb_option_duration(const char *text, void *field)
{
	return lb_parse_duration(text, field);
}

struct lb_error *lb_option_size(const char *text, void *field)
{
	return lb_parse_size(text, field);
}

struct lb_error *lb_parse_choice(const char *text, const char *const *choices, unsigned *index)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	struct lb_suggestion suggestion = {.typed = text};

	for (unsigned i = 0; choices[i]; i++) {
		if (strcasecmp(text, choices[i]) == 0) {
			*index = i;
			return NULL;
		}
		lb_suggestion_offer(&suggestion, choices[i]);
		lb_buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
	}

	struct lb_error *error =
		lb_error_usage("'%s' is not one of %s", text, lb_buffer_text(&list));

	return suggestion.best ? lb_error_hint(error, "did you mean '%s'?", suggestion.best)
			       : error;
}
