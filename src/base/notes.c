#include "base/notes.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/shortage.h"

void lb_note(struct lb_notes *notes, const char *format, ...)
{
	char text[1024];
	va_list arguments;

	if (!notes || notes->texts.count > LB_MAX_NOTES)
		return;
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	lb_vector_for_each(known, &notes->texts)
		if (strcmp(*known, text) == 0)
			return;
	if (notes->texts.count == LB_MAX_NOTES)
		snprintf(text, sizeof(text), "further warnings are left out");
	if (notes->announce)
		notes->announce(text);

	char *copy = lb_watched(strdup(text));

	if (copy && !lb_vector_push(&notes->texts, copy))
		free(copy);
}

bool lb_note_error(struct lb_notes *notes, struct lb_error *error)
{
	if (!error)
		return false;
	lb_note(notes, "%s%s%s", error->message, error->hint ? "; " : "",
		error->hint ? error->hint : "");
	lb_error_free(error);
	return true;
}

void lb_notes_release(struct lb_notes *notes)
{
	if (!notes)
		return;
	lb_vector_for_each(text, &notes->texts)
		free(*text);
	lb_vector_release(&notes->texts);
}
