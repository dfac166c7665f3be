/*
 * Recognises containers by the names of their cgroups.
 *
 * A cgroup's path is all that a sample has, and each runtime spells it in several ways, by cgroup
 * driver and version. One table holds them all, and each component of a path is tried, so that
 * nested containers are found too. Pods and monitors have names much like those of containers, so a
 * row may also look at the two components above, and ids are checked digit by digit.
 */
#include "host/runtimes/runtimes.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "base/text.h"

#define ID_DIGITS 64
#define SHORT_ID_DIGITS 12

enum id_form {
	HEX_ID,	     /* 64 hex digits */
	PLAIN_NAME,  /* anything */
	UNIT_NAME,   /* with systemd's \xNN escapes */
	WITH_PARENT, /* anything; the id is the parent's name and the whole of this one */
	DOMAIN_NAME, /* libvirt's DRIVER-NUMBER-NAME, escaped or not */
	PARENT_UNIT, /* nothing; the id is the name of the unit that the parent is */
};

/* A cgroup is called PREFIX ID SUFFIX. `parent` and `grandparent` are globs; NULL matches all. */
struct pattern {
	const char *runtime; /* NULL for what only looks like a container */
	const char *prefix;
	enum id_form form;
	const char *suffix;
	const char *parent;
	const char *grandparent;
};

/* The first row that fits wins. "crio-conmon-ID" fits none, as "conmon-ID" is no id. */
static const struct pattern patterns[] = {
	{NULL, "", HEX_ID, "", "libpod_parent"}, /* a pod of podman's */
	{"docker", "", HEX_ID, "", "docker"},
	{"docker", "", HEX_ID, "", NULL, "ecs"}, /* under a task of Amazon ECS */
	{"docker", "docker-", HEX_ID, ".scope"},
	{"docker", "docker:", HEX_ID, ""},
	{"containerd", "", HEX_ID, ""},
	{"containerd", "cri-containerd-", HEX_ID, ".scope"},
	{"containerd", "cri-containerd:", HEX_ID, ""},
	{"containerd", "nerdctl-", HEX_ID, ".scope"},
	{"cri-o", "crio-", HEX_ID, ""},
	{"cri-o", "crio-", HEX_ID, ".scope"},
	{"podman", "libpod-", HEX_ID, ""},
	{"podman", "libpod-", HEX_ID, ".scope"},
	{"podman", "libpod-payload-", HEX_ID, ""},
	{"lxc", "lxc.payload.", PLAIN_NAME, ""},
	{"lxc", "", PLAIN_NAME, "", "lxc.payload"},
	{"lxc", "", PLAIN_NAME, "", "lxc", ""}, /* Proxmox */
	{"libvirt", "machine-", DOMAIN_NAME, ".scope"},
	{"libvirt", "", DOMAIN_NAME, ".libvirt-qemu"},
	{"libvirt", "", DOMAIN_NAME, ".libvirt-lxc"},
	{"systemd-nspawn", "machine-", UNIT_NAME, ".scope"},
	{"systemd-nspawn", "systemd-nspawn@", UNIT_NAME, ".service"},
	/* Unless machined makes the unit, its name says nothing of what it holds. */
	{"systemd-nspawn", "payload", PARENT_UNIT, "", "?*.scope"},
	{"systemd-nspawn", "payload", PARENT_UNIT, "", "?*.service"},
	{"nomad", "", PLAIN_NAME, ".scope", "share.slice", "nomad.slice"},
	{"nomad", "", PLAIN_NAME, ".scope", "reserve.slice", "nomad.slice"},
	{"slurm", "step_", WITH_PARENT, "", NULL, "*slurmstepd.scope"},
	{"slurm", "step_", WITH_PARENT, "", "job_*", "uid_*"},
};

/* One component of a path, and the two before it. */
struct component {
	char name[NAME_MAX + 1];
	char parent[NAME_MAX + 1];
	char grandparent[NAME_MAX + 1];
	bool is_container, parent_is_container;
};

static void descend(struct component *component, const char *name, size_t length)
{
	memcpy(component->grandparent, component->parent, sizeof(component->parent));
	memcpy(component->parent, component->name, sizeof(component->name));
	component->parent_is_container = component->is_container;
	/* cgroupfs allows longer names than this, but no runtime makes them. */
	lb_copy_text(component->name, length <= NAME_MAX ? length + 1 : 1, name);
}

