#include "recorder/push/settings.h"

#include <ctype.h>
#include <strings.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "control/message.h"
#include "ship/environment.h"
#include "ship/upload/address.h"

#define PROFILES_PATH "/v1development/profiles"
#define FROM_ENVIRONMENT "env"
#define URL_FORM "give the receiver's OTLP/HTTP address, such as http://collector:4318"
#define DEFAULT_TIMEOUT_MS 10000
#define MAX_LIST_SIZE (16 * LB_KIB)
#define SHORTEST_INTERVAL LB_SECOND
#define LONGEST_INTERVAL (5 * LB_MINUTE)

struct variable {
	char name[64];
	struct lb_variable value;
};

static struct variable look_up(const char *prefix, const char *name)
{
	struct variable variable;

	snprintf(variable.name, sizeof(variable.name), "OTEL_%s%s", prefix, name);
	variable.value = lb_get_variable(variable.name);
	return variable;
}

static struct variable exporter_variable(const char *name)
{
	struct variable own = look_up("EXPORTER_OTLP_PROFILES_", name);

	return own.value.length ? own : look_up("EXPORTER_OTLP_", name);
}

static char *copy_of(struct variable variable)
{
	return strndup(variable.value.text, variable.value.length);
}

static bool means(struct variable variable, const char *word)
{
	return variable.value.length == strlen(word) &&
	       strncasecmp(variable.value.text, word, variable.value.length) == 0;
}

/* It takes over `value`, which is NULL after a lack of memory. */
static struct lb_error *set(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) < 0 ? lb_error_no_memory() : NULL;
}

static struct lb_error *check_url(const char *url)
{
	LB_TRY(lb_check_url(url, URL_FORM, "secrets go in OTEL_EXPORTER_OTLP_HEADERS"));
	for (const char *at = url; *at; at++)
		if ((uint8_t)*at <= ' ' || (uint8_t)*at > '~')
			return lb_error_usage(
				"the URL has a character that must be written as %%XX");
	return NULL;
}

struct lb_error *lb_option_push_url(const char *text, void *field)
{
	*(const char **)field = NULL;
	if (lb_means_off(text))
		return NULL;
	if (strcasecmp(text, FROM_ENVIRONMENT) != 0)
		LB_TRY(check_url(text));
	return lb_option_text(text, field);
}

struct lb_error *lb_option_push_interval(const char *text, void *field)
{
	const uint64_t *interval = field;

	LB_TRY(lb_option_duration(text, field));
	if (*interval >= SHORTEST_INTERVAL && *interval <= LONGEST_INTERVAL)
		return NULL;
	return lb_error_usage("the interval must be from %s to %s",
			      lb_format_duration(SHORTEST_INTERVAL).text,
			      lb_format_duration(LONGEST_INTERVAL).text);
}

static struct lb_error *set_url(json_t *receiver, const char *option)
{
	bool is_given = strcasecmp(option, FROM_ENVIRONMENT) != 0;
	struct variable endpoint = exporter_variable("ENDPOINT");

	if (!is_given && !endpoint.value.length)
		return lb_error_hint(lb_error_usage("%s is not set", endpoint.name),
				     "there is no default endpoint; set it, or give --push a URL");

	LB_AUTOFREE char *url = is_given ? strdup(option) : copy_of(endpoint);

	if (!url)
		return lb_error_no_memory();
	LB_TRY(lb_error_prefix(check_url(url), "%s", endpoint.name));
	if (!is_given && strstr(endpoint.name, "PROFILES"))
		return set(receiver, "url", json_string(url));
	while (lb_ends_with(url, "/"))
		url[strlen(url) - 1] = '\0';
	return set(
		receiver, "url",
		json_sprintf("%s%s", url, lb_ends_with(url, PROFILES_PATH) ? "" : PROFILES_PATH));
}

/* False if that gives a NUL. A % that begins no escape stands for itself. */
static bool decode_percents(char *text)
{
	char *to = text;

	for (; *text; text++, to++) {
		*to = *text;
		if (*text != '%' || !isxdigit((uint8_t)text[1]) || !isxdigit((uint8_t)text[2]))
			continue;
		*to = strtoul((char[]){text[1], text[2], '\0'}, NULL, 16);
		text += 2;
		if (!*to)
			return false;
	}
	*to = '\0';
	return true;
}

typedef struct lb_error *pair_adder(json_t *pairs, const char *key, const char *value);

static struct lb_error *parse_pair(char *item, pair_adder *add, json_t *pairs)
{
	char *key = lb_trim(strsep(&item, "="), LB_BLANKS);
	char *value = item ? lb_trim(item, LB_BLANKS) : NULL;

	if (!value || !*key || !decode_percents(key) || !decode_percents(value))
		return lb_error_usage("it is not KEY=VALUE");
	return add(pairs, key, value);
}

/* KEY=VALUE,... Its errors quote no part of that, which may be a secret. */
static struct lb_error *parse_list(struct variable variable, pair_adder *add, json_t *pairs)
{
	if (variable.value.length > MAX_LIST_SIZE)
		return lb_error_usage("%s is longer than %s", variable.name,
				      lb_format_size(MAX_LIST_SIZE).text);

	LB_AUTOFREE char *list = copy_of(variable);
	char *rest = list, *item;

	for (unsigned place = 1; (item = strsep(&rest, ",")); place++)
		if (item[strspn(item, LB_BLANKS)])
			LB_TRY(lb_error_prefix(parse_pair(item, add, pairs), "item %u of %s", place,
					       variable.name));
	return list ? NULL : lb_error_no_memory();
}

