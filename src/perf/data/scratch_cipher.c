#include "perf/data/scratch_cipher.h"

#include <endian.h>
#include <nettle/chacha.h>
#include <string.h>
#include <sys/random.h>

_Static_assert(sizeof(struct lb_scratch_cipher) == CHACHA_KEY_SIZE, "it is the key");

struct lb_error *lb_scratch_cipher_init(struct lb_scratch_cipher *cipher)
{
	if (getentropy(cipher->key, sizeof(cipher->key)) < 0)
		return lb_error_os(errno, "cannot make a key for a temporary file");
	return NULL;
}

void lb_scratch_cipher_apply(const struct lb_scratch_cipher *cipher, uint64_t offset, void *bytes,
			     size_t size)
{
	/* A key serves one file, so the offset alone keeps the stream from repeating. */
	static const uint8_t nonce[CHACHA_NONCE_SIZE];
	uint64_t counter = htole64(offset / CHACHA_BLOCK_SIZE);
	size_t skipped = offset % CHACHA_BLOCK_SIZE, done = 0;
	struct chacha_ctx state;

	chacha_set_key(&state, cipher->key);
	chacha_set_nonce(&state, nonce);
	chacha_set_counter(&state, (const uint8_t *)&counter);
	if (skipped) {
		uint8_t block[CHACHA_BLOCK_SIZE] = {0};

		done = LB_MIN(sizeof(block) - skipped, size);
		memcpy(block + skipped, bytes, done);
		chacha_crypt(&state, sizeof(block), block, block);
		memcpy(bytes, block + skipped, done);
	}
	chacha_crypt(&state, size - done, (uint8_t *)bytes + done, (uint8_t *)bytes + done);
}
