#include "output/export/otlp/dictionary.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "model/language.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"

/* In the order of their fields, which count from 1. */
enum table {
	MAPPINGS,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
};
enum {
	MAPPING_LIMIT = 2,
	MAPPING_FILE = 4,
	MAPPING_ATTRIBUTES = 5,

	LOCATION_MAPPING = 1,
	LOCATION_ADDRESS = 2,
	LOCATION_LINE = 3,
	LOCATION_ATTRIBUTES = 4,

	LINE_FUNCTION = 1,
	LINE_NUMBER = 2,

	FUNCTION_NAME = 1,
	FUNCTION_FILE = 3,

	LINK_TRACE = 1,
	LINK_SPAN = 2,

	ATTRIBUTE_KEY = 1,
	ATTRIBUTE_VALUE = 2,

	VALUE_TEXT = 1,
	VALUE_NUMBER = 3,

	STACK_LOCATIONS = 1,
};

#define TRACE_DIGITS 32
#define SPAN_DIGITS 16
/* Pyroscope fails a request for one longer value, and tenants choose some of them. */
#define MAX_VALUE_SIZE 2048
#define FIELD_OVERHEAD 3

/* Takes the entry out of `from`. */
static lb_id intern(struct lb_otlp_dictionary *dictionary, enum table table, struct lb_buffer *from)
{
	struct lb_strings *entries = &dictionary->tables[table];
	size_t before = lb_strings_count(entries);
	lb_id index = lb_strings_add(entries, lb_buffer_text(from), from->failed ? 0 : from->size);

	if (index == before)
		dictionary->size += from->size + FIELD_OVERHEAD;
	dictionary->failed |= from->failed || entries->failed;
	from->size = 0;
	return index;
}

lb_id lb_otlp_string(struct lb_otlp_dictionary *dictionary, const char *text)
{
	lb_put_printable(&dictionary->text, text);
	return intern(dictionary, STRINGS, &dictionary->text);
}

void lb_otlp_put_value(struct lb_buffer *to, unsigned field, const char *text)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer printable = {0}, value = {0};

	lb_put_printable(&printable, text);
	if (printable.size > MAX_VALUE_SIZE) {
		printable.size = MAX_VALUE_SIZE;
		while ((printable.bytes[printable.size] & 0xc0) == 0x80) /* inside a character */
			printable.size--;
	}
	lb_proto_nest(&value, VALUE_TEXT, &printable);
	lb_proto_nest(to, field, &value);
}

static void list_attribute(struct lb_otlp_dictionary *dictionary, struct lb_buffer *list,
			   const char *key, const char *text, int64_t number)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer entry = {0}, value = {0};

	lb_proto_put_number(&entry, ATTRIBUTE_KEY, lb_otlp_string(dictionary, key));
	if (text) {
		lb_otlp_put_value(&entry, ATTRIBUTE_VALUE, text);
	} else {
		lb_proto_put_number(&value, VALUE_NUMBER, number);
		lb_proto_nest(&entry, ATTRIBUTE_VALUE, &value);
	}
	lb_buffer_put_varint(list, intern(dictionary, ATTRIBUTES, &entry));
}

void lb_otlp_list_text(struct lb_otlp_dictionary *dictionary, struct lb_buffer *list,
		       const char *key, const char *text)
{
	if (*text)
		list_attribute(dictionary, list, key, text, 0);
}

void lb_otlp_list_number(struct lb_otlp_dictionary *dictionary, struct lb_buffer *list,
			 const char *key, int64_t number)
{
	if (number > 0)
		list_attribute(dictionary, list, key, NULL, number);
}

static const char *text_of(const struct lb_otlp_dictionary *dictionary, lb_id string)
{
	return lb_get_string(dictionary->catalog, string);
}

static void put_string(struct lb_otlp_dictionary *dictionary, unsigned field, const char *text)
{
	lb_proto_put_number(&dictionary->entry, field, lb_otlp_string(dictionary, text));
}

static void put_attribute(struct lb_otlp_dictionary *dictionary, unsigned field, const char *key,
			  const char *text)
{
	lb_otlp_list_text(dictionary, &dictionary->part, key, text);
	if (*text)
		lb_proto_nest(&dictionary->entry, field, &dictionary->part);
}

/* It starts at 0, since a frame's address is an offset in the file. */
static lb_id mapping_of(struct lb_otlp_dictionary *dictionary, const struct lb_module *module)
{
	lb_proto_put_number(&dictionary->entry, MAPPING_LIMIT, UINT64_MAX);
	put_string(dictionary, MAPPING_FILE, text_of(dictionary, module->path));
	put_attribute(dictionary, MAPPING_ATTRIBUTES, "process.executable.build_id.gnu",
		      text_of(dictionary, module->build_id));
	return intern(dictionary, MAPPINGS, &dictionary->entry);
}

static lb_id function_of(struct lb_otlp_dictionary *dictionary, lb_id name, lb_id file)
{
	put_string(dictionary, FUNCTION_NAME, name ? text_of(dictionary, name) : "[unknown]");
	put_string(dictionary, FUNCTION_FILE, text_of(dictionary, file));
	return intern(dictionary, FUNCTIONS, &dictionary->entry);
}

