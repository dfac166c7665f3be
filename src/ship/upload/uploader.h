/*
 * Works through the upload queue on a thread of its own, one file at a time. It never gives up on
 * one that still exists. The recorder's loop waits for neither the disk nor the network:
 * the queue on the disk is all that goes in, and a copy of a report is all that comes out.
 */
#pragma once

#include "ship/consumer.h"
#include "ship/upload/attempt.h"
#include "ship/upload/converter.h"

struct lb_upload_tally {
	uint64_t queued;
	uint64_t queued_bytes;
	uint64_t oldest; /* the wall time of the oldest that is queued, or 0 */
	uint64_t uploaded;
	uint64_t lost;
	uint64_t outages; /* attempts, as are refusals */
	uint64_t refusals;
	/* Of the last attempt, if it failed and any are queued; else 0. */
	enum lb_upload_verdict failure;
};

struct lb_upload_report {
	struct lb_upload_tally all;
	struct lb_upload_tally without_rdma; /* for tenants' eyes */
	const char *address;
	char reason[512];  /* for all.failure */
	uint64_t retry_at; /* likewise */
	struct lb_conversion_report tables;
};

struct lb_uploader;

/* Checks the settings. Call it before there are threads. Free it even after a failure. */
struct lb_error *lb_uploader_new(const struct lb_upload_settings *settings, const char *host,
				 struct lb_uploader **uploader);
/* Once the recorder's `directory` is ours, and before anything is saved. */
struct lb_error *lb_uploader_start(struct lb_uploader *uploader, const char *directory,
				   lb_log_function *say);
/* Abandons any attempt. What is queued stays so, for the next recorder. */
void lb_uploader_free(struct lb_uploader *uploader);

/* Queues the snapshots that it is told of. They must be in the directory's `snapshots`. */
struct lb_consumer *lb_uploader_consumer(struct lb_uploader *uploader);
/* For the archiver. */
struct lb_consumer *lb_uploader_stretch_consumer(struct lb_uploader *uploader);
struct lb_upload_report lb_uploader_report(struct lb_uploader *uploader);
