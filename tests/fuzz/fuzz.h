/* What every fuzz target needs. A target is one file, which defines LLVMFuzzerTestOneInput(). */
#pragma once

#include "base/collections/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* libFuzzer's interface. */
int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

/* A broken promise is a crash, so that the fuzzer keeps the input. */
__attribute__((noreturn)) void fuzz_fail(const char *file, int line, const char *what);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))
#define REQUIRE_OK(call)                                                                           \
	do {                                                                                       \
		struct lb_error *failure_ = (call);                                                \
		if (failure_)                                                                      \
			fuzz_fail(__FILE__, __LINE__, failure_->message);                          \
	} while (0)

/* Frees the error, if there is one, after checking that it says something. */
bool fuzz_refused(struct lb_error *error);

/* A file in memory, positioned at its start. The caller closes it. */
int fuzz_file(const void *bytes, size_t size);
/* Replaces the buffer's contents with the whole file. */
void fuzz_read_back(int fd, struct lb_buffer *contents);

struct fuzz_path {
	char text[32];
};

struct fuzz_path fuzz_path_of(int fd);

/* A copy in memory of just that size, so that ASan sees a read past its end. Free it. */
void *fuzz_copy(const void *bytes, size_t size);
/* Fills `to` from the cursor, with zeroes for what that lacks. */
void fuzz_take(struct lb_cursor *cursor, void *to, size_t size);
