/* The part of input.h that opens an input and describes it. */
#include "base/text.h"
#include "read/debug_info/enrich.h"
#include "read/input/input.h"
#include "read/input/state.h"

struct lb_error *lb_input_open(const struct lb_input_request *request, struct lb_catalog *catalog,
			       struct lb_notes *notes, struct lb_input **result)
{
	static const struct lb_filter everything;
	LB_OWNED(lb_input) input = calloc(1, sizeof(*input));

	if (!input)
		return lb_error_no_memory();
	input->catalog = input->folder.catalog = input->members.catalog = catalog;
	input->notes = input->members.notes = notes;
	input->filter = &everything;
	input->range = input->window = LB_ALL_TIME;
	LB_TRY(lb_members_open(&input->members, request));
	*result = LB_STEAL(input);
	return NULL;
}

void lb_input_free(struct lb_input *input)
{
	if (!input)
		return;
	lb_members_release(&input->members);
	lb_enricher_free(input->enricher);
	lb_folder_release(&input->folder);
	lb_map_release(&input->containers);
	lb_input_release_spans(input);
	lb_vector_release(&input->tasks);
	free(input);
}

/* Nobody chose an archive's files, so their names would tell nothing. */
const char *lb_input_name(const struct lb_input *input)
{
	return input->member && !input->member->listed->in_archive
		       ? lb_member_name(&input->members, input->member)
		       : input->members.name;
}

void lb_input_put_operands(const struct lb_input *input, struct lb_buffer *out)
{
	const struct lb_input_request *request = &input->members.request;

	if (input->members.has_extracts) {
		lb_buffer_printf(out, " ");
		lb_put_shell_word(out, input->members.name);
		return;
	}
	for (size_t i = 0; i < request->path_count; i++) {
		lb_buffer_printf(out, " %s",
				 request->paths[i][0] == '-' && request->paths[i][1] ? "./" : "");
		lb_put_shell_word(out, request->paths[i]);
	}
	if (!request->path_count && request->directory) {
		lb_buffer_printf(out, " --dir ");
		lb_put_shell_word(out, request->directory);
	}
	if (request->host) {
		lb_buffer_printf(out, " --host ");
		lb_put_shell_word(out, request->host);
	}
}

struct lb_catalog *lb_input_catalog(const struct lb_input *input)
{
	return input->catalog;
}

struct lb_notes *lb_input_notes(const struct lb_input *input)
{
	return input->notes;
}

const struct lb_members *lb_input_members(const struct lb_input *input)
{
	return &input->members;
}

const struct lb_meta *lb_input_meta(const struct lb_input *input)
{
	return input->member ? &input->member_meta : &input->members.meta;
}

const struct lb_origin *lb_input_origin(const struct lb_input *input)
{
	const struct lb_members *members = &input->members;

	return input->origin
		       ?: members->origins.count > 1 ? &members->joined
						     : members->origins.items;
}

struct lb_container_list *lb_input_containers(struct lb_input *input)
{
	return (struct lb_container_list *)&lb_input_origin(input)->containers;
}

bool lb_input_damaged(const struct lb_input *input)
{
	if (input->member)
		return lb_input_file_damaged(&input->member->file);
	lb_vector_for_each(member, &input->members.all)
		if (member->damaged)
			return true;
	return input->members.unread;
}

const struct lb_input_file *lb_input_file(const struct lb_input *input)
{
	return input->member ? &input->member->file : &input->members.summary;
}

uint64_t lb_input_repeats(const struct lb_input *input)
{
	return input->repeats;
}

const struct lb_filter *lb_input_filter(const struct lb_input *input)
{
	return input->filter;
}

struct lb_range lb_input_asked_range(const struct lb_input *input)
{
	return lb_range_common(input->range, input->window);
}

struct lb_range lb_selected_part(struct lb_range covered, struct lb_range asked)
{
	uint64_t since = LB_MIN(LB_MAX(covered.since, asked.since), covered.until);
	uint64_t until = LB_MIN(covered.until, asked.until);

	return (struct lb_range){since, LB_MAX(since, until)};
}

struct lb_range lb_input_range(const struct lb_input *input)
{
	return lb_selected_part(lb_input_meta(input)->covered, input->range);
}

uint64_t lb_input_time_within(const struct lb_input *input, struct lb_range range)
{
	return lb_origin_time_within(lb_input_origin(input), lb_selected_part(range, input->range));
}

struct lb_range lb_input_extent(const struct lb_input *input)
{
	struct lb_range extent = LB_NO_TIME;

	if (input->member)
		return lb_shift_range(input->member->extent, input->member->shift);
	lb_vector_for_each(member, &input->members.all)
		extent = lb_range_join(extent, lb_shift_range(member->extent, member->shift));
	return extent;
}

struct lb_range lb_input_reach(const struct lb_input *input)
{
	const struct lb_members *members = &input->members;
	struct lb_range reach = members->files.reach.wall;

	lb_vector_for_each(member, &members->all)
		if (member->has_wall)
			reach = lb_range_join(reach,
					      lb_shift_range(member->covered, member->to_wall));
	return reach;
}

struct lb_error *lb_input_resolve(const struct lb_input *input, const struct lb_moment *moment,
				  uint64_t *time)
{
	return lb_members_resolve(&input->members, *moment, time);
}

uint64_t lb_input_time_on_host(const struct lb_input *input, uint64_t time)
{
	return input->member && input->members.host_count > 1
		       ? lb_shift_time(time, -input->member->shift)
		       : time;
}

void lb_input_confine(struct lb_input *input, struct lb_range window)
{
	struct lb_meta *meta = &input->members.meta;

	input->window = window;
	meta->covered = lb_selected_part(meta->covered, window);
}

struct lb_error *lb_input_require_one_host(const struct lb_input *input, const char *what)
{
	const struct lb_members *members = &input->members;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer hosts = {0};
	LB_CLEANUP(lb_map_release) struct lb_map listed = {0};
	const size_t most_listed = 8;

	if (members->host_count == 1)
		return NULL;
	lb_vector_for_each(origin, &members->origins)
		if (origin->host && listed.count < most_listed &&
		    !lb_map_get(&listed, origin->host) && lb_map_put(&listed, origin->host, true))
			lb_buffer_printf(&hosts, "%s--host %.64s", hosts.size ? ", " : "",
					 lb_get_string(input->catalog, origin->host));
	return lb_error_hint(lb_error_usage("%s is about one host, and these files are of %zu",
					    what, members->host_count),
			     "choose from %s%s", lb_buffer_text(&hosts),
			     members->host_count > most_listed ? "; report --by host lists the rest"
							       : "");
}
