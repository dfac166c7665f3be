/* perf.data, in either format. Its events must make a whole snapshot. */
#include <fcntl.h>

#include "base/io/file.h"
#include "base/io/file_view.h"
#include "base/text.h"
#include "digest.h"
#include "fuzz.h"
#include "mutation.h"
#include "perf/data/reader.h"
#include "read/input/input.h"
#include "store/snapshot/snapshot.h"

int __real_lb_open_untrusted(int root_fd, const char *path);
int __wrap_lb_open_untrusted(int root_fd, const char *path);
int __real_open64(const char *path, int flags, mode_t mode);
int __wrap_open64(const char *path, int flags, mode_t mode);

/* The paths in a file lead only to what the seeds recorded, in $FUZZ_PROGRAMS. */
int __wrap_lb_open_untrusted(int root_fd, const char *path)
{
	LB_AUTOCLOSE int programs = open(getenv("FUZZ_PROGRAMS") ?: "", O_PATH | O_CLOEXEC);

	return __real_lb_open_untrusted(programs, lb_base_name(path));
}

/* So does the kernel's list of symbols: the whole one takes as long as a thousand runs. */
int __wrap_open64(const char *path, int flags, mode_t mode)
{
	return strcmp(path, "/proc/kallsyms") == 0 ? __wrap_lb_open_untrusted(-1, path)
						   : __real_open64(path, flags, mode);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < sizeof(uint64_t) || !lb_is_perf_data(data))
		return 0;

	LB_AUTOCLOSE int fd = fuzz_file(data, size);
	LB_AUTOCLOSE int copy_fd = fuzz_file(NULL, 0);
	struct fuzz_path path = fuzz_path_of(fd);
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_CLEANUP(lb_notes_release) struct lb_notes notes = {0};
	LB_CLEANUP(digest_release) struct digest imported = digest_of(&catalog);
	LB_OWNED(lb_input) input = NULL;
	LB_OWNED(lb_snapshot_writer) writer = NULL;
	struct digest copy;

	lb_catalog_init(&catalog);
	lb_allow_file_views();
	if (fuzz_refused(
		    lb_input_open(&(struct lb_input_request){(char *[]){path.text}, 1,
							     .perf.symfs = size % 16 ? "/" : NULL},
				  &catalog, &notes, &input)))
		return 0;
	REQUIRE_OK(lb_snapshot_writer_new(copy_fd, &catalog, &writer));
	imported.next = lb_snapshot_writer_sink(writer);
	if (fuzz_refused(lb_input_scan_all(input, LB_ALL_STREAMS, LB_ALL_TIME, &imported.sink)))
		return 0;
	REQUIRE(!lb_input_damaged(input) || notes.list.count);
	REQUIRE_OK(lb_snapshot_writer_finish(writer, lb_input_meta(input)));
	digest_whole_snapshot(copy_fd, &copy);
	REQUIRE(copy.count == imported.count);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_laid_out(data, size, max_size, seed);
}
