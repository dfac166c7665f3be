#include "programs/companions/s3.h"

#include <ctype.h>
#include <curl/curl.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"

#define CONNECT_SECONDS 15L
#define STALL_SECONDS 60L
#define STALL_BYTES_A_SECOND 100L
#define MAX_ANSWER (64 * LB_KIB)
#define MAX_CODE 48

struct transfer {
	const struct lb_s3_put *put;
	CURL *curl;
	struct curl_slist *headers;
	struct stat file;
	uint64_t offset;
	struct lb_buffer answer;
};

static void release(struct transfer *transfer)
{
	curl_easy_cleanup(transfer->curl);
	curl_slist_free_all(transfer->headers);
	lb_buffer_release(&transfer->answer);
}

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
	struct transfer *transfer = context;
	ssize_t got = pread(transfer->put->fd, bytes, size * count, transfer->offset);

	if (got < 0)
		return CURL_READFUNC_ABORT;
	transfer->offset += got;
	return got;
}

static size_t take_answer(char *bytes, size_t size, size_t count, void *context)
{
	struct lb_buffer *answer = context;

	lb_buffer_put(answer, bytes, size * count);
	return answer->size > MAX_ANSWER ? 0 : size * count;
}

static bool add_header(struct transfer *transfer, const char *name, const char *value)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer line = {0};

	lb_buffer_printf(&line, "%s: %s", name, value);

	struct curl_slist *longer =
		line.failed ? NULL : curl_slist_append(transfer->headers, lb_buffer_text(&line));

	transfer->headers = longer ?: transfer->headers;
	return longer;
}

/* libcurl 7.88 neither hashes an upload nor sends this header, but signs a hash that it finds. */
static bool add_sha256(struct transfer *transfer)
{
	uint8_t digest[EVP_MAX_MD_SIZE];
	char text[2 * EVP_MAX_MD_SIZE + 1];
	size_t size = hash_file(transfer->put->fd, EVP_sha256(), digest);

	for (size_t i = 0; i < size; i++)
		snprintf(text + 2 * i, 3, "%02x", digest[i]);
	return size && add_header(transfer, "x-amz-content-sha256", text);
}

/* SeaweedFS checks a payload against this one alone. A host in FIPS mode has to do without it. */
static bool add_md5(struct transfer *transfer)
{
	uint8_t digest[EVP_MAX_MD_SIZE], text[2 * EVP_MAX_MD_SIZE];
	int size = hash_file(transfer->put->fd, EVP_md5(), digest);

	return !EVP_EncodeBlock(text, digest, size) ||
	       add_header(transfer, "Content-MD5", (char *)text);
}

static bool add_headers(struct transfer *transfer)
{
	const char *token = transfer->put->token;

	return add_sha256(transfer) && add_md5(transfer) &&
	       add_header(transfer, "Content-Type", "application/octet-stream") &&
	       (!*token || add_header(transfer, "x-amz-security-token", token));
}

static CURLcode trust_only(CURL *curl, const struct lb_buffer *authorities)
{
	struct curl_blob blob = {authorities->bytes, authorities->size, CURL_BLOB_COPY};

	return curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob)
		       ?: curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
}

static CURLcode configure(struct transfer *transfer)
{
	const struct lb_s3_put *put = transfer->put;
	CURL *curl = transfer->curl;
	char signature[128];
	CURLcode code = put->authorities.size ? trust_only(curl, &put->authorities) : CURLE_OK;

	snprintf(signature, sizeof(signature), "aws:amz:%s:s3", put->region);
#define SET(option, value) (code = code ?: curl_easy_setopt(curl, CURLOPT_##option, value))
	SET(URL, put->url);
	SET(PROTOCOLS_STR, "http,https");
	SET(FOLLOWLOCATION, 0L);
	SET(AWS_SIGV4, signature);
	SET(USERNAME, put->key_id);
	SET(PASSWORD, put->secret);
	SET(HTTPHEADER, transfer->headers);
	SET(USERAGENT, "lookback/" LB_VERSION);
	SET(UPLOAD, 1L);
	SET(INFILESIZE_LARGE, (curl_off_t)transfer->file.st_size);
	SET(READFUNCTION, give_payload);
	SET(READDATA, transfer);
	SET(WRITEFUNCTION, take_answer);
	SET(WRITEDATA, &transfer->answer);
	SET(NOSIGNAL, 1L);
	SET(CONNECTTIMEOUT, CONNECT_SECONDS);
	SET(LOW_SPEED_LIMIT, STALL_BYTES_A_SECOND);
	SET(LOW_SPEED_TIME, STALL_SECONDS);
#undef SET
	return code;
}

