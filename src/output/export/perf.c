/*
 * perf.data. Each task, mapping and cgroup is described just before the first sample that needs
 * it. Kernel functions travel in KSYMBOL records, so that they are right on any machine. So do a
 * language's, since no other record holds a name.
 *
 * The header holds the size of the records, so they are made twice: to count, and to write.
 */
#include <limits.h>
#include <sys/mman.h>

#include "base/text.h"
#include "output/export/export.h"
#include "output/export/perf_file.h"
#include "output/export/perf_layout.h"

#define ROUND_SIZE (256 * LB_KIB)
#define PAGE_BYTES (4 * LB_KIB)
#define COMM_LENGTH 15
#define SYMBOL_LENGTH 247
#define FIRST_CGROUP_ID 2

struct writer {
	struct lb_export *export;
	const struct lb_catalog *catalog;
	struct lb_timeline timeline;
	struct lb_perf_file file;
	struct lb_perf_layout layout;
	struct lb_map ids;    /* a stream and a name -> its event's id */
	struct lb_map stacks; /* those that the layout has, with whether in a container */

	/* Of one pass. */
	FILE *out; /* NULL while counting */
	uint64_t size;
	struct lb_buffer records;
	struct lb_rows described; /* struct item */
	struct lb_map tasks;	  /* tid -> its task, plus one */
	const struct lb_event *event;
	const struct lb_task *task;
};

enum item_kind {
	FILE_MAPPED = 1,
	PAGE_MAPPED,
	SYMBOL,
	CGROUP,
	PROCESS
};

struct item {
	uint32_t kind;
	int32_t pid;
	uint64_t what;
};

static bool is_new(struct writer *writer, enum item_kind kind, int32_t pid, uint64_t what)
{
	size_t known = lb_rows_count(&writer->described);

	return lb_rows_add(&writer->described, &(struct item){kind, pid, what}) >= known;
}

static uint64_t event_key(const struct lb_event *event)
{
	return (uint64_t)event->stream << 32 | event->at[LB_COL_NAME];
}

static void put_ids(struct writer *writer, int32_t tid)
{
	lb_put_as(int32_t, &writer->records, writer->task->pid);
	lb_put_as(int32_t, &writer->records, tid);
}

static void put_cpu(struct writer *writer)
{
	lb_put_as(uint64_t, &writer->records, (uint32_t)writer->event->at[LB_COL_CPU]);
}

static void end_with_trailer(struct writer *writer, size_t record)
{
	put_ids(writer, writer->task->tid);
	lb_put_as(uint64_t, &writer->records, writer->event->at[LB_COL_TIME]);
	put_cpu(writer);
	lb_put_as(uint64_t, &writer->records, 1);
	lb_perf_end_record(&writer->records, record);
}

static void put_comm(struct writer *writer, int32_t tid, lb_id comm)
{
	size_t record = lb_perf_begin_record(&writer->records, PERF_RECORD_COMM, 0);

	put_ids(writer, tid);
	lb_perf_put_text(&writer->records, lb_get_string(writer->catalog, comm), COMM_LENGTH);
	end_with_trailer(writer, record);
}

static void put_namespace(struct writer *writer)
{
	struct perf_ns_link_info links[NR_NAMESPACES] = {[CGROUP_NS_INDEX].ino = writer->task->cid};
	size_t record = lb_perf_begin_record(&writer->records, PERF_RECORD_NAMESPACES, 0);

	put_ids(writer, writer->task->tid);
	lb_put_as(uint64_t, &writer->records, NR_NAMESPACES);
	lb_buffer_put(&writer->records, links, sizeof(links));
	end_with_trailer(writer, record);
}

static uint64_t cgroup_id(const struct lb_task *task)
{
	return task->cgroup ? (uint64_t)task->cgroup + FIRST_CGROUP_ID : 0;
}

