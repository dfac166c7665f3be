#include "binary/jit_map.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/shortage.h"
#include "binary/code_ranges.h"
#include "binary/lines.h"

#define READ_SIZE (32 * LB_KIB)
#define WITNESS_SIZE 512

struct lb_jit_map {
	struct lb_code_ranges ranges;
	struct lb_line_splitter splitter;
	struct stat status; /* at the last update */
	uint64_t position;
	uint64_t witness; /* a hash of the bytes just before `position` */
	bool skipped;
	bool inside_line; /* reading began in the middle of a line */
};

static void parse_line(void *context, char *line)
{
	struct lb_jit_map *map = context;
	uint64_t start, size;

	if (!map->inside_line && lb_take_hex_field(&line, &start) &&
	    lb_take_hex_field(&line, &size) && line[0])
		lb_code_ranges_add(&map->ranges, start, size, line);
	map->inside_line = false;
}

static void start_at(struct lb_jit_map *map, uint64_t position)
{
	lb_code_ranges_release(&map->ranges);
	map->splitter = (struct lb_line_splitter){.take = parse_line, .context = map};
	map->position = position;
	map->skipped = map->inside_line = position > 0;
}

struct lb_error *lb_jit_map_new(struct lb_jit_map **map)
{
	*map = calloc(1, sizeof(**map));
	if (!*map)
		return lb_error_no_memory();
	start_at(*map, 0);
	return NULL;
}

void lb_jit_map_free(struct lb_jit_map *map)
{
	if (map)
		lb_code_ranges_release(&map->ranges);
	free(map);
}

static uint64_t read_witness(const struct lb_jit_map *map, int fd)
{
	char bytes[WITNESS_SIZE];
	size_t size = LB_MIN(sizeof(bytes), map->position);

	return lb_read_all_at(fd, bytes, size, map->position - size) ? lb_hash_bytes(bytes, size)
								     : 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_untouched(const struct stat *before, const struct stat *now)
{
	return is_same_file(before, now) && before->st_size == now->st_size &&
	       before->st_mtim.tv_sec == now->st_mtim.tv_sec &&
	       before->st_mtim.tv_nsec == now->st_mtim.tv_nsec;
}

/* A JVM writes its whole map anew each time, into the same file. */
static bool has_only_grown(const struct lb_jit_map *map, int fd, const struct stat *now)
{
	return is_same_file(&map->status, now) && now->st_size > map->status.st_size &&
	       read_witness(map, fd) == map->witness;
}

static void read_up_to(struct lb_jit_map *map, int fd, uint64_t end)
{
	char bytes[READ_SIZE];

	while (map->position < end) {
		size_t size = LB_MIN(sizeof(bytes), end - map->position);

		if (!lb_read_all_at(fd, bytes, size, map->position)) {
			if (errno != ENODATA)
				lb_notice_failure(errno);
			/* The lines that are missing may have replaced any of those before. */
			start_at(map, 0);
			return;
		}
		lb_split_lines(&map->splitter, bytes, size);
		map->position += size;
	}
}

bool lb_jit_map_update(struct lb_jit_map *map, int fd)
{
	struct stat now;

	if (fstat(fd, &now) < 0 || !S_ISREG(now.st_mode) || is_untouched(&map->status, &now))
		return false;
	if (!has_only_grown(map, fd, &now))
		start_at(map, 0);
	if (now.st_size - map->position > LB_JIT_MAP_MAX_READ)
		start_at(map, now.st_size - LB_JIT_MAP_MAX_READ);
	read_up_to(map, fd, now.st_size);
	map->status = now;
	map->witness = read_witness(map, fd);
	return true;
}

const char *lb_jit_map_name(const struct lb_jit_map *map, uint64_t address)
{
	return lb_code_ranges_find(&map->ranges, address);
}

bool lb_jit_map_is_partial(const struct lb_jit_map *map)
{
	return map->skipped || map->ranges.overflowed;
}

size_t lb_jit_map_memory(const struct lb_jit_map *map)
{
	return sizeof(*map) + map->ranges.memory;
}
