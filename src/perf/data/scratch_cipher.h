/*
 * Copies of stacks hold applications' secrets, and must never be legible on a disk. So what goes
 * to a temporary file is enciphered, with ChaCha20 and a key that only this process ever has.
 */
#pragma once

#include "base/error.h"

struct lb_scratch_cipher {
	uint8_t key[32];
};

struct lb_error *lb_scratch_cipher_init(struct lb_scratch_cipher *cipher);
/* Enciphers or deciphers the bytes at `offset` of a file, where only one thing is ever written. */
void lb_scratch_cipher_apply(const struct lb_scratch_cipher *cipher, uint64_t offset, void *bytes,
			     size_t size);
