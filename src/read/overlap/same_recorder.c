#include "read/overlap/same_recorder.h"

#define ANY_HOST UINT64_MAX

struct lb_relative {
	size_t elder; /* itself, for the eldest */
	lb_id host;   /* counts only in the eldest */
};

size_t lb_same_recorder_first(struct lb_same_recorder *recorders, size_t file)
{
	struct lb_relative *files = recorders->files.items;

	while (files[file].elder != file)
		file = files[file].elder = files[files[file].elder].elder;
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
	struct lb_relative *files = recorders->files.items;

	if (files[a].host && files[b].host && files[a].host != files[b].host)
		return;
	files[a] = files[b] = (struct lb_relative){LB_MIN(a, b), files[a].host ?: files[b].host};
}

static bool claim(struct lb_same_recorder *recorders, size_t file, uint64_t host,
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

	if (!lb_vector_push(&recorders->files, (struct lb_relative){file, host}))
		return false;
	lb_vector_for_each(point, &meta->clock)
		if (!claim(recorders, file, host, *point) ||
		    !claim(recorders, file, ANY_HOST, *point))
			return false;
	return meta->clock.count || claim(recorders, file, host, (struct lb_clock_point){0});
}

void lb_same_recorder_release(struct lb_same_recorder *recorders)
{
	lb_vector_release(&recorders->files);
	lb_map_release(&recorders->first_with);
}
