/*
 * Whether what is at an address now is what a sample saw there.
 *
 * A sample is named up to a second after it was taken. By then the JVM may have freed a class or
 * some compiled code, and put another of just the same shape in its place, so no check of the
 * contents can tell. But it frees only now and then, and counts when it does. The time in which a
 * count stands still is an epoch. What is read in an epoch holds for the samples since that epoch
 * began, and for earlier ones if it had the same identity then.
 *
 * The trap is in the other direction. What was freed as the epoch began looks whole until its place
 * is taken, and that is not counted. So early in an epoch, a reading holds for no later sample.
 *
 * A steady program thus costs no reads but the counts', and a frame loses its name only if it is
 * first seen just as something is freed.
 */
#pragma once

#include "languages/hotspot/jvm.h"

/* When something in the cache is known to have been at its address. */
struct lb_jvm_lifetime {
	uint64_t identity;
	uint64_t since;
	uint64_t until;
	uint64_t epoch; /* the number of one that it lasts to the end of, or 0 */
};

/* Reads the counts. */
void lb_jvm_update_epochs(struct lb_vm *vm);

/* False if it must be read again for the current sample. */
static inline bool lb_jvm_is_current(const struct lb_jvm *jvm, const struct lb_jvm_epoch *epoch,
				     const struct lb_jvm_lifetime *lifetime)
{
	return lifetime->epoch == epoch->number || jvm->sample_time <= lifetime->until;
}

/*
 * Call it once all of a thing has been read. *lifetime is what was known of its address, or zeroes.
 * False if something was freed meanwhile, so that the reads may be a mixture.
 */
bool lb_jvm_date(struct lb_vm *vm, const struct lb_jvm_epoch *epoch, uint64_t identity,
		 struct lb_jvm_lifetime *lifetime);

/* Compilations are numbered as they are asked for. A time by which this one was long finished. */
uint64_t lb_jvm_compiled_by(struct lb_vm *vm, uint32_t compile_id);