static void put_task(struct writer *writer)
{
	const struct lb_task *task = writer->task;
	uint64_t current = writer->event->at[LB_COL_TASK] + 1;

	if (lb_map_get(&writer->tasks, task->tid) == current)
		return;
	writer->records.failed |= !lb_map_put(&writer->tasks, task->tid, current);
	if (task->pid != task->tid && task->process_name &&
	    is_new(writer, PROCESS, task->pid, task->process_name))
		put_comm(writer, task->pid, task->process_name);
	if (task->comm)
		put_comm(writer, task->tid, task->comm);
	if (task->cid)
		put_namespace(writer);
	if (!task->cgroup || !is_new(writer, CGROUP, 0, task->cgroup))
		return;

	size_t record = lb_perf_begin_record(&writer->records, PERF_RECORD_CGROUP, 0);

	lb_put_as(uint64_t, &writer->records, cgroup_id(task));
	lb_perf_put_text(&writer->records, lb_get_string(writer->catalog, task->cgroup),
			 PATH_MAX - 1);
	end_with_trailer(writer, record);
}

static void put_mapping(struct writer *writer, const struct lb_placed_module *module,
			const char *path)
{
	struct lb_buffer *out = &writer->records;
	size_t record = lb_perf_begin_record(
		out, PERF_RECORD_MMAP2,
		PERF_RECORD_MISC_USER |
			(module->build_id_size ? PERF_RECORD_MISC_MMAP_BUILD_ID : 0));

	put_ids(writer, writer->task->tid);
	lb_put_as(uint64_t, out, module->start);
	lb_put_as(uint64_t, out, module->size);
	lb_put_as(uint64_t, out, 0); /* the offset in the file */
	lb_put_as(uint32_t, out, module->build_id_size);
	lb_buffer_put(out, module->build_id, sizeof(module->build_id));
	lb_put_as(uint32_t, out, PROT_READ | PROT_EXEC);
	lb_put_as(uint32_t, out, MAP_PRIVATE);
	lb_perf_put_text(out, path, PATH_MAX - 1);
	end_with_trailer(writer, record);
}

static void put_symbol(struct writer *writer, lb_id name, uint64_t address)
{
	struct lb_buffer *out = &writer->records;
	size_t record = lb_perf_begin_record(out, PERF_RECORD_KSYMBOL, 0);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};

	/* A program chooses its functions' names, and perf prints them as they are. */
	lb_put_printable(&text, lb_get_string(writer->catalog, name));
	out->failed |= text.failed;
	lb_put_as(uint64_t, out, address - address % LB_KERNEL_FUNCTION_SIZE);
	lb_put_as(uint32_t, out, LB_KERNEL_FUNCTION_SIZE);
	lb_put_as(uint32_t, out, 0); /* no type, and no flags */
	lb_perf_put_text(out, lb_buffer_text(&text), SYMBOL_LENGTH);
	end_with_trailer(writer, record);
}

static void put_code(struct writer *writer, const struct lb_frame *frame, uint64_t address)
{
	const struct lb_placed_module *placed = &writer->layout.modules.items[frame->module];
	uint32_t kind = lb_get_module(writer->catalog, frame->module)->kind;
	int32_t pid = writer->task->pid;
	uint64_t page = address - address % PAGE_BYTES;

	if (placed->size && is_new(writer, FILE_MAPPED, pid, frame->module))
		put_mapping(writer, placed, placed->path);
	if (lb_perf_layout_has_symbol(&writer->layout, frame) &&
	    is_new(writer, SYMBOL, 0, frame->function))
		put_symbol(writer, frame->function, address);
	/* perf then reads the host's /tmp/perf-PID.map, which is never a container's. */
	if (kind == LB_MODULE_ANONYMOUS && !writer->task->container &&
	    is_new(writer, PAGE_MAPPED, pid, page))
		put_mapping(writer, &(struct lb_placed_module){page, PAGE_BYTES}, "//anon");
}

