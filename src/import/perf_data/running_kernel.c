#include "import/perf_data/running_kernel.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>

#include "base/io/file.h"
#include "binary/lines.h"

static const void *take_padded(struct lb_cursor *cursor, uint32_t size)
{
	return lb_cursor_take(cursor, (size + (uint64_t)3) / 4 * 4);
}

void lb_running_kernel_build_id(const char *module, char hex[LB_BUILD_ID_HEX_SIZE])
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer notes = {0};
	char path[128] = "/sys/kernel/notes";

	if (module)
		snprintf(path, sizeof(path), "/sys/module/%s/notes/.note.gnu.build-id", module);
	*hex = '\0';
	if (!lb_read_file(AT_FDCWD, path, LB_MIB, &notes))
		return;
	for (struct lb_cursor cursor = lb_cursor_over(notes.bytes, notes.size);
	     lb_cursor_left(&cursor);) {
		uint32_t name_size = lb_cursor_u32(&cursor), size = lb_cursor_u32(&cursor);
		uint32_t type = lb_cursor_u32(&cursor);
		const char *name = take_padded(&cursor, name_size);
		const uint8_t *id = take_padded(&cursor, size);

		if (name && id && type == NT_GNU_BUILD_ID && name_size == sizeof(ELF_NOTE_GNU) &&
		    memcmp(name, ELF_NOTE_GNU, name_size) == 0)
			lb_build_id_to_hex(id, size, hex);
	}
}

struct search {
	const char *name;
	uint64_t address;
	bool found;
};

static void match_line(void *context, char *line)
{
	struct search *search = context;
	uint64_t address;

	if (!search->found && lb_take_hex_field(&line, &address) && line[0] && line[1] &&
	    strcmp(line + 2, search->name) == 0)
		*search = (struct search){search->name, address, true};
}

uint64_t lb_kallsyms_address(int fd, const char *name)
{
	struct search search = {name};
	struct lb_line_splitter splitter = {.take = match_line, .context = &search};
	char bytes[16 * LB_KIB];
	ssize_t size;

	lseek(fd, 0, SEEK_SET);
	while (!search.found && (size = TEMP_FAILURE_RETRY(read(fd, bytes, sizeof(bytes)))) > 0)
		lb_split_lines(&splitter, bytes, size);
	lseek(fd, 0, SEEK_SET);
	return search.address;
}
