#include "symbols/demangle.h"

#include <ctype.h>
#include <setjmp.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/text.h"

#define ELLIPSIS "..."
#define MAX_LENGTH (LB_MAX_DEMANGLED_SIZE - sizeof(ELLIPSIS))
#define MAX_SUBSTITUTIONS_WITH_PACKS 40
#define BASE_36 "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BASE_62 BASE_36 "abcdefghijklmnopqrstuvwxyz"

typedef int demangler(const char *symbol, int options, demangle_callbackref emit, void *context);

struct output {
	char *text;
	size_t length;
	bool is_rust_v0;
	jmp_buf full;
};

/*
 * Back references let a short symbol stand for gigabytes, and libiberty has no way to be told to
 * stop, hence the jump. The only heap memory that it ever holds is a decoded Rust identifier,
 * while it emits that, so the jump is put off for as long as the chunks could be those.
 */
static void emit(const char *chunk, size_t size, void *context)
{
	struct output *output = context;
	size_t kept = LB_MIN(size, MAX_LENGTH - output->length);
	bool ascii = true;

	memcpy(output->text + output->length, chunk, kept);
	output->length += kept;
	if (kept == size)
		return;
	for (size_t i = 0; i < size; i++)
		ascii &= isascii(chunk[i]);
	if (ascii || !output->is_rust_v0)
		longjmp(output->full, 1);
}

static bool run(demangler *demangle, const char *symbol, struct output *output)
{
	output->length = 0;
	if (setjmp(output->full)) {
		memcpy(output->text + output->length, ELLIPSIS, sizeof(ELLIPSIS));
		return true;
	}
	if (!demangle(symbol, DMGL_NO_OPTS, emit, output))
		return false;
	output->text[output->length] = '\0';
	return output->length > 0;
}

/* libiberty counts up to the number of lifetimes that a Rust type binds, even when it is silent. */
static bool binds_countless_lifetimes(const char *symbol)
{
	for (const char *binder = symbol; (binder = strchr(binder + 1, 'G'));) {
		size_t digits = strspn(binder + 1, BASE_62);

		if (strchr("FD", binder[-1]) && digits > 2 && binder[1 + digits] == '_')
			return true;
	}
	return false;
}

/* It also searches a C++ pack expansion in silence, once for each path through substitutions. */
static bool expands_countless_types(const char *symbol)
{
	size_t substitutions = 0;

	if (!strstr(symbol, "Dp") && !strstr(symbol, "sp") && !strstr(symbol, "sZ"))
		return false;
	for (const char *next = symbol; (next = strchr(next + 1, 'S'));)
		substitutions += next[1 + strspn(next + 1, BASE_36)] == '_';
	return substitutions > MAX_SUBSTITUTIONS_WITH_PACKS;
}

bool lb_demangle(const char *symbol, char name[LB_MAX_DEMANGLED_SIZE])
{
	struct output output = {.text = name, .is_rust_v0 = lb_starts_with(symbol, "_R")};

	if (output.is_rust_v0)
		return !binds_countless_lifetimes(symbol) &&
		       run(rust_demangle_callback, symbol, &output);
	if (!lb_starts_with(symbol, "_Z"))
		return false;
	/* Rust's older mangling is also valid C++, so it goes first. */
	return run(rust_demangle_callback, symbol, &output) ||
	       (!expands_countless_types(symbol) &&
		run(cplus_demangle_v3_callback, symbol, &output));
}
