#include "ship/upload/attempt.h"

#include <stdio.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "base/text.h"
#include "model/incident.h"
#include "ship/upload/address.h"

static struct stat status_of(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 ? status : (struct stat){0};
}

static struct lb_error *refresh_credentials(struct lb_destination *destination)
{
	if (!destination->credentials_path)
		return NULL;
	destination->credentials_file = status_of(destination->credentials_path);
	if (*destination->identity.url)
		return lb_identity_read_token(&destination->identity);
	return lb_credentials_read(destination->credentials_path, &destination->credentials);
}

bool lb_destination_has_new_credentials(const struct lb_destination *destination)
{
	if (!destination->credentials_path)
		return false;

	struct stat then = destination->credentials_file,
		    now = status_of(destination->credentials_path);

	return now.st_ino != then.st_ino || now.st_size != then.st_size ||
	       lb_nanoseconds(now.st_ctim) != lb_nanoseconds(then.st_ctim);
}

/* The first of: the user's file, keys in the environment, and an identity. */
static struct lb_error *choose_credentials(struct lb_destination *destination, const char *path,
					   const char *host)
{
	struct lb_identity *identity = &destination->identity;
	bool has_keys = lb_environment_has_credentials();
	LB_OWNED(lb_error)
	not_in_environment = lb_credentials_take_from_environment(&destination->credentials);

	if (!path && !has_keys)
		LB_TRY(lb_identity_take_from_environment(identity, destination->region, host));
	if (!path && !*identity->url)
		return lb_error_hint(LB_STEAL(not_in_environment),
				     "--upload needs them there, or in the file that "
				     "--upload-credentials names, or else the variables of web "
				     "identity or of a container credentials endpoint");
	lb_credentials_wipe(&destination->credentials);
	if (!path && !*identity->token_path)
		return NULL;
	destination->credentials_path = strdup(path ?: identity->token_path);
	return destination->credentials_path ? refresh_credentials(destination)
					     : lb_error_no_memory();
}

struct lb_error *lb_destination_open(struct lb_destination *destination,
				     const struct lb_upload_settings *settings, const char *host)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer address = {0};
	char version[128];

	lb_put_host_address(&address, settings->url, host);
	destination->address = strdup(lb_buffer_text(&address));
	destination->region =
		settings->region ? strdup(settings->region) : lb_endpoint_region(settings->url);
	if (address.failed || !destination->address || !destination->region)
		return lb_error_no_memory();

	/* First, so that not even this run of the companion inherits a secret. */
	LB_OWNED(lb_error) error = choose_credentials(destination, settings->credentials, host);

	lb_identity_wipe_environment();
	LB_TRY(lb_error_prefix(lb_companion_check(&lb_upload_companion, version, sizeof(version)),
			       "cannot upload"));
	return LB_STEAL(error);
}

void lb_destination_release(struct lb_destination *destination)
{
	lb_credentials_wipe(&destination->credentials);
	explicit_bzero(&destination->identity, sizeof(destination->identity));
	free(destination->address);
	free(destination->region);
	free(destination->credentials_path);
}

/* A failure shows as a companion that ends without a verdict. */
static void send_credentials(struct lb_companion *companion,
			     const struct lb_destination *destination)
{
	const struct lb_identity *identity = &destination->identity;
	const char *renewal[] = {destination->credentials.expiration, identity->url, identity->role,
				 identity->session, identity->token};
	char packet[LB_MAX_UPLOAD_PACKET];
	char *end = lb_put_credentials(packet, &destination->credentials);

	for (size_t i = 0; *identity->url && i < LB_COUNT(renewal); i++)
		end = stpcpy(end, renewal[i]) + 1;
	if (!lb_companion_send(companion, packet, end - packet))
		shutdown(companion->fd, SHUT_WR);
	explicit_bzero(packet, end - packet);
}

