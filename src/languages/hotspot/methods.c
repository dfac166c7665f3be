#include "languages/hotspot/methods.h"

#include "base/clock.h"
#include "base/text.h"
#include "languages/hotspot/numbers.h"
#include "languages/utf8.h"

#define LASTING_USE (100 * LB_MILLISECOND)
#define UTF8_TAG 1
#define HAS_LINES 1
#define LONG_STEP 0xff
#define MAX_LINES_SIZE (16 * LB_KIB)
#define MAX_SYMBOL (LB_VM_MAX_NAME / 2)

/* A class file has a character past U+FFFF as two surrogates, of three bytes each. */
static void join_surrogates(char *text)
{
	uint8_t *to = (uint8_t *)text;

	for (const uint8_t *from = to; *from;) {
		if (from[0] != 0xed || from[1] >> 4 != 0xa || !from[2] || from[3] != 0xed ||
		    from[4] >> 4 != 0xb || !from[5]) {
			*to++ = *from++;
			continue;
		}

		uint32_t point = 0x10000 + ((from[1] & 15) << 16 | (from[2] & 63) << 10 |
					    (from[4] & 15) << 6 | (from[5] & 63));

		to = (uint8_t *)lb_put_utf8((char *)to, point);
		from += 6;
	}
	*to = '\0';
}

static bool read_symbol(struct lb_vm *vm, uint64_t symbol, char text[MAX_SYMBOL])
{
	size_t length = lb_jvm_get(vm, symbol, LB_JVM_SYMBOL_LENGTH);

	length = LB_MIN(length, MAX_SYMBOL - 1);
	text[0] = text[length] = '\0';
	if (!length ||
	    !lb_memory_read(vm->memory, symbol + lb_jvm_offset(vm, LB_JVM_SYMBOL_TEXT), text,
			    length) ||
	    strlen(text) != length)
		return false;
	join_surrogates(text);
	return true;
}

static bool read_pool_symbol(struct lb_vm *vm, uint64_t pool, uint64_t index, char text[MAX_SYMBOL])
{
	uint64_t tags =
		lb_jvm_get(vm, pool, LB_JVM_POOL_TAGS) + lb_jvm_offset(vm, LB_JVM_TAGS_DATA);
	uint64_t entries = pool + lb_jvm_layout(vm)->sizes[LB_JVM_CONSTANT_POOL];

	/* Up to 9, the low bit of an entry is a flag. */
	return index && index < lb_jvm_get(vm, pool, LB_JVM_POOL_LENGTH) &&
	       lb_memory_u8(vm->memory, tags + index) == UTF8_TAG &&
	       read_symbol(vm, lb_memory_u64(vm->memory, entries + 8 * index) & ~(uint64_t)1, text);
}

/* A hidden class, such as a lambda's, has an address in its name, which differs in each run. */
static void spell_class(char *name)
{
	char *address = strstr(name, "+0x");

	if (address)
		*address = '\0';
	for (char *slash = name; (slash = strchr(slash, '/'));)
		*slash = '.';
}

/*
 * Metaspace is handed out in the same order again and again, so a class can come back under the
 * same name at the same address. What it points to in malloc's memory seldom does as well.
 */
static uint64_t identity_of_class(struct lb_vm *vm, uint64_t class, const char *name)
{
	uint64_t parts[] = {
		lb_stable_hash(name, strlen(name)),
		lb_jvm_get(vm, class, LB_JVM_CLASS_NAME),
		lb_jvm_get(vm, class, LB_JVM_CLASS_LOADER),
		/* Before 10 this is the object itself, which moves. */
		lb_jvm_layout(vm)->version >= 10 ? lb_jvm_get(vm, class, LB_JVM_CLASS_MIRROR) : 0,
	};

	return lb_stable_hash(parts, sizeof(parts));
}

