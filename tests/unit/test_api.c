/* The API as a long-lived server uses it: many sandboxes, and the process left as it was. */
#include "tests/unit/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/api/capture.h"
#include "runtime/api/create.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/protocol.h"

enum { SANDBOXES = 200, DESCRIPTORS = 256, SPARE_MAX = 64 };

struct round {
	const char *name;
	const char *project; /* or NULL */
};

typedef int step(struct session *session, const struct round *round, struct error *err);

static int create(struct session *session, const struct round *round, struct error *err)
{
	auto_policy struct policy *policy = NULL;

	if (session_load_policy(session, (struct policy_choice){ "coder" }, &policy, NULL, err) < 0)
		return -1;

	struct create_request request = { round->name, policy, "coder", .project = round->project,
					  .copying.progress = &(struct progress){ 0 } };
	return create_sandbox(session, &request, err);
}

static int write_note(struct session *session, const struct round *round, struct error *err)
{
	return copy_write((struct copy_end){ session, "note" }, span_of(round->name), -1,
			  &(struct progress){ 0 }, err);
}

static int stop(struct session *session, const struct round *round, struct error *err)
{
	return session_stop(session, err);
}

static int run_cat(struct session *session, const struct round *round, struct error *err)
{
	auto_exec_request struct exec_request request = { .spawn.separate_stderr = true,
							  .timeout_ms = NO_TIMEOUT_GIVEN };
	auto_exec_result struct exec_result result = { 0 };
	struct capture captures[2] = { 0 };

	strings_add(&request.spawn.argv, "cat");
	strings_add(&request.spawn.argv, "note");

	int ran = capture_run(session, &request, span_of(""), captures, &result, err);
	if (ran == 0)
		assert_string_equal(buffer_text(&captures[0].bytes), round->name);
	buffer_free(&captures[0].bytes);
	buffer_free(&captures[1].bytes);
	return ran;
}

static int list(struct session *session, const struct round *round, struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (session_list(session, &names, err) < 0)
		return -1;
	assert_true(strings_contain(&names, round->name));
	return 0;
}

static int erase(struct session *session, const struct round *round, struct error *err)
{
	return session_delete(session, err);
}

/* Takes a step in a new session, with only `spare` descriptors free. */
static int attempt(step *take, const struct round *round, int spare, struct error *err)
{
	struct session *session = session_new(NULL);
	int hogged[DESCRIPTORS], count = 0;

	while ((hogged[count] = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)) >= 0)
		count++;
	while (spare-- > 0 && count > 0)
		close(hogged[--count]);

	int result = take == create ? 0 : session_find(session, round->name, err);
	if (result == 0)
		result = take(session, round, err);
	session_free(&session);
	while (count > 0)
		close(hogged[--count]);
	return result;
}

/* With `is_short`, each step fails at every descriptor that it needs before it may succeed. */
static unsigned live(const struct round *round, bool is_short)
{
	static step *const steps[] = { create, write_note, stop, run_cat, list, erase };
	unsigned failures = 0;
	struct error err;

	for (size_t i = 0; i < COUNT(steps); i++) {
		for (int spare = is_short ? 0 : DESCRIPTORS;
		     attempt(steps[i], round, spare, &err) < 0; spare++) {
			/* The attempt before took the sandbox away, and left files to be swept. */
			if (steps[i] == erase && spare > 0 && err.kind == ERR_NOT_FOUND)
				break;
			expect(spare < SPARE_MAX && err.kind == ERR_LIMIT,
			       "%s, step %zu, %d spare: kind %d: %s", round->name, i, spare,
			       err.kind, err.text);
			failures++;
		}
	}
	assert_int_equal(attempt(stop, round, DESCRIPTORS, &err), -1);
	assert_int_equal(err.kind, ERR_NOT_FOUND);
	return failures;
}

static void hear(int signal)
{
}

/* Its signals, umask, limit, folder and open descriptors, in words. */
static char *describe_process(void)
{
	struct buffer text = { 0 };
	auto_free char *folder = getcwd(NULL, 0);
	mode_t mask = umask(0);
	struct rlimit limit;
	sigset_t blocked;

	umask(mask);
	getrlimit(RLIMIT_NOFILE, &limit);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	buffer_printf(&text, "%s %o %lu, signals", folder, mask, (unsigned long)limit.rlim_cur);
	for (int signal = 1; signal < SIGSYS; signal++) {
		struct sigaction action;

		sigaction(signal, NULL, &action);
		buffer_printf(&text, " %lx/%d", (unsigned long)action.sa_handler,
			      sigismember(&blocked, signal));
	}
	for (int fd = 0; fd < DESCRIPTORS; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			buffer_printf(&text, ", fd %d", fd);
	return buffer_take_text(&text);
}

static bool is_empty(const char *folder)
{
	auto_dir DIR *dir = dir_open(AT_FDCWD, folder);

	return dir && !dir_next(dir);
}

static void test_many_sandboxes_leave_the_process_as_it_was(void **state)
{
	static char *const variables[] = { "HOME=/tmp/server", "CORDON_HOME=/tmp/server/state",
					   "PATH=/usr/bin:/bin", NULL };
	struct rlimit limit;
	sigset_t blocked;
	unsigned failures = 0;

	environment_use(variables);
	assert_int_equal(path_make_folders("/tmp/server/app", 0755), 0);
	assert_int_equal(file_create(AT_FDCWD, "/tmp/server/app/main.c", 0644, span_of("\n")), 0);
	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = DESCRIPTORS;
	assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	signal(SIGPIPE, SIG_IGN);
	/* A handler without SA_RESTART makes calls fail with EINTR. */
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = hear }, NULL);
	umask(027);

	auto_free char *before = describe_process();
	for (int i = 0; i < SANDBOXES; i++) {
		auto_free char *name = xformat("box-%d", i);

		failures += live(&(struct round){ name, i % 40 == 0 ? "/tmp/server/app" : NULL },
				 i % 20 == 0);
	}

	auto_free char *after = describe_process();
	assert_string_equal(after, before);
	assert_true(failures > SANDBOXES);
	assert_true(is_empty("/tmp/server/state/sandboxes") &&
		    is_empty("/tmp/server/state/scratch"));
	assert_int_equal(waitpid(-1, NULL, WNOHANG | __WALL), -1);
	assert_int_equal(errno, ECHILD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_many_sandboxes_leave_the_process_as_it_was),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
