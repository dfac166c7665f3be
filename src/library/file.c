#include "library/library.h"

static bool copy_text(char **copy, const char *text)
{
	*copy = text ? strdup(text) : NULL;
	return *copy || !text;
}

static struct lb_error *open_file(lookback_file *file, const char *path,
				  const struct lookback_open_options *given)
{
	struct lookback_open_options options = {0};

	LB_TRY(lb_take_sized(&options, sizeof(options), given, "lookback_open_options"));
	if (!copy_text(&file->path, path) || !copy_text(&file->symfs, options.symfs) ||
	    !copy_text(&file->directory, options.recorder_dir) ||
	    !copy_text(&file->debug_dir, options.debug_dir) ||
	    (file->debug_dir && !lb_vector_push(&file->everything.debug_paths, file->debug_dir)))
		return lb_error_no_memory();

	struct lb_input_request request = {&file->path, path != NULL, file->directory,
					   .perf.symfs = file->symfs};

	LB_TRY(lb_input_open(&request, &file->catalog, &file->notes, &file->input));
	/* The first selection settles where debug files are sought. */
	return lb_input_select(file->input, &file->everything);
}

lookback_error *lookback_open(const char *path, const struct lookback_open_options *options,
			      lookback_file **result)
{
	lookback_file *file = calloc(1, sizeof(*file));

	*result = NULL;
	if (!file)
		return lb_public_error(lb_error_no_memory());
	lb_catalog_init(&file->catalog);

	uint64_t shortages = lb_shortage_count();
	struct lb_error *error =
		open_file(file, path, options) ?: lb_shortage_error(lb_shortage_since(shortages));

	if (error)
		lookback_close(file);
	else
		*result = file;
	return lb_public_error(error);
}

void lookback_close(lookback_file *file)
{
	if (!file)
		return;
	lb_input_free(file->input);
	lb_filter_release(&file->everything);
	lb_notes_release(&file->notes);
	lb_catalog_release(&file->catalog);
	free(file->debug_dir);
	free(file->directory);
	free(file->symfs);
	free(file->path);
	free(file);
}

const char *lookback_property(const lookback_file *file, const char *name)
{
	return lb_meta_get(lb_input_meta(file->input), name);
}

bool lookback_wall_time(const lookback_file *file, uint64_t time, uint64_t *wall)
{
	return lb_meta_wall_time(lb_input_meta(file->input), time, wall);
}

bool lookback_damaged(const lookback_file *file)
{
	return lb_input_damaged(file->input);
}

/* The recorder's come first: their number is fixed, so an index keeps its meaning. */
const char *lookback_warning(const lookback_file *file, size_t index)
{
	const struct lb_notes *recorded = &lb_input_meta(file->input)->notes;

	if (index < recorded->list.count)
		return recorded->list.items[index].text;
	index -= recorded->list.count;
	return index < file->notes.list.count ? file->notes.list.items[index].text : NULL;
}
