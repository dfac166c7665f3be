#include "resolve/files/binary_cache.h"

#include <fcntl.h>

#include "base/shortage.h"
#include "elf/open.h"

#define MEMORY_BUDGET (16 * LB_MIB)
/* A binary in use stays even over the budget: reading it again and again would cost more. */
#define IN_USE (10 * LB_SECOND)
#define IDLE_LIMIT (10 * LB_MINUTE)
#define MAX_FINGERPRINTS 4096
#define VDSO_KEY 1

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
		cached->serial = ++files->binaries_seen;
	}
	cached->binary = binary;
	cached->last_used = files->now;
	return cached;
}

static void remember(struct lb_files *files, uint64_t key, uint64_t value)
{
	if (files->fingerprints.count >= MAX_FINGERPRINTS)
		lb_map_clear(&files->fingerprints);
	lb_map_put(&files->fingerprints, key, value);
}

static struct lb_error *read_vdso(struct lb_files *files, struct lb_cached_binary **cached)
{
	struct lb_binary *binary;

	if ((*cached = find(files, VDSO_KEY)))
		return NULL;
	LB_TRY(lb_binary_open_vdso(&binary));
	*cached = keep(files, VDSO_KEY, binary);
	return NULL;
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

	if (reading->contents)
		remember(files, file->inode_key, reading->contents);
	if (reading->error || reading->is_another_file) {
		lb_file_settle(file, NULL, LB_STEAL(reading->error));
		return;
	}
	remember(files, place_of(file), reading->key);

	struct lb_cached_binary *cached = find(files, reading->key);

	if (!cached && reading->binary)
		cached = keep(files, reading->key, LB_STEAL(reading->binary));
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
	struct lb_binary_reading *reading = malloc(sizeof(*reading));

	if (!reading)
		return lb_error_no_memory();
	*reading = (struct lb_binary_reading){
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
	return lb_readers_start(&files->readers, reading, file->reader_group, file);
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
	else if (lb_readers_have_room(&files->readers, file->reader_group))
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

static void load(struct lb_file *file)
{
	struct lb_cached_binary *cached = NULL;
	struct lb_error *error = NULL;

	if (file->cached) {
		file->generation = 0;
		LB_STEAL(file->cached)->files--;
	}
	if (file->fd >= 0) {
		load_live(file);
		return;
	}
	if (file->owner->finder)
		cached = read_from_finder(file);
	else if (file->kind == LB_MODULE_VDSO && file->owner->vdso_is_ours)
		error = read_vdso(file->owner, &cached);
	lb_file_settle(file, cached, error);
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
	if (!file->unreadable && !(file->cached && file->cached->binary))
		load(file);
	if (file->fault)
		note_fault(file);
	if (!file->cached)
		return NULL;
	file->cached->last_used = file->owner->now;
	return file->cached->binary;
}

uint32_t lb_file_binary_serial(struct lb_file *file)
{
	return file->cached && file->cached->binary ? file->cached->serial : 0;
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

void lb_binary_cache_trim(struct lb_files *files, uint64_t now)
{
	LB_CLEANUP(lb_vector_release) LB_VECTOR(struct lb_cached_binary *) loaded = {0};
	size_t memory = 0;

	files->now = now;
	collect_readers(files);
	lb_map_for_each(entry, &files->binaries) {
		struct lb_cached_binary *cached = entry->pointer;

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
	lb_map_remove_if(&files->binaries, free_if_empty, NULL);
}
