#include "languages/v8/functions.h"

#include "base/collections/hash.h"
#include "languages/v8/heap.h"
#include "languages/v8/scripts.h"

#define CLOSURE_TYPES 17 /* classes and the built-in constructors have their own */

struct lb_v8_function_id lb_v8_identify(struct lb_vm *vm, uint64_t shared)
{
	const struct lb_v8_layout *layout = lb_v8_layout(vm);

	if (lb_v8_type(vm, shared) != layout->at.names.shared_type)
		return (struct lb_v8_function_id){0};

	uint64_t script = lb_v8_field(vm, shared, layout->at.names.shared_script);

	if (lb_v8_type(vm, script) != layout->at.names.script_type)
		return (struct lb_v8_function_id){shared};
	return (struct lb_v8_function_id){shared, lb_v8_integer(vm, script, LB_V8_SCRIPT_ID),
					  lb_v8_u32(vm, shared, layout->at.names.shared_literal)};
}

struct lb_v8_function_id lb_v8_identify_closure(struct lb_vm *vm, uint64_t closure)
{
	const struct lb_v8_layout *layout = lb_v8_layout(vm);

	if (lb_v8_type(vm, closure) - layout->type.closure >= CLOSURE_TYPES)
		return (struct lb_v8_function_id){0};
	return lb_v8_identify(vm, lb_v8_field(vm, closure, layout->at.names.closure_shared));
}

struct lb_v8_function_id lb_v8_identify_vector(struct lb_vm *vm, uint64_t vector)
{
	if (lb_v8_type(vm, vector) != lb_v8_layout(vm)->type.vector)
		return (struct lb_v8_function_id){0};
	return lb_v8_identify(vm, lb_v8_field(vm, vector, LB_V8_VECTOR_SHARED));
}

static uint64_t key_of(struct lb_v8_function_id id)
{
	return lb_v8_key(LB_V8_KEY_FUNCTION, lb_stable_hash(&id, sizeof(id)));
}

static struct lb_vm_code *recall(struct lb_vm *vm, struct lb_v8_function_id id)
{
	struct lb_vm_code *known = lb_vm_recall(vm, key_of(id));
	const struct lb_v8_function *function = known ? known->data : NULL;

	return function && !memcmp(&function->id, &id, sizeof(id)) ? known : NULL;
}

struct lb_vm_code *lb_v8_define_function(struct lb_vm *vm, struct lb_v8_function function,
					 const char *name, char *file, uint32_t start)
{
	struct lb_vm_code *known = recall(vm, function.id);

	if (known || !function.id.script)
		return known;

	const struct lb_vm_code *script = lb_v8_script(vm, function.script, function.id.script);

	if (!script && !file)
		return NULL;
	if (!script)
		lb_v8_name_file(file);
	function.first_line = lb_v8_line(script, start);
	return lb_vm_remember(vm, key_of(function.id), *name ? name : "(anonymous)",
			      script ? script->file : file, &function, sizeof(function));
}

/* A function that has run has a scope. */
static bool read_scope(struct lb_vm *vm, uint64_t scope, char name[LB_VM_MAX_NAME], uint32_t *start)
{
	const struct lb_v8_names *names = &lb_v8_layout(vm)->at.names;
	struct lb_v8_scope at = lb_v8_scope(names, lb_v8_field(vm, scope, LB_V8_SCOPE_FLAGS),
					    lb_v8_field(vm, scope, LB_V8_SCOPE_VARIABLE_COUNT));
	uint64_t string = at.name ? lb_v8_field(vm, scope, at.name) : 0;

	if (lb_v8_type(vm, scope) != names->scope_type ||
	    (string && !lb_v8_string_text(vm, string, name)))
		return false;
	if (!*name && at.inferred_name)
		lb_v8_string_text(vm, lb_v8_field(vm, scope, at.inferred_name), name);
	*start = lb_v8_integer(vm, scope, at.position);
	return true;
}

static struct lb_vm_code *read_function(struct lb_vm *vm, struct lb_v8_function_id id)
{
	const struct lb_v8_names *names = &lb_v8_layout(vm)->at.names;
	uint64_t failures = lb_memory_failures(vm->memory);
	struct lb_v8_function function = {id, lb_v8_field(vm, id.shared, names->shared_script)};
	uint64_t siblings = lb_v8_field(vm, function.script, LB_V8_SCRIPT_FUNCTIONS);
	char name[LB_VM_MAX_NAME] = "";
	uint32_t start = 0;

	/* A dead object looks alive until it is overwritten, so its script must point back. */
	if (!lb_v8_same_function(id, lb_v8_identify(vm, id.shared)) ||
	    lb_v8_element(vm, siblings, id.literal) != id.shared)
		return NULL;
	if (id.literal != LB_V8_WHOLE_SCRIPT &&
	    !read_scope(vm, lb_v8_field(vm, id.shared, names->shared_scope), name, &start))
		return NULL;
	if (lb_memory_failures(vm->memory) != failures)
		return NULL;
	return lb_v8_define_function(vm, function, name, NULL, start);
}

struct lb_vm_code *lb_v8_function(struct lb_vm *vm, struct lb_v8_function_id id)
{
	return id.script ? recall(vm, id) ?: read_function(vm, id) : NULL;
}

struct lb_vm_code *lb_v8_script_of(struct lb_vm *vm, struct lb_v8_function_id id)
{
	const struct lb_vm_code *entry = lb_v8_function(vm, id);
	const struct lb_v8_function *function = entry ? entry->data : NULL;

	return function ? lb_v8_script(vm, function->script, id.script) : NULL;
}

uint64_t lb_v8_bytecode_in(struct lb_vm *vm, uint64_t object)
{
	const struct lb_v8_layout *layout = lb_v8_layout(vm);

	if (lb_v8_type(vm, object) == layout->type.code)
		object = lb_v8_field(vm, object, layout->at.code_data);
	if (lb_v8_type(vm, object) == layout->type.interpreter_data)
		object = lb_v8_field(vm, object, 8);
	return lb_v8_type(vm, object) == layout->type.bytecode ? object : 0;
}

bool lb_v8_owns_bytecode(struct lb_vm *vm, struct lb_v8_function_id id, uint64_t bytecode)
{
	return id.script && bytecode &&
	       lb_v8_bytecode_in(vm, lb_v8_field(vm, id.shared, LB_V8_SHARED_DATA)) == bytecode;
}
