#include "runtime/guest/init/init.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "runtime/guest/init/account.h"
#include "runtime/guest/init/serve.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/isolate/caps.h"
#include "runtime/lib/isolate/mount.h"
#include "runtime/lib/isolate/network.h"
#include "runtime/lib/isolate/rootfs.h"
#include "runtime/lib/isolate/seccomp.h"
#include "runtime/lib/wire/layout.h"

struct setup {
	int keeper;
	struct identity identity;
	char **argv;

	struct message plan; /* the texts below point into it */
	struct rootfs rootfs;
	struct address first_fake_ip;
	enum filter filter;
	bool landlock, has_new_cgroup, is_root;
	uint64_t processors;

	int settings; /* the host's /proc/sys, which shows each thread its own network's */
	struct network_sockets sockets;
	int listener;
	pthread_t builder;
	bool has_builder;
	int root_result;
	struct error root_error;
};

/* Anyone in the sandbox can read init's arguments, and they name a folder of the host. */
static int forget_keeper(struct setup *setup, struct error *err)
{
	char **argv = setup->argv;
	size_t room = strlen(argv[0]) + 1;

	fd_close_others(&setup->keeper, 1);
	for (char **argument = argv; *argument; argument++)
		memset(*argument, 0, strlen(*argument));
	snprintf(argv[0], room, "cordon-init");
	umask(022);
	if (prctl(PR_SET_NAME, "cordon-init") < 0 || setsid() < 0)
		return fail(err, errno, "cannot part init from the keeper");
	return 0;
}

/* The keeper has mapped the ids by the time it sends anything. */
static int receive_plan(struct setup *setup, struct error *err)
{
	struct message *plan = &setup->plan;

	while (message_receive(setup->keeper, plan) > 0 && plan->type == MSG_GRANT)
		if (grants_get(plan, &setup->rootfs.grants) < 0)
			break;
	setup->rootfs.hostname = message_get_text(plan);
	setup->rootfs.folder = message_get_text(plan);
	setup->rootfs.authority = message_get_text(plan);
	setup->rootfs.image = message_get_text(plan);
	setup->first_fake_ip = address_from_v4((uint32_t)message_get_number(plan, UINT32_MAX));
	setup->filter = (enum filter)message_get_number(plan, FILTER_UNDER_WATCH);
	setup->landlock = message_get_number(plan, 1);
	setup->rootfs.memory = message_get_number(plan, INT64_MAX);
	setup->processors = message_get_number(plan, INT32_MAX);
	setup->rootfs.is_read_only = message_get_number(plan, 1);
	setup->has_new_cgroup = message_get_number(plan, 1);
	setup->is_root = message_get_number(plan, 1);
	setup->rootfs.has_e2b_user = message_get_number(plan, 1);
	if (plan->type != MSG_PLAN || plan->malformed)
		return fail(err, ERR_LIMIT,
			    "init did not get its plan; with many grants, raise 'ulimit -n'");
	return 0;
}

static int gather_folders(struct setup *setup, struct error *err)
{
	setup->settings = open("/proc/sys", O_PATH | O_DIRECTORY | O_CLOEXEC);
	return rootfs_gather(&setup->rootfs, err) < 0 ? mount_explain(err) : 0;
}

/* A change of ids clears the parent-death signal. Until it is set, init ends with its socket. */
static int become_user(struct setup *setup, struct error *err)
{
	if (namespaces_become_user(setup->identity, sandbox_id(setup->is_root), err) < 0)
		return -1;
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || prctl(PR_SET_DUMPABLE, 0) < 0)
		return fail(err, errno, "cannot shield init");
	return 0;
}

/* The top of a cgroup namespace is the cgroup in which it was made. */
static int follow_cgroup(struct setup *setup, struct error *err)
{
	if (setup->has_new_cgroup && unshare(CLONE_NEWCGROUP) < 0)
		return fail(err, errno, "cannot make a namespace for the sandbox's cgroup");
	return 0;
}

static void build_root(struct setup *setup)
{
	if (rootfs_enter(&setup->rootfs, &setup->root_error) < 0)
		setup->root_result = mount_explain(&setup->root_error);
}

/* The kernel lets a thread be joined before it has gone, so this one has to end with no power. */
static void *run_builder(void *argument)
{
	struct setup *setup = argument;

	build_root(setup);
	if (setup->root_result == 0)
		setup->root_result = caps_drop(&setup->root_error);
	return NULL;
}

/*
 * Building the root takes as long as all the steps up to finish_root, so a thread does it
 * meanwhile. It shares this one's mounts and folders, but keeps capabilities of its own. The
 * scheduler would leave so short a task on this processor, so it is told to use another.
 */
static int start_root(struct setup *setup, struct error *err)
{
	pthread_attr_t attributes;
	cpu_set_t others;
	int here = sched_getcpu();

	if (here >= 0 && sched_getaffinity(0, sizeof(others), &others) == 0 &&
	    CPU_COUNT(&others) > 1) {
		CPU_CLR((size_t)here, &others);
		pthread_attr_init(&attributes);
		pthread_attr_setaffinity_np(&attributes, sizeof(others), &others);
		setup->has_builder =
			pthread_create(&setup->builder, &attributes, run_builder, setup) == 0;
		pthread_attr_destroy(&attributes);
	}
	if (!setup->has_builder)
		build_root(setup);
	return 0;
}

