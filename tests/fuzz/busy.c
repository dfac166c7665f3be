/* What the seeds record: some tens of milliseconds of calls, without libc. */
static volatile unsigned long work;

__attribute__((noinline)) static void spin(void)
{
	for (int i = 0; i < 1000; i++)
		work += i;
}

__attribute__((noinline)) static void descend(int depth)
{
	spin();
	if (depth)
		descend(depth - 1);
	work++;
}

void _start(void)
{
	for (int i = 0; i < 6000; i++)
		descend(i % 5);
#ifdef __x86_64__
	__asm__ volatile("syscall" : : "a"(60), "D"(0));
#else
	__asm__ volatile("mov x8, 93; mov x0, 0; svc 0");
#endif
}