/* Describes the code that the chain goes through, and gives its length. */
static size_t make_chain(struct writer *writer, uint64_t chain[2 * LB_MAX_STACK_DEPTH])
{
	lb_id frames[LB_MAX_STACK_DEPTH];
	size_t count = lb_list_frames(writer->catalog, writer->event->at[LB_COL_STACK], frames);
	size_t length = 0;
	uint64_t context = 0;

	for (size_t i = 0; i < count; i++) {
		const struct lb_frame *frame = lb_get_frame(writer->catalog, frames[i]);
		uint64_t address = lb_perf_layout_address(&writer->layout, frame);
		uint32_t kind = lb_get_module(writer->catalog, frame->module)->kind;
		uint64_t side = kind == LB_MODULE_KERNEL || kind == LB_MODULE_SOURCE
					? PERF_CONTEXT_KERNEL
					: PERF_CONTEXT_USER;

		/* perf finds a binary's inlined functions by itself. */
		if (frame->flags & LB_FRAME_INLINED && kind != LB_MODULE_SOURCE)
			continue;
		if (side != context)
			chain[length++] = context = side;
		chain[length++] = LB_MIN(address, (uint64_t)PERF_CONTEXT_MAX - 1);
		put_code(writer, frame, address);
	}
	return length;
}

static void put_sample(struct writer *writer, const struct lb_event *event)
{
	uint64_t chain[2 * LB_MAX_STACK_DEPTH], id = lb_map_get(&writer->ids, event_key(event));
	size_t length = make_chain(writer, chain);
	bool in_kernel = length && chain[0] == (uint64_t)PERF_CONTEXT_KERNEL;
	bool has_address = writer->file.events.items[id - 1].attr.sample_type & PERF_SAMPLE_ADDR;
	struct lb_buffer *out = &writer->records;
	size_t record =
		lb_perf_begin_record(out, PERF_RECORD_SAMPLE,
				     in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER);

	lb_put_as(uint64_t, out, id);
	lb_put_as(uint64_t, out, length ? chain[1] : 0);
	put_ids(writer, writer->task->tid);
	lb_put_as(uint64_t, out, event->at[LB_COL_TIME]);
	if (has_address)
		lb_put_as(uint64_t, out, event->at[LB_COL_ADDRESS]);
	put_cpu(writer);
	lb_put_as(uint64_t, out, event->at[LB_COL_WEIGHT]);
	lb_put_as(uint64_t, out, length);
	lb_buffer_put(out, chain, length * sizeof(*chain));
	lb_put_as(uint64_t, out, cgroup_id(writer->task));
	if (has_address) {
		lb_put_as(uint64_t, out, event->at[LB_COL_PAGE_SIZE]);
		lb_put_as(uint64_t, out, event->at[LB_COL_CODE_PAGE_SIZE]);
	}
	lb_perf_end_record(out, record);
}

/* perf has no record for a loss of unknown size. */
static void put_loss(struct writer *writer, const struct lb_event *gap)
{
	if (gap->at[LB_COL_LOST_COUNT] == LB_ABSENT ||
	    !lb_gap_affects(writer->catalog, gap, writer->export->streams))
		return;

	size_t record = lb_perf_begin_record(&writer->records, PERF_RECORD_LOST, 0);

	lb_put_as(uint64_t, &writer->records, 1);
	lb_put_as(uint64_t, &writer->records, gap->at[LB_COL_LOST_COUNT]);
	end_with_trailer(writer, record);
}

static struct lb_error *finish_round(struct writer *writer)
{
	struct lb_buffer *records = &writer->records;

	lb_perf_end_record(records,
			   lb_perf_begin_record(records, LB_PERF_RECORD_FINISHED_ROUND, 0));
	if (records->failed || writer->described.failed)
		return lb_error_no_memory();
	if (writer->out && fwrite(records->bytes, records->size, 1, writer->out) != 1)
		return lb_error_os(errno, "cannot write the output");
	writer->size += records->size;
	records->size = 0;
	return NULL;
}

static struct lb_error *put_event(struct writer *writer, const struct lb_event *event)
{
	writer->event = event;
	writer->task = lb_get_task(writer->catalog, event->at[LB_COL_TASK]);
	if (event->stream == LB_STREAM_GAP) {
		put_loss(writer, event);
	} else {
		put_task(writer);
		put_sample(writer, event);
	}
	return writer->records.size < ROUND_SIZE ? NULL : finish_round(writer);
}

