#include "output/export/otlp/resource.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "output/export/otlp/dictionary.h"
#include "output/export/protobuf.h"
#include "read/container_list.h"

enum {
	RESOURCE_ATTRIBUTE = 1,

	PAIR_KEY = 1,
	PAIR_VALUE = 2,

	VALUE_ARRAY = 5,
	ARRAY_ITEM = 1,
};

struct writer {
	struct lb_buffer *to;
	const struct lb_otlp_attribute *overrides;
};

struct lb_otlp_resource lb_otlp_resource_of(const struct lb_catalog *catalog, lb_id host,
					    lb_id arch, lb_id container)
{
	const struct lb_container *row = lb_get_container(catalog, container);

	return (struct lb_otlp_resource){
		.host = host,
		.arch = arch,
		.name = row->name,
		.owner_name = lb_get_container(catalog, row->owner)->name,
		.runtime_id = row->runtime_id,
		.runtime = row->runtime,
		.image = row->image,
		.pod = row->pod,
		.pod_namespace = row->pod_namespace,
		.cgroup = row->cgroup,
	};
}

static bool is_wanted(const struct writer *writer, const char *key, const char *text)
{
	for (const struct lb_otlp_attribute *other = writer->overrides; other && other->key;
	     other++)
		if (strcmp(other->key, key) == 0)
			return false;
	return *text;
}

static void put(const struct writer *writer, const char *key, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer pair = {0};

	if (!is_wanted(writer, key, text))
		return;
	lb_proto_put_text(&pair, PAIR_KEY, key);
	lb_otlp_put_value(&pair, PAIR_VALUE, text);
	lb_proto_nest(writer->to, RESOURCE_ATTRIBUTE, &pair);
}

static void put_list_of_one(const struct writer *writer, const char *key, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer pair = {0}, value = {0}, array = {0};

	if (!is_wanted(writer, key, text))
		return;
	lb_otlp_put_value(&array, ARRAY_ITEM, text);
	lb_proto_nest(&value, VALUE_ARRAY, &array);
	lb_proto_put_text(&pair, PAIR_KEY, key);
	lb_proto_nest(&pair, PAIR_VALUE, &value);
	lb_proto_nest(writer->to, RESOURCE_ATTRIBUTE, &pair);
}

/* NAME[:TAG][@DIGEST], where NAME may begin with a registry and its port; or an image's id. */
static void put_image(const struct writer *writer, const char *image)
{
	if (lb_starts_with(image, "sha256:")) {
		put(writer, "container.image.id", image);
		return;
	}

	LB_AUTOFREE char *name = strndup(image, strcspn(image, "@"));

	if (!name) {
		writer->to->failed = true;
		return;
	}

	char *tag = strchrnul(lb_base_name(name), ':');

	if (*tag)
		*tag++ = '\0';
	put(writer, "container.image.name", name);
	put_list_of_one(writer, "container.image.tags", tag);
	put_list_of_one(writer, "container.image.repo_digests", strchr(image, '@') ? image : "");
}

/* A tenant names what it nests, and could otherwise add to a neighbour's service. */
static void put_service(const struct writer *writer, const char *owner, const char *name)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer service = {0};

	lb_buffer_printf(&service, "%s%s%s", owner, *owner ? "/" : "", name);
	put(writer, "service.name", service.size ? lb_buffer_text(&service) : LB_HOST_LABEL);
	writer->to->failed |= service.failed;
}

static const char *name_arch(const char *machine)
{
	if (strcmp(machine, "x86_64") == 0)
		return "amd64";
	return strcmp(machine, "aarch64") == 0 ? "arm64" : machine;
}

void lb_otlp_put_resource(struct lb_buffer *to, const struct lb_catalog *catalog,
			  const struct lb_otlp_resource *resource,
			  const struct lb_otlp_attribute *overrides)
{
	const struct writer writer = {to, overrides};

#define TEXT(member) lb_get_string(catalog, resource->member)
	put_service(&writer, TEXT(owner_name), TEXT(name));
	put(&writer, "host.name", TEXT(host));
	put(&writer, "host.arch", name_arch(TEXT(arch)));
	put(&writer, "os.type", "linux");
	put(&writer, "container.name", TEXT(name));
	put(&writer, "container.id", TEXT(runtime_id));
	put(&writer, "container.runtime.name", TEXT(runtime));
	put_image(&writer, TEXT(image));
	put(&writer, "k8s.namespace.name", TEXT(pod_namespace));
	put(&writer, "k8s.pod.name", TEXT(pod));
	put(&writer, "k8s.container.name", resource->pod ? TEXT(name) : "");
	put(&writer, "lookback.cgroup", TEXT(cgroup));
#undef TEXT
	for (; overrides && overrides->key; overrides++)
		put(&(struct writer){to}, overrides->key, overrides->value);
}
