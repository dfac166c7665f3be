/*
 * Whose code a frame is. The innermost frame of a stack is mostly the kernel's, memcpy() or a
 * garbage collector's, and whoever is on call can change none of those. So every answer that names
 * one function for a stack (a finding, a wait, a crash, a first touch) and the viewer's colours
 * ask here which frames are the application's.
 *
 * A file's name is not enough to go by: Go and Rust link their machinery into the program, and so
 * may anybody the C library. Names are therefore matched too, and only those that no application
 * would choose. Any other library, such as libssl, counts as the application's, unless it is
 * on a stack with frames of an interpreted language: the application is then in that language.
 */
#pragma once

#include "base/collections/vector.h"
#include "model/catalog.h"

/* In order of how much they say about the application. */
enum lb_frame_role {
	LB_ROLE_APPLICATION = 1,
	LB_ROLE_UNNAMED,  /* the application's, but without a symbol */
	LB_ROLE_ENTRY,	  /* the application's, but on every stack: main() */
	LB_ROLE_PACKAGE,  /* one that a language's package manager has installed */
	LB_ROLE_STANDARD, /* the standard library of an interpreted language */
	LB_ROLE_LANGUAGE, /* an interpreter, or a compiled language's scheduler, collector or
			     library */
	LB_ROLE_ALLOCATOR,
	LB_ROLE_C_LIBRARY, /* with the loader, the vdso and our marks; also a missing frame */
	LB_ROLE_KERNEL,
};

enum lb_frame_role lb_frame_role(const struct lb_catalog *catalog, lb_id frame);
/* The role of a native frame where its stack has frames of an interpreted language. */
static inline enum lb_frame_role lb_role_beside_source(enum lb_frame_role role)
{
	return role <= LB_ROLE_ENTRY ? LB_ROLE_LANGUAGE : role;
}

/* Whether the frame, of whatever role, runs only while a program is loaded or torn down. */
bool lb_frame_is_startup_or_exit(const struct lb_catalog *catalog, lb_id frame);

/* For a caller that meets frames many times. All zeroes is empty. */
typedef LB_VECTOR(uint8_t) lb_role_cache;
enum lb_frame_role lb_cached_role(lb_role_cache *cache, const struct lb_catalog *catalog,
				  lb_id frame);

static inline bool lb_role_is_application(enum lb_frame_role role)
{
	return role <= LB_ROLE_ENTRY;
}
