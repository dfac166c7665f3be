#include "programs/lookback/top/session.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/io/file.h"
#include "output/top/draw.h"
#include "programs/lookback/top/worker.h"

/*
 * A read costs the recorder about as much again, so this many times its CPU time between two keeps
 * both under 1% of a CPU. But with the time that one takes, the screen must stay within 2 s.
 */
#define REST_PER_WORK 300
#define SHORTEST_REFRESH LB_SECOND
#define LONGEST_REFRESH (1700 * LB_MILLISECOND)
/* For a table that needs a minute of the record, and for asking whether a recorder has started. */
#define SLOW_REFRESH (5 * LB_SECOND)
/* A read that is younger may finish though a key has outdated it, so a held key shows progress. */
#define PATIENCE (200 * LB_MILLISECOND)
#define MOST_EXPLANATION_BYTES LB_MIB

static const int handled_signals[] = {
	SIGCHLD, SIGWINCH, SIGCONT, SIGTSTP, SIGHUP,  SIGINT,	 SIGQUIT, SIGTERM, SIGPIPE,
	SIGALRM, SIGUSR1,  SIGUSR2, SIGXCPU, SIGPROF, SIGVTALRM, SIGPWR,  SIGIO,
};
static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP, SIGSYS};

struct session {
	const struct lb_top_source *source;
	struct lb_screen *screen;
	struct lb_top_view view;
	struct lb_worker reader, explainer;
	bool is_outdated; /* a key has asked for another page than the last that was begun */
	bool was_following;
	int signal_fd;
	int ending_signal;
	bool is_done;
};

/* For on_crash(). */
static struct lb_screen *shown_screen;
static pid_t shown_by;
static struct sigaction crash_actions[NSIG];

static void on_crash(int number)
{
	/* NOLINTBEGIN(bugprone-signal-handler): the process is lost, and its terminal need not be
	 */
	if (shown_screen && getpid() == shown_by)
		lb_screen_leave(shown_screen);
	/* NOLINTEND(bugprone-signal-handler) */
	sigaction(number, &crash_actions[number], NULL);
	raise(number);
}

static struct lb_error *take_signals(struct session *session)
{
	sigset_t set;

	sigemptyset(&set);
	signal(SIGCHLD, SIG_DFL);
	for (size_t i = 0; i < LB_COUNT(handled_signals); i++) {
		struct sigaction action;

		if (sigaction(handled_signals[i], NULL, &action) == 0 &&
		    action.sa_handler != SIG_IGN)
			sigaddset(&set, handled_signals[i]);
	}
	for (size_t i = 0; i < LB_COUNT(crash_signals); i++)
		sigaction(crash_signals[i], &(struct sigaction){.sa_handler = on_crash},
			  &crash_actions[crash_signals[i]]);
	sigprocmask(SIG_BLOCK, &set, NULL);
	session->signal_fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return session->signal_fd < 0 ? lb_error_os(errno, "cannot wait for signals") : NULL;
}

/* Lets a signal do what it does by default, whatever handler ncurses has put there. */
static void give_way_to(int number)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, number);
	signal(number, SIG_DFL);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	sigprocmask(SIG_BLOCK, &set, NULL);
}

static bool is_following(const struct lb_top_view *view)
{
	return view->is_of_host && view->time.kind == LB_TOP_AT_END;
}

static bool can_build_on_page(const struct session *session)
{
	const struct lb_top_view *view = &session->view;
	struct lb_range shown = view->page.heading.shown;

	return session->was_following && view->question.tab == LB_TAB_CONTAINERS &&
	       lb_top_view_has_table(view) && lb_range_length(shown) == view->question.interval &&
	       lb_read_clock(CLOCK_REALTIME) - shown.until <
		       LB_MAX(SLOW_REFRESH, view->question.interval);
}

static struct lb_error *read_page(void *context)
{
	const struct session *session = context;
	struct lb_top_question question = session->view.question;
	struct lb_top_time time = session->view.time;
	struct lb_top_page page = {0};

