#include "resolve/files/binary_cache.h"

#include <fcntl.h>

#include "base/shortage.h"

#define MEMORY_BUDGET (16 * LB_MIB)
/* A binary in use stays even over the budget: reading it again and again would cost more. */
#define IN_USE (10 * LB_SECOND)
/* Beyond this, even those in use go: a parser process must have room to load the next. */
#define MEMORY_BOUND (192 * LB_MIB)
#define BARRED_FOR (30 * LB_SECOND)
#define IDLE_LIMIT (10 * LB_MINUTE)
#define MAX_FINGERPRINTS 4096

typedef LB_VECTOR(struct lb_cached_binary *) binary_list;

static struct lb_cached_binary *find(struct lb_files *files, uint64_t key)
{
	struct lb_cached_binary *cached = lb_map_get_pointer(&files->binaries, key);

	return cached && cached->binary ? cached : NULL;
}

static struct lb_cached_binary *keep(struct lb_files *files, uint64_t key, struct lb_binary *binary)
{
	struct lb_cached_binary *cached = lb_map_get_pointer(&files->binaries, key);

	if (!cached) {
		cached = lb_watched(calloc(1, sizeof(*cached)));
		if (!cached || !lb_map_put_pointer(&files->binaries, key, cached)) {
			free(cached);
			lb_binary_free(binary);
			return NULL;
		}
		cached->key = key;
		cached->serial = ++files->binaries_seen;
	}
	cached->binary = binary;
	cached->is_suspect = false;
	cached->parser_fate = NULL;
	cached->last_used = files->now;
	return cached;
}

static void remember(struct lb_files *files, uint64_t key, uint64_t value)
{
	if (files->fingerprints.count >= MAX_FINGERPRINTS)
		lb_map_clear(&files->fingerprints);
	lb_map_put(&files->fingerprints, key, value);
}

static struct lb_cached_binary *read_from_finder(struct lb_file *file)
{
	struct lb_file_finder *finder = file->owner->finder;
	struct lb_binary *binary = finder->open_binary(finder, file);

	return binary ? keep(file->owner, file->key | 2, binary) : NULL;
}

/* The same file in the same root has the same debug file. */
static uint64_t place_of(const struct lb_file *file)
{
	return lb_key_with_inode(file->key, file->root_fd);
}

static void take_answer(struct lb_file *file, struct lb_binary_reading *reading)
{
	struct lb_files *files = file->owner;

	if (reading->contents && !reading->process_key)
		remember(files, file->inode_key, reading->contents);
	/* The next stack then asks again. */
	if (reading->error &&
	    lb_parsers_try_again(&files->parsers, &file->trial, reading->loss, file->key))
		return;
	file->trial.attempts = 0;
	if (reading->error || reading->is_another_file) {
		lb_file_settle(file, NULL, LB_STEAL(reading->error));
		return;
	}
	remember(files, place_of(file), reading->key);

	struct lb_cached_binary *cached = find(files, reading->key);

	if (!cached && reading->binary &&
	    (cached = keep(files, reading->key, LB_STEAL(reading->binary)))) {
		cached->is_isolated = file->trial.isolation;
		cached->tenant = file->trial.tenant;
	}
	/* The binary with its contents may have been evicted meanwhile. The next stack then asks
	 * again. */
	if (cached)
		lb_file_settle(file, cached, NULL);
}

static void finish_reader(struct lb_files *files, struct lb_reader *reader)
{
	if (reader->file)
		take_answer(reader->file, reader->reading);
	lb_readers_remove(&files->readers, reader);
	files->deadline.arrivals++;
}

static void collect_readers(struct lb_files *files)
{
	for (size_t i = files->readers.count; i--;)
		if (lb_background_job_collect(files->readers.items[i].background_job, 0))
			finish_reader(files, &files->readers.items[i]);
}

static struct lb_error *start_reader(struct lb_file *file)
{
	struct lb_files *files = file->owner;
	uint64_t process_key;
	struct lb_parser_process *process;

	LB_TRY(lb_parsers_get(&files->parsers, &file->trial, &process, &process_key));

	struct lb_binary_reading *reading = malloc(sizeof(*reading));

