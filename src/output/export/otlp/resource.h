/* What OTLP says of a container, or of a host's own tasks, in the semantic conventions' words. */
#pragma once

#include "base/collections/buffer.h"
#include "model/catalog.h"

struct lb_otlp_attribute {
	const char *key;
	const char *value;
};

/* Strings of the catalog. It has no padding, and equal ones are one resource. */
struct lb_otlp_resource {
	lb_id host, arch;
	lb_id name, owner_name, runtime_id, runtime, image, pod, pod_namespace, cgroup;
};

/* `container` is 0 for the tasks outside any. */
struct lb_otlp_resource lb_otlp_resource_of(const struct lb_catalog *catalog, lb_id host,
					    lb_id arch, lb_id container);
/* Appends a Resource's fields. Those of `overrides`, which is NULL or ends with a NULL key, win. */
void lb_otlp_put_resource(struct lb_buffer *to, const struct lb_catalog *catalog,
			  const struct lb_otlp_resource *resource,
			  const struct lb_otlp_attribute *overrides);