static void undo_unit_escapes(char *text)
{
	const char *from = text;

	while (*from) {
		bool escaped = lb_starts_with(from, "\\x") && isxdigit((uint8_t)from[2]) &&
			       isxdigit((uint8_t)from[3]);
		long byte = escaped ? strtol((char[]){from[2], from[3], '\0'}, NULL, 16) : 0;

		*text++ = byte ? byte : *from;
		from += byte ? 4 : 1;
	}
	*text = '\0';
}

/* The number is new at each start. NULL if `machine` is none of libvirt's. */
static const char *domain_name(const char *machine)
{
	int start = 0;

	if (lb_starts_with(machine, "qemu-") || lb_starts_with(machine, "lxc-") ||
	    lb_starts_with(machine, "ch-"))
		sscanf(machine, "%*[a-z]-%*[0-9]-%n", &start);
	if (!start)
		return NULL;
	/* libvirt leaves out all but ASCII letters and digits, so nothing may remain. */
	return machine[start] ? machine + start : machine;
}

static bool fits_glob(const char *glob, const char *name)
{
	return !glob || fnmatch(glob, name, 0) == 0;
}

static bool fits(const struct pattern *pattern, const struct component *component,
		 struct lb_runtime_match *match)
{
	/* A runtime without systemd keeps "SLICE:PREFIX:ID", which was meant for it, as it is. */
	const char *slice_end = strstr(component->name, ".slice:");
	const char *name = slice_end ? slice_end + strlen(".slice:") : component->name;
	size_t around = strlen(pattern->prefix) + strlen(pattern->suffix);

	if (!lb_starts_with(name, pattern->prefix) || strlen(name) < around ||
	    !lb_ends_with(name, pattern->suffix) ||
	    !fits_glob(pattern->parent, component->parent) ||
	    !fits_glob(pattern->grandparent, component->grandparent))
		return false;

	const char *id = name + strlen(pattern->prefix);
	size_t length = strlen(name) - around;

	if (pattern->form == PARENT_UNIT ? length || component->parent_is_container : !length)
		return false;
	if (pattern->form == HEX_ID &&
	    (length != ID_DIGITS || strspn(id, "0123456789abcdef") != ID_DIGITS))
		return false;
	if (pattern->form == PARENT_UNIT) {
		id = component->parent;
		length = strrchr(id, '.') - id;
	}
	match->runtime = pattern->runtime;
	lb_copy_text(match->id, length + 1, id);
	if (pattern->form == WITH_PARENT)
		snprintf(match->id, sizeof(match->id), "%.127s/%.127s", component->parent, name);
	if (pattern->form == UNIT_NAME || pattern->form == DOMAIN_NAME ||
	    pattern->form == PARENT_UNIT)
		undo_unit_escapes(match->id);

	const char *known_as = pattern->form == DOMAIN_NAME ? domain_name(match->id) : match->id;

	if (known_as)
		lb_copy_text(match->name,
			     pattern->form == HEX_ID ? SHORT_ID_DIGITS + 1 : sizeof(match->name),
			     known_as);
	return known_as;
}

static bool recognise(const struct component *component, struct lb_runtime_match *match)
{
	for (size_t i = 0; i < LB_COUNT(patterns); i++)
		if (fits(&patterns[i], component, match))
			return match->runtime;
	return false;
}

size_t lb_runtime_match(const char *cgroup_path, struct lb_runtime_match *matches, size_t capacity)
{
	struct component component = {0};
	size_t count = 0;

	for (const char *at = cgroup_path; capacity && *(at += strspn(at, "/"));) {
		size_t length = strcspn(at, "/");
		struct lb_runtime_match match;

		descend(&component, at, length);
		at += length;
		component.is_container = recognise(&component, &match);
		if (!component.is_container)
			continue;
		/* systemd in a container on version 1 repeats the container's own path below it. */
		if (count && strcmp(matches[count - 1].id, match.id) == 0)
			continue;
		match.root_length = at - cgroup_path;
		count += count < capacity;
		matches[count - 1] = match;
	}
	return count;
}
