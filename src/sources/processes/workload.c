#include "sources/processes/workload.h"

#include "model/tenant.h"

/* Kubernetes generates the ends of names from these, so that they spell no words. */
#define GENERATED "bcdfghjklmnpqrstvwxz2456789"

static size_t without_generated_part(const char *name, size_t length, size_t least, size_t most)
{
	const char *dash = memrchr(name, '-', length);
	size_t part = dash ? name + length - dash - 1 : 0;

	return part >= least && part <= most && strspn(dash + 1, GENERATED) == part
		       ? length - part - 1
		       : length;
}

/* A Deployment's pod is NAME-TEMPLATE-RANDOM, and a DaemonSet's is NAME-RANDOM. */
static size_t length_of_controller(const char *pod)
{
	size_t length = strlen(pod), stem = without_generated_part(pod, length, 5, 5);

	return stem == length ? length : without_generated_part(pod, stem, 6, 10);
}

static uint64_t hash_of(const struct lb_catalog *catalog, lb_id string)
{
	const char *text = lb_get_string(catalog, string);

	return lb_hash_bytes(text, strlen(text));
}

uint64_t lb_workload_of(const struct lb_catalog *catalog, lb_id container)
{
	const struct lb_container *row = lb_get_container(catalog, container);
	const char *pod = lb_get_string(catalog, row->pod);
	uint64_t parts[] = {
		hash_of(catalog, row->name),
		hash_of(catalog, row->runtime),
		hash_of(catalog, row->pod_namespace),
		lb_hash_bytes(pod, length_of_controller(pod)),
		/* A tenant names what it nests, and a bare namespace has only a cgroup's last name.
		 */
		row->owner ? lb_container_tenant(catalog, container) : 0,
		row->runtime ? 0 : hash_of(catalog, row->cgroup),
	};

	return lb_hash_bytes(parts, sizeof(parts));
}
