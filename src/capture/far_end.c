#include "capture/far_end.h"

#include <arpa/inet.h>
#include <stdio.h>

#include "model/tenant.h"

#define MAPPED_PREFIX 12

static lb_id address_of(struct lb_catalog *catalog, const struct lb_far_end *far)
{
	char host[INET6_ADDRSTRLEN], text[sizeof(host) + sizeof("[]:65535")];
	char port[sizeof("65535")] = "*"; /* a client's may have been left out */
	struct in6_addr address;

	memcpy(&address, far->address, sizeof(address));

	bool is_mapped = far->family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&address);
	int family = is_mapped ? AF_INET : far->family;

	if ((!far->port && far->role != LB_SOCKET_ACCEPTED) ||
	    !inet_ntop(family, far->address + (is_mapped ? MAPPED_PREFIX : 0), host, sizeof(host)))
		return 0;
	if (far->port)
		snprintf(port, sizeof(port), "%u", far->port);
	snprintf(text, sizeof(text), family == AF_INET ? "%s:%s" : "[%s]:%s", host, port);
	return lb_add_string(catalog, text);
}

void lb_far_end_put(struct lb_resolver *resolver, const struct lb_far_end *far,
		    struct lb_event *event)
{
	struct lb_catalog *catalog = lb_resolver_catalog(resolver);

	event->at[LB_COL_TARGET] = address_of(catalog, far);
	event->at[LB_COL_PEER] = far->owner.is_outside
					 ? lb_add_outside(catalog)
					 : lb_resolve_container(resolver, far->owner.cgroup,
								far->owner.cgroup_namespace);
}