/* One step of a table of lines. False at its end. */
static bool next_line(const struct lb_vm *vm, struct lb_cursor *table, uint32_t *index,
		      uint32_t *line)
{
	uint8_t byte = lb_cursor_u8(table);

	*index += byte == LONG_STEP ? lb_jvm_unpack_signed(vm, table) : byte >> 3;
	*line += byte == LONG_STEP ? lb_jvm_unpack_signed(vm, table) : byte & 7;
	return byte && !table->failed;
}

/* The table follows the bytecode, and other tables follow it. Gives its size. */
static size_t read_lines(struct lb_vm *vm, uint64_t constant, struct lb_jvm_method *method)
{
	uint64_t start = method->bytecode + method->bytecode_size;
	uint64_t size = constant + 8 * lb_jvm_get(vm, constant, LB_JVM_CONST_WORDS) - start;
	uint32_t index = 0, line = 0;

	size = LB_MIN(size, MAX_LINES_SIZE);
	if (!(lb_jvm_get(vm, constant, LB_JVM_CONST_FLAGS) & HAS_LINES) ||
	    !lb_memory_read(vm->memory, start, method->lines, size))
		return 0;

	struct lb_cursor table = lb_cursor_over(method->lines, size);

	while (next_line(vm, &table, &index, &line))
		;
	return table.failed ? 0 : size - lb_cursor_left(&table);
}

uint32_t lb_jvm_line(const struct lb_vm *vm, const struct lb_vm_code *code, uint32_t wanted)
{
	const struct lb_jvm_method *method = code->data;
	struct lb_cursor table =
		lb_cursor_over(method->lines, code->size - offsetof(struct lb_jvm_method, lines));
	uint32_t index = 0, line = 0, best_index = 0, best_line = 0;

	/* It need not be in order. */
	while (next_line(vm, &table, &index, &line))
		if (index <= wanted && index >= best_index) {
			best_index = index;
			best_line = line;
		}
	return best_line;
}

static bool is_shared(const struct lb_jvm *jvm, uint64_t address)
{
	return address >= jvm->shared_start && address < jvm->shared_end;
}

/* A method is as old as its class, which an earlier sample may have dated. */
static bool date_class(struct lb_vm *vm, uint64_t class, uint64_t identity,
		       struct lb_jvm_lifetime *lifetime)
{
	struct lb_jvm *jvm = vm->state;
	uint64_t key = lb_jvm_key(LB_JVM_CLASS_KEY, class);
	struct lb_vm_code *known =
		lb_vm_recall(vm, key)
			?: lb_vm_remember(vm, key, NULL, NULL, NULL, sizeof(*lifetime));

	if (!known || !lb_jvm_date(vm, &jvm->classes, identity, known->data))
		return false;
	*lifetime = *(struct lb_jvm_lifetime *)known->data;
	return true;
}

struct lb_vm_code *lb_jvm_read_method(struct lb_vm *vm, uint64_t address)
{
	const struct lb_jvm *jvm = vm->state;
	uint64_t failures = lb_memory_failures(vm->memory);
	uint64_t constant = lb_jvm_get(vm, address, LB_JVM_METHOD_CONST);
	uint64_t pool = lb_jvm_get(vm, constant, LB_JVM_CONST_POOL);
	uint64_t class = lb_jvm_get(vm, pool, LB_JVM_POOL_CLASS);
	char class_name[MAX_SYMBOL], own_name[MAX_SYMBOL], file[MAX_SYMBOL], name[2 * MAX_SYMBOL];
	union {
		struct lb_jvm_method method;
		uint8_t room[sizeof(struct lb_jvm_method) + MAX_LINES_SIZE];
	} data;

