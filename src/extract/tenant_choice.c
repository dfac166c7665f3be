/* A tenant can give a child cgroup any name, so a name must fit one tenant and no more. */
#include "base/text.h"
#include "extract/tenant.h"
#include "model/pattern.h"

#define MOST_CHOICES 20
#define LONGEST_NUMBER 300 /* digits: more than a name has room for */

#define LEAST_ID_DIGITS 12 /* fewer may be a name, such as "db1", that another's id begins with */

#define SEVERAL_TENANTS "'%s' fits containers that may be different tenants'"

struct choice {
	const struct lb_container_list *containers;
	const struct lb_lifetime *lifetime;
};

typedef LB_VECTOR(struct choice) choice_list;

static const struct lb_container *container_of(struct choice choice)
{
	return lb_get_container(choice.containers->catalog, choice.lifetime->container);
}

static size_t count_matches(const struct lb_container_list *list, const char *pattern)
{
	size_t count = 0;

	lb_vector_for_each(lifetime, &list->lifetimes)
		count += lb_match_container(list->catalog, lifetime, pattern) != LB_MATCH_NONE;
	return count;
}

/* NAME#ORDINAL, with as many zeroes as it takes if a neighbour has made that its name. */
static void put_selector(struct lb_buffer *out, const struct lb_container_list *list,
			 const struct lb_lifetime *lifetime)
{
	lb_id name = lb_get_container(list->catalog, lifetime->container)->name;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer selector = {0};
	int digits = 0;

	do {
		lb_buffer_clear(&selector);
		lb_buffer_printf(&selector, "%s#%0*u", lb_get_string(list->catalog, name), ++digits,
				 lifetime->ordinal);
	} while (digits < LONGEST_NUMBER && count_matches(list, lb_buffer_text(&selector)) > 1);
	lb_put_shell_word(out, lb_buffer_text(&selector));
}

static void put_choice(struct lb_buffer *out, const struct lb_meta *meta, struct choice choice)
{
	const struct lb_container_list *list = choice.containers;
	const struct lb_container *container = container_of(choice);

	lb_buffer_printf(out, "%s--container ", out->size ? ", " : "");
	put_selector(out, list, choice.lifetime);
	lb_buffer_printf(out, " (cgroup %s", lb_get_string(list->catalog, container->cgroup));
	if (container->pod_namespace)
		lb_buffer_printf(out, ", namespace %s",
				 lb_get_string(list->catalog, container->pod_namespace));
	if (container->owner)
		lb_buffer_printf(out, ", nested in %s",
				 lb_container_list_name(list, container->owner));
	if (meta)
		lb_buffer_printf(out, ", from %s",
				 lb_format_time(meta, choice.lifetime->seen.since, 1).text);
	lb_buffer_printf(out, ")");
}

/* The outermost come first, so that a tenant cannot crowd them out with children. */
static struct lb_error *with_choices(struct lb_error *error, const struct lb_meta *meta,
				     const choice_list *choices, const char *otherwise)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer text = {0};
	size_t listed = 0;

	for (int nested = 0; nested <= 1; nested++)
		lb_vector_for_each(choice, choices)
			if (!!container_of(*choice)->owner == nested && listed++ < MOST_CHOICES)
				put_choice(&text, meta, *choice);
	if (!listed)
		return lb_error_hint(error, "it holds no containers");
	return lb_error_hint(error, "%schoose from %s%s", otherwise, lb_buffer_text(&text),
			     listed > MOST_CHOICES ? "; lookback info lists the rest" : "");
}

static struct lb_error *refuse_short_ids(const struct lb_meta *meta, const choice_list *matches,
					 const char *pattern)
{
	lb_vector_for_each(match, matches) {
		const struct lb_catalog *catalog = match->containers->catalog;
		const char *name = lb_get_string(catalog, container_of(*match)->name);

		if (strlen(pattern) < LEAST_ID_DIGITS && !lb_name_fits(pattern, name) &&
		    lb_match_container(catalog, match->lifetime, pattern) == LB_MATCH_LOOSE)
			return with_choices(lb_error_new("'%s' is only the start of the id of %s",
							 pattern, name),
					    meta, matches, "give 12 digits of it, or ");
	}
	return NULL;
}

/* The one that holds all the others, or 0. */
static lb_id common_root(const struct lb_catalog *catalog, const choice_list *matches)
{
	lb_id root = matches->items[0].lifetime->container;

	lb_vector_for_each(match, matches)
		if (lb_container_holds(catalog, match->lifetime->container, root))
			root = match->lifetime->container;
	lb_vector_for_each(match, matches)
		if (!lb_container_holds(catalog, root, match->lifetime->container))
			return 0;
	return root;
}

