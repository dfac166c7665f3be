/* The socket on which /metrics is served. */
#pragma once

#include <netinet/in.h>

#include "base/option.h"

/* All zeroes is none. */
union lb_listen_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* "[ADDRESS:]PORT" or "off". Without an address it is 127.0.0.1. No name is looked up. */
lb_option_parser lb_option_listen_address;

struct lb_address_text {
	char text[INET6_ADDRSTRLEN + sizeof("[]:65535")];
};

struct lb_address_text lb_format_address(const union lb_listen_address *address);
/* A port of 0 is replaced by the one that the kernel chose. Close *fd even after a failure. */
struct lb_error *lb_listen(union lb_listen_address *address, int *fd);
