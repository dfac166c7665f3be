/* What the files that pack the page's tables share. A failure is noted, and reported at the end. */
#pragma once

#include "analyze/frame_role.h"
#include "output/html/parts.h"

struct thread {
	size_t row; /* plus one; 0 where a gap belongs to no row */
	int32_t tid;
	int32_t pid; /* 0 where it has none */
	lb_id name;
	lb_id process;
	uint64_t named_at;
};

/* A waker, a holder or a parent, as it was then. It may have no events, and so be no thread. */
struct other {
	lb_id container; /* a text, as the names are */
	uint32_t tid;	 /* 0 where it has none */
	lb_id name;
	lb_id process;
};

/* The call tree: see nodes.c. */
struct lb_html_nodes {
	struct lb_rows rows;
	struct lb_rows places;
	struct lb_map of_stack;
	lb_role_cache roles;
};

struct packer {
	const struct lb_html *html;
	struct lb_json *json;
	struct lb_buffer *packed;
	struct lb_strings texts;
	struct lb_html_nodes nodes;
	LB_VECTOR(struct thread) threads;
	struct lb_map thread_of_key;
	struct lb_rows others;
	bool failed;
};

size_t lb_html_thread_of(struct packer *packer, lb_id task, uint64_t time);

void lb_html_nodes_init(struct lb_html_nodes *nodes);
void lb_html_nodes_release(struct lb_html_nodes *nodes);
lb_id lb_html_node_of(struct packer *packer, lb_id container, lb_id stack);
/* Call it after every table that has stacks. */
void lb_html_pack_nodes(struct packer *packer);

struct lb_error *lb_html_pack_censuses(struct packer *packer);

static inline lb_id text_of(struct packer *packer, const char *text)
{
	return lb_strings_add(&packer->texts, text, strlen(text));
}

static inline lb_id text_of_string(struct packer *packer, lb_id string)
{
	return text_of(packer, lb_get_string(packer->html->catalog, string));
}

static inline lb_id text_of_function(struct packer *packer, lb_id function)
{
	return function ? text_of_string(packer, function) : text_of(packer, LB_HTML_NO_FUNCTION);
}

static inline lb_id text_of_container(struct packer *packer, lb_id container)
{
	return text_of(packer,
		       lb_container_list_name(lb_input_containers(packer->html->input), container));
}

static inline void begin_table(struct packer *packer, const char *name, size_t count,
			       uint64_t first_time)
{
	struct lb_json *json = packer->json;

	lb_json_begin_object(json);
	lb_json_string(lb_json_key(json, "name"), name);
	lb_json_unsigned(lb_json_key(json, "length"), count);
	lb_html_json_time(packer->html, lb_json_key(json, "start"), first_time);
	lb_json_begin_array(lb_json_key(json, "columns"));
}

static inline void end_table(struct packer *packer)
{
	lb_json_end_array(packer->json);
	lb_json_end_object(packer->json);
}

/* Packs a column of `count` values; `value` is an expression of `i`. */
#define PACK(packer, name, count, value)                                                           \
	do {                                                                                       \
		lb_json_string((packer)->json, name);                                              \
		for (size_t i = 0; i < (count); i++)                                               \
			lb_buffer_put_varint((packer)->packed, value);                             \
	} while (0)
