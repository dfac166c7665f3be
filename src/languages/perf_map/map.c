#include "languages/perf_map/map.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/collections/hash.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "binary/code_ranges.h"
#include "languages/perf_map/history.h"

#define TAIL_SIZE 512
/* A live map needs the last second or two; one without times needs all that it ever listed. */
#define MAX_DATED_HISTORY (2 * LB_MIB)
#define MAX_UNDATED_HISTORY (48 * LB_MIB)
#define NEVER ((struct lb_range){LB_FOREVER, LB_FOREVER})

struct lb_jit_map {
	struct lb_code_ranges ranges;
	struct lb_code_ranges former; /* while a file that was rewritten is read */
	struct lb_jit_history history;
	struct lb_jit_span next; /* where reading goes on */
	struct stat status;	 /* at the last update */
	uint64_t tail_hash;	 /* a hash of the bytes just before `next` */
	struct lb_range written; /* when the lines from `next` on can have been */
	bool dated;
	bool skipped;
};

struct source {
	const struct lb_jit_parser *parser;
	int fd;
};

static struct lb_jit_entry entry_of(struct lb_code_range *range, struct lb_range replaced)
{
	return (struct lb_jit_entry){range->first, range->last, range->added, replaced,
				     range->name};
}

static void remember(struct lb_jit_map *map, struct lb_jit_entry entry)
{
	if (!lb_jit_history_add(&map->history, entry,
				map->dated ? MAX_DATED_HISTORY : MAX_UNDATED_HISTORY))
		map->skipped |= !map->dated;
}

static const struct lb_code_range *find_same(const struct lb_code_ranges *ranges, uint64_t first,
					     uint64_t last, const char *name)
{
	const struct lb_code_range *range = lb_code_ranges_overlap(ranges, first, last);

	return range && range->first == first && range->last == last && !strcmp(range->name, name)
		       ? range
		       : NULL;
}

static void add_entry(struct lb_jit_map *map, uint64_t first, uint64_t last, const char *name)
{
	const struct lb_code_range *former = find_same(&map->former, first, last, name);
	struct lb_range added = former ? former->added : map->written;
	struct lb_code_range *range;

	if (find_same(&map->ranges, first, last, name))
		return;
	while ((range = lb_code_ranges_overlap(&map->ranges, first, last))) {
		remember(map, entry_of(range, map->written));
		lb_code_ranges_evict(&map->ranges, range->first, 1);
		added = map->written;
	}
	range = lb_code_ranges_add(&map->ranges, first, last - first + 1, name);
	if (range)
		range->added = added;
	else /* Nothing will tell when it is replaced. */
		remember(map, (struct lb_jit_entry){first, last, added, {added.since, LB_FOREVER}});
}

/* The lines that were never read may have named any address, up to the time `missed_until`. */
static void start_at(struct lb_jit_map *map, uint64_t position, uint64_t missed_until)
{
	lb_code_ranges_release(&map->ranges);
	lb_jit_history_release(&map->history);
	map->history.whole_since = missed_until;
	map->next = (struct lb_jit_span){position, .carry.is_cut = position > 0};
	map->skipped = position > 0;
}

struct lb_error *lb_jit_map_new(struct lb_jit_map **map)
{
	*map = calloc(1, sizeof(**map));
	if (!*map)
		return lb_error_no_memory();
	start_at(*map, 0, 0);
	return NULL;
}

void lb_jit_map_free(struct lb_jit_map *map)
{
	if (map)
		start_at(map, 0, 0);
	free(map);
}

static uint64_t hash_tail(const struct lb_jit_map *map, int fd)
{
	char bytes[TAIL_SIZE];
	size_t size = LB_MIN(sizeof(bytes), map->next.position);

	return lb_read_all_at(fd, bytes, size, map->next.position - size)
		       ? lb_hash_bytes(bytes, size)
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
	       hash_tail(map, fd) == map->tail_hash;
}

