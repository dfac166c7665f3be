#include "languages/hotspot/layout.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"

#define OLDEST_VERSION 8
#define NEWEST_VERSION 25
/* Up to Java 8, HotSpot had version numbers of its own. */
#define HOTSPOT_OF_JAVA_8 25
#define MAX_ROWS 4096
#define MAX_NAME 64
#define MAX_CLASS_SIZE 4096

#define ROW(name, classes, fields) {classes, fields},
#define ONE(name, classes, fields) 1,

static const struct wanted {
	const char *classes;
	const char *fields;
} wanted[] = {LB_JVM_REQUIRED_FIELDS(ROW) LB_JVM_OPTIONAL_FIELDS(ROW)};

#define REQUIRED_COUNT sizeof((char[]){LB_JVM_REQUIRED_FIELDS(ONE)})

static const char *const type_names[] = {
	[LB_JVM_HEAP_BLOCK] = "HeapBlock",
	[LB_JVM_PC_DESC] = "PcDesc",
	[LB_JVM_CONST_METHOD] = "ConstMethod",
	[LB_JVM_CONSTANT_POOL] = "ConstantPool",
};

static bool is_listed(const char *list, const char *word)
{
	size_t length = strlen(word);

	for (const char *at = list; length && (at = strstr(at, word)); at += length)
		if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ' '))
			return true;
	return false;
}

static uint8_t width_of(const char *type)
{
	const char *last_word = strrchr(type, ' ');

	type = last_word ? last_word + 1 : type;
	if (is_listed("bool u1", type))
		return 1;
	if (is_listed("u2 short int16_t uint16_t", type))
		return 2;
	return is_listed("int uint jint u4 uint32_t pid_t OSThread::thread_id_t", type) ? 4 : 8;
}

static uint64_t exported(struct lb_vm *vm, const char *name)
{
	return lb_memory_u64(vm->memory, lb_vm_symbol(vm, name).address);
}

/* "" for a null pointer, and for a name that is longer than any that we want. */
static void read_name(struct lb_vm *vm, uint64_t pointer, char name[MAX_NAME])
{
	uint64_t address = lb_memory_u64(vm->memory, pointer);

	name[0] = '\0';
	if (address)
		lb_memory_string(vm->memory, address, name, MAX_NAME);
}

static bool read_fields(struct lb_vm *vm, struct lb_jvm_layout *layout)
{
	uint64_t row = exported(vm, "gHotSpotVMStructs"),
		 stride = exported(vm, "gHotSpotVMStructEntryArrayStride"),
		 class_at = exported(vm, "gHotSpotVMStructEntryTypeNameOffset"),
		 field_at = exported(vm, "gHotSpotVMStructEntryFieldNameOffset"),
		 type_at = exported(vm, "gHotSpotVMStructEntryTypeStringOffset"),
		 is_static_at = exported(vm, "gHotSpotVMStructEntryIsStaticOffset"),
		 offset_at = exported(vm, "gHotSpotVMStructEntryOffsetOffset"),
		 address_at = exported(vm, "gHotSpotVMStructEntryAddressOffset");
	char class[MAX_NAME], field[MAX_NAME], type[MAX_NAME];

	for (size_t count = 0; stride && count < MAX_ROWS; count++, row += stride) {
		if (!lb_memory_u64(vm->memory, row + class_at))
			return count;
		read_name(vm, row + class_at, class);
		field[0] = '\0';
		for (size_t i = 0; i < LB_COUNT(wanted); i++) {
			if (!is_listed(wanted[i].classes, class))
				continue;
			if (!field[0])
				read_name(vm, row + field_at, field);
			if (!is_listed(wanted[i].fields, field))
				continue;
			read_name(vm, row + type_at, type);
			layout->fields[i] = (struct lb_jvm_place){
				lb_memory_u32(vm->memory, row + is_static_at)
					? lb_memory_u64(vm->memory, row + address_at) - vm->bias
					: lb_memory_u64(vm->memory, row + offset_at),
				width_of(type)};
		}
	}
	return false;
}

static bool has_all_sizes(const struct lb_jvm_layout *layout)
{
	for (size_t i = 0; i < LB_JVM_TYPE_COUNT; i++)
		if (!layout->sizes[i] || layout->sizes[i] > MAX_CLASS_SIZE)
			return false;
	return true;
}

static void read_sizes(struct lb_vm *vm, struct lb_jvm_layout *layout)
{
	uint64_t row = exported(vm, "gHotSpotVMTypes"),
		 stride = exported(vm, "gHotSpotVMTypeEntryArrayStride"),
		 name_at = exported(vm, "gHotSpotVMTypeEntryTypeNameOffset"),
		 size_at = exported(vm, "gHotSpotVMTypeEntrySizeOffset");
	char name[MAX_NAME];

	for (size_t count = 0;
	     count < MAX_ROWS && !has_all_sizes(layout) && lb_memory_u64(vm->memory, row + name_at);
	     count++, row += stride) {
		read_name(vm, row + name_at, name);
		for (size_t i = 0; i < LB_JVM_TYPE_COUNT; i++)
			if (strcmp(name, type_names[i]) == 0)
				layout->sizes[i] = lb_memory_u32(vm->memory, row + size_at);
	}
}

static uint64_t address_of(const struct lb_vm *vm, const struct lb_jvm_layout *layout,
			   enum lb_jvm_field field)
{
	return layout->fields[field].width ? vm->bias + layout->fields[field].offset : 0;
}

static void read_version(struct lb_vm *vm, struct lb_jvm_layout *layout)
{
	char release[MAX_NAME];
	const char *update;

	layout->version = lb_memory_u32(vm->memory, address_of(vm, layout, LB_JVM_MAJOR_VERSION));
	read_name(vm, address_of(vm, layout, LB_JVM_RELEASE), release);
	release[strspn(release, "0123456789.")] = '\0';
	update = strchr(release, '.');
	if (layout->fields[LB_JVM_ONLY_HEAP].width && update) {
		layout->version = layout->version == HOTSPOT_OF_JAVA_8 ? 8 : 7;
		snprintf(vm->version, sizeof(vm->version), "%uu%.8s", layout->version, update + 1);
	} else {
		snprintf(vm->version, sizeof(vm->version), "%.16s%s", release,
			 vm->arch == LB_ARCH_ARM64 ? " on arm64" : "");
	}
}

enum lb_vm_status lb_jvm_read_layout(struct lb_vm *vm, struct lb_jvm_layout *layout)
{
	/* Constructors fill in parts of the tables. They have run once there is a thread. */
	if (!read_fields(vm, layout) ||
	    !lb_memory_u32(vm->memory, address_of(vm, layout, LB_JVM_THREAD_COUNT)))
		return LB_VM_NOT_YET;
	read_sizes(vm, layout);
	read_version(vm, layout);

	bool is_known = has_all_sizes(layout) && vm->arch == LB_ARCH_X86_64 &&
			layout->version >= OLDEST_VERSION && layout->version <= NEWEST_VERSION;

	for (size_t i = 0; i < REQUIRED_COUNT; i++)
		is_known = is_known && layout->fields[i].width;
	/* The process may have ended in the middle of the tables. */
	lb_memory_refresh(vm->memory);
	if (!exported(vm, "gHotSpotVMStructs"))
		return LB_VM_NOT_YET;
	return is_known ? LB_VM_READY : LB_VM_UNSUPPORTED;
}