	if (is_following(&session->view) && session->view.has_recorder) {
		time.kind = LB_TOP_AT_PRESENT;
		question.earlier = can_build_on_page(session) ? &session->view.page : NULL;
	}
	LB_TRY(lb_top_read(session->source, &question, &time, &page, &(int){0}));
	return lb_top_page_send(&page, STDOUT_FILENO);
}

static struct lb_error *explain(void *context)
{
	const struct session *session = context;

	return lb_top_explain(session->source, session->view.page.heading.has_wall_clock,
			      lb_top_view_range(&session->view), &(int){0});
}

static void complain(struct session *session, struct lb_error *error)
{
	if (error)
		lb_top_view_complain(&session->view, error->message);
	lb_error_free(error);
}

static uint64_t next_read(const struct session *session)
{
	const struct lb_top_view *view = &session->view;
	bool is_slow = !view->has_recorder || lb_top_needs_ongoing(view->question.tab);
	uint64_t refresh =
		LB_MIN(LB_MAX(REST_PER_WORK * session->reader.cpu_time, SHORTEST_REFRESH),
		       LONGEST_REFRESH);

	if (session->is_outdated)
		return session->reader.pid ? session->reader.started + PATIENCE : 0;
	if (session->reader.pid || !is_following(view))
		return LB_FOREVER;
	return session->reader.started +
	       LB_MAX(is_slow ? SLOW_REFRESH : refresh, view->question.interval / 4);
}

/* Without a first page there is nothing to stay for. */
static struct lb_error *first_failure(char *messages)
{
	char *hint = strstr(messages, "\n  ");

	if (hint)
		*hint = '\0';

	size_t length = strlen(messages);

	messages[length - (length && messages[length - 1] == '\n')] = '\0';

	const char *last = strrchr(messages, '\n');
	struct lb_error *error = lb_error_new("%s", last ? last + 1 : messages);

	return hint ? lb_error_hint(error, "%.*s", (int)strcspn(hint + 3, "\n"), hint + 3) : error;
}

static struct lb_error *collect_page(struct session *session)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer messages = {0};
	LB_CLEANUP(lb_top_page_release) struct lb_top_page page = {0};
	struct lb_top_view *view = &session->view;
	bool succeeded;

	if (!lb_worker_collect(&session->reader, &succeeded, &messages))
		return NULL;

	LB_OWNED(lb_error) error = NULL;

	if (succeeded)
		error = lb_top_page_receive(&page, session->reader.output);
	else
		error = *lb_buffer_text(&messages) ? first_failure((char *)messages.bytes)
						   : lb_error_no_memory();
	if (error && !view->page.heading.asked_at)
		return LB_STEAL(error);
	if (error) {
		if (!session->is_outdated)
			lb_top_view_fail(view, error);
		return NULL;
	}
	lb_top_view_take(view, &page, &messages, !session->is_outdated);
	session->was_following = is_following(view) && !session->is_outdated;
	return NULL;
}

static void collect_explanation(struct session *session)
{
	LB_CLEANUP(lb_buffer_release) struct lb_buffer messages = {0};
	struct lb_buffer *text = &session->view.explanation;
	bool succeeded;

	if (!lb_worker_collect(&session->explainer, &succeeded, &messages))
		return;
	session->view.is_explaining = false;
	if (lseek(session->explainer.output, 0, SEEK_SET) < 0 ||
	    !lb_read_to_end(session->explainer.output, MOST_EXPLANATION_BYTES, text))
		lb_buffer_printf(&messages, "cannot read the explanation: %m\n");
	lb_buffer_printf(text, "%s%s", text->size && messages.size ? "\n" : "",
			 lb_buffer_text(&messages));
}

