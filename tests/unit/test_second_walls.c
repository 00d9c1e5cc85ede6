/* The layers that another always hides from an end-to-end test, each by itself. */
#include "tests/unit/support.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/confined/egress/confine.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/http/flow.h"
#include "runtime/lib/isolate/landlock.h"
#include "runtime/lib/isolate/seccomp.h"

static char folder[] = "/tmp/cordon-unit-XXXXXX";
static struct sockaddr_un named = { AF_UNIX, "written/socket" }, abstract = { AF_UNIX };
static int top, listeners[2];

static int listen_at(const struct sockaddr_un *address)
{
	int listener = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_true(bind(listener, (const void *)address, sizeof(*address)) == 0 &&
		    listen(listener, 8) == 0);
	return listener;
}

static int set_up(void **state)
{
	assert_true(mkdtemp(folder) && chdir(folder) == 0 && mkdir("shown", 0700) == 0 &&
		    mkdir("written", 0700) == 0 &&
		    file_create(AT_FDCWD, "shown/file", 0600, span_of("x")) == 0 &&
		    file_create(AT_FDCWD, "beside", 0600, span_of("x")) == 0);
	snprintf(abstract.sun_path + 1, sizeof(abstract.sun_path) - 1, "%s", folder);
	listeners[0] = listen_at(&named);
	listeners[1] = listen_at(&abstract);
	top = open(".", O_PATH);
	return 0;
}

static int tear_down(void **state)
{
	struct error err;

	close(listeners[0]);
	close(listeners[1]);
	close(top);
	return chdir("/") < 0 ? -1 : remove_tree(AT_FDCWD, folder, &err);
}

enum attempt {
	READ_SYSTEM,
	READ_SHOWN,
	READ_BESIDE,
	WRITE_SHOWN,
	TRUNCATE_SHOWN,
	CREATE_WRITTEN,
	SIGNAL_PARENT,
	CONNECT_ABSTRACT,
	CONNECT_NAMED,
	MAKE_TCP_SOCKET,
	MAKE_UNIX_SOCKET,
	FORK,
	EXECUTE,
};

static int make_attempt(enum attempt attempt, pid_t parent)
{
	switch (attempt) {
	case READ_SYSTEM:
		return open("/etc/passwd", O_RDONLY);
	case READ_SHOWN:
	case WRITE_SHOWN:
		return openat(top, "shown/file", attempt == READ_SHOWN ? O_RDONLY : O_WRONLY);
	case READ_BESIDE:
		return openat(top, "beside", O_RDONLY);
	case TRUNCATE_SHOWN:
		return truncate("shown/file", 1);
	case CREATE_WRITTEN:
		return openat(top, "written/file", O_WRONLY | O_CREAT, 0600);
	case SIGNAL_PARENT:
		return kill(parent, 0);
	case CONNECT_ABSTRACT:
	case CONNECT_NAMED:
		return connect(socket(AF_UNIX, SOCK_STREAM, 0),
			       (void *)(attempt == CONNECT_NAMED ? &named : &abstract),
			       sizeof(named));
	case MAKE_TCP_SOCKET:
	case MAKE_UNIX_SOCKET:
		return socket(attempt == MAKE_TCP_SOCKET ? AF_INET : AF_UNIX, SOCK_STREAM, 0);
	case FORK:
		return fork();
	default:
		return execl("/bin/true", "true", NULL);
	}
}

typedef int confiner(struct error *err);

/* The errno value that the attempt comes to in a child, or 0. */
static int outcome(confiner *confine, enum attempt attempt)
{
	pid_t parent = getpid(), child = fork();
	struct error err;
	int status;

	if (child == 0) {
		if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || (confine && confine(&err) < 0))
			_exit(255);
		_exit(make_attempt(attempt, parent) < 0 ? errno : 0);
	}
	assert_true(waitpid(child, &status, 0) == child && WIFEXITED(status));
	return WEXITSTATUS(status);
}

struct trial {
	enum attempt attempt;
	int outcome, least_abi;
};