static struct lb_error *add_header(json_t *headers, const char *name, const char *value)
{
	static const char *const ours[] = {"Content-Type", "Content-Length", "Content-Encoding",
					   "Transfer-Encoding", "Accept-Encoding"};

	for (const char *at = name; *at; at++)
		if (!isalnum((uint8_t)*at) && !strchr("!#$%&'*+-.^_`|~", *at))
			return lb_error_usage("its key is not the name of a header");
	for (const char *at = value; *at; at++)
		if (((uint8_t)*at < ' ' && *at != '\t') || (uint8_t)*at > '~')
			return lb_error_usage("its value has a character that no header may have");
	for (size_t i = 0; i < LB_COUNT(ours); i++)
		if (strcasecmp(name, ours[i]) == 0)
			return lb_error_usage("%s is for lookback to set", ours[i]);
	return set(headers, name, json_string(value));
}

static struct lb_error *set_headers(json_t *receiver)
{
	json_t *headers = json_object();
	struct lb_error *error =
		set(receiver, "headers", headers)
			?: parse_list(exporter_variable("HEADERS"), add_header, headers);

	lb_wipe_variable("OTEL_EXPORTER_OTLP_PROFILES_HEADERS");
	lb_wipe_variable("OTEL_EXPORTER_OTLP_HEADERS");
	return error;
}

static struct lb_error *add_attribute(json_t *attributes, const char *key, const char *value)
{
	json_auto_t *printable = lb_message_text(key);

	return printable ? set(attributes, json_string_value(printable), lb_message_text(value))
			 : lb_error_no_memory();
}

static struct lb_error *set_attributes(json_t *receiver, lb_log_function *say)
{
	struct variable service = look_up("", "SERVICE_NAME");
	json_t *attributes = json_object();

	LB_TRY(set(receiver, "attributes", attributes));

	LB_OWNED(lb_error)
	error = parse_list(look_up("", "RESOURCE_ATTRIBUTES"), add_attribute, attributes);

	if (error && !error->usage)
		return LB_STEAL(error);
	if (error) {
		say("%s; the whole variable is ignored", error->message);
		json_object_clear(attributes);
	}
	if (!service.value.length)
		return NULL;

	LB_AUTOFREE char *name = copy_of(service);

	return name ? add_attribute(attributes, "service.name", name) : lb_error_no_memory();
}

static struct lb_error *check_protocol(lb_log_function *say)
{
	struct variable protocol = exporter_variable("PROTOCOL");

	if (means(protocol, "grpc") || means(protocol, "http/json"))
		return lb_error_hint(
			lb_error_usage("%s asks for a protocol that lookback lacks", protocol.name),
			"set OTEL_EXPORTER_OTLP_PROFILES_PROTOCOL=http/protobuf, and push to the "
			"receiver's HTTP port");
	if (protocol.value.length && !means(protocol, "http/protobuf"))
		say("%s names no protocol, and is ignored", protocol.name);
	return NULL;
}

static struct lb_error *set_compression(json_t *receiver, lb_log_function *say)
{
	struct variable compression = exporter_variable("COMPRESSION");

	if (compression.value.length && !means(compression, "gzip") && !means(compression, "none"))
		say("%s is neither gzip nor none, and is ignored", compression.name);
	return set(receiver, "gzip", json_boolean(means(compression, "gzip")));
}

static struct lb_error *set_timeout(json_t *receiver, lb_log_function *say)
{
	struct variable timeout = exporter_variable("TIMEOUT");
	char *end = NULL;
	long long milliseconds = timeout.value.length ? strtoll(timeout.value.text, &end, 10) : -1;

	if (end && (end != timeout.value.text + timeout.value.length || milliseconds < 0)) {
		say("%s is not a number of milliseconds, and is ignored", timeout.name);
		milliseconds = -1;
	}
	return set(receiver, "timeout_ms",
		   json_integer(milliseconds < 0 ? DEFAULT_TIMEOUT_MS
						 : LB_MIN(milliseconds, INT32_MAX)));
}

static struct lb_error *set_file(json_t *files, const char *key, const char *name)
{
	struct variable variable = exporter_variable(name);

	if (!variable.value.length)
		return NULL;

	LB_AUTOFREE char *path = copy_of(variable);

	if (!path)
		return lb_error_no_memory();
	if (access(path, R_OK) == 0)
		return set(files, key, json_string(path));
	/* Somebody has put the key itself there. */
	if (strstr(path, "-----BEGIN"))
		return lb_error_usage("%s must be the path of a file", variable.name);
	return lb_error_os(errno, "cannot read %s, %s", variable.name, path);
}

static struct lb_error *set_files(json_t *receiver)
{
	json_t *files = json_object();

	LB_TRY(set(receiver, "files", files));
	LB_TRY(set_file(files, "authorities", "CERTIFICATE"));
	LB_TRY(set_file(files, "certificate", "CLIENT_CERTIFICATE"));
	LB_TRY(set_file(files, "key", "CLIENT_KEY"));
	if (json_object_get(files, "key") && !json_object_get(files, "certificate"))
		return lb_error_usage(
			"the client's key needs OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE");
	return NULL;
}

struct lb_error *lb_describe_receiver(const char *url, lb_log_function *say, json_t **receiver)
{
	*receiver = json_object();
	LB_TRY(set_headers(*receiver));
	LB_TRY(set_url(*receiver, url));
	LB_TRY(check_protocol(say));
	LB_TRY(set_compression(*receiver, say));
	LB_TRY(set_timeout(*receiver, say));
	LB_TRY(set_files(*receiver));
	return set_attributes(*receiver, say);
}
