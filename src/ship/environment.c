#include "ship/environment.h"

#include <stdlib.h>
#include <string.h>

struct lb_variable lb_get_variable(const char *name)
{
	const char *text = getenv(name) ?: "";

	text += strspn(text, LB_BLANKS);

	size_t length = strlen(text);

	while (length && strchr(LB_BLANKS, text[length - 1]))
		length--;
	if (length >= 2 && strchr("\"'", *text) && text[length - 1] == *text)
		return (struct lb_variable){text + 1, length - 2};
	return (struct lb_variable){text, length};
}

void lb_wipe_variable(const char *name)
{
	char *value = getenv(name);

	if (!value)
		return;
	unsetenv(name);
	explicit_bzero(value, strlen(value));
}

char *lb_trim(char *text, const char *unwanted)
{
	text += strspn(text, unwanted);
	for (size_t length = strlen(text); length && strchr(unwanted, text[length - 1]);)
		text[--length] = '\0';
	return text;
}
