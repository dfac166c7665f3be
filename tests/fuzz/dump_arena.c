/* Makes some marks, and prints the image of the arena that the library keeps them in. */
#include <lookback/marks.h>
#include <stdio.h>

#include "arena_image.h"
#include "base/io/file.h"

#define MAX_FD 64

static bool read_data(int fd, size_t offset, void *to, size_t size)
{
	return lb_read_all_at(fd, to, size, lb_slot_offset(0) + offset);
}

static bool dump(int fd)
{
	static uint8_t channel[LB_MAIN_CHANNEL_SIZE];
	struct arena_image image = {.greeting = "/memfd:" LB_ARENA_GREETING "3:1234:1 (deleted)"};
	const uint64_t *head = &image.control.channels[LB_CHANNEL_MAIN].head;

	return lb_read_all_at(fd, &image.header, sizeof(image.header), 0) &&
	       image.header.magic == LB_ARENA_MAGIC &&
	       lb_read_all_at(fd, &image.control, sizeof(image.control), sizeof(image.header)) &&
	       read_data(fd, offsetof(struct lb_slot_data, span_starts), image.span_starts,
			 sizeof(image.span_starts)) &&
	       read_data(fd, offsetof(struct lb_slot_data, spans), image.spans,
			 sizeof(image.spans)) &&
	       read_data(fd, lb_channel_offset(LB_CHANNEL_MAIN), channel, *head) &&
	       lb_write_all(1, &image, sizeof(image)) && lb_write_all(1, channel, *head);
}

int main(void)
{
	lookback_begin("request");
	for (int i = 0; i < 3; i++) {
		lookback_span query = lookback_begin("query");

		lookback_mark("rows found in the table", i);
		lookback_end(query);
	}
	lookback_trigger("too slow");
	for (int fd = 3; fd < MAX_FD; fd++)
		if (dump(fd))
			return 0;
	fputs("dump_arena: no arena was found\n", stderr);
	return 1;
}