/* All hosts' tables lie together, beside their folders of snapshots. */
static struct lb_error *put_table_url(struct lb_attempt *attempt, const char *address,
				      const char *queue)
{
	struct lb_table_key key;

	LB_TRY(lb_outbox_table_key(queue, &attempt->entry, &key));
	lb_buffer_put(&attempt->url, address, lb_base_name(address) - address);
	lb_put_url_path(&attempt->url, key.text);
	return NULL;
}

static struct lb_error *launch(struct lb_attempt *attempt, const struct lb_destination *destination,
			       const char *queue)
{
	const char *name = attempt->entry.name;
	LB_AUTOCLOSE int fd = lb_outbox_open(queue, &attempt->entry);

	attempt->entry.gone = fd < 0 && errno == ENOENT;
	if (fd < 0)
		return lb_error_os(errno, "cannot read %s/%s", queue, name);
	lb_buffer_clear(&attempt->url);
	if (lb_outbox_entry_is_table(&attempt->entry))
		LB_TRY(put_table_url(attempt, destination->address, queue));
	else
		lb_buffer_printf(&attempt->url, "%s/%.4s-%.2s-%.2s/%s", destination->address, name,
				 name + 4, name + 6, name);
	if (attempt->url.failed)
		return lb_error_no_memory();
	LB_TRY(lb_companion_start(&attempt->companion, &lb_upload_companion, fd,
				  lb_buffer_text(&attempt->url), destination->region));
	send_credentials(&attempt->companion, destination);
	return NULL;
}

static bool fails(struct lb_attempt *attempt, enum lb_upload_verdict verdict,
		  struct lb_error *error)
{
	if (!error)
		return false;
	/* A shortage of ours passes sooner than a refusal. */
	attempt->verdict = lb_is_shortage(error->os_error) ? LB_UPLOAD_OUTAGE : verdict;
	lb_copy_text(attempt->reason, sizeof(attempt->reason), error->message);
	lb_error_free(error);
	return true;
}

bool lb_attempt_begin(struct lb_attempt *attempt, struct lb_destination *destination,
		      const char *queue)
{
	attempt->temporary_keys = *destination->identity.url ? &destination->credentials : NULL;
	return !fails(attempt, LB_UPLOAD_REFUSED, refresh_credentials(destination)) &&
	       !fails(attempt, LB_UPLOAD_OUTAGE, launch(attempt, destination, queue));
}

/* The rest of the answer is zeroes, so one without keys empties them. */
static void keep_keys(struct lb_credentials *keys, const char *answer, size_t size)
{
	struct lb_cursor cursor = lb_cursor_over(answer, size);

	lb_credentials_wipe(keys);
	lb_cursor_string(&cursor);
	lb_take_credentials(&cursor, keys);
	lb_copy_text(keys->expiration, sizeof(keys->expiration), lb_cursor_string(&cursor));
}

void lb_attempt_end(struct lb_attempt *attempt)
{
	char answer[LB_MAX_UPLOAD_PACKET] = "";

	lb_companion_receive(&attempt->companion, answer, sizeof(answer));

	int crash = lb_companion_stop(&attempt->companion);

	attempt->verdict = *answer == LB_UPLOAD_STORED || *answer == LB_UPLOAD_REFUSED
				   ? *answer
				   : LB_UPLOAD_OUTAGE;
	if (crash)
		snprintf(attempt->reason, sizeof(attempt->reason),
			 "lookback-upload crashed with %s", lb_signal_name(crash).text);
	else
		lb_copy_text(attempt->reason, sizeof(attempt->reason),
			     *answer ? answer + 1 : "lookback-upload died");
	if (attempt->temporary_keys && *answer)
		keep_keys(attempt->temporary_keys, answer, sizeof(answer));
	explicit_bzero(answer, sizeof(answer));
}

void lb_attempt_release(struct lb_attempt *attempt)
{
	lb_companion_stop(&attempt->companion);
	lb_buffer_release(&attempt->url);
}
