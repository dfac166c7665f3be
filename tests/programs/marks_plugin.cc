// Loads liblookback-marks from C++, and unloads it while a thread that has used it still runs.
#include <dlfcn.h>
#include <lookback/marks.h>

#include <thread>

int main(int argc, char **argv)
{
	for (uint64_t round = 0; round < 20; round++) {
		std::thread([=] {
			void *library = dlopen(argv[1], RTLD_NOW);
			auto mark = reinterpret_cast<decltype(&lookback_mark)>(
				dlsym(library, "lookback_mark"));

			mark("loaded", round);
			dlclose(library);
		}).join();
	}
#ifdef LINKED
	lookback_end(lookback_begin("linked"));
#endif
}