	if (!read_pool_symbol(vm, pool, lb_jvm_get(vm, constant, LB_JVM_CONST_NAME), own_name) ||
	    !read_symbol(vm, lb_jvm_get(vm, class, LB_JVM_CLASS_NAME), class_name))
		return NULL;
	if (!read_pool_symbol(vm, pool,
			      lb_jvm_get(vm, pool, LB_JVM_POOL_FILE) |
				      lb_jvm_get(vm, class, LB_JVM_CLASS_FILE),
			      file))
		file[0] = '\0';
	data.method = (struct lb_jvm_method){
		.loader = lb_jvm_get(vm, class, LB_JVM_CLASS_LOADER),
		.bytecode = constant + lb_jvm_layout(vm)->sizes[LB_JVM_CONST_METHOD],
		.pool = pool,
		.pool_cache = lb_jvm_get(vm, pool, LB_JVM_POOL_CACHE),
		.bytecode_size = lb_jvm_get(vm, constant, LB_JVM_CONST_CODE_SIZE),
		.name_index = lb_jvm_get(vm, constant, LB_JVM_CONST_NAME),
	};

	size_t size =
		offsetof(struct lb_jvm_method, lines) + read_lines(vm, constant, &data.method);
	uint64_t identity = identity_of_class(vm, class, class_name);

	if (lb_memory_failures(vm->memory) != failures ||
	    !date_class(vm, class, identity, &data.method.lifetime))
		return NULL;
	data.method.lifetime.identity ^= lb_stable_hash(own_name, strlen(own_name));
	if (is_shared(jvm, address))
		data.method.lifetime.since = 0;
	spell_class(class_name);
	snprintf(name, sizeof(name), "%s.%s", class_name, own_name);
	return lb_vm_remember(vm, lb_jvm_key(LB_JVM_METHOD_KEY, address), name, file, &data, size);
}

struct lb_vm_code *lb_jvm_method(struct lb_vm *vm, uint64_t address)
{
	const struct lb_jvm *jvm = vm->state;
	struct lb_vm_code *code = lb_vm_recall(vm, lb_jvm_key(LB_JVM_METHOD_KEY, address));
	const struct lb_jvm_method *method = code ? code->data : NULL;

	if (method &&
	    (is_shared(jvm, address) || lb_jvm_is_current(jvm, &jvm->classes, &method->lifetime)))
		return code;
	return lb_jvm_read_method(vm, address);
}

struct lb_vm_code *lb_jvm_checked_method(struct lb_vm *vm, uint64_t address)
{
	struct lb_vm_code *code = lb_jvm_method(vm, address);
	const struct lb_jvm_method *method = code ? code->data : NULL;

	if (!method || is_shared(vm->state, address))
		return code;

	uint64_t constant = lb_jvm_get(vm, address, LB_JVM_METHOD_CONST);

	if (constant + lb_jvm_layout(vm)->sizes[LB_JVM_CONST_METHOD] == method->bytecode &&
	    lb_jvm_get(vm, constant, LB_JVM_CONST_POOL) == method->pool &&
	    lb_jvm_get(vm, constant, LB_JVM_CONST_NAME) == method->name_index)
		return code;
	return lb_jvm_read_method(vm, address);
}

/*
 * What a JVM freed between the last look and its end was never counted. Classes go with their
 * loader, and one that is made to be thrown away is in use only for a moment.
 */
bool lb_jvm_method_lasted(struct lb_vm *vm, const struct lb_vm_code *code)
{
	const struct lb_jvm *jvm = vm->state;
	const struct lb_jvm_method *method = code->data;
	uint64_t key = lb_jvm_key(LB_JVM_LOADER_KEY, method->loader);
	uint64_t time = LB_MIN(jvm->sample_time, vm->now);
	struct use {
		uint64_t epoch, first, last;
	} * use;
	struct lb_vm_code *loader =
		lb_vm_recall(vm, key) ?: lb_vm_remember(vm, key, NULL, NULL, NULL, sizeof(*use));

	if (!loader)
		return false;
	use = loader->data;
	if (jvm->classes.is_unreadable)
		return time <= method->lifetime.until || use->last >= use->first + LASTING_USE;
	if (use->epoch != jvm->classes.number)
		*use = (struct use){jvm->classes.number, time};
	use->last = LB_MAX(use->last, time);
	return true;
}
