/*
 * maps_junk DIRECTORY COUNT: makes that many files which hold machine code but are not ELF, and
 * runs each in turn, for ever.
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define MOST 200

/* mov ecx, 2^23; 1: dec ecx; jnz 1b; ret */
static const unsigned char code[] = {0xb9, 0, 0, 0x80, 0, 0xff, 0xc9, 0x75, 0xfc, 0xc3};

int main(int argc, char **argv)
{
	void (*functions[MOST])(void);
	long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;

	if (count < 1 || count > MOST)
		return 2;
	for (long i = 0; i < count; i++) {
		char path[4096];

		snprintf(path, sizeof(path), "%s/junk-%ld", argv[1], i);

		int fd = open(path, O_RDWR | O_CREAT, 0600);

		if (write(fd, code, sizeof(code)) != sizeof(code))
			return 1;
		functions[i] = mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
	}
	for (;;)
		for (long i = 0; i < count; i++)
			functions[i]();
}
