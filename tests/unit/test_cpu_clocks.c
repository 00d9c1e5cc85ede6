/* The clocks that let a keeper skip its polls must notice any descendant that runs. */
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/host/keeper/limits/cpu_clocks.h"
#include "tests/unit/support.h"

enum { SETTLE_US = 20 * 1000, TRIES_MAX = 500 };

static int line[2];

/* Its child answers each byte with the same. */
static void *start_echo(void *unused)
{
	char byte;

	if (fork() == 0) {
		while (read(line[1], &byte, 1) == 1 && write(line[1], &byte, 1) == 1)
			continue;
		_exit(0);
	}
	pause();
	return NULL;
}

/* The only child of the new process is that of its second thread. */
static pid_t start_family(void)
{
	pthread_t thread;

	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, line), 0);

	pid_t top = fork();
	if (top == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		close(line[0]);
		pthread_create(&thread, NULL, start_echo, NULL);
		pause();
	}
	close(line[1]);
	return top;
}

static void make_echo_run(void)
{
	char byte = 'x';

	assert_int_equal(write(line[0], &byte, 1), 1);
	assert_int_equal(read(line[0], &byte, 1), 1);
	usleep(SETTLE_US);
}

static struct cpu_clocks gather_once_still(pid_t top)
{
	struct cpu_clocks clocks = { 0 };

	for (int tries = 0; !cpu_clocks_stand_still(&clocks); tries++) {
		assert_true(tries < TRIES_MAX);
		cpu_clocks_free(&clocks);
		clocks = cpu_clocks_gather(top);
		usleep(SETTLE_US);
	}
	return clocks;
}

static void clocks_stand_still_until_a_descendant_runs_or_one_goes(void **state)
{
	pid_t top = start_family();

	make_echo_run();

	struct cpu_clocks clocks = gather_once_still(top);
	assert_int_equal(clocks.count, 2);
	make_echo_run();
	assert_false(cpu_clocks_stand_still(&clocks));
	cpu_clocks_free(&clocks);

	clocks = gather_once_still(top);
	kill(top, SIGKILL);
	waitpid(top, NULL, 0);
	assert_false(cpu_clocks_stand_still(&clocks));
	cpu_clocks_free(&clocks);

	clocks = cpu_clocks_gather(top);
	assert_false(cpu_clocks_stand_still(&clocks));
	close(line[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(clocks_stand_still_until_a_descendant_runs_or_one_goes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
