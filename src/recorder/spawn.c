#include "recorder/spawn.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

int lb_spawn(pid_t *pid, char **words, char **environment, int input_fd, int output_fd)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none, all;

	sigemptyset(&none);
	sigfillset(&all);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setsigdefault(&attributes, &all);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
						      POSIX_SPAWN_SETSIGDEF);
	posix_spawn_file_actions_init(&files);

	int failure = input_fd < 0
			      ? posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null",
								 O_RDONLY, 0)
			      : posix_spawn_file_actions_adddup2(&files, input_fd, STDIN_FILENO);

	failure = failure ?: posix_spawn_file_actions_adddup2(&files, output_fd, STDOUT_FILENO);
	failure = failure ?: posix_spawnp(pid, words[0], &files, &attributes, words, environment);
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return failure;
}
