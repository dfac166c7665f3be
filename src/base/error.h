/*
 * The one error convention. A function that can fail returns a struct lb_error *, NULL on success,
 * and its caller owns the result. The message names the thing and the cause; the hint, where there
 * is one, gives the way out. No constructor returns NULL, even without memory.
 */
#pragma once

#include "base/cleanup.h"
#include "base/macros.h"

struct lb_error {
	char *message;
	char *hint;
	int os_error; /* an errno value, or 0 */
	bool usage;   /* the user asked for something that makes no sense */
};

#define LB_TRY(call)                                                                               \
	do {                                                                                       \
		struct lb_error *failure_ = (call);                                                \
		if (failure_)                                                                      \
			return failure_;                                                           \
	} while (0)

#define LB_NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

struct lb_error *lb_error_new(const char *format, ...) LB_PRINTF(1, 2) LB_NEVER_NULL;
struct lb_error *lb_error_usage(const char *format, ...) LB_PRINTF(1, 2) LB_NEVER_NULL;
/* Appends ": " and the text of the errno value. */
struct lb_error *lb_error_os(int os_error, const char *format, ...) LB_PRINTF(2, 3) LB_NEVER_NULL;
struct lb_error *lb_error_no_memory(void) LB_NEVER_NULL;
/* What base/shortage.h answered, for a result that is of no use unless it is whole. NULL for 0. */
struct lb_error *lb_shortage_error(int cause);
/* The same for lb_take_shortage(). */
struct lb_error *lb_check_shortage(void);

/* Both change and return the error that they are given, and pass NULL through. */
struct lb_error *lb_error_prefix(struct lb_error *error, const char *format, ...) LB_PRINTF(2, 3);
struct lb_error *lb_error_hint(struct lb_error *error, const char *format, ...) LB_PRINTF(2, 3);

#if defined(__clang_analyzer__) && !defined(LB_ERROR_IMPLEMENTATION)
/* Shows the analyzer that errors are never NULL; it ignores the attribute. */
static inline struct lb_error *lb_same_error(struct lb_error *error, const void *unused)
{
	return error;
}
static inline struct lb_error *lb_some_error(struct lb_error *error)
{
	if (!error)
		__builtin_unreachable();
	return error;
}
#define lb_error_new(...) lb_some_error(lb_error_new(__VA_ARGS__))
#define lb_error_usage(...) lb_some_error(lb_error_usage(__VA_ARGS__))
#define lb_error_os(...) lb_some_error(lb_error_os(__VA_ARGS__))
#define lb_error_no_memory() lb_some_error(lb_error_no_memory())
#define lb_error_prefix(error, ...) lb_same_error(error, lb_error_prefix(NULL, __VA_ARGS__))
#define lb_error_hint(error, ...) lb_same_error(error, lb_error_hint(NULL, __VA_ARGS__))
#endif

void lb_error_free(struct lb_error *error);
LB_DEFINE_OWNER(lb_error)

/* For work that goes on after a failure: takes `error`, which may be NULL, and keeps the first. */
void lb_error_keep_first(struct lb_error **first, struct lb_error *error);
