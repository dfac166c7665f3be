/*
 * Shows what elf/ and binary/ make of a file, for tests that compare it with binutils.
 *   name_probe FILE [ROOT...] < link-time addresses in hex
 * prints the fingerprint, and then "NAME<tab>GO FRAME SIZE" for each address.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "binary/tables.h"
#include "elf/debug/debug_file.h"
#include "elf/fingerprint.h"
#include "elf/open.h"
#include "elf/parser.h"

#define MAX_ROOTS 4

static void describe(struct lb_binary *binary, uint64_t address)
{
	const struct lb_parser *parser = binary->source.context;
	uint64_t offset = UINT64_MAX;
	uint32_t frame_size;

	lb_elf_offset_of(parser->file, address, &offset);

	const char *name = lb_binary_name(binary, offset);

	printf("%s\t", name ? name : "");
	if (lb_go_frame_size(&parser->go_frames, &(struct lb_lookup){address}, &frame_size))
		printf("%" PRIu32, frame_size);
	putchar('\n');
}

static struct lb_error *probe(int fd, const struct lb_debug_search *search)
{
	LB_OWNED(lb_binary) binary = NULL;
	LB_AUTOCLOSE int debug_fd = lb_binary_find_debug_file(fd, search);
	struct lb_fingerprint fingerprint;
	char line[32];

	LB_TRY(lb_binary_fingerprint(fd, &fingerprint));
	LB_TRY(lb_binary_open_with_debug_file(fd, debug_fd, &binary));
	printf("%016" PRIx64 "%016" PRIx64 " %zu\n", fingerprint.words[0], fingerprint.words[1],
	       lb_binary_memory(binary));
	while (fgets(line, sizeof(line), stdin))
		describe(binary, strtoull(line, NULL, 16));
	return NULL;
}

int main(int argc, char **argv)
{
	int roots[MAX_ROOTS];

	if (argc < 2 || argc > 2 + MAX_ROOTS)
		return 2;
	for (int i = 2; i < argc; i++)
		roots[i - 2] = open(argv[i], O_PATH | O_DIRECTORY);

	struct lb_debug_search search = {argv[1], roots, argc - 2};
	LB_OWNED(lb_error) error = probe(open(argv[1], O_RDONLY | O_NONBLOCK), &search);

	if (error)
		fprintf(stderr, "%s\n", error->message);
	return error != NULL;
}