/* Those that were ended because nobody wanted their work. */
static void reap_others(const struct session *session)
{
	siginfo_t child = {0};

	while (waitid(P_ALL, 0, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid &&
	       child.si_pid != session->reader.pid && child.si_pid != session->explainer.pid)
		waitpid(child.si_pid, NULL, 0);
}

static struct lb_error *on_signals(struct session *session)
{
	struct signalfd_siginfo got;

	while (read(session->signal_fd, &got, sizeof(got)) == sizeof(got)) {
		if (got.ssi_signo == SIGCHLD) {
			LB_TRY(collect_page(session));
			collect_explanation(session);
			reap_others(session);
		} else if (got.ssi_signo == SIGTSTP) {
			lb_screen_leave(session->screen);
			give_way_to(SIGTSTP);
			lb_screen_renew(session->screen);
		} else if (got.ssi_signo == SIGWINCH || got.ssi_signo == SIGCONT) {
			lb_screen_renew(session->screen);
		} else {
			session->ending_signal = got.ssi_signo;
			session->is_done = true;
		}
	}
	return NULL;
}

static void on_keys(struct session *session)
{
	struct lb_top_view *view = &session->view;

	for (uint32_t key; !session->is_done && lb_screen_read_key(session->screen, &key);) {
		unsigned requests = lb_top_view_press(view, key);

		session->is_done = requests & LB_TOP_QUIT;
		session->is_outdated |= (requests & LB_TOP_READ) != 0;
		if (requests & LB_TOP_REPAINT)
			lb_screen_renew(session->screen);
		if (requests & LB_TOP_EXPLAIN) {
			struct lb_error *error =
				lb_worker_start(&session->explainer, explain, session);

			view->overlay = error ? LB_OVERLAY_NONE : view->overlay;
			complain(session, error);
		}
		if (view->overlay != LB_OVERLAY_EXPLANATION)
			lb_worker_release(&session->explainer);
		view->is_explaining = session->explainer.pid;
	}
}

static struct lb_error *take_turn(struct session *session)
{
	struct pollfd watched[] = {{session->signal_fd, POLLIN}, {STDIN_FILENO, POLLIN}};
	struct lb_worker *reader = &session->reader;

	if (next_read(session) <= lb_now()) {
		struct lb_error *error = lb_worker_start(reader, read_page, session);

		if (error && !session->view.page.heading.asked_at)
			return error;
		complain(session, error);
		session->is_outdated = false;
	}

	uint64_t wake = next_read(session), slow = reader->started + 2 * PATIENCE;

	session->view.is_reading = reader->pid && lb_now() >= slow;
	if (reader->pid && !session->view.is_reading)
		wake = LB_MIN(wake, slow);
	lb_top_draw(session->screen, &session->view);

	struct timespec timeout = lb_timespec(lb_sub_or_zero(wake, lb_now()));

	if (ppoll(watched, LB_COUNT(watched), wake == LB_FOREVER ? NULL : &timeout, NULL) < 0)
		return errno == EINTR ? NULL : lb_error_os(errno, "cannot wait for a key");
	LB_TRY(on_signals(session));
	if (watched[1].revents & ~POLLIN)
		session->is_done = true;
	else if (watched[1].revents)
		on_keys(session);
	return NULL;
}

struct lb_error *lb_top_session(const struct lb_top_source *source, struct lb_top_time time,
				uint64_t interval)
{
	struct session session = {
		source,
		.view = {.time = time, .is_of_host = !source->operands.count},
		.reader = LB_NO_WORKER,
		.explainer = LB_NO_WORKER,
		.is_outdated = true,
	};
	struct lb_error *error = take_signals(&session) ?: lb_screen_open(&session.screen);

	shown_screen = session.screen;
	shown_by = getpid();
	lb_top_view_init(&session.view, interval);
	while (!error && !session.is_done)
		error = take_turn(&session);
	shown_screen = NULL;
	lb_screen_free(session.screen);
	lb_worker_release(&session.reader);
	lb_worker_release(&session.explainer);
	lb_top_view_release(&session.view);
	lb_close(&session.signal_fd);
	if (session.ending_signal)
		give_way_to(session.ending_signal);
	return error;
}
