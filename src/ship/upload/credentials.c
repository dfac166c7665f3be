#include "ship/upload/credentials.h"

#include <fcntl.h>
#include <strings.h>

#include "base/io/file.h"
#include "base/text.h"
#include "ship/environment.h"

#define MAX_FILE_SIZE LB_MIB
#define UTF8_MARK "\xef\xbb\xbf"

static const char *const names[LB_CREDENTIAL_COUNT] = {
	[LB_KEY_ID] = "AWS_ACCESS_KEY_ID",
	[LB_SECRET_KEY] = "AWS_SECRET_ACCESS_KEY",
	[LB_SESSION_TOKEN] = "AWS_SESSION_TOKEN",
};

static struct lb_error *set(struct lb_credentials *credentials, enum lb_credential which,
			    char *text)
{
	const char *value = lb_trim(text, LB_BLANKS "\"'");

	if (strlen(value) >= LB_MAX_CREDENTIAL)
		return lb_error_usage("%s is longer than %d bytes", names[which],
				      LB_MAX_CREDENTIAL - 1);
	if (!lb_may_be_credential(value))
		return lb_error_usage("%s has a space or a character that no key has",
				      names[which]);
	lb_copy_text(credentials->values[which], LB_MAX_CREDENTIAL, value);
	return NULL;
}

static struct lb_error *check_complete(const struct lb_credentials *credentials)
{
	for (enum lb_credential which = 0; which < LB_SESSION_TOKEN; which++)
		if (!*credentials->values[which])
			return lb_error_usage("%s is missing", names[which]);
	return NULL;
}

bool lb_environment_has_credentials(void)
{
	return lb_get_variable(names[LB_KEY_ID]).length ||
	       lb_get_variable(names[LB_SECRET_KEY]).length;
}

struct lb_error *lb_credentials_take_from_environment(struct lb_credentials *credentials)
{
	struct lb_error *error = NULL;

	lb_credentials_wipe(credentials);
	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++) {
		struct lb_variable variable = lb_get_variable(names[which]);
		char value[LB_MAX_CREDENTIAL + 1];

		lb_copy_text(value, LB_MIN(variable.length + 1, sizeof(value)), variable.text);
		error = error ?: set(credentials, which, value);
		explicit_bzero(value, sizeof(value));
		lb_wipe_variable(names[which]);
	}
	return lb_error_prefix(error ?: check_complete(credentials),
			       "credentials in the environment");
}

static void cut_comment(char *line)
{
	for (char *at = line; (at = strpbrk(at, "#;")); at++)
		if (at == line || strchr(LB_BLANKS, at[-1])) {
			*at = '\0';
			return;
		}
}

static struct lb_error *parse_setting(char *line, struct lb_credentials *credentials)
{
	char *value = line + (lb_starts_with(line, "export ") ? strlen("export ") : 0);
	const char *name = lb_trim(strsep(&value, "=:"), LB_BLANKS);

	for (enum lb_credential which = 0; value && which < LB_CREDENTIAL_COUNT; which++)
		if (strcasecmp(name, names[which]) == 0)
			return set(credentials, which, value);
	return NULL;
}

static struct lb_error *parse(char *text, struct lb_credentials *credentials)
{
	bool in_default = true;

	for (char *line; (line = strsep(&text, "\r\n"));) {
		cut_comment(line);
		line = lb_trim(line, LB_BLANKS);
		if (*line == '[')
			in_default = strcasecmp(lb_trim(line, LB_BLANKS "[]"), "default") == 0;
		else if (in_default)
			LB_TRY(parse_setting(line, credentials));
	}
	return lb_error_hint(check_complete(credentials),
			     "it needs the lines %s=... and %s=..., under [default] or no heading",
			     names[LB_KEY_ID], names[LB_SECRET_KEY]);
}

void lb_secret_release(struct lb_buffer *contents)
{
	if (contents->bytes)
		explicit_bzero(contents->bytes, contents->capacity);
	lb_buffer_release(contents);
}

struct lb_error *lb_secret_read(const char *path, const char *what, struct lb_buffer *contents,
				char **text)
{
	LB_AUTOCLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

	if (fd < 0 || !lb_read_to_end(fd, MAX_FILE_SIZE, contents))
		return lb_error_os(errno, "cannot read the %s in %s", what, path);
	lb_buffer_put(contents, "", 1);
	if (contents->failed)
		return lb_error_no_memory();
	*text = (char *)contents->bytes;
	if (lb_starts_with(*text, UTF8_MARK))
		*text += strlen(UTF8_MARK);
	return NULL;
}

struct lb_error *lb_credentials_read(const char *path, struct lb_credentials *credentials)
{
	LB_CLEANUP(lb_secret_release) struct lb_buffer contents = {0};
	char *text;

	lb_credentials_wipe(credentials);
	LB_TRY(lb_secret_read(path, "credentials", &contents, &text));
	return lb_error_prefix(parse(text, credentials), "credentials in %s", path);
}

void lb_credentials_wipe(struct lb_credentials *credentials)
{
	explicit_bzero(credentials, sizeof(*credentials));
}
