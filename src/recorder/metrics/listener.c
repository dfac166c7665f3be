#include "recorder/metrics/listener.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <strings.h>

#include "base/clock.h"
#include "base/units.h"

#define BACKLOG 128
/* The companion of a recorder that was just killed holds the port for a moment more. */
#define BIND_TIMEOUT LB_SECOND

static bool parse_host(char *host, uint16_t port, union lb_listen_address *address)
{
	size_t length = strlen(host);

	if (*host == '[' && host[length - 1] == ']') {
		host[length - 1] = '\0';
		host++;
	}
	address->v4 = (struct sockaddr_in){AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
	if (!length || strcasecmp(host, "localhost") == 0 ||
	    inet_pton(AF_INET, host, &address->v4.sin_addr) == 1)
		return true;
	address->v6 = (struct sockaddr_in6){AF_INET6, htons(port)};
	return inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
}

struct lb_error *lb_option_listen_address(const char *text, void *field)
{
	union lb_listen_address *address = memset(field, 0, sizeof(*address));
	const char *colon = strrchr(text, ':');
	LB_AUTOFREE char *host = strndup(text, colon ? colon - text : 0);
	uint64_t port;

	if (!host)
		return lb_error_no_memory();
	if (lb_means_off(text))
		return NULL;

	LB_OWNED(lb_error)
	bad_port = lb_parse_count(colon ? colon + 1 : text, 0, UINT16_MAX, &port);

	if (!bad_port && parse_host(host, port, address))
		return NULL;
	return lb_error_hint(
		lb_error_usage("'%s' is not PORT or IP-ADDRESS:PORT", text),
		"9464 is on loopback only; 0.0.0.0:9464 or [::]:9464 is on every address");
}

struct lb_address_text lb_format_address(const union lb_listen_address *address)
{
	bool v6 = address->any.sa_family == AF_INET6;
	char host[INET6_ADDRSTRLEN] = "";
	struct lb_address_text result;

	inet_ntop(address->any.sa_family,
		  v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
		  sizeof(host));
	snprintf(result.text, sizeof(result.text), v6 ? "[%s]:%hu" : "%s:%hu", host,
		 ntohs(v6 ? address->v6.sin6_port : address->v4.sin_port));
	return result;
}

static bool bind_with_retries(int fd, const union lb_listen_address *address)
{
	uint64_t deadline = lb_now() + BIND_TIMEOUT;

	while (bind(fd, &address->any, sizeof(*address)) < 0) {
		if (errno != EADDRINUSE || lb_now() > deadline)
			return false;
		usleep(20000);
	}
	return true;
}

struct lb_error *lb_listen(union lb_listen_address *address, int *fd)
{
	struct lb_address_text name = lb_format_address(address);
	socklen_t size = sizeof(*address);

	*fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (*fd < 0 || setsockopt(*fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) < 0 ||
	    !bind_with_retries(*fd, address) || listen(*fd, BACKLOG) < 0 ||
	    getsockname(*fd, &address->any, &size) < 0)
		return lb_error_os(errno, "cannot listen on %s", name.text);
	return NULL;
}
