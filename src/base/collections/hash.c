#include "base/collections/hash.h"

#include <string.h>
#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t lb_hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	const void *random = (const void *)getauxval(AT_RANDOM);

	/* Hashed, because libc makes its stack protector from the same bytes. */
	if (random)
		lb_hash_seed = XXH3_64bits(random, 16);
}

uint64_t lb_hash_bytes(const void *bytes, size_t size)
{
	return XXH3_64bits_withSeed(bytes, size, lb_hash_seed);
}

uint64_t lb_stable_hash(const void *bytes, size_t size)
{
	return XXH3_64bits(bytes, size);
}
