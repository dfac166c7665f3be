/* A snapshot. Whatever can be read from it must read the same again, and after being rewritten. */
#include "digest.h"
#include "fuzz.h"
#include "mutation.h"
#include "store/snapshot/snapshot.h"

static void check_containers(struct lb_snapshot *snapshot, const struct lb_catalog *catalog)
{
	const struct lb_container_use *uses;
	size_t count;

	REQUIRE_OK(lb_snapshot_containers(snapshot, &uses, &count));
	for (size_t i = 0; i < count; i++) {
		REQUIRE(uses[i].container < lb_catalog_count(catalog, LB_TABLE_CONTAINER));

		lb_id owner = lb_get_container(catalog, uses[i].container)->owner;

		REQUIRE(!lb_get_container(catalog, owner)->owner);
	}
}

/* An index that lies may hide events from a window, but a window never gains any. */
static void check_window(struct lb_snapshot *snapshot, const struct digest *all)
{
	LB_CLEANUP(digest_release) struct digest window = digest_of(all->catalog);

	REQUIRE_OK(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, all->range, &window.sink));
	REQUIRE(window.count < all->count || digests_agree(&window, all));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_AUTOCLOSE int copy_fd = fuzz_file(NULL, 0);
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {0};
	LB_CLEANUP(digest_release) struct digest first = digest_of(&catalog);
	LB_CLEANUP(digest_release) struct digest second = digest_of(&catalog);
	LB_CLEANUP(digest_release) struct digest whole = digest_of(&catalog);
	LB_OWNED(lb_snapshot) snapshot = NULL;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	struct digest copy;

	lb_catalog_init(&catalog);
	if (fuzz_refused(lb_snapshot_open_part(fd, 0, lseek(fd, 0, SEEK_END), &catalog, &notes,
					       &snapshot)))
		return 0;

	const struct lb_meta *meta = lb_snapshot_meta(snapshot);
	uint64_t third = (meta->covered.until - meta->covered.since) / 3;

	REQUIRE(meta->covered.since <= meta->covered.until);
	first.range = (struct lb_range){meta->covered.since + third, meta->covered.until - third};
	first.next = &whole.sink;
	REQUIRE_OK(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &first.sink));
	check_window(snapshot, &first);
	check_containers(snapshot, &catalog);
	REQUIRE(!lb_snapshot_damaged(snapshot) || notes.list.count);

	REQUIRE_OK(lb_snapshot_writer_new(copy_fd, &catalog, &writer));
	second.next = lb_snapshot_writer_sink(writer);
	REQUIRE_OK(lb_snapshot_scan(snapshot, LB_ALL_STREAMS, LB_ALL_TIME, &second.sink));
	REQUIRE(digests_agree(&whole, &second));
	REQUIRE_OK(lb_snapshot_writer_finish(writer, meta));
	digest_whole_snapshot(copy_fd, &copy);
	REQUIRE(digests_agree(&second, &copy));
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_snapshot(data, size, max_size, seed);
}
