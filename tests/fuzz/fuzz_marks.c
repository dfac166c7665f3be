/* What a process has put in its arena, read as the recorder reads it: see arena_image.h. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "arena_image.h"
#include "base/clock.h"
#include "base/io/file.h"
#include "digest.h"
#include "fuzz.h"
#include "mutation.h"
#include "sources/marks/records.h"
#include "sources/marks/writers.h"

static void put(int fd, uint64_t offset, const void *bytes, size_t size)
{
	REQUIRE(lb_write_all_at(fd, bytes, size, offset));
}

static void put_channel(int fd, const struct arena_image *image, struct lb_cursor bytes)
{
	enum lb_mark_channel channel = image->channel % LB_CHANNEL_COUNT;
	size_t capacity = lb_channel_size(channel), size = LB_MIN(lb_cursor_left(&bytes), capacity);
	size_t start = (image->control.channels[channel].head - size) % capacity;
	size_t before_end = LB_MIN(size, capacity - start);
	uint64_t offset = lb_slot_offset(0) + lb_channel_offset(channel);

	put(fd, offset + start, bytes.next, before_end);
	put(fd, offset, bytes.next + before_end, size - before_end);
}

static int make_arena(struct arena_image *image, struct lb_cursor channel)
{
	int fd = memfd_create(LB_ARENA_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	REQUIRE(fd >= 0);
	REQUIRE(ftruncate(fd, lb_slot_offset(LB_MIN(image->header.slot_count, UINT16_MAX))) == 0);
	image->header.pid = getpid();
	put(fd, 0, &image->header, sizeof(image->header));
	put(fd, offsetof(struct lb_arena_control, slots), &image->control, sizeof(image->control));
	put(fd, lb_slot_offset(0) + offsetof(struct lb_slot_data, span_starts), image->span_starts,
	    sizeof(image->span_starts));
	put(fd, lb_slot_offset(0) + offsetof(struct lb_slot_data, spans), image->spans,
	    sizeof(image->spans));
	put_channel(fd, image, channel);
	REQUIRE(fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0);
	return fd;
}

static void check_greeting(struct arena_image *image)
{
	LB_AUTOFREE char *path = strndup(image->greeting, sizeof(image->greeting));
	struct lb_arena_clue clue;

	if (lb_arena_clue_from(&(struct lb_mmap_record){.path = path, .inode = 1}, 7, 8, &clue))
		REQUIRE(clue.pid == 7 && clue.tid == 8 && clue.fd >= -1);
}

/* Whatever the arena claims, a mark is this process's own, and is not from the future. */
static struct lb_error *check_mark(struct lb_sink *sink, const struct lb_event *event)
{
	REQUIRE(event->stream == LB_STREAM_MARK && lb_event_end(event) <= lb_now());
	REQUIRE(event->at[LB_COL_TASK]);
	return NULL;
}

static void check_losses(const struct lb_loss_tally *losses)
{
	for (enum lb_mark_loss loss = 0; loss < LB_LOSS_COUNT; loss++) {
		REQUIRE(losses[loss].range.since <= losses[loss].range.until);
		REQUIRE(losses[loss].range.until <= lb_now());
	}
}

static void read_slot(struct lb_marks *marks, struct lb_watched_arena *arena,
		      const struct arena_image *image)
{
	LB_CLEANUP(digest_release) struct digest digest = digest_of(marks->capture->catalog);
	LB_CLEANUP(lb_map_release) struct lb_map open_spans = {0};
	struct lb_sink checker = {check_mark};
	struct lb_channel_cursor cursor = {image->position};
	struct lb_marks_tenant *tenant = arena->tenant;
	struct lb_mark_pass pass = {marks,	    arena,	     lb_now(),	   &digest.sink,
				    tenant->losses, &tenant->credit, image->final, &open_spans};

	digest.next = &checker;
	REQUIRE_OK(lb_read_open_spans(&pass, 0, pass.now, 0));
	REQUIRE_OK(lb_read_channel(&pass, 0, image->channel % LB_CHANNEL_COUNT, &cursor,
				   image->limit ?: LB_MAIN_CHANNEL_SIZE));
	REQUIRE(lb_credit_left(&tenant->credit) < LB_CREDIT_FULL);
	check_losses(tenant->losses);
	for (lb_id task = 1; task < lb_catalog_count(digest.catalog, LB_TABLE_TASK); task++)
		REQUIRE(lb_get_task(digest.catalog, task)->pid == arena->pid);
}

static void read_arena(struct lb_watched_arena *arena, const struct arena_image *image)
{
	static struct lb_marks marks;
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	struct lb_capture capture = {.catalog = &catalog};

	lb_catalog_init(&catalog);
	REQUIRE_OK(lb_resolver_new(&catalog, NULL, 4 * LB_KIB, &capture.resolver));
	capture.tasks = lb_resolver_tasks(capture.resolver);
	marks.capture = &capture;
	lb_kept_init(&marks);
	REQUIRE(lb_vector_extend(&arena->slots, 1));
	lb_writers_set_process(&marks, arena,
			       lb_resolve_task(capture.resolver, arena->pid, arena->pid, 0, 1));
	read_slot(&marks, arena, image);
	lb_vector_release(&arena->slots);
	lb_map_release(&arena->writers);
	lb_kept_release(&marks);
	lb_resolver_free(capture.resolver);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct lb_cursor in = lb_cursor_over(data, size);
	struct lb_marks_tenant tenant = {0};
	struct lb_watched_arena arena = {.tenant = &tenant, .pid = getpid(), .found_at = 1};
	struct arena_image image;
	struct stat status;
	size_t effort = 0;

	fuzz_take(&in, &image, sizeof(image));
	check_greeting(&image);

	LB_AUTOCLOSE int fd = make_arena(&image, in);

	REQUIRE(fstat(fd, &status) == 0);
	if (lb_arena_file_open(&(struct lb_arena_clue){arena.pid, arena.pid, status.st_ino, fd},
			       &arena.file, &effort) != LB_ARENA_OPENED)
		return 0;
	if (arena.file.slot_count)
		read_arena(&arena, &image);
	lb_arena_file_close(&arena.file);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_laid_out(data, size, max_size, seed);
}
