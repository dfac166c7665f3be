#include "read/input/format.h"

#include <fcntl.h>
#include <fnmatch.h>

#include "base/io/file.h"
#include "base/text.h"
#include "perf/data/reader.h"

#define MAGIC_SIZE LB_SNAPSHOT_MAGIC_SIZE
/* A snapshot's blocks are compressed already. */
#define MAX_SNAPSHOT_EXPANSION 64
#define MAX_TEXT_SIZE (4 * LB_KIB)
/* Each sample has a time, as in "app 4211 [003] 812.104711: 10101010 cpu-clock:". */
#define PERF_SCRIPT_GLOB "*[0-9].[0-9][0-9][0-9][0-9][0-9][0-9]*: *"

static struct lb_error *read_magic(struct lb_input_head *head)
{
	return lb_read_fully(head->fd, head->decompressor, head->magic, MAGIC_SIZE, &head->size);
}

static void identify(struct lb_input_head *head)
{
	if (head->size < MAGIC_SIZE)
		return;
	if (lb_is_snapshot(head->magic))
		head->format = LB_INPUT_SNAPSHOT;
	else if (lb_is_perf_data(head->magic))
		head->format = LB_INPUT_PERF_DATA;
	if (head->decompressor)
		lb_decompressor_limit(head->decompressor, head->format == LB_INPUT_PERF_DATA
								  ? LB_PERF_MAX_EXPANSION
								  : MAX_SNAPSHOT_EXPANSION);
}

struct lb_error *lb_input_head_read(struct lb_input_head *head)
{
	head->start = lseek(head->fd, 0, SEEK_CUR);
	head->format = LB_INPUT_UNKNOWN;
	LB_TRY(read_magic(head));
	if (head->size == MAGIC_SIZE)
		LB_TRY(lb_decompressor_new(head->fd, head->magic, &head->decompressor));
	if (head->decompressor)
		LB_TRY(read_magic(head));
	identify(head);
	return NULL;
}

/* With 2>&1, perf's warnings come before its magic number. Nothing beyond that may be read. */
static struct lb_error *read_text(struct lb_input_head *head, char text[MAX_TEXT_SIZE + 1])
{
	size_t size = head->size, got = size == MAGIC_SIZE;

	memcpy(text, head->magic, size);
	while (got && size < MAX_TEXT_SIZE && lb_is_text_byte(text[size - 1])) {
		LB_TRY(lb_read_some(head->fd, head->decompressor, text + size, 1, &got));
		size += got;
		if (lb_ends_with(text, "\n" LB_PERF_MAGIC)) {
			memcpy(head->magic, LB_PERF_MAGIC, MAGIC_SIZE);
			identify(head);
			break;
		}
	}
	return NULL;
}

static struct lb_error *explain_unknown(const struct lb_input_head *head, const char *text)
{
	static const struct {
		const char *magic, *program;
	} packers[] = {{"\3757zXZ", "xz"}, {"BZh", "bzip2"}, {"\4\"M\30", "lz4"}};

	if (lb_decompressor_damage(head->decompressor) && head->size < MAGIC_SIZE)
		return lb_error_new("%s", lb_decompressor_damage(head->decompressor));
	if (!head->size)
		return lb_error_new("it is empty");
	for (size_t i = 0; i < LB_COUNT(packers); i++)
		if (lb_starts_with(text, packers[i].magic))
			return lb_error_hint(
				lb_error_new("it is compressed with %s", packers[i].program),
				"gzip and zstd are read as they are; pipe this through %s -dc, and "
				"give - as the file",
				packers[i].program);
	if (lb_starts_with(text, "# ========\n") || fnmatch(PERF_SCRIPT_GLOB, text, 0) == 0)
		return lb_error_hint(lb_error_new("it looks like the text that perf script prints"),
				     "give the perf.data that it was made from; perf archive "
				     "collects its binaries");
	return lb_error_hint(lb_error_new("%s is not a lookback snapshot or perf.data%s",
					  head->decompressor ? "what it unpacks to" : "it",
					  head->size < MAGIC_SIZE ? ", or was cut short" : ""),
			     "lookback run and lookback snap make snapshots");
}

struct lb_error *lb_input_head_require(struct lb_input_head *head)
{
	char text[MAX_TEXT_SIZE + 1] = "";

	LB_TRY(lb_input_head_read(head));
	if (!head->format)
		LB_TRY(read_text(head, text));
	return head->format ? NULL : explain_unknown(head, text);
}

void lb_input_head_release(struct lb_input_head *head)
{
	lb_decompressor_free(LB_STEAL(head->decompressor));
}

struct lb_error *lb_refuse_perf_directory(const char *path)
{
	LB_AUTOCLOSE int directory = lb_open(path, O_PATH | O_DIRECTORY);
	uint8_t magic[LB_PERF_MAGIC_SIZE];

	if (directory < 0 || faccessat(directory, "data.0", F_OK, 0) < 0)
		return NULL;

	LB_AUTOCLOSE int fd = lb_open_untrusted(directory, "data");

	if (fd < 0 || !lb_read_all_at(fd, magic, sizeof(magic), 0) || !lb_is_perf_data(magic))
		return NULL;
	return lb_error_hint(lb_error_new("it is the directory of a perf record --threads run"),
			     "record without --threads");
}
