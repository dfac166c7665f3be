/* The JSON writer, and the stream that large output goes through. */
#include <fcntl.h>
#include <sys/mman.h>
#include <zlib.h>

#include "check.h"
#include "output/json.h"
#include "output/output_stream.h"

#define LARGE_SIZE (5 * LB_MIB + 1)

static void json_in_a_page_cannot_end_its_script(void **state)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {.in_html = true};

	lb_json_string(&json, "</script>\xe2\x80\xa8\xed\xa0\x80");
	assert_string_equal(lb_buffer_text(&json.text),
			    "\"\\u003c/script\\u003e\\u2028\\ufffd\\ufffd\\ufffd\"");
}

static void only_what_must_be_is_escaped(void **state)
{
	for (int byte = 1; byte < 128; byte++) {
		for (int in_html = 0; in_html < 2; in_html++) {
			LB_CLEANUP(lb_json_release) struct lb_json json = {.in_html = in_html};
			bool must =
				byte < ' ' || strchr(in_html ? "\"\\\x7f<>&" : "\"\\\x7f", byte);

			lb_json_string(&json, (char[]){byte, '\0'});
			assert_int_equal(json.text.bytes[1], must ? '\\' : byte);
			assert_int_equal(json.text.size > 3, must);
		}
	}
}

static void a_string_outgrows_the_buffer_unchanged(void **state)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {0};
	static char text[100000];

	memset(text, 'a', sizeof(text) - 1);
	lb_json_string(&json, text);
	assert_int_equal(json.text.size, strlen(text) + 2);
	assert_memory_equal(json.text.bytes + 1, text, strlen(text));
}

static void numbers_have_all_their_digits(void **state)
{
	LB_CLEANUP(lb_json_release) struct lb_json json = {0};

	lb_json_unsigned(&json, 0);
	lb_json_unsigned(&json, 10);
	lb_json_unsigned(&json, 9999999999999999999u);
	lb_json_unsigned(&json, UINT64_MAX);
	lb_json_signed(&json, INT64_MIN);
	lb_json_thousandths(&json, 5);
	lb_json_thousandths(&json, 10500);
	lb_json_real(&json, __builtin_inf());
	assert_string_equal(lb_buffer_text(&json.text),
			    "0,10,9999999999999999999,18446744073709551615,-9223372036854775808,"
			    "0.005,10.500,null");
}

static const uint8_t *noise(void)
{
	static uint8_t bytes[LARGE_SIZE];
	uint64_t seed = 1;

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = next_random(&seed);
	return bytes;
}

/* In pieces of a byte to more than a block. */
static struct lb_error *send_all(int fd, unsigned flags, const uint8_t *bytes, size_t size)
{
	FILE *stream;

	assert_ok(lb_output_stream_open(fd, flags, &stream));
	for (size_t done = 0, step = 1; done < size; done += step, step = step * 3 % (2 * LB_MIB))
		fwrite(bytes + done, 1, LB_MIN(step, size - done), stream);
	return lb_output_stream_close(stream, NULL);
}

static void an_output_stream_keeps_every_byte_in_order(void **state)
{
	static const size_t sizes[] = {1, LB_MIB, LARGE_SIZE};
	static uint8_t arrived[LARGE_SIZE + 1];
	const uint8_t *bytes = noise();

	for (size_t i = 0; i < 2 * LB_COUNT(sizes); i++) {
		int fd = memfd_create("outlet", MFD_CLOEXEC);
		size_t size = sizes[i / 2];
		bool gzipped = i % 2;

		assert_ok(send_all(fd,
				   gzipped ? LB_OUTPUT_STREAM_GZIP : LB_OUTPUT_STREAM_TO_BE_SYNCED,
				   bytes, size));
		lseek(fd, 0, SEEK_SET);

		gzFile file = gzdopen(fd, "r");

		assert_int_equal(gzdirect(file), !gzipped);
		assert_int_equal(gzread(file, arrived, sizeof(arrived)), size);
		assert_memory_equal(arrived, bytes, size);
		assert_int_equal(gzclose(file), Z_OK);
	}
}

static void an_output_stream_reports_a_failure_on_either_thread(void **state)
{
	LB_AUTOCLOSE int full = open("/dev/full", O_WRONLY | O_CLOEXEC);

	assert_fails(send_all(full, 0, noise(), 1), "no space left");
	assert_fails(send_all(full, 0, noise(), LARGE_SIZE), "no space left");
	assert_fails(send_all(full, LB_OUTPUT_STREAM_GZIP, noise(), LARGE_SIZE), "no space left");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(json_in_a_page_cannot_end_its_script),
		cmocka_unit_test(only_what_must_be_is_escaped),
		cmocka_unit_test(a_string_outgrows_the_buffer_unchanged),
		cmocka_unit_test(numbers_have_all_their_digits),
		cmocka_unit_test(an_output_stream_keeps_every_byte_in_order),
		cmocka_unit_test(an_output_stream_reports_a_failure_on_either_thread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
