/* Makes arenas by hand, and breaks the rules in the way that its first argument names. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "ring/mark_layout.h"

#define SLOTS 8
#define SEALS (F_SEAL_SHRINK | F_SEAL_GROW)

static int fd;
static struct lb_arena_control *control;

static void make_arena(uint32_t version, int seals)
{
	fd = memfd_create(LB_ARENA_NAME, MFD_ALLOW_SEALING);
	if (ftruncate(fd, lb_slot_offset(SLOTS)) < 0 || fcntl(fd, F_ADD_SEALS, seals) < 0)
		exit(1);

	struct lb_arena_header header = {LB_ARENA_MAGIC, version, SLOTS, getpid(), SLOTS};

	if (write(fd, &header, sizeof(header)) < 0)
		exit(1);
	control = mmap(NULL, lb_slot_offset(SLOTS), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
}

static void greet(void)
{
	struct stat status = {0};
	char name[80];

	fstat(fd, &status);
	snprintf(name, sizeof(name), LB_ARENA_GREETING "%d:%lu:1", fd, status.st_ino);
	(void)mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create(name, 0), 0);
}

static void meet(void)
{
	char byte;

	if (write(STDOUT_FILENO, "\n", 1) < 0 || read(STDIN_FILENO, &byte, 1) < 0)
		exit(1);
}

static void put(const char *name, uint32_t writer, uint64_t time)
{
	struct lb_tail_header header = {.time = time, .writer = writer, .kind = LB_RECORD_MARK};

	lb_tail_write(&control->slots[0].channels[LB_CHANNEL_MAIN],
		      (uint8_t *)control + lb_slot_offset(0) + lb_channel_offset(LB_CHANNEL_MAIN),
		      LB_MAIN_CHANNEL_SIZE, header, name, strlen(name));
}

static void scribble(unsigned seed)
{
	uint32_t *words = (uint32_t *)control;

	/* Small numbers among the large ones get further into a parser. */
	for (size_t i = 0; i < lb_slot_offset(SLOTS) / sizeof(*words); i++)
		words[i] = (uint32_t)rand_r(&seed) * 2 >> rand_r(&seed) % 32;
}

int main(int argc, char **argv)
{
	const char *scene = argc > 1 ? argv[1] : "";

	make_arena(LB_ARENA_VERSION + (strcmp(scene, "newer") == 0),
		   strcmp(scene, "shrinks") == 0 ? 0 : SEALS);
	greet();
	meet();
	if (strcmp(scene, "shrinks") == 0 && ftruncate(fd, 0) < 0)
		return 1;
	if (strcmp(scene, "claims") == 0) {
		control->slots[0].owner = 7ULL << 32 | getppid();
		put("from the future", 7, lb_now() + LB_HOUR);
		put("by its parent", 7, lb_now());
	}
	for (unsigned seed = 0; strcmp(scene, "garbage") == 0 && seed < 10; seed++) {
		scribble(seed);
		usleep(30000);
	}
	meet();
	return 0;
}
