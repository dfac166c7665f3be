/* Turns perf.data into events, through the resolver that live capture uses. */
#pragma once

#include "base/collections/map.h"
#include "base/io/decompressor.h"
#include "import/perf_data/gaps.h"
#include "model/meta.h"

struct lb_perf_options {
	const char *symfs; /* or NULL */
	/*
	 * Frames get no offsets, so that a function is one frame. That leaves a fifth of the
	 * stacks, for a caller who would have merged the rest anyway.
	 */
	bool functions_only;
};

struct lb_perf_import {
	int fd; /* its first eight bytes have been read, and are `magic` */
	struct lb_decompressor *decompressor; /* through which `fd` is read, or NULL */
	const uint8_t *magic;
	struct lb_perf_options options;
	struct lb_catalog *catalog;
	struct lb_sink *sink;

	/* Start these at zero. The caller releases the first three. */
	struct lb_meta meta; /* with the warnings */
	struct lb_map shared_paths;
	lb_perf_losses losses;
	bool knows_losses;
	uint64_t size;
	bool damaged; /* what came before the damage was handed over */
	/*
	 * A path proved to stand for several files after one of them had been named. The events
	 * must be dropped. Another import, with the same `shared_paths`, gets it right.
	 */
	bool misled;
	/*
	 * A record of loss comes after the samples that it bears on, and what was lost shows only
	 * at the end. Another import, with the same `losses`, takes names from just the right
	 * samples.
	 */
	bool has_news_of_losses;
};

struct lb_error *lb_perf_import(struct lb_perf_import *import);