static void expect_outcomes(confiner *confine, const struct trial *trials, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (landlock_abi() < trials[i].least_abi)
			continue;

		int got = outcome(confine, trials[i].attempt);
		expect(got == trials[i].outcome, "trial %zu gave %d", i, got);
		assert_int_equal(outcome(NULL, trials[i].attempt), 0);
	}
}

static int by_landlock(struct error *err)
{
	static const struct place places[] = { { "shown", USE_READ }, { "written", USE_WRITE } };

	return landlock_confine(places, COUNT(places), err);
}

static void test_landlock_alone_keeps_files_signals_and_sockets(void **state)
{
	static const struct trial trials[] = {
		{ READ_SHOWN, 0 },
		{ CREATE_WRITTEN, 0 },
		{ READ_BESIDE, EACCES },
		{ WRITE_SHOWN, EACCES },
		{ TRUNCATE_SHOWN, EACCES, 3 },
		{ SIGNAL_PARENT, EPERM, 6 },
		{ CONNECT_ABSTRACT, EPERM, 6 },
		{ CONNECT_NAMED, EACCES, LANDLOCK_ABI_SOCKETS },
	};

	if (landlock_abi() == 0)
		skip();
	expect_outcomes(by_landlock, trials, COUNT(trials));
}

static int by_egress_filter(struct error *err)
{
	return seccomp_confine(FILTER_EGRESS, NULL, err);
}

static void test_egress_filter_alone_stops_writes_programs_and_unix_sockets(void **state)
{
	static const struct trial trials[] = {
		{ READ_SHOWN, 0 },       { MAKE_TCP_SOCKET, 0 },    { MAKE_UNIX_SOCKET, EACCES },
		{ WRITE_SHOWN, ENOSYS }, { SIGNAL_PARENT, ENOSYS }, { FORK, ENOSYS },
		{ EXECUTE, ENOSYS },
	};

	expect_outcomes(by_egress_filter, trials, COUNT(trials));
}

static int as_egress(struct error *err)
{
	return confine_egress(geteuid(), getegid(), err);
}

static void test_egress_reads_the_systems_files_and_not_the_users(void **state)
{
	static const struct trial trials[] = { { READ_SYSTEM, 0 },
					       { READ_BESIDE, EACCES, LANDLOCK_ABI_LEAST } };

	expect_outcomes(as_egress, trials, COUNT(trials));
}

/* Whether a request with two fields and that body is taken whole. No parser has seen it first. */
static bool flow_takes(const char *length, const char *name, const char *value, const char *body)
{
	cleanup_with(flow_free) struct flow flow = { 0 };
	struct error err;

	return flow_add_header(&flow, &flow.headers, span_of("Content-Length"), span_of(length),
			       &err) == 0 &&
	       flow_add_header(&flow, &flow.headers, span_of(name), span_of(value), &err) == 0 &&
	       flow_settle_head(&flow, &err) == 0 &&
	       flow_add_body(&flow, span_of(body), &err) == 0 &&
	       (buffer_length(&flow.body) > flow.length || flow_end(&flow, &err) == 0);
}

static void test_flow_alone_refuses_what_a_server_could_frame_differently(void **state)
{
	assert_true(flow_takes("2", "A", "b", "ab"));
	assert_false(flow_takes("2", "Content-Length ", "9", "ab"));
	assert_false(flow_takes("2", "A", "b\r\nContent-Length: 9", "ab"));
	assert_false(flow_takes("2", "content-length", "2", "ab"));
	assert_false(flow_takes("+0", "A", "b", ""));
	assert_false(flow_takes("2", "A", "b", "abc"));
	assert_false(flow_takes("2", "A", "b", "a"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_landlock_alone_keeps_files_signals_and_sockets),
		cmocka_unit_test(test_egress_filter_alone_stops_writes_programs_and_unix_sockets),
		cmocka_unit_test(test_egress_reads_the_systems_files_and_not_the_users),
		cmocka_unit_test(test_flow_alone_refuses_what_a_server_could_frame_differently),
	};

	return cmocka_run_group_tests(tests, set_up, tear_down);
}