static struct lb_error *make_records(struct writer *writer, FILE *out)
{
	lb_rows_release(&writer->described);
	lb_map_clear(&writer->tasks);
	writer->described = (struct lb_rows){.row_size = sizeof(struct item)};
	writer->out = out;
	lb_timeline_for_each(walk, &writer->timeline)
		LB_TRY(put_event(writer, &walk.event));
	return finish_round(writer);
}

static struct lb_error *survey_event(struct writer *writer, const struct lb_event *event)
{
	bool in_container = lb_get_task(writer->catalog, event->at[LB_COL_TASK])->container;
	lb_id stack = event->at[LB_COL_STACK];

	if (event->stream == LB_STREAM_GAP)
		return NULL;
	writer->export->events++;
	if (!lb_map_get(&writer->ids, event_key(event)) &&
	    !(lb_perf_file_add_event(&writer->file, event->stream,
				     lb_get_string(writer->catalog, event->at[LB_COL_NAME]),
				     event->at[LB_COL_ADDRESS]) &&
	      lb_map_put(&writer->ids, event_key(event), writer->file.events.count)))
		return lb_error_no_memory();
	while (stack && lb_map_get(&writer->stacks, stack) <= in_container) {
		const struct lb_stack *row = lb_get_stack(writer->catalog, stack);

		if (!lb_map_put(&writer->stacks, stack, 1 + in_container) ||
		    !lb_perf_layout_add(&writer->layout, lb_get_frame(writer->catalog, row->frame),
					in_container))
			return lb_error_no_memory();
		stack = row->caller;
	}
	return NULL;
}

static struct lb_error *survey(struct writer *writer)
{
	lb_timeline_for_each(walk, &writer->timeline)
		LB_TRY(survey_event(writer, &walk.event));
	if (!lb_perf_layout_place(&writer->layout) ||
	    (!writer->file.events.count &&
	     !lb_perf_file_add_event(&writer->file, LB_DEFAULT_STREAM, "", false)))
		return lb_error_no_memory();
	lb_vector_for_each(module, &writer->layout.modules)
		if (module->build_id_size)
			lb_perf_file_add_build_id(&writer->file, module->path, module->build_id,
						  module->build_id_size);
	return NULL;
}

static void release(struct writer *writer)
{
	lb_timeline_release(&writer->timeline);
	lb_perf_file_release(&writer->file);
	lb_perf_layout_release(&writer->layout);
	lb_map_release(&writer->ids);
	lb_map_release(&writer->stacks);
	lb_buffer_release(&writer->records);
	lb_rows_release(&writer->described);
	lb_map_release(&writer->tasks);
}

struct lb_error *lb_export_perf(struct lb_export *export)
{
	const struct lb_catalog *catalog = lb_input_catalog(export->input);
	LB_CLEANUP(lb_buffer_release) struct lb_buffer before = {0};
	LB_CLEANUP(lb_buffer_release) struct lb_buffer after = {0};
	LB_CLEANUP(release)
	struct writer writer = {
		.export = export,
		.catalog = catalog,
		.layout.catalog = catalog,
	};

	if (lb_input_members(export->input)->on_wall_clock)
		return lb_error_hint(
			lb_error_usage("perf.data has one clock and one set of pids, and these "
				       "files are from %zu recorders",
				       lb_input_members(export->input)->origins.count),
			"export the files of one boot of one host, or choose pprof, speedscope or "
			"trace");
	LB_TRY(lb_export_scan(export->input, export->streams | LB_GAP_BIT,
			      lb_timeline_sink(&writer.timeline)));
	writer.file.meta = lb_input_meta(export->input);
	LB_TRY(lb_timeline_sort(&writer.timeline));
	LB_TRY(survey(&writer));
	LB_TRY(make_records(&writer, NULL));
	lb_perf_file_frame(&writer.file, writer.size, &before, &after);
	if (before.failed || after.failed)
		return lb_error_no_memory();
	fwrite(before.bytes, before.size, 1, export->file);
	LB_TRY(make_records(&writer, export->file));
	fwrite(after.bytes, after.size, 1, export->file);
	return NULL;
}
