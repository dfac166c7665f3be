/*
 * Every language's reader, on a process's memory, its stack and what BPF said of it. The input is
 * an image (languages/image.h), in which a pointer that leads nowhere reads as other bytes of it.
 */
#include "fuzz.h"
#include "languages/image.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	for (int wrap = false; wrap <= true; wrap++) {
		struct lb_replay replay = {0};

		if (lb_image_replay(data, size, lb_vm_readers, wrap, &replay))
			REQUIRE(replay.status == LB_VM_READY || !replay.actual.size);
		lb_buffer_release(&replay.actual);
	}
	return 0;
}
