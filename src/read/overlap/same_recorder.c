#include "read/overlap/same_recorder.h"

#define ANY_HOST UINT64_MAX

struct lb_file_set {
	size_t parent; /* itself, for the root */
	lb_id host;    /* counts only in the root */
};

size_t lb_same_recorder_first(struct lb_same_recorder *recorders, size_t file)
{
	struct lb_file_set *files = recorders->files.items;

	while (files[file].parent != file)
		file = files[file].parent = files[files[file].parent].parent;
	return file;
}

lb_id lb_same_recorder_host(struct lb_same_recorder *recorders, size_t file)
{
	return recorders->files.items[lb_same_recorder_first(recorders, file)].host;
}

static void join(struct lb_same_recorder *recorders, size_t one, size_t other)
{
	size_t a = lb_same_recorder_first(recorders, one),
	       b = lb_same_recorder_first(recorders, other);
	struct lb_file_set *files = recorders->files.items;

	if (files[a].host && files[b].host && files[a].host != files[b].host)
		return;
	files[a] = files[b] = (struct lb_file_set){LB_MIN(a, b), files[a].host ?: files[b].host};
}

static bool add_reading(struct lb_same_recorder *recorders, size_t file, uint64_t host,
			struct lb_clock_point point)
{
	const uint64_t reading[] = {host, point.time, point.wall};
	uint64_t key = lb_hash_bytes(reading, sizeof(reading));
	size_t first = lb_map_get(&recorders->first_with, key);

	if (first)
		join(recorders, first - 1, file);
	return first || lb_map_put(&recorders->first_with, key, file + 1);
}

bool lb_same_recorder_add(struct lb_same_recorder *recorders, const struct lb_meta *meta,
			  lb_id host)
{
	size_t file = recorders->files.count;

	if (!lb_vector_push(&recorders->files, (struct lb_file_set){file, host}))
		return false;
	lb_vector_for_each(point, &meta->clock)
		if (!add_reading(recorders, file, host, *point) ||
		    !add_reading(recorders, file, ANY_HOST, *point))
			return false;
	return meta->clock.count || add_reading(recorders, file, host, (struct lb_clock_point){0});
}

void lb_same_recorder_release(struct lb_same_recorder *recorders)
{
	lb_vector_release(&recorders->files);
	lb_map_release(&recorders->first_with);
}
