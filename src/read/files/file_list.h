/*
 * Turns a request into files, without opening any: each directory into the snapshots anywhere below
 * it, and no operand at all into this host's own record.
 *
 * An archive's names tell the time of its files, so a minute of a day costs a minute's files.
 */
#pragma once

#include "read/files/request.h"
#include "read/time/reach.h"
#include "store/archive/listing.h"

enum lb_listed_because {
	LB_LISTED_AS_OPERAND,
	LB_LISTED_BY_NAME, /* *.lbk(.gz), or a directory that cannot be listed and may hold some */
	LB_LISTED_BY_CONTENT, /* it begins as a snapshot, but so does a copy that is under way */
};

struct lb_listed_file {
	char *path;
	enum lb_listed_because because;
	bool in_archive;
	/* With that. What is not sealed yet has only `wall`, and comes last. */
	struct lb_archive_file stretch;
};

/* All zeroes is empty. */
struct lb_file_list {
	LB_VECTOR(struct lb_listed_file)
	all; /* a directory's in order of name; an archive's, of age */
	struct lb_reach reach;
	LB_VECTOR(int) fds; /* what must stay open while they are read */
	int unsealed_fd;    /* one of those, if a listed file is not sealed yet */
	char *directory;    /* of this host's own record */
};

/* Hidden files and directories are left out. It needs releasing even after a failure. */
struct lb_error *lb_list_files(const struct lb_input_request *request, struct lb_notes *notes,
			       struct lb_file_list *files);
void lb_file_list_release(struct lb_file_list *files);

static inline bool lb_is_unsealed(const struct lb_listed_file *file)
{
	return file->in_archive && !file->stretch.first;
}

/* The rest is for lb_list_files(), and in archives.c. */

/* Appends the files that count, and keeps the recorder from removing them. */
struct lb_error *lb_list_archive(const char *path, struct lb_file_list *files);
/* Fills an empty list from the request's directory, whether or not its recorder runs. */
struct lb_error *lb_list_own_record(const struct lb_input_request *request, struct lb_notes *notes,
				    struct lb_file_list *files);
/* Where all the files are an archive's, sets the reach, and drops those of other times. */
struct lb_error *lb_keep_wanted_files(const struct lb_input_request *request,
				      struct lb_file_list *files);
