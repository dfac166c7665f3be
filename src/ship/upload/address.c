#include "ship/upload/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <regex.h>
#include <strings.h>

#include "base/text.h"
#include "base/units.h"

#define MAX_URL 700 /* a key may have 1024 bytes */
#define MAX_REGION 64
#define URL_FORM "give https://ENDPOINT/BUCKET, or https://ENDPOINT/BUCKET/PREFIX"
#define DEFAULT_REGION "us-east-1"
/* Only providers whose names are known to hold a region: one's own server may have any name. */
#define REGIONAL_ENDPOINT                                                                          \
	"(^|\\.)s3(-fips|-accesspoint)*[.-](dualstack\\.)?([a-z]{2}(-[a-z]+)+(-[0-9]+)?)\\."       \
	"((vpce\\.)?amazonaws\\.com(\\.cn)?|backblazeb2\\.com|wasabisys\\.com|scw\\.cloud)\\.?$"
#define REGION_GROUP 4

/* NULL unless it is HTTP or HTTPS. */
static const char *after_scheme(const char *url)
{
	if (strncasecmp(url, "https://", 8) == 0)
		return url + 8;
	return strncasecmp(url, "http://", 7) == 0 ? url + 7 : NULL;
}

static bool is_made_of(const char *text, size_t length, const char *punctuation)
{
	for (size_t i = 0; i < length; i++)
		if (!isalnum((uint8_t)text[i]) && !(text[i] && strchr(punctuation, text[i])))
			return false;
	return length;
}

struct lb_error *lb_check_url(const char *text, const char *form, const char *place_of_secrets)
{
	const char *endpoint = after_scheme(text);

	if (!endpoint)
		return lb_error_hint(lb_error_usage("there is no default endpoint, so the URL must "
						    "begin with https:// or http://"),
				     "%s", form);
	if (strpbrk(endpoint, "@?#"))
		return lb_error_hint(
			lb_error_usage("the URL may have no password, query or fragment"), "%s",
			place_of_secrets);
	if (!is_made_of(endpoint, strcspn(endpoint, "/"), ".-_:[]"))
		return lb_error_hint(lb_error_usage("the URL's endpoint is not HOST or HOST:PORT"),
				     "%s", form);
	if (strlen(text) > MAX_URL)
		return lb_error_usage("the URL is longer than %d bytes", MAX_URL);
	return NULL;
}

struct lb_error *lb_option_upload_url(const char *text, void *field)
{
	*(const char **)field = NULL;
	if (lb_means_off(text))
		return NULL;
	return lb_check_url(text, URL_FORM, "keys go in --upload-credentials or in the environment")
		       ?: lb_option_text(text, field);
}

struct lb_error *lb_check_region(const char *text)
{
	if (strlen(text) > MAX_REGION || !is_made_of(text, strlen(text), "-_."))
		return lb_error_usage("'%s' is not a region, such as eu-west-1", text);
	return NULL;
}

struct lb_error *lb_option_upload_region(const char *text, void *field)
{
	return lb_check_region(text) ?: lb_option_text(text, field);
}

/* Not all that is link-local, which would let in the instance metadata service. */
static bool is_on_this_host(const char *host)
{
	static const struct in6_addr eks_agent = {.s6_addr = {0xfd, 0, 0x0e, 0xc2, [15] = 0x23}};
	struct in6_addr six;
	struct in_addr four;

	if (inet_pton(AF_INET6, host, &six) == 1)
		return IN6_IS_ADDR_LOOPBACK(&six) || memcmp(&six, &eks_agent, sizeof(six)) == 0;
	if (inet_pton(AF_INET, host, &four) == 1)
		return lb_starts_with(host, "127.") || strcmp(host, "169.254.170.2") == 0 ||
		       strcmp(host, "169.254.170.23") == 0;
	return strcasecmp(host, "localhost") == 0;
}

bool lb_may_carry_keys(const char *url)
{
	const char *endpoint = after_scheme(url);
	char host[INET6_ADDRSTRLEN + 1];

	if (!endpoint || !is_made_of(endpoint, strcspn(endpoint, "/?"), ".-_:[]"))
		return false;
	if (strncasecmp(url, "https:", 6) == 0)
		return true;

	bool has_brackets = *endpoint == '[';
	size_t length = strcspn(endpoint + has_brackets, has_brackets ? "]" : ":/?");

	lb_copy_text(host, LB_MIN(length + 1, sizeof(host)), endpoint + has_brackets);
	return is_on_this_host(host);
}

char *lb_endpoint_region(const char *url)
{
	const char *endpoint = after_scheme(url);
	LB_AUTOFREE char *host = strndup(endpoint, strcspn(endpoint, ":/"));
	regmatch_t groups[REGION_GROUP + 1], *region = &groups[REGION_GROUP];
	regex_t pattern;

	if (!host || regcomp(&pattern, REGIONAL_ENDPOINT, REG_EXTENDED) != 0)
		return NULL;
	for (char *at = host; *at; at++)
		*at = tolower((uint8_t)*at);

	bool found = regexec(&pattern, host, LB_COUNT(groups), groups, 0) == 0;

	regfree(&pattern);
	return found ? strndup(host + region->rm_so, region->rm_eo - region->rm_so)
		     : strdup(DEFAULT_REGION);
}

static void put_encoded(struct lb_buffer *out, char byte)
{
	lb_buffer_printf(out, is_made_of(&byte, 1, "-._~") ? "%c" : "%%%02X", (uint8_t)byte);
}

void lb_put_url_path(struct lb_buffer *out, const char *path)
{
	for (const char *at = path; *at; at++) {
		if (*at == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
			put_encoded(out, strtoul((char[]){at[1], at[2], '\0'}, NULL, 16));
			at += 2;
		} else if (*at != '/') {
			put_encoded(out, *at);
		} else if (at[1] && at[1] != '/') {
			lb_buffer_put(out, "/", 1);
		}
	}
}

void lb_put_host_address(struct lb_buffer *out, const char *url, const char *host)
{
	const char *path = strchrnul(after_scheme(url), '/');

	lb_buffer_put(out, url, path - url);
	lb_put_url_path(out, path);
	lb_buffer_put(out, "/", 1);
	/* The kernel lets a host be called anything, even "" or "..". */
	if (!host[strspn(host, ".")])
		lb_buffer_put(out, "_", 1);
	for (const char *at = host; *at; at++)
		put_encoded(out, *at == '/' ? '_' : *at);
}
