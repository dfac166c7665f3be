/* The variables that set up uploads and pushes. */
#pragma once

#include <stddef.h>

#define LB_BLANKS " \t\r\n"

struct lb_variable {
	const char *text; /* in the environment, so it goes on past `length` */
	size_t length;	  /* 0 for one that is unset or empty */
};

/* Without the blanks that a Secret adds, or the quotes that `docker run --env-file` leaves on. */
struct lb_variable lb_get_variable(const char *name);
/* So that no child inherits it, and /proc shows it no more. Call it before there are threads. */
void lb_wipe_variable(const char *name);

/* Cuts the `unwanted` characters off the end, and gives what follows those at the start. */
char *lb_trim(char *text, const char *unwanted);
