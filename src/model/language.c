#include "model/language.h"

const char *lb_language_name(unsigned language)
{
	static const char *const names[LB_LANGUAGE_COUNT] = {
		"", "python", "java", "javascript", "php", "ruby", "perl",
	};

	return language < LB_LANGUAGE_COUNT ? names[language] : "";
}
