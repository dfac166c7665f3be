/* lookback-upload: makes one attempt for the recorder. ship/upload/verdict.h has the terms. */
#include <curl/curl.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/io/file.h"
#include "base/shortage.h"
#include "base/text.h"
#include "programs/companions/confine.h"
#include "programs/companions/s3.h"
#include "programs/companions/temporary_keys.h"

#define MAX_BUNDLE_SIZE (16 * LB_MIB)
#define NICENESS 10
#define RENEWAL_SECONDS (15 * 60) /* before keys expire, as in AWS's SDKs */

static void *end_with_recorder(void *unused)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){LB_RECORDER_FD}, 1, -1));
	_exit(1);
}

static bool receive_credentials(struct lb_credentials *credentials, struct lb_key_request *request)
{
	static char packet[LB_MAX_UPLOAD_PACKET];
	ssize_t size = recv(LB_RECORDER_FD, packet, sizeof(packet), 0);
	struct lb_cursor cursor = lb_cursor_over(packet, LB_MAX(size, 0));

	lb_take_credentials(&cursor, credentials);
	if (cursor.failed)
		return false;
	/* With fixed keys there is no more, and each of these is "". */
	lb_copy_text(credentials->expiration, sizeof(credentials->expiration),
		     lb_cursor_string(&cursor));
	request->url = lb_cursor_string(&cursor);
	request->role = lb_cursor_string(&cursor);
	request->session = lb_cursor_string(&cursor);
	request->token = lb_cursor_string(&cursor);
	return true;
}

static bool read_authorities(const char *path, struct lb_buffer *authorities)
{
	if (!lb_read_file(AT_FDCWD, path, MAX_BUNDLE_SIZE, authorities))
		return false;
	/* An empty file must not come to mean all of the system's. */
	errno = ENODATA;
	return authorities->size;
}

static enum lb_upload_verdict put_with_temporary_keys(struct lb_s3_put *put,
						      const struct lb_key_request *request,
						      struct lb_buffer *reason)
{
	struct lb_credentials *keys = &put->credentials;
	enum lb_upload_verdict verdict;

	if (lb_seconds_left(keys) > RENEWAL_SECONDS) {
		verdict = lb_s3_put(put, reason);
		if (!put->has_expired)
			return verdict;
		*keys = (struct lb_credentials){0};
		lb_buffer_clear(reason);
	}
	verdict = lb_fetch_keys(request, &put->authorities, keys, reason);
	if (verdict == LB_UPLOAD_STORED)
		return lb_s3_put(put, reason);
	if (lb_seconds_left(keys) <= 0)
		return verdict;

	/* The old ones may still do. If they do not, the failure to renew them is the cause. */
	LB_CLEANUP(lb_buffer_release) struct lb_buffer unused = {0};

	return lb_s3_put(put, &unused) == LB_UPLOAD_STORED ? LB_UPLOAD_STORED : verdict;
}

static enum lb_upload_verdict attempt(struct lb_s3_put *put, struct lb_key_request *request,
				      struct lb_buffer *reason)
{
	const char *bundle = getenv("AWS_CA_BUNDLE");
	pthread_t watcher;

	/* While we are still a user who may read it. */
	if (bundle && *bundle && !read_authorities(bundle, &put->authorities)) {
		int cause = errno;

		lb_buffer_printf(reason, "cannot read AWS_CA_BUNDLE, %s (%s)", bundle,
				 strerror(cause));
		return lb_is_shortage(cause) ? LB_UPLOAD_OUTAGE : LB_UPLOAD_REFUSED;
	}
	/* In this order: capabilities belong to a thread, and a new one inherits them. */
	if (!lb_confine() || (errno = pthread_create(&watcher, NULL, end_with_recorder, NULL)) ||
	    !receive_credentials(&put->credentials, request)) {
		lb_buffer_printf(reason, "lookback-upload cannot start (%s)", strerror(errno));
		return LB_UPLOAD_OUTAGE;
	}
	setpriority(PRIO_PROCESS, 0, NICENESS);
	return *request->url ? put_with_temporary_keys(put, request, reason)
			     : lb_s3_put(put, reason);
}

/* `keys` are for the recorder to keep, or NULL. */
static bool answer(enum lb_upload_verdict verdict, const char *reason,
		   const struct lb_credentials *keys)
{
	static char packet[LB_MAX_UPLOAD_PACKET];
	char *end = packet;

	*end++ = verdict;
	lb_copy_text(end, LB_MAX_UPLOAD_REASON, reason);
	end += strlen(end);
	if (keys)
		end = stpcpy(lb_put_credentials(end + 1, keys), keys->expiration) + 1;
	return send(LB_RECORDER_FD, packet, end - packet, 0) >= 0;
}

int main(int argc, char **argv)
{
	if (argc == 2 && strcmp(argv[1], "--version") == 0)
		return printf("libcurl %s\n", curl_version_info(CURLVERSION_NOW)->version) < 0 ||
		       fflush(stdout);
	if (argc != 3 || !lb_has_recorder()) {
		fputs("lookback-upload is for lookback record --upload to run\n", stderr);
		return 2;
	}

	struct lb_s3_put put = {.url = argv[1], .region = argv[2], .fd = LB_INPUT_FD};
	struct lb_buffer reason = {0};
	struct lb_key_request request = {.url = ""};
	enum lb_upload_verdict verdict = attempt(&put, &request, &reason);
	/* Whoever mends a refusal may well do it by changing the role, so that takes new keys. */
	bool keeps_keys = *request.url && verdict != LB_UPLOAD_REFUSED;

	/* Not exit(), whose handlers would race with the other thread. */
	_exit(!answer(verdict, lb_buffer_text(&reason), keeps_keys ? &put.credentials : NULL));
}