	if (!reading) {
		lb_parser_process_drop(process);
		return lb_error_no_memory();
	}
	*reading = (struct lb_binary_reading){
		.parsers = &files->parsers,
		.process = process,
		.process_key = process_key,
		.is_vdso = file->fd < 0,
		.fd = lb_watched_fd(fcntl(file->fd, F_DUPFD_CLOEXEC, 0)),
		.root_fd = lb_watched_fd(fcntl(file->root_fd, F_DUPFD_CLOEXEC, 0)),
		.host_root_fd = lb_watched_fd(fcntl(files->host_root_fd, F_DUPFD_CLOEXEC, 0)),
		.path = strdup(file->path),
		.size = file->size,
		.modified = file->modified,
		.unconfirmed = file->unconfirmed,
		.contents = lb_map_get(&files->fingerprints, file->inode_key),
	};
	/* A key that is left out costs only a needless reading. */
	lb_map_for_each(entry, &files->binaries)
		if (find(files, entry->key))
			(void)lb_vector_push(&reading->loaded, entry->key);
	return lb_readers_start(&files->readers, reading, file->reader_group, file->trial.tenant,
				file);
}

/* NULL where it must wait its turn, or has been settled without one. */
static struct lb_reader *reader_for(struct lb_file *file)
{
	struct lb_files *files = file->owner;
	struct lb_reader *reader = lb_readers_find(&files->readers, file);

	if (reader)
		return reader;

	struct lb_cached_binary *known =
		find(files, lb_map_get(&files->fingerprints, place_of(file)));

	if (known)
		lb_file_settle(file, known, NULL);
	else if (lb_readers_have_room(&files->readers, file->reader_group, file->trial.tenant))
		lb_note_error(files->notes,
			      lb_error_prefix(start_reader(file), "cannot read binaries"));
	return lb_readers_find(&files->readers, file);
}

static void load_live(struct lb_file *file)
{
	struct lb_files *files = file->owner;

	if (!file->wanted_since)
		file->wanted_since = lb_now();

	struct lb_reader *reader = reader_for(file);

	if (reader &&
	    lb_file_deadline_await(&files->deadline, reader->background_job, reader->started))
		finish_reader(files, reader);
}

/* Why a binary that has been evicted is not to be read again, or NULL. */
static struct lb_error *verdict_on(struct lb_file *file, const struct lb_cached_binary *evicted)
{
	if (evicted->is_suspect && evicted->is_isolated)
		return lb_error_new("its parser %s", evicted->parser_fate);
	if (evicted->is_suspect)
		file->trial.isolation = evicted->key;
	if (file->fd < 0 && file->kind != LB_MODULE_VDSO && evicted->parser_fate)
		return lb_error_new("its parser %s, and the file is gone", evicted->parser_fate);
	return NULL;
}

static void load(struct lb_file *file)
{
	struct lb_files *files = file->owner;
	struct lb_error *error = NULL;

	if (file->cached) {
		error = verdict_on(file, file->cached);
		file->generation = 0;
		LB_STEAL(file->cached)->files--;
	}
	if (!error && file->is_taken_back)
		error = lb_error_new("descriptors ran short, and its container held the most");
	if (!error && (file->fd >= 0 || (file->kind == LB_MODULE_VDSO && files->vdso_is_ours)))
		load_live(file);
	else
		lb_file_settle(file, files->finder ? read_from_finder(file) : NULL, error);
}

static bool is_barred(struct lb_file *file)
{
	const struct lb_cached_binary *evicted = file->cached;

	if (!evicted || evicted->barred_until <= file->owner->now ||
	    evicted->tenant != file->trial.tenant)
		return false;
	file->generation = 0;
	lb_note(file->owner->notes,
		"no names for %s: the room for binaries is full, and its container holds the most",
		file->path);
	return true;
}

/* Warnings expire, so this one is renewed for as long as stacks go through the file. */
static void note_fault(struct lb_file *file)
{
	if (file->fault_noted && file->owner->now < file->fault_noted + LB_SECOND)
		return;
	file->fault_noted = file->owner->now ?: 1;
	lb_note_kept_error(file->owner->notes, LB_NOTE_FAILURE, file->fault);
}

