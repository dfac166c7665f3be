/* A tenant can give a child cgroup any name, so a name must fit one subtree and no more. */
#include "analyze/tenant.h"
#include "base/text.h"

#define MOST_CHOICES 20
#define LONGEST_NUMBER 300 /* digits: more than a name has room for */

typedef LB_VECTOR(const struct lb_lifetime *) lifetime_list;

static size_t count_matches(const struct lb_roster *roster, const char *pattern)
{
	size_t count = 0;

	lb_vector_for_each(lifetime, &roster->lifetimes)
		count += lb_match_container(roster->catalog, lifetime, pattern) != LB_MATCH_NONE;
	return count;
}

/* NAME#ORDINAL, with as many zeroes as it takes if a neighbour has made that its name. */
static void put_selector(struct lb_buffer *out, const struct lb_roster *roster,
			 const struct lb_lifetime *lifetime)
{
	lb_id name = lb_get_container(roster->catalog, lifetime->container)->name;
	LB_CLEANUP(lb_buffer_release) struct lb_buffer selector = {0};
	int digits = 0;

	do {
		lb_buffer_clear(&selector);
		lb_buffer_printf(&selector, "%s#%0*u", lb_get_string(roster->catalog, name),
				 ++digits, lifetime->ordinal);
	} while (digits < LONGEST_NUMBER && count_matches(roster, lb_buffer_text(&selector)) > 1);
	lb_put_shell_word(out, lb_buffer_text(&selector));
}

static void put_choice(struct lb_buffer *out, struct lb_input *input,
		       const struct lb_lifetime *lifetime)
{
	const struct lb_roster *roster = lb_input_roster(input);
	const struct lb_container *container =
		lb_get_container(roster->catalog, lifetime->container);

	lb_buffer_printf(out, "%s--container ", out->size ? ", " : "");
	put_selector(out, roster, lifetime);
	lb_buffer_printf(out, " (cgroup %s", lb_get_string(roster->catalog, container->cgroup));
	if (container->owner)
		lb_buffer_printf(out, ", nested in %s", lb_roster_name(roster, container->owner));
	lb_buffer_printf(out, ", from %s)",
			 lb_format_time(lb_input_meta(input), lifetime->seen.since, 1).text);
}

/* The outermost come first, so that a tenant cannot crowd them out with children. */
static struct lb_error *with_choices(struct lb_error *error, struct lb_input *input,
				     const lifetime_list *choices)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer list = {0};
	size_t listed = 0;

	for (int nested = 0; nested <= 1; nested++) {
		lb_vector_for_each(choice, choices) {
			lb_id owner =
				lb_get_container(lb_input_catalog(input), (*choice)->container)
					->owner;

			if (!!owner == nested && listed++ < MOST_CHOICES)
				put_choice(&list, input, *choice);
		}
	}
	if (!listed)
		return lb_error_hint(error, "it holds no containers");
	return lb_error_hint(error, "choose from %s%s", lb_buffer_text(&list),
			     listed > MOST_CHOICES ? "; lookback info lists the rest" : "");
}

/* The one that holds all the others, if there is one. */
static const struct lb_lifetime *common_root(const struct lb_catalog *catalog,
					     const lifetime_list *matches)
{
	const struct lb_lifetime *root = matches->items[0];

	lb_vector_for_each(match, matches)
		if (lb_container_holds(catalog, (*match)->container, root->container))
			root = *match;
	lb_vector_for_each(match, matches)
		if (!lb_container_holds(catalog, root->container, (*match)->container))
			return NULL;
	return root;
}

static struct lb_error *check_pattern(struct lb_input *input, const char *pattern)
{
	const struct lb_roster *roster = lb_input_roster(input);
	LB_CLEANUP(lb_vector_release) lifetime_list matches = {0};
	bool any = count_matches(roster, pattern);

	lb_vector_for_each(lifetime, &roster->lifetimes)
		if ((!any || lb_match_container(roster->catalog, lifetime, pattern)) &&
		    !lb_vector_push(&matches, lifetime))
			return lb_error_no_memory();
	if (!any || !matches.count)
		return with_choices(lb_error_new("there is no container '%s' in %s", pattern,
						 lb_input_name(input)),
				    input, &matches);

	const struct lb_lifetime *root = common_root(roster->catalog, &matches);

	if (!root)
		return with_choices(
			lb_error_new("'%s' fits containers that may be different tenants'",
				     pattern),
			input, &matches);

	lb_id owner = lb_get_container(roster->catalog, root->container)->owner;

	if (owner)
		lb_note(lb_input_notes(input),
			"%s is nested in %s, which owns it and chose its name",
			lb_roster_name(roster, root->container), lb_roster_name(roster, owner));
	return NULL;
}

struct lb_error *lb_tenant_choose(struct lb_input *input, struct lb_map *members)
{
	const struct lb_filter *filter = lb_input_filter(input);

	lb_vector_for_each(pattern, &filter->containers)
		LB_TRY(check_pattern(input, *pattern));
	LB_TRY(lb_filter_choose_containers(filter, lb_input_roster(input), members));
	lb_map_remove(members, 0); /* the host is nobody's */
	return NULL;
}
