/* Turns a command's operands into files: each directory into the snapshots anywhere below it. */
#pragma once

#include "base/notes.h"

enum lb_listed_because {
	LB_LISTED_AS_OPERAND,
	LB_LISTED_BY_NAME, /* *.lbk(.gz), or a directory that cannot be listed and may hold some */
	LB_LISTED_BY_CONTENT, /* it begins as a snapshot, but so does a copy that is under way */
};

struct lb_listed_file {
	char *path;
	enum lb_listed_because because;
};

typedef LB_VECTOR(struct lb_listed_file) lb_file_list;

/* Appends to `files`, a directory's in order of name. Hidden files and directories are left out. */
struct lb_error *lb_list_files(char *const *operands, size_t count, struct lb_notes *notes,
			       lb_file_list *files);
void lb_file_list_release(lb_file_list *files);
