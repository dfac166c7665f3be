#include "ship/upload/identity.h"

#include <ctype.h>

#include "ship/environment.h"
#include "ship/upload/address.h"
#include "ship/upload/credentials.h"

#define ECS_AGENT "http://169.254.170.2"
#define MAX_SESSION_NAME 64

#define ROLE "AWS_ROLE_ARN"
#define WEB_TOKEN_FILE "AWS_WEB_IDENTITY_TOKEN_FILE"
#define RELATIVE_URI "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"
#define FULL_URI "AWS_CONTAINER_CREDENTIALS_FULL_URI"
#define CONTAINER_TOKEN "AWS_CONTAINER_AUTHORIZATION_TOKEN"

typedef char setting[LB_MAX_IDENTITY_SETTING + 1];

static bool is_set(const char *name)
{
	return lb_get_variable(name).length;
}

static struct lb_error *get(const char *name, setting value)
{
	struct lb_variable variable = lb_get_variable(name);

	if (variable.length >= sizeof(setting))
		return lb_error_usage("%s is longer than %d bytes", name, LB_MAX_IDENTITY_SETTING);
	lb_copy_text(value, variable.length + 1, variable.text);
	return NULL;
}

static struct lb_error *get_url(const char *name, setting url)
{
	LB_TRY(get(name, url));
	if (lb_may_carry_keys(url))
		return NULL;
	return lb_error_hint(lb_error_usage("%s is not a URL that keys may safely come from", name),
			     "it needs https:// and no password; http:// will do only for loopback "
			     "and the agents of ECS and EKS");
}

static struct lb_error *find_sts(setting url, const char *bucket_region)
{
	const char *endpoint =
		is_set("AWS_ENDPOINT_URL_STS") ? "AWS_ENDPOINT_URL_STS" : "AWS_ENDPOINT_URL";
	const char *variable = is_set("AWS_REGION") ? "AWS_REGION" : "AWS_DEFAULT_REGION";
	const char *region = bucket_region;
	setting named;

	if (is_set(endpoint))
		return get_url(endpoint, url);
	LB_TRY(get(variable, named));
	if (*named) {
		LB_TRY(lb_error_prefix(lb_check_region(named), "%s", variable));
		region = named;
	}
	snprintf(url, sizeof(setting), "https://sts.%.64s.amazonaws.com%s/", region,
		 lb_starts_with(region, "cn-") ? ".cn" : "");
	return NULL;
}

/* So that the storage's audit log tells hosts apart. */
static void name_session(setting session, const char *host)
{
	snprintf(session, MAX_SESSION_NAME + 1, "lookback-%s", host);
	for (char *at = session; *at; at++)
		if (!isalnum((uint8_t)*at) && !strchr("_+=,.@-", *at))
			*at = '-';
}

static struct lb_error *take_web_identity(struct lb_identity *identity, const char *region,
					  const char *host)
{
	LB_TRY(get(WEB_TOKEN_FILE, identity->token_path));
	LB_TRY(get(ROLE, identity->role));
	LB_TRY(get("AWS_ROLE_SESSION_NAME", identity->session));
	if (!*identity->role)
		return lb_error_usage(WEB_TOKEN_FILE " is set, but " ROLE " is missing");
	if (!*identity->session)
		name_session(identity->session, host);
	return find_sts(identity->url, region);
}

/* A container endpoint's goes into a header, and may be of the form "Bearer ...". */
static struct lb_error *set_token(struct lb_identity *identity, char *text, const char *origin)
{
	const char *token = lb_trim(text, LB_BLANKS);

	if (!*token)
		return lb_error_usage("the token in %s is empty", origin);
	if (strlen(token) > LB_MAX_IDENTITY_TOKEN)
		return lb_error_usage("the token in %s is longer than %d bytes", origin,
				      LB_MAX_IDENTITY_TOKEN);
	for (const char *at = token; *at; at++)
		if (*at < ' ' || *at > '~')
			return lb_error_usage("the token in %s has a line break, or a character "
					      "that no token has",
					      origin);
	lb_copy_text(identity->token, sizeof(identity->token), token);
	return NULL;
}

static struct lb_error *take_container_token(struct lb_identity *identity)
{
	struct lb_variable variable = lb_get_variable(CONTAINER_TOKEN);
	char token[LB_MAX_IDENTITY_TOKEN + 2];

	LB_TRY(get(CONTAINER_TOKEN "_FILE", identity->token_path));
	if (!variable.length || *identity->token_path)
		return NULL;
	lb_copy_text(token, LB_MIN(variable.length + 1, sizeof(token)), variable.text);

	struct lb_error *error = set_token(identity, token, CONTAINER_TOKEN);

	explicit_bzero(token, sizeof(token));
	return error;
}

static struct lb_error *take_container_endpoint(struct lb_identity *identity)
{
	setting path;

	LB_TRY(take_container_token(identity));
	if (!is_set(RELATIVE_URI))
		return get_url(FULL_URI, identity->url);
	LB_TRY(get(RELATIVE_URI, path));
	/* Anything else would go on with the agent's address, and so make it another's. */
	if (*path != '/')
		return lb_error_usage(RELATIVE_URI " does not begin with a slash");
	if (snprintf(identity->url, sizeof(setting), ECS_AGENT "%s", path) >= (int)sizeof(setting))
		return lb_error_usage(RELATIVE_URI " is too long");
	return NULL;
}

struct lb_error *lb_identity_take_from_environment(struct lb_identity *identity, const char *region,
						   const char *host)
{
	if (is_set(WEB_TOKEN_FILE))
		return take_web_identity(identity, region, host);
	return is_set(RELATIVE_URI) || is_set(FULL_URI) ? take_container_endpoint(identity) : NULL;
}

void lb_identity_wipe_environment(void)
{
	lb_wipe_variable(CONTAINER_TOKEN);
}

struct lb_error *lb_identity_read_token(struct lb_identity *identity)
{
	LB_CLEANUP(lb_secret_release) struct lb_buffer contents = {0};
	char *text;

	LB_TRY(lb_secret_read(identity->token_path, "token", &contents, &text));
	return set_token(identity, text, identity->token_path);
}