static struct lb_error *check_subtree(struct lb_input *input, const char *pattern)
{
	const struct lb_container_list *list = lb_input_containers(input);
	const struct lb_meta *meta = lb_input_meta(input);
	LB_CLEANUP(lb_vector_release) choice_list matches = {0};
	bool any = count_matches(list, pattern);

	lb_vector_for_each(lifetime, &list->lifetimes)
		if ((!any || lb_match_container(list->catalog, lifetime, pattern)) &&
		    !lb_vector_push(&matches, (struct choice){list, lifetime}))
			return lb_error_no_memory();
	if (!any || !matches.count)
		return with_choices(lb_error_new("there is no container '%s' in %s", pattern,
						 lb_input_name(input)),
				    meta, &matches, "");

	lb_id root = common_root(list->catalog, &matches);

	if (!root)
		return with_choices(lb_error_new(SEVERAL_TENANTS, pattern), meta, &matches, "");

	LB_TRY(refuse_short_ids(meta, &matches, pattern));

	lb_id owner = lb_get_container(list->catalog, root)->owner;

	if (owner)
		lb_note(lb_input_notes(input),
			"%s is nested in %s, which owns it and chose its name",
			lb_container_list_name(list, root), lb_container_list_name(list, owner));
	return NULL;
}

struct lb_error *lb_tenant_check_subtree(struct lb_input *input)
{
	lb_vector_for_each(pattern, &lb_input_filter(input)->containers)
		LB_TRY(check_subtree(input, *pattern));
	return NULL;
}

/* Appends what the pattern selects, without the containers whose owner it selects too. */
static struct lb_error *add_roots(const struct lb_container_list *list, const char *pattern,
				  choice_list *roots)
{
	LB_CLEANUP(lb_map_release) struct lb_map chosen = {0};

	LB_TRY(lb_filter_choose_containers(&(struct lb_filter){.containers = {&pattern, 1}}, list,
					   &chosen));
	lb_vector_for_each(lifetime, &list->lifetimes) {
		struct choice choice = {list, lifetime};

		if (lb_map_get(&chosen, lifetime->container) &&
		    !lb_map_get(&chosen, container_of(choice)->owner) &&
		    !lb_vector_push(roots, choice))
			return lb_error_no_memory();
	}
	return NULL;
}

static lb_id owners_name(struct choice choice)
{
	return lb_get_container(choice.containers->catalog, container_of(choice)->owner)->name;
}

/* Outside Kubernetes, namesakes that run on one host at once are no restart. */
static bool are_concurrent_namesakes(struct choice a, struct choice b)
{
	return container_of(a)->name == container_of(b)->name && !container_of(a)->pod_namespace &&
	       lb_range_overlap(a.lifetime->seen, b.lifetime->seen);
}

static bool are_one_tenants(const choice_list *roots)
{
	const struct choice *first = roots->items;

	lb_vector_for_each(root, roots) {
		if (container_of(*root)->pod_namespace != container_of(*first)->pod_namespace ||
		    owners_name(*root) != owners_name(*first))
			return false;
		/* Outside Kubernetes, only a shared name or owner ties containers together. */
		if (!container_of(*root)->pod_namespace && !container_of(*root)->owner &&
		    container_of(*root)->name != container_of(*first)->name)
			return false;
		for (size_t i = root - first; i-- && first[i].containers == root->containers;)
			if (are_concurrent_namesakes(first[i], *root))
				return false;
	}
	return true;
}

struct lb_error *lb_tenant_check_replicas(const struct lb_origin *origins, size_t origin_count,
					  const struct lb_filter *filter, bool *found)
{
	*found = false;
	lb_vector_for_each(pattern, &filter->containers) {
		LB_CLEANUP(lb_vector_release) choice_list roots = {0};

		for (size_t i = 0; i < origin_count; i++)
			LB_TRY(add_roots(&origins[i].containers, *pattern, &roots));
		if (!are_one_tenants(&roots))
			return with_choices(lb_error_new(SEVERAL_TENANTS, *pattern), NULL, &roots,
					    "add --unredacted to take them all, or ");
		LB_TRY(refuse_short_ids(NULL, &roots, *pattern));
		*found |= roots.count > 0;
	}
	return NULL;
}