/* Not libcurl's longer message, which can quote a proxy's password. */
static enum lb_upload_verdict judge_failure(CURL *curl, CURLcode code, struct lb_buffer *reason)
{
	long os_error = 0;

	lb_buffer_printf(reason, "%s", curl_easy_strerror(code));
	if (curl_easy_getinfo(curl, CURLINFO_OS_ERRNO, &os_error) == CURLE_OK && os_error)
		lb_buffer_printf(reason, " (%s)", strerror(os_error));
	switch (code) {
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		lb_buffer_printf(reason, " (AWS_CA_BUNDLE names the authorities to trust)");
		return LB_UPLOAD_REFUSED;
	case CURLE_URL_MALFORMAT:
	case CURLE_UNSUPPORTED_PROTOCOL:
	case CURLE_NOT_BUILT_IN:
	case CURLE_UNKNOWN_OPTION:
		return LB_UPLOAD_REFUSED;
	default:
		return LB_UPLOAD_OUTAGE;
	}
}

static bool overlaps(const char *code, const char *credential)
{
	return *credential && (strstr(code, credential) || strstr(credential, code));
}

/* "" unless the answer has a word such as NoSuchBucket. */
static void find_error_code(struct transfer *transfer, char code[MAX_CODE + 1])
{
	const struct lb_s3_put *put = transfer->put;
	const char *start = strstr(lb_buffer_text(&transfer->answer), "<Code>");
	size_t length = 0;

	start = start ? start + strlen("<Code>") : "";
	while (isalnum((uint8_t)start[length]))
		length++;
	lb_copy_text(code, length <= MAX_CODE && start[length] == '<' ? length + 1 : 1, start);
	if (overlaps(code, put->key_id) || overlaps(code, put->secret) ||
	    overlaps(code, put->token))
		*code = '\0';
}

static bool may_pass(long status, const char *code)
{
	static const char *const passing[] = {"RequestTimeout", "IncompleteBody", "BadDigest",
					      "XAmzContentSHA256Mismatch", "OperationAborted"};

	for (size_t i = 0; i < LB_COUNT(passing); i++)
		if (strcmp(code, passing[i]) == 0)
			return true;
	return status == 408 || status == 429 || (status >= 500 && status != 501);
}

static enum lb_upload_verdict judge_answer(struct transfer *transfer, long status,
					   struct lb_buffer *reason)
{
	struct curl_header *etag;
	char code[MAX_CODE + 1];

	find_error_code(transfer, code);
	lb_buffer_printf(reason, "HTTP %ld%s%s", status, *code ? " " : "", code);
	if (status / 100 == 3)
		lb_buffer_printf(reason,
				 " (redirects are not followed: give the bucket's own endpoint)");
	if (status / 100 != 2)
		return may_pass(status, code) ? LB_UPLOAD_OUTAGE : LB_UPLOAD_REFUSED;
	/* A web console or a captive proxy says 200 to anything. */
	if (curl_easy_header(transfer->curl, "ETag", 0, CURLH_HEADER, -1, &etag) == CURLHE_OK)
		return LB_UPLOAD_STORED;
	lb_buffer_printf(reason, " without an ETag (is that an S3 endpoint?)");
	return LB_UPLOAD_REFUSED;
}

enum lb_upload_verdict lb_s3_put(const struct lb_s3_put *put, struct lb_buffer *reason)
{
	LB_CLEANUP(release) struct transfer transfer = {put, curl_easy_init()};
	long status = 0;

	if (!transfer.curl || fstat(put->fd, &transfer.file) < 0 || !add_headers(&transfer)) {
		lb_buffer_printf(reason, "cannot read the snapshot (%s)", strerror(errno));
		return LB_UPLOAD_OUTAGE;
	}

	CURLcode code = configure(&transfer) ?: curl_easy_perform(transfer.curl);

	curl_easy_getinfo(transfer.curl, CURLINFO_RESPONSE_CODE, &status);
	/* A server that refuses may hang up on the rest of the payload. */
	if (code && status < 300)
		return judge_failure(transfer.curl, code, reason);
	return judge_answer(&transfer, status, reason);
}
