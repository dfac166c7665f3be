#include "programs/companions/s3.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "programs/companions/http.h"

struct payload {
	int fd;
	uint64_t offset;
};

/* The digest's size, or 0. */
static unsigned hash_file(int fd, const EVP_MD *algorithm, uint8_t digest[EVP_MAX_MD_SIZE])
{
	EVP_MD_CTX *context = EVP_MD_CTX_new();
	bool good = context && EVP_DigestInit_ex(context, algorithm, NULL);
	uint8_t block[64 * LB_KIB];
	unsigned size = 0;

	for (ssize_t got, at = 0; good && (got = pread(fd, block, sizeof(block), at)); at += got)
		good = got > 0 && EVP_DigestUpdate(context, block, got);
	good = good && EVP_DigestFinal_ex(context, digest, &size);
	EVP_MD_CTX_free(context);
	return good ? size : 0;
}

static size_t give_payload(char *bytes, size_t size, size_t count, void *context)
{
	struct payload *payload = context;
	ssize_t got = pread(payload->fd, bytes, size * count, payload->offset);

	if (got < 0)
		return CURL_READFUNC_ABORT;
	payload->offset += got;
	return got;
}

/* libcurl 7.88 neither hashes an upload nor sends this header, but signs a hash that it finds. */
static bool add_sha256(struct lb_http *http, int fd)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	char text[2 * EVP_MAX_MD_SIZE + 1];
	size_t size = hash_file(fd, EVP_sha256(), digest);

	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", digest[i]);
	if (size)
		lb_http_add_header(http, "x-amz-content-sha256", text);
	return size;
}

/* SeaweedFS checks a payload against this one alone. A host in FIPS mode has to do without it. */
static void add_md5(struct lb_http *http, int fd)
{
	uint8_t digest[EVP_MAX_MD_SIZE], text[2 * EVP_MAX_MD_SIZE];
	int size = hash_file(fd, EVP_md5(), digest);

	if (EVP_EncodeBlock(text, digest, size))
		lb_http_add_header(http, "Content-MD5", (char *)text);
}

static void sign(struct lb_http *http, const struct lb_s3_put *put)
{
	const char *token = put->credentials.values[LB_SESSION_TOKEN];
	char signature[128];

	snprintf(signature, sizeof(signature), "aws:amz:%s:s3", put->region);
	LB_HTTP_SET(http, AWS_SIGV4, signature);
	LB_HTTP_SET(http, USERNAME, put->credentials.values[LB_KEY_ID]);
	LB_HTTP_SET(http, PASSWORD, put->credentials.values[LB_SECRET_KEY]);
	if (*token)
		lb_http_add_header(http, "x-amz-security-token", token);
}

/* AWS says the first or second. Other storage forgets keys that have expired. */
static bool means_expired(const char *code)
{
	return !strcmp(code, "ExpiredToken") || !strcmp(code, "TokenRefreshRequired") ||
	       !strcmp(code, "InvalidToken") || !strcmp(code, "InvalidAccessKeyId");
}

static enum lb_upload_verdict judge_failure(struct lb_http *http, struct lb_s3_put *put,
					    struct lb_buffer *reason)
{
	const char *secrets[LB_CREDENTIAL_COUNT + 1] = {0};

	for (enum lb_credential which = 0; which < LB_CREDENTIAL_COUNT; which++)
		secrets[which] = put->credentials.values[which];

	enum lb_upload_verdict verdict = lb_http_judge_failure(http, secrets, reason);

	if (http->status / 100 == 3)
		lb_buffer_printf(reason, ": give the bucket's own endpoint");
	put->has_expired = means_expired(http->error_code);
	return verdict;
}

enum lb_upload_verdict lb_s3_put(struct lb_s3_put *put, struct lb_buffer *reason)
{
	LB_CLEANUP(lb_http_release) struct lb_http http;
	struct payload payload = {put->fd};
	struct curl_header *etag;
	struct stat file;

	lb_http_open(&http, put->url, &put->authorities);
	if (fstat(put->fd, &file) < 0 || !add_sha256(&http, put->fd)) {
		lb_buffer_printf(reason, "cannot read the snapshot (%s)", strerror(errno));
		return LB_UPLOAD_OUTAGE;
	}
	add_md5(&http, put->fd);
	lb_http_add_header(&http, "Content-Type", "application/octet-stream");
	sign(&http, put);
	LB_HTTP_SET(&http, UPLOAD, 1L);
	LB_HTTP_SET(&http, INFILESIZE_LARGE, (curl_off_t)file.st_size);
	LB_HTTP_SET(&http, READFUNCTION, give_payload);
	LB_HTTP_SET(&http, READDATA, &payload);
	if (!lb_http_perform(&http))
		return judge_failure(&http, put, reason);
	lb_buffer_printf(reason, "HTTP %ld", http.status);
	/* A web console or a captive proxy says 200 to anything. */
	if (curl_easy_header(http.curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
		return LB_UPLOAD_STORED;
	lb_buffer_printf(reason, " without an ETag (is that an S3 endpoint?)");
	return LB_UPLOAD_REFUSED;
}
