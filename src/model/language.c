#include "model/language.h"

const char *lb_activity_phrase(unsigned activity)
{
	static const char *const phrases[LB_ACTIVITY_COUNT] = {
		"", "for the garbage collector", "at a safepoint", "for the GIL", "for a monitor",
	};

	return activity < LB_ACTIVITY_COUNT ? phrases[activity] : "";
}

const char *lb_language_name(unsigned language)
{
	static const char *const names[LB_LANGUAGE_COUNT] = {
		"", "python", "java", "javascript", "php", "ruby", "perl",
	};

	return language < LB_LANGUAGE_COUNT ? names[language] : "";
}

bool lb_stack_has_source(const struct lb_catalog *catalog, lb_id stack)
{
	for (; stack; stack = lb_get_stack(catalog, stack)->caller)
		if (lb_frame_has_source(catalog,
					lb_get_frame(catalog, lb_get_stack(catalog, stack)->frame)))
			return true;
	return false;
}