/* As the semantic conventions name them. A perf map does not say whose code it lists. */
static const char *type_of(const struct lb_frame *frame, const struct lb_module *module)
{
	static const char *const languages[LB_LANGUAGE_COUNT] = {
		[LB_LANGUAGE_PYTHON] = "cpython",  [LB_LANGUAGE_JAVA] = "jvm",
		[LB_LANGUAGE_JAVASCRIPT] = "v8js", [LB_LANGUAGE_PHP] = "php",
		[LB_LANGUAGE_RUBY] = "ruby",	   [LB_LANGUAGE_PERL] = "perl",
	};
	unsigned language = lb_frame_language(frame);

	if (module->kind == LB_MODULE_KERNEL)
		return "kernel";
	if (module->kind == LB_MODULE_FILE || module->kind == LB_MODULE_VDSO)
		return frame->module ? "native" : "";
	return (language < LB_LANGUAGE_COUNT ? languages[language] : NULL) ?: "";
}

static lb_id encode_location(struct lb_otlp_dictionary *dictionary, const struct lb_frame *frame)
{
	const struct lb_module *module = lb_get_module(dictionary->catalog, frame->module);
	bool is_source = module->kind == LB_MODULE_SOURCE;
	lb_id mapping = frame->module && !is_source ? mapping_of(dictionary, module) : 0;
	lb_id function = function_of(dictionary, frame->function,
				     frame->source_file ?: (is_source ? module->path : 0));

	lb_proto_put_number(&dictionary->entry, LOCATION_MAPPING, mapping);
	lb_proto_put_number(&dictionary->entry, LOCATION_ADDRESS, is_source ? 0 : frame->offset);
	lb_proto_put_number(&dictionary->part, LINE_FUNCTION, function);
	lb_proto_put_number(&dictionary->part, LINE_NUMBER, frame->line);
	lb_proto_nest(&dictionary->entry, LOCATION_LINE, &dictionary->part);
	put_attribute(dictionary, LOCATION_ATTRIBUTES, "profile.frame.type",
		      type_of(frame, module));
	return intern(dictionary, LOCATIONS, &dictionary->entry);
}

static lb_id remember(struct lb_otlp_dictionary *dictionary, struct lb_map *known, lb_id id,
		      lb_id index)
{
	dictionary->failed |= !index || !lb_map_put(known, id, index);
	return index;
}

static lb_id location_of(struct lb_otlp_dictionary *dictionary, lb_id frame)
{
	return lb_map_get(&dictionary->locations, frame)
		       ?: remember(dictionary, &dictionary->locations, frame,
				   encode_location(dictionary,
						   lb_get_frame(dictionary->catalog, frame)));
}

lb_id lb_otlp_stack(struct lb_otlp_dictionary *dictionary, lb_id stack)
{
	lb_id known = lb_map_get(&dictionary->stacks, stack), frames[LB_MAX_STACK_DEPTH];

	if (known || !stack)
		return known;

	size_t count = lb_list_frames(dictionary->catalog, stack, frames);

	for (size_t i = 0; i < count; i++)
		frames[i] = location_of(dictionary, frames[i]);
	for (size_t i = 0; i < count; i++)
		lb_buffer_put_varint(&dictionary->part, frames[i]);
	lb_proto_nest(&dictionary->entry, STACK_LOCATIONS, &dictionary->part);
	return remember(dictionary, &dictionary->stacks, stack,
			intern(dictionary, STACKS, &dictionary->entry));
}

static bool is_hex(const char *text, size_t digits)
{
	return strspn(text, "0123456789abcdef") == digits && !text[digits];
}

lb_id lb_otlp_link(struct lb_otlp_dictionary *dictionary, const char *trace, const char *span)
{
	if (!is_hex(trace, TRACE_DIGITS))
		return 0;
	/* Zeroes are how OTLP says that there is no span id. */
	lb_buffer_printf(&dictionary->entry, "%s%s", trace,
			 is_hex(span, SPAN_DIGITS) ? span : "0000000000000000");
	return intern(dictionary, LINKS, &dictionary->entry);
}

static void put_id(struct lb_buffer *to, unsigned field, const char *hex, size_t digits)
{
	lb_proto_put_header(to, field, digits / 2);
	for (size_t i = 0; i < digits; i += 2)
		lb_buffer_put(to, &(uint8_t){strtoul((char[]){hex[i], hex[i + 1], 0}, NULL, 16)},
			      1);
}

static void put_entry(struct lb_otlp_dictionary *dictionary, struct lb_buffer *to, enum table table,
		      const char *entry)
{
	if (table != LINKS || !*entry) {
		lb_proto_put_text(to, table + 1, entry);
		return;
	}
	put_id(&dictionary->entry, LINK_TRACE, entry, TRACE_DIGITS);
	put_id(&dictionary->entry, LINK_SPAN, entry + TRACE_DIGITS, SPAN_DIGITS);
	lb_proto_nest(to, table + 1, &dictionary->entry);
}

void lb_otlp_dictionary_move(struct lb_otlp_dictionary *dictionary, struct lb_buffer *to,
			     unsigned field)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer whole = {.failed = dictionary->failed};

	for (enum table table = 0; table < LB_OTLP_TABLE_COUNT; table++)
		for (lb_id index = 0; index < lb_strings_count(&dictionary->tables[table]); index++)
			put_entry(dictionary, &whole, table,
				  lb_strings_get(&dictionary->tables[table], index));
	lb_otlp_dictionary_release(dictionary);
	lb_proto_nest(to, field, &whole);
}

void lb_otlp_dictionary_release(struct lb_otlp_dictionary *dictionary)
{
	for (enum table table = 0; table < LB_OTLP_TABLE_COUNT; table++)
		lb_strings_release(&dictionary->tables[table]);
	lb_map_release(&dictionary->locations);
	lb_map_release(&dictionary->stacks);
	lb_buffer_release(&dictionary->entry);
	lb_buffer_release(&dictionary->part);
	lb_buffer_release(&dictionary->text);
	*dictionary = (struct lb_otlp_dictionary){dictionary->catalog};
}