static int finish_root(struct setup *setup, struct error *err)
{
	if (setup->has_builder && pthread_join(setup->builder, NULL) != 0)
		return fail(err, 0, "cannot wait for the sandbox's root");
	if (setup->root_result < 0)
		*err = setup->root_error;
	return setup->root_result;
}

static int set_up_network(struct setup *setup, struct error *err)
{
	const char *name = setup->rootfs.hostname;
	auto_fd int settings = take_fd(&setup->settings);

	if (sethostname(name, strlen(name)) < 0) {
		error_set(err, errno, "cannot set the sandbox's host name");
	} else if (network_set_up(setup->first_fake_ip, &setup->sockets, err) == 0) {
		network_open_up(settings, setup->first_fake_ip, sandbox_id(setup->is_root));
		return 0;
	}
	return err->code == ENOSPC ? namespaces_explain_limit("net", err) : namespaces_explain(err);
}

static int drop_capabilities(struct setup *setup, struct error *err)
{
	return caps_drop(err);
}

/* It takes those from the one that it is on, so that sandboxes spread out. */
static int keep_to_processors(struct setup *setup, struct error *err)
{
	cpu_set_t allowed, chosen = { 0 };
	size_t first = (size_t)sched_getcpu();

	if (setup->processors == 0)
		return 0;
	if (sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return fail(err, errno, "cannot list the processors");
	for (size_t i = 0; i < CPU_SETSIZE && (uint64_t)CPU_COUNT(&chosen) < setup->processors; i++)
		if (CPU_ISSET((first + i) % CPU_SETSIZE, &allowed))
			CPU_SET((first + i) % CPU_SETSIZE, &chosen);
	if (sched_setaffinity(0, sizeof(chosen), &chosen) < 0)
		return fail(err, errno, "cannot limit the sandbox's processors");
	return seccomp_confine(FILTER_PINNED, NULL, err);
}

static int load_seccomp(struct setup *setup, struct error *err)
{
	bool listens = !(setup->filter & FILTER_UNBROKERED) && setup->filter != FILTER_UNDER_WATCH;

	if (seccomp_confine(setup->filter, listens ? &setup->listener : NULL, err) < 0)
		return -1;
	/* Of two filters that both give an error, the later decides which. */
	return setup->is_root ? seccomp_confine(FILTER_ROOT, NULL, err) : 0;
}

static int apply_landlock(struct setup *setup, struct error *err)
{
	const struct places *places = &setup->rootfs.places;

	return setup->landlock ? landlock_confine(places->items, places->count, err) : 0;
}

static int add_account(struct setup *setup, struct error *err)
{
	return *setup->rootfs.image && !setup->is_root ?
		       account_add(setup->rootfs.has_e2b_user, err) :
		       0;
}

/* The descriptors leave with the message: a command must never inherit the listener. */
static int report_ready(struct setup *setup, struct error *err)
{
	auto_message struct message ready = { .type = MSG_READY };

	message_put_fd(&ready, FD_INTERCEPT, setup->sockets.intercept);
	message_put_fd(&ready, FD_PENDING, setup->sockets.pending);
	message_put_fd(&ready, FD_RAW, setup->sockets.raw);
	message_put_fd(&ready, FD_DNS, setup->sockets.dns);
	message_put_fd(&ready, FD_PROC, open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC));
	message_put_fd(&ready, FD_TMP, open("/dev/shm", O_PATH | O_DIRECTORY | O_CLOEXEC));

	/* Only now: until the keeper has the listener, nobody could answer for what init opens. */
	if (setup->filter == FILTER_UNDER_WATCH &&
	    seccomp_confine(FILTER_WATCH, &setup->listener, err) < 0)
		return -1;
	if (!(setup->filter & FILTER_UNBROKERED))
		message_put_fd(&ready, FD_SECCOMP, setup->listener);
	message_put_fd(&ready, FD_DATAGRAMS, setup->sockets.datagrams);
	if (message_send(setup->keeper, &ready) < 0)
		return fail(err, errno, "cannot report to the keeper");
	return 0;
}

/* clang-format off */
static int (*const steps[])(struct setup *, struct error *) = {
	forget_keeper,
	receive_plan,
	gather_folders, /* before become_user: root's folders are closed to the sandbox's user */
	become_user,
	follow_cgroup,
	start_root,
	set_up_network,
	keep_to_processors,
	load_seccomp,
	finish_root,
	drop_capabilities, /* after the builder: from here on, no thread could undo any of this */
	apply_landlock, /* its rules name places in the finished root */
	add_account,
	report_ready,
};
/* clang-format on */

void init_main(int keeper, struct identity identity, char **argv)
{
	struct setup setup = { keeper, identity, argv };
	struct error err;

	for (size_t i = 0; i < COUNT(steps); i++) {
		if (steps[i](&setup, &err) < 0) {
			message_send_error(keeper, &err);
			_exit(EXIT_CORDON_FAILED);
		}
	}
	grants_free(&setup.rootfs.grants);
	message_free(&setup.plan);
	serve_keeper(keeper);
}
