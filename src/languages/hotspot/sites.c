#include "languages/hotspot/sites.h"

#include "languages/hotspot/methods.h"

union site_buffer {
	struct lb_jvm_site site;
	uint8_t room[sizeof(struct lb_jvm_site) + LB_JVM_MAX_SCOPES * sizeof(struct lb_jvm_scope)];
};

/* With no line, and none of those that it has inlined. */
static void name_by_blob(struct lb_vm_code *code, const struct lb_jvm_blob *blob,
			 struct lb_jvm_site *site)
{
	const struct lb_jvm_method *method = code ? code->data : NULL;

	site->scope_count = !!method;
	if (method)
		site->scopes[0] = (struct lb_jvm_scope){blob->method, method->lifetime.identity};
}

/*
 * Between safepoints, code of different methods is mixed with no record of it. Other profilers take
 * the next description, which names a method that may not be running.
 */
static void describe_compiled(struct lb_vm *vm, const struct lb_jvm_blob *blob, uint64_t pc,
			      bool interrupted, struct lb_jvm_site *site)
{
	const struct lb_jvm *jvm = vm->state;
	struct lb_jvm_scopes scopes = lb_jvm_scopes_of(vm, blob);
	uint32_t scope = lb_jvm_scope_at(vm, &scopes, pc);

	if (scope && !interrupted) {
		site->kind = LB_JVM_JAVA_CALL;
	} else if (interrupted || site->kind == LB_JVM_LEAF_CALL) {
		site->shape = lb_jvm_frame_shape(vm, blob, &scopes, pc);
		if (jvm->describes_all_code && pc < blob->stubs)
			scope = lb_jvm_scope_after(vm, &scopes, pc - !interrupted);
		else if (!scope)
			scope = lb_jvm_scope_of_loop(vm, blob, &scopes, pc);
	}
	if (!scope) {
		name_by_blob(lb_jvm_checked_method(vm, blob->method), blob, site);
		return;
	}
	site->scope_count = lb_jvm_read_scopes(vm, &scopes, scope, site->scopes);
	if (site->scope_count && site->scopes[site->scope_count - 1].method != blob->method)
		site->scope_count = 0;
}

static void describe(struct lb_vm *vm, const struct lb_jvm_blob *blob, uint64_t pc,
		     bool interrupted, struct lb_jvm_site *site)
{
	if (!interrupted && lb_jvm_call_before(vm, pc, &site->target))
		site->kind = LB_JVM_LEAF_CALL;
	if (blob->kind == LB_JVM_COMPILED)
		describe_compiled(vm, blob, pc, interrupted, site);
	else if (blob->kind == LB_JVM_NATIVE_WRAPPER)
		name_by_blob(lb_jvm_checked_method(vm, blob->method), blob, site);
}

static const struct lb_jvm_site *read_site(struct lb_vm *vm, const struct lb_jvm_blob *blob,
					   uint64_t pc, bool interrupted, uint64_t key)
{
	const struct lb_jvm *jvm = vm->state;
	uint64_t failures = lb_memory_failures(vm->memory);
	bool is_method = blob->kind <= LB_JVM_NATIVE_WRAPPER;
	union site_buffer data;
	struct lb_jvm_site *site = &data.site;

	*site = (struct lb_jvm_site){blob->start, blob->lifetime.identity,
				     .shape = lb_jvm_whole_frame(blob)};
	if (jvm->code.is_unreadable) {
		site->kind = LB_JVM_UNREAD;
		name_by_blob(is_method ? lb_jvm_method(vm, blob->method) : NULL, blob, site);
	} else {
		describe(vm, blob, pc, interrupted, site);
		/* Live code keeps its methods loaded, so they need no dates of their own. */
		if ((is_method && !lb_jvm_blob_is_alive(vm, blob)) ||
		    lb_memory_failures(vm->memory) != failures)
			return NULL;
	}

	struct lb_vm_code *code =
		lb_vm_remember(vm, key, NULL, NULL, site,
			       sizeof(*site) + site->scope_count * sizeof(*site->scopes));

	return code ? code->data : NULL;
}

struct lb_vm_code *lb_jvm_scope_method(struct lb_vm *vm, const struct lb_jvm_scope *scope)
{
	struct lb_vm_code *code = lb_vm_recall(vm, lb_jvm_key(LB_JVM_METHOD_KEY, scope->method))
					  ?: lb_jvm_read_method(vm, scope->method);
	const struct lb_jvm_method *method = code ? code->data : NULL;

	if (!method || method->lifetime.identity != scope->identity)
		return NULL;
	return lb_jvm_method_lasted(vm, code) ? code : NULL;
}

/* A site without names is read again: that may have been for a passing reason. */
static bool is_usable(const struct lb_vm *vm, const struct lb_jvm_location *location)
{
	const struct lb_jvm *jvm = vm->state;
	const struct lb_jvm_site *site = location->site;

	if (location->blob->lifetime.identity != site->blob_identity)
		return false;
	return jvm->code.is_unreadable ||
	       (site->kind != LB_JVM_UNREAD &&
		(site->scope_count || location->blob->kind > LB_JVM_NATIVE_WRAPPER));
}

bool lb_jvm_locate(struct lb_vm *vm, uint64_t pc, bool interrupted,
		   struct lb_jvm_location *location)
{
	uint64_t key = lb_jvm_key(interrupted ? LB_JVM_INTERRUPTED_SITE_KEY : LB_JVM_SITE_KEY, pc);
	const struct lb_vm_code *known =
		lb_jvm_heap_at(vm->state, pc) ? lb_vm_recall(vm, key) : NULL;

	if (known) {
		location->site = known->data;
		location->entry = lb_jvm_blob_starting(vm, location->site->blob_start);
		location->blob = location->entry ? location->entry->data : NULL;
		if (location->blob && is_usable(vm, location))
			return true;
	}
	location->entry = lb_jvm_blob_holding(vm, pc);
	if (!location->entry)
		return false;
	location->blob = location->entry->data;
	location->site = read_site(vm, location->blob, pc, interrupted, key);
	return location->site;
}
