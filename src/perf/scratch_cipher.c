/* The block function of RFC 8439, with a counter of 64 bits and no nonce. */
#include "perf/scratch_cipher.h"

#include <string.h>
#include <sys/random.h>

#define WORDS 16
#define LANES 4
#define STRIDE (WORDS * sizeof(lanes))

/* One word each of four blocks, which stay interleaved in the key stream. */
typedef uint32_t lanes __attribute__((vector_size(LANES * sizeof(uint32_t))));

struct lb_error *lb_scratch_cipher_init(struct lb_scratch_cipher *cipher)
{
	if (getentropy(cipher->key, sizeof(cipher->key)) < 0)
		return lb_error_os(errno, "cannot make a key for a temporary file");
	return NULL;
}

static inline void mix(lanes *sum, const lanes *added, lanes *turned, int bits)
{
	*sum += *added;
	*turned ^= *sum;
	*turned = *turned << bits | *turned >> (32 - bits);
}

static inline void quarter_round(lanes *a, lanes *b, lanes *c, lanes *d)
{
	mix(a, b, d, 16);
	mix(c, d, b, 12);
	mix(a, b, d, 8);
	mix(c, d, b, 7);
}

static void make_stream(const struct lb_scratch_cipher *cipher, uint64_t counter, lanes *stream)
{
	uint32_t words[WORDS] = {[12] = counter, counter >> 32};
	lanes start[WORDS], x[WORDS];

	memcpy(mempcpy(words, "expand 32-byte k", 16), cipher->key, sizeof(cipher->key));
	for (int i = 0; i < WORDS; i++)
		start[i] = (lanes){0} + words[i];
	start[12] += (lanes){0, 1, 2, 3};
	memcpy(x, start, sizeof(x));
	for (int round = 0; round < 20; round += 2) {
		quarter_round(x + 0, x + 4, x + 8, x + 12);
		quarter_round(x + 1, x + 5, x + 9, x + 13);
		quarter_round(x + 2, x + 6, x + 10, x + 14);
		quarter_round(x + 3, x + 7, x + 11, x + 15);
		quarter_round(x + 0, x + 5, x + 10, x + 15);
		quarter_round(x + 1, x + 6, x + 11, x + 12);
		quarter_round(x + 2, x + 7, x + 8, x + 13);
		quarter_round(x + 3, x + 4, x + 9, x + 14);
	}
	for (int i = 0; i < WORDS; i++)
		stream[i] = x[i] + start[i];
}

void lb_scratch_cipher_apply(const struct lb_scratch_cipher *cipher, uint64_t offset, void *bytes,
			     size_t size)
{
	for (size_t done = 0, step; done < size; done += step) {
		size_t skipped = (offset + done) % STRIDE;
		lanes stream[WORDS], text[WORDS] = {0};

		step = LB_MIN(STRIDE - skipped, size - done);
		make_stream(cipher, (offset + done) / STRIDE * LANES, stream);
		memcpy((char *)text + skipped, (char *)bytes + done, step);
		for (int i = 0; i < WORDS; i++)
			text[i] ^= stream[i];
		memcpy((char *)bytes + done, (char *)text + skipped, step);
	}
}