struct lb_binary *lb_file_binary(struct lb_file *file)
{
	if (!file->unreadable && !(file->cached && file->cached->binary)) {
		if (is_barred(file))
			return NULL;
		load(file);
	}
	if (file->fault)
		note_fault(file);

	struct lb_cached_binary *cached = file->cached;

	if (!cached)
		return NULL;
	cached->last_used = file->owner->now;
	cached->tenant = file->trial.tenant;
	if (!file->owner->finder)
		lb_confined_binary_serve(cached->binary, file->trial.tenant);
	return cached->binary;
}

uint32_t lb_file_binary_serial(struct lb_file *file)
{
	return file->cached && file->cached->binary ? file->cached->serial : 0;
}

void lb_file_expect(const struct lb_file *file, uint64_t offset)
{
	if (file->cached && file->cached->binary)
		lb_confined_binary_expect(file->cached->binary, offset);
}

static int by_recent_use(const void *left, const void *right)
{
	const struct lb_cached_binary *const *a = left, *const *b = right;

	return LB_COMPARE((*b)->last_used, (*a)->last_used);
}

static bool free_if_empty(struct lb_map_entry *entry, void *context)
{
	struct lb_cached_binary *cached = entry->pointer;

	if (cached->binary || cached->files)
		return false;
	free(cached);
	return true;
}

static void evict_if_lost(struct lb_files *files, struct lb_cached_binary *cached)
{
	cached->parser_fate = lb_confined_binary_loss(cached->binary, &cached->is_suspect);
	if (!cached->parser_fate)
		return;
	lb_binary_free(LB_STEAL(cached->binary));
	files->deadline.arrivals++;
}

/* A binary counts for the tenant that used it last. The largest is the least likely to be shared.
 */
static void keep_within_bound(const binary_list *loaded, uint64_t now)
{
	LB_CLEANUP(lb_shares_release) struct lb_shares memory = {.bound = MEMORY_BOUND};

	lb_vector_for_each(each, loaded)
		if ((*each)->binary &&
		    !lb_shares_take(&memory, (*each)->tenant, lb_binary_memory((*each)->binary)))
			return;
	while (memory.total > memory.bound) {
		lb_tenant_id loser = lb_shares_loser(&memory, LB_HOST_TENANT, 0);
		struct lb_cached_binary *largest = NULL;
		size_t most = 0;

		lb_vector_for_each(each, loaded)
			if ((*each)->binary && (*each)->tenant == loser &&
			    lb_binary_memory((*each)->binary) > most)
				most = lb_binary_memory((largest = *each)->binary);
		if (!largest)
			return;
		lb_shares_give_back(&memory, loser, most);
		lb_binary_free(LB_STEAL(largest->binary));
		largest->barred_until = now + BARRED_FOR;
	}
}

void lb_binary_cache_trim(struct lb_files *files, uint64_t now, bool samples_wait)
{
	LB_CLEANUP(lb_vector_release) binary_list loaded = {0};
	size_t memory = 0;

	files->now = now;
	lb_parsers_advance(&files->parsers, samples_wait);
	collect_readers(files);
	lb_map_for_each(entry, &files->binaries) {
		struct lb_cached_binary *cached = entry->pointer;

		if (cached->binary && !files->finder)
			evict_if_lost(files, cached);
		if (cached->binary && !lb_vector_push(&loaded, cached))
			return;
	}
	lb_vector_sort(&loaded, by_recent_use);
	lb_vector_for_each(each, &loaded) {
		struct lb_cached_binary *cached = *each;
		uint64_t idle = lb_sub_or_zero(now, cached->last_used);

		memory += lb_binary_memory(cached->binary);
		if (memory > MEMORY_BUDGET ? idle > IN_USE : idle > IDLE_LIMIT && !cached->files)
			lb_binary_free(LB_STEAL(cached->binary));
	}
	if (memory > MEMORY_BOUND && !files->finder)
		keep_within_bound(&loaded, now);
	lb_map_remove_if(&files->binaries, free_if_empty, NULL);
}
