/*
 * A message of the control protocol, sent to each end: as a request to a real recorder of an idle
 * child, which must answer it, and as a reply to `lookback status`.
 */
#include <poll.h>
#include <pthread.h>
#include <sanitizer/lsan_interface.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "command_line.h"
#include "control/message.h"
#include "fuzz.h"
#include "recorder/control/server.h"

static struct lb_recorder_settings settings;
static struct lb_recorder recorder;
static struct lb_control *control;
static struct lb_directory real_directory, mock_directory;
static int mock_socket;

static pid_t start_idle_child(void)
{
	pid_t child = fork();

	REQUIRE(child >= 0);
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	execlp("sleep", "sleep", "infinity", NULL);
	_exit(1);
}

static void make_directory(struct lb_directory *directory)
{
	LB_AUTOFREE char *path = NULL;

	REQUIRE(asprintf(&path, "%s/lookback-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp") > 0);
	REQUIRE(mkdtemp(path));
	REQUIRE_OK(lb_directory_open(directory, path));
}

static void remove_directory(const struct lb_directory *directory)
{
	unlinkat(directory->fd, LB_CONTROL_SOCKET, 0);
	rmdir(directory->path);
}

static void remove_directories(void)
{
	remove_directory(&real_directory);
	remove_directory(&mock_directory);
}

static void start_recorder(void)
{
	lb_recorder_settings_init(&settings);
	settings.history_size = LB_HISTORY_MIN_SIZE;
	recorder.settings = &settings;
	recorder.scope = (struct lb_scope){LB_SCOPE_PROCESS, start_idle_child()};
	make_directory(&real_directory);
	REQUIRE_OK(lb_recorder_check_scope(&recorder));
	REQUIRE_OK(lb_recorder_open_history(&recorder, -1));
	REQUIRE_OK(lb_recorder_start(&recorder));
	/* The recorder never ends here, and changes that are still queued own their text. */
	__lsan_register_root_region(recorder.capture.queue->space,
				    recorder.capture.queue->capacity);
	REQUIRE_OK(lb_control_listen(&recorder, &real_directory, &control));
}

static void start_mock(void)
{
	make_directory(&mock_directory);

	struct sockaddr_un address = lb_control_address(mock_directory.fd);

	mock_socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	REQUIRE(bind(mock_socket, (struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(listen(mock_socket, 1) == 0);
}

static void send_as_request(const uint8_t *data, size_t size)
{
	struct sockaddr_un address = lb_control_address(real_directory.fd);
	LB_AUTOCLOSE int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	LB_AUTOCLOSE int snapshot_fd = -1;
	json_auto_t *reply = NULL;

	REQUIRE(connect(connection, (struct sockaddr *)&address, sizeof(address)) == 0);
	REQUIRE(send(connection, data, size, 0) == (ssize_t)size);
	while (poll(&(struct pollfd){connection, POLLIN}, 1, 0) <= 0)
		REQUIRE_OK(lb_loop_wait(&recorder.loop, lb_now() + LB_SECOND));
	REQUIRE_OK(lb_message_receive(connection, &reply, &snapshot_fd));
	REQUIRE(json_object_get(reply, "error") || json_object_get(reply, "state") ||
		snapshot_fd >= 0);
}

static void *answer_once(void *message)
{
	const struct lb_cursor *reply = message;
	LB_AUTOCLOSE int connection = accept4(mock_socket, NULL, NULL, SOCK_CLOEXEC);
	char request;

	REQUIRE(recv(connection, &request, 1, 0) == 1);
	/* The fuzzer's timer can interrupt the client, which then hangs up. */
	REQUIRE(send(connection, reply->next, lb_cursor_left(reply), 0) >= 0 || errno == EPIPE);
	return NULL;
}

static void send_as_reply(const uint8_t *data, size_t size)
{
	static const char *const lines[] = {"status -d @", "status -d @ -f csv",
					    "status -d @ -f json"};
	struct lb_cursor reply = lb_cursor_over(data, size);
	size_t chosen = size % LB_COUNT(lines);
	pthread_t mock;

	REQUIRE(pthread_create(&mock, NULL, answer_once, &reply) == 0);
	run_command_line(lines[chosen], mock_directory.path,
			 chosen == 2 ? OUTPUT_JSON : OUTPUT_TEXT);
	pthread_join(mock, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!control) {
		start_recorder();
		start_mock();
		atexit(remove_directories);
	}
	send_as_request(data, size);
	send_as_reply(data, size);
	return 0;
}
