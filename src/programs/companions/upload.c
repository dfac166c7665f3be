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
#include "programs/companions/confine.h"
#include "programs/companions/s3.h"

#define MAX_BUNDLE_SIZE (16 * LB_MIB)
#define NICENESS 10

static void *end_with_recorder(void *unused)
{
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){LB_RECORDER_FD}, 1, -1));
	_exit(1);
}

static bool receive_credentials(struct lb_s3_put *put)
{
	static char packet[3 * LB_MAX_CREDENTIAL];
	ssize_t size = recv(LB_RECORDER_FD, packet, sizeof(packet), 0);
	struct lb_cursor cursor = lb_cursor_over(packet, LB_MAX(size, 0));

	put->key_id = lb_cursor_string(&cursor);
	put->secret = lb_cursor_string(&cursor);
	put->token = lb_cursor_string(&cursor);
	return !cursor.failed;
}

static bool read_authorities(const char *path, struct lb_buffer *authorities)
{
	if (!lb_read_file(AT_FDCWD, path, MAX_BUNDLE_SIZE, authorities))
		return false;
	/* An empty file must not come to mean all of the system's. */
	errno = ENODATA;
	return authorities->size;
}

static enum lb_upload_verdict attempt(struct lb_s3_put *put, struct lb_buffer *reason)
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
	    !receive_credentials(put)) {
		lb_buffer_printf(reason, "lookback-upload cannot start (%s)", strerror(errno));
		return LB_UPLOAD_OUTAGE;
	}
	setpriority(PRIO_PROCESS, 0, NICENESS);
	return lb_s3_put(put, reason);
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
	enum lb_upload_verdict verdict = attempt(&put, &reason);

	/* Not exit(), whose handlers would race with the other thread. */
	_exit(dprintf(LB_RECORDER_FD, "%c%s", verdict, lb_buffer_text(&reason)) < 0);
}
