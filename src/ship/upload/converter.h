/*
 * Turns the archive's stretches into tables in DIR/tables, and queues those. A child runs `export`
 * for each, since the recorder has neither its code nor its memory to spare.
 *
 * The archive is the backlog: a stretch is converted only once the tables of the one before have
 * gone. So waiting tables take the space of one stretch, however long the storage is away.
 *
 * Two things on the disk are all the state. Any table file there has yet to be uploaded, and
 * leaves its claim behind when it has been. And `.converted` names the last stretch that was
 * finished. So after a kill the export runs again, and adds what is missing.
 *
 * A stretch does not know what came before it. Where that is time which the tables will not get,
 * an export of just that gap goes first.
 */
#pragma once

#include "base/notes.h"
#include "store/archive/listing.h"

struct lb_conversion_report {
	bool is_on;
	uint64_t waiting, converted, lost; /* stretches */
	char error[256];		   /* of the last attempt; "" if that went well */
};

/* All zeroes is off. One thread uses it. */
struct lb_converter {
	struct lb_conversion_report report;
	pid_t pid; /* of an export that is running... */
	int fd;	   /* ...which prints here */
	uint64_t retry_at;

	/* Private. */
	char *archive, *tables, *cursor;
	const char *queue, *host;
	lb_log_function *say;
	bool has_recovered;
	struct lb_archive_file done, next;
	uint64_t accounted; /* the last number that was converted or counted as lost */
	uint64_t after_gap; /* the first number after the last gap that was exported */
	bool exports_gap;
	unsigned failures;
	char printed[2048];
	size_t printed_size;
};

/* It borrows `queue` and `host`. Release it even after a failure. */
struct lb_error *lb_converter_open(struct lb_converter *converter, const char *directory,
				   const char *queue, const char *host, lb_log_function *say);
/* Looks at the archive, and starts on a stretch if `has_room`. True if the queue has changed. */
bool lb_converter_step(struct lb_converter *converter, bool has_room);
/* When `fd` is readable. */
void lb_converter_listen(struct lb_converter *converter);
/* Abandons any export. */
void lb_converter_stop(struct lb_converter *converter);
void lb_converter_release(struct lb_converter *converter);
