#include "resolve/files/binary_readers.h"

#include "base/background_job.h"
#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "languages/symbols.h"

#define MAX_READERS 64
#define MAX_IN_GROUP 2
/* Those that began lately are taken to be using memory and a CPU, and older ones to be stuck. */
#define MAX_AT_WORK 6
#define AT_WORK_FOR LB_SECOND

uint64_t lb_key_with_inode(uint64_t key, int fd)
{
	struct statx status = {0};

	if (fd >= 0)
		lb_file_status(fd, &status);

	uint64_t words[] = {key,
			    status.stx_dev_major,
			    status.stx_dev_minor,
			    status.stx_ino,
			    status.stx_ctime.tv_sec,
			    status.stx_ctime.tv_nsec};

	return lb_hash_bytes(words, sizeof(words)) | 2;
}

static struct lb_error *check_unchanged(const struct lb_binary_reading *reading)
{
	struct statx status;

	if (lb_file_status(reading->fd, &status) && status.stx_size == reading->size &&
	    status.stx_mtime.tv_sec == reading->modified.tv_sec &&
	    status.stx_mtime.tv_nsec == reading->modified.tv_nsec)
		return NULL;
	return lb_error_new("it was overwritten while in use");
}

static struct lb_error *identify(struct lb_binary_reading *reading,
				 struct lb_parser_session *session)
{
	uint64_t contents;

	if (reading->contents)
		return NULL;
	LB_TRY(lb_session_fingerprint(session, &contents));
	LB_TRY(check_unchanged(reading));
	reading->contents = contents | 2;
	return NULL;
}

static uint64_t key_of_inode(int fd)
{
	return lb_key_with_inode(0, fd);
}

/* A binary's contents do not vouch for a debug file, so only users of the same one share names. */
static struct lb_error *find_key(struct lb_binary_reading *reading,
				 struct lb_parser_session *session)
{
	int roots[] = {reading->root_fd, reading->host_root_fd};
	bool has_root = reading->root_fd >= 0;
	struct lb_debug_search search = {reading->path, roots + !has_root, 1 + has_root};
	uint64_t debug_file = 0;

	if (!reading->is_vdso) {
		LB_TRY(identify(reading, session));
		LB_TRY(lb_session_find_debug_file(session, &search, key_of_inode, &debug_file));
	}

	/* A parser that is under suspicion must not be able to claim the key of another's binary.
	 */
	uint64_t words[] = {reading->contents, debug_file, reading->process_key};

	reading->key = lb_hash_bytes(words, sizeof(words)) | 2;
	return NULL;
}

static struct lb_error *parse(struct lb_binary_reading *reading, struct lb_parser_session *session,
			      int fd)
{
	LB_TRY(lb_session_begin(session, reading->process, fd));
	LB_TRY(find_key(reading, session));
	lb_vector_for_each(key, &reading->loaded)
		if (*key == reading->key)
			return NULL;
	LB_TRY(lb_parsers_load(reading->parsers, session, lb_vm_wanted_names(), &reading->binary));
	return reading->is_vdso ? NULL : check_unchanged(reading);
}

static struct lb_error *read_binary(struct lb_binary_reading *reading)
{
	LB_AUTOCLOSE int fd = reading->is_vdso ? -1 : lb_reopen_regular(reading->fd);
	struct lb_parser_session session;
	bool same = true;

	if (fd < 0 && !reading->is_vdso)
		return lb_error_os(errno, "cannot open it");
	if (reading->unconfirmed.number)
		LB_TRY(lb_confirm_mapped_file(fd, &reading->unconfirmed, &same));
	if ((reading->is_another_file = !same))
		return NULL;

	struct lb_error *error = parse(reading, &session, lb_steal_fd(&fd));

	reading->loss = session.loss;
	lb_session_end(&session);
	return error;
}

static void close_files(struct lb_binary_reading *reading)
{
	lb_close(&reading->fd);
	lb_close(&reading->root_fd);
	lb_close(&reading->host_root_fd);
}

static void work(void *job)
{
	struct lb_binary_reading *reading = job;

	reading->error = read_binary(reading);
	close_files(reading);
}

static void free_reading(void *job)
{
	struct lb_binary_reading *reading = job;

	close_files(reading);
	free(reading->path);
	lb_vector_release(&reading->loaded);
	lb_binary_free(reading->binary);
	lb_parser_process_drop(reading->process);
	lb_error_free(reading->error);
	free(reading);
}

bool lb_readers_have_room(const lb_readers *readers, uint64_t reader_group, lb_tenant_id tenant)
{
	uint64_t now = lb_now();
	size_t in_reader_group = 0, held = 0, at_work = 0, held_at_work = 0;

	lb_vector_for_each(reader, readers) {
		bool is_at_work = now < reader->started + AT_WORK_FOR;
		bool is_own = reader->tenant == tenant;

		in_reader_group += is_own && reader->reader_group == reader_group;
		held += is_own;
		at_work += is_at_work;
		held_at_work += is_own && is_at_work;
	}
	/* Several floods could keep all those places busy, so a tenant's first needs none. */
	return in_reader_group < MAX_IN_GROUP &&
	       lb_share_admits(held, 1, readers->count, MAX_READERS) &&
	       (!held || lb_share_admits(held_at_work, 1, at_work, MAX_AT_WORK));
}

struct lb_error *lb_readers_start(lb_readers *readers, struct lb_binary_reading *reading,
				  uint64_t reader_group, lb_tenant_id tenant, struct lb_file *file)
{
	struct lb_reader reader = {NULL, reading, reader_group, tenant, lb_now(), file};

	LB_TRY(lb_background_job_new(work, free_reading, reading, &reader.background_job));

	struct lb_error *error = reading->path && lb_vector_reserve(readers, readers->count + 1)
					 ? lb_background_job_start(reader.background_job)
					 : lb_error_no_memory();

	if (error)
		lb_background_job_free(reader.background_job);
	else
		readers->items[readers->count++] = reader;
	return error;
}

struct lb_reader *lb_readers_find(const lb_readers *readers, const struct lb_file *file)
{
	lb_vector_for_each(reader, readers)
		if (reader->file == file)
			return reader;
	return NULL;
}

void lb_readers_remove(lb_readers *readers, struct lb_reader *reader)
{
	lb_background_job_free(reader->background_job);
	lb_vector_swap_remove(readers, reader - readers->items);
}

void lb_readers_release(lb_readers *readers)
{
	lb_vector_for_each(reader, readers)
		lb_background_job_free(reader->background_job);
	lb_vector_release(readers);
}