/* False, with errno, unless the whole span has been taken. */
static bool read_span(struct lb_jit_map *map, const struct source *source)
{
	struct lb_jit_lines lines;
	struct lb_jit_line line;
	size_t size = source->parser->parse(source->parser, source->fd, &map->next, &lines);

	if (!size)
		return false;

	struct lb_cursor entries = lb_jit_lines_open(&lines, size);

	while (lb_jit_lines_next(&entries, &line))
		add_entry(map, line.first, line.last, line.name);
	if (entries.failed) {
		errno = EBADMSG;
		return false;
	}
	map->next.carry = lines.carry;
	map->next.position += map->next.size;
	return true;
}

static bool read_up_to(struct lb_jit_map *map, const struct source *source, uint64_t end)
{
	while (map->next.position < end) {
		map->next.size = LB_MIN(LB_MAX_JIT_SPAN, end - map->next.position);
		if (!read_span(map, source)) {
			if (errno != ENODATA)
				lb_notice_failure(errno);
			return false;
		}
	}
	return true;
}

static bool read_as_it_grew(struct lb_jit_map *map, const struct source *source,
			    const struct lb_jit_growth *growth)
{
	lb_vector_for_each(size, &growth->sizes) {
		if (size->held.until < map->written.since)
			continue;
		map->written.until = size->held.since;
		if (!read_up_to(map, source, size->bytes))
			return false;
		map->written.since = size->held.until;
	}
	return true;
}

/* When the file had come to be as it is. */
static uint64_t finished_by(const struct lb_jit_growth *growth, const struct stat *now)
{
	if (!growth)
		return LB_FOREVER;

	size_t count = growth->sizes.count;

	return count && growth->sizes.items[count - 1].bytes == (uint64_t)now->st_size &&
			       growth->modified == lb_nanoseconds(now->st_mtim)
		       ? growth->sizes.items[count - 1].held.since
		       : lb_now();
}

bool lb_jit_map_update(struct lb_jit_map *map, const struct lb_jit_parser *parser, int fd,
		       const struct lb_jit_growth *growth, uint64_t needed_since)
{
	struct source source = {parser, fd};
	uint64_t asked = growth ? lb_now() : 0;
	struct stat now;

	if (fstat(fd, &now) < 0 || !S_ISREG(now.st_mode) || is_untouched(&map->status, &now))
		return false;

	uint64_t finished = finished_by(growth, &now);
	bool rewritten = (growth && growth->rewritten) ||
			 (map->status.st_mode && !has_only_grown(map, fd, &now));

	map->dated = growth;
	if (rewritten) {
		map->former = map->ranges;
		map->ranges = (struct lb_code_ranges){0};
		start_at(map, 0, finished);
	}
	if (now.st_size - map->next.position > LB_JIT_MAP_MAX_READ)
		start_at(map, now.st_size - LB_JIT_MAP_MAX_READ, finished);
	lb_jit_history_trim(&map->history, needed_since);

	bool whole = !growth || rewritten || read_as_it_grew(map, &source, growth);

	map->written.until = finished;
	/* The lines that are missing may have replaced any of those before. */
	if (!whole || !read_up_to(map, &source, now.st_size))
		start_at(map, 0, finished);
	lb_code_ranges_release(&map->former);
	lb_jit_history_sort(&map->history);
	map->written.since = map->next.position ? asked : 0;
	map->status = now;
	map->tail_hash = hash_tail(map, fd);
	return true;
}

const char *lb_jit_map_name(const struct lb_jit_map *map, uint64_t address, uint64_t time,
			    bool *ambiguous)
{
	struct lb_code_range *range = lb_code_ranges_overlap(&map->ranges, address, address);
	struct lb_jit_entry newest = range ? entry_of(range, NEVER) : (struct lb_jit_entry){0};

	return lb_jit_history_name(&map->history, range ? &newest : NULL, address, time, ambiguous);
}

const char *lb_jit_map_name_since(const struct lb_jit_map *map, uint64_t address, uint64_t time)
{
	const struct lb_code_range *range = lb_code_ranges_overlap(&map->ranges, address, address);

	/* Lines are dated late by that much, and a fork often follows the last one at once. */
	return range && range->added.until <= time + LB_FILE_CLOCK_LAG ? range->name : NULL;
}

bool lb_jit_map_is_partial(const struct lb_jit_map *map)
{
	return map->skipped || map->ranges.overflowed;
}

size_t lb_jit_map_memory(const struct lb_jit_map *map)
{
	return sizeof(*map) + map->ranges.memory + map->history.memory;
}
