#include "analyze/input_perf.h"

#include <sys/mman.h>

#include "resolve/perf_data.h"
#include "store/snapshot.h"

static struct lb_error *convert(struct lb_perf_import *import, int *snapshot_fd)
{
	LB_CLEANUP(lb_catalog_release) struct lb_catalog catalog;
	LB_OWNED(lb_snapshot_writer) writer = NULL;

	lb_catalog_init(&catalog);
	lb_meta_release(&import->meta);
	lb_close(snapshot_fd);
	*snapshot_fd = memfd_create("lookback-perf-data", MFD_CLOEXEC);
	if (*snapshot_fd < 0)
		return lb_error_os(errno, "cannot keep it in memory");
	LB_TRY(lb_snapshot_writer_new(*snapshot_fd, &catalog, &writer));
	import->catalog = &catalog;
	import->sink = lb_snapshot_writer_sink(writer);

	struct lb_error *error = lb_perf_import(import);

	import->catalog = NULL;
	return error ? error : lb_snapshot_writer_finish(writer, &import->meta);
}

static void release(struct lb_perf_import *import)
{
	lb_meta_release(&import->meta);
	lb_map_release(&import->shared_paths);
}

struct lb_error *lb_input_convert_perf(int fd, const uint8_t *magic, const char *symfs,
				       struct lb_notes *notes, struct lb_input_file *file,
				       int *snapshot_fd)
{
	LB_CLEANUP(release) struct lb_perf_import import = {fd, magic, symfs};
	off_t start = lseek(fd, 0, SEEK_CUR);

	LB_TRY(convert(&import, snapshot_fd));
	if (import.misled && (start < 0 || lseek(fd, start, SEEK_SET) < 0))
		return lb_error_hint(lb_error_new("one path in it stands for several binaries, and "
						  "telling them apart takes two readings"),
				     "save it to a file first");
	if (import.misled)
		LB_TRY(convert(&import, snapshot_fd));
	lb_vector_for_each(text, &import.meta.notes.texts)
		lb_note(notes, "%s", *text);
	*file = (struct lb_input_file){
		.format = "perf.data", .size = import.size, .damaged = import.damaged};
	return NULL;
}
