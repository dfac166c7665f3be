#include "read/overlap/same_recorder.h"

#define ANY_HOST UINT64_MAX

struct lb_relative {
	size_t elder; /* itself, for the eldest */
	lb_id host;   /* counts only in the eldest */
};

size_t lb_kinship_eldest(struct lb_kinship *kinship, size_t file)
{
	struct lb_relative *files = kinship->files.items;

	while (files[file].elder != file)
		file = files[file].elder = files[files[file].elder].elder;
	return file;
}

lb_id lb_kinship_host(struct lb_kinship *kinship, size_t file)
{
	return kinship->files.items[lb_kinship_eldest(kinship, file)].host;
}

static void join(struct lb_kinship *kinship, size_t one, size_t other)
{
	size_t a = lb_kinship_eldest(kinship, one), b = lb_kinship_eldest(kinship, other);
	struct lb_relative *files = kinship->files.items;

	if (files[a].host && files[b].host && files[a].host != files[b].host)
		return;
	files[a] = files[b] = (struct lb_relative){LB_MIN(a, b), files[a].host ?: files[b].host};
}

static bool claim(struct lb_kinship *kinship, size_t file, uint64_t host,
		  struct lb_clock_point point)
{
	const uint64_t reading[] = {host, point.time, point.wall};
	uint64_t key = lb_hash_bytes(reading, sizeof(reading));
	size_t first = lb_map_get(&kinship->first_with, key);

	if (first)
		join(kinship, first - 1, file);
	return first || lb_map_put(&kinship->first_with, key, file + 1);
}

bool lb_kinship_add(struct lb_kinship *kinship, const struct lb_meta *meta, lb_id host)
{
	size_t file = kinship->files.count;

	if (!lb_vector_push(&kinship->files, (struct lb_relative){file, host}))
		return false;
	lb_vector_for_each(point, &meta->clock)
		if (!claim(kinship, file, host, *point) || !claim(kinship, file, ANY_HOST, *point))
			return false;
	return meta->clock.count || claim(kinship, file, host, (struct lb_clock_point){0});
}

void lb_kinship_release(struct lb_kinship *kinship)
{
	lb_vector_release(&kinship->files);
	lb_map_release(&kinship->first_with);
}
