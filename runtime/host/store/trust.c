#include "runtime/host/store/trust.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "runtime/host/store/ca_stamp.h"
#include "runtime/host/store/trust_stores.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/pem.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/trust_paths.h"

#define KEY "key.pem"
#define CACHE "../../trust" /* from a sandbox's folder; see store.h */

enum { BATCHES_MAX = 3 };

struct ca {
	int folder, cache;
	struct validity period;
	struct buffer certificate; /* as PEM */
};

static void ca_close(struct ca *ca)
{
	close_fd(&ca->folder);
	close_fd(&ca->cache);
	buffer_free(&ca->certificate);
}

/* Returns 1, or 0 with *err if the helper could not do it. */
static int ask_helper(bool checks, int given, struct validity *ret_period, struct error *err)
{
	auto_message struct message request = { .type = MSG_TRUST }, reply = { 0 };

	message_put_number(&request, checks);
	message_copy_fd(&request, checks ? FD_CA_KEY : FD_SANDBOX, given);
	if (helper_ask("cordon-trust", &request, &reply, err) < 0)
		return -1;
	if (reply.type != MSG_DONE && reply.type != MSG_ERROR)
		return fail(err, ERR_INTERNAL,
			    "cordon-trust ended without a word; run 'cordon doctor'");
	if (reply.type == MSG_ERROR) {
		message_get_error(&reply, err);
	} else if (checks) {
		ret_period->from = (time_t)message_get_number(&reply, INT64_MAX);
		ret_period->until = (time_t)message_get_number(&reply, INT64_MAX);
	}
	return reply.type == MSG_DONE;
}

static int fail_in_cache(int cause, struct error *err)
{
	error_set(err, cause, "cannot use the folder 'trust' in the state folder");
	return cause == EACCES || cause == ENOTDIR ?
		       fail_advising(err, "remove it, and it is made again") :
		       -1;
}

/* The next three return whether there is a CA to use. */
static int read_certificate(struct ca *ca, const char *checksum, struct error *err)
{
	auto_buffer struct buffer file = { 0 };
	struct span block;

	if (file_read(ca->folder, KEY, KEY_BYTES_MAX, &file) < 0)
		return fail(err, errno, "cannot read " KEY);

	struct span rest = buffer_span(&file);
	if ((checksum &&
	     strtoul(checksum, NULL, 10) != crc32_z(0, (const Bytef *)rest.data, rest.length)) ||
	    !pem_next_certificate(&rest, &block))
		return 0;
	buffer_printf(&ca->certificate, "%.*s\n", SPAN_ARGS(block));
	return 1;
}

/* A running sandbox keeps its CA: egress and the workload have already read it. */
static int check_present(struct ca *ca, bool is_running, struct error *err)
{
	auto_fd int key = openat(ca->folder, KEY, O_RDONLY | O_CLOEXEC);

	if (key < 0 && errno != ENOENT && (errno != EACCES || is_running))
		return fail(err, errno, "cannot open " KEY);
	if (key < 0)
		return 0;

	int is_sound = ask_helper(true, key, &ca->period, err);
	if (is_sound < 0 || (!is_sound && is_running))
		return -1;
	return is_sound && (is_running || validity_holds_now(ca->period)) ?
		       read_certificate(ca, NULL, err) :
		       0;
}

/* One that is damaged or not valid now is taken too, and replaced by the next. */
static int take_spare(struct ca *ca, struct error *err)
{
	auto_dir DIR *dir = dir_open(ca->cache, ".");
	int result = 0;

	if (!dir)
		return fail_in_cache(errno, err);
	for (struct dirent *entry; result == 0 && (entry = dir_next(dir));) {
		if (!span_starts(span_of(entry->d_name), SPARE_PREFIX))
			continue;

		char *rest = entry->d_name + strlen(SPARE_PREFIX);
		ca->period.from = strtoll(rest, &rest, 10);
		ca->period.until = strtoll(rest, &rest, 10);
		if (renameat(ca->cache, entry->d_name, ca->folder, KEY) < 0)
			result = errno == ENOENT ? 0 : fail_in_cache(errno, err);
		else if (validity_holds_now(ca->period))
			result = read_certificate(ca, rest, err);
	}
	return result;
}

/* Of many that find no spare at once, one makes the next batch and the others wait for it. */
static int obtain_new(struct ca *ca, struct error *err)
{
	int result = take_spare(ca, err);

	if (result != 0)
		return result;
	if (TEMP_FAILURE_RETRY(flock(ca->cache, LOCK_EX)) < 0)
		return fail_in_cache(errno, err);
	for (int batches = 0; result == 0 && (result = take_spare(ca, err)) == 0; batches++) {
		if (batches == BATCHES_MAX)
			result = fail(err, ERR_UNAVAILABLE,
				      "no new key is valid now; check the clock, and try again");
		else if (ask_helper(false, ca->cache, NULL, err) <= 0)
			result = -1;
	}
	flock(ca->cache, LOCK_UN);
	return result;
}

static char *find_bundle(void)
{
	char *found = trust_host_bundle();

	return found ? found : xstrdup("/dev/null");
}

static int open_or_make(int at, const char *path, mode_t mode, int *ret_folder, struct error *err)
{
	if ((mkdirat(at, path, mode) < 0 ? errno != EEXIST : fchmodat(at, path, mode, 0) < 0) ||
	    (*ret_folder = openat(at, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make '%s' in the state folder", basename(path));
	return 0;
}

enum occasion { AT_START, STOPPED_WITH_NEW_POLICY, RUNNING_WITH_NEW_POLICY };

static int renew(const struct sandbox *sandbox, const struct policy *policy, enum occasion occasion,
		 struct error *err)
{
	cleanup_with(ca_close) struct ca ca = { -1, -1 };
	const char *folder = trust_folder(sandbox, policy);
	auto_free char *bundle = find_bundle();

	if (open_or_make(sandbox->folder, folder, 0700, &ca.folder, err) < 0)
		return -1;
	if (TEMP_FAILURE_RETRY(flock(ca.folder, LOCK_EX)) < 0)
		return fail(err, errno, "cannot lock its folder");

	bool is_current = stamp_is_current(ca.folder, bundle, &ca.period);
	if (is_current && occasion == AT_START)
		return 0;
	if (open_or_make(sandbox->folder, CACHE, 0700, &ca.cache, err) < 0)
		return fail_in_cache(err->code, err);

	int found = is_current ? read_certificate(&ca, NULL, err) :
				 check_present(&ca, occasion == RUNNING_WITH_NEW_POLICY, err);
	if (found < 0 || (!found && obtain_new(&ca, err) < 0))
		return -1;

	/* For TLS that passes through unread */
	for (size_t i = 0; i < policy->authorities.count; i++)
		buffer_add_text(&ca.certificate, policy->authorities.items[i].resolved);
	if (trust_stores_write(ca.folder, ca.cache, bundle, buffer_span(&ca.certificate)) < 0 ||
	    stamp_write(ca.folder, bundle, ca.period) < 0)
		return fail(err, errno, "cannot copy '%s' to its trust stores in the state folder",
			    bundle);
	return 0;
}

/*
 * Writing and removing the trust stores is a fifth of a throwaway's cost. Those whose policy allows
 * nothing need a CA only to be told so, and they share it.
 */
const char *trust_folder(const struct sandbox *sandbox, const struct policy *policy)
{
	bool closed = policy->egress.count + policy->authorities.count == 0 &&
		      policy->otherwise.value == OTHERWISE_DENY;

	return sandbox->throwaway && closed ? "../../authority" : "authority";
}

int trust_make_folder(const struct sandbox *sandbox, const struct policy *policy, struct error *err)
{
	auto_fd int folder = -1, stores = -1;

	if (open_or_make(sandbox->folder, trust_folder(sandbox, policy), 0700, &folder, err) < 0 ||
	    open_or_make(folder, "public", 0755, &stores, err) < 0)
		return fail_within(err, "cannot make its CA");
	return 0;
}

int trust_prepare(const struct sandbox *sandbox, const struct policy *policy, struct error *err)
{
	return renew(sandbox, policy, AT_START, err) < 0 ? fail_within(err, "cannot make its CA") :
							   0;
}

int trust_follow_policy(const struct sandbox *sandbox, const struct policy *policy,
			struct error *err)
{
	int state = sandbox_state(sandbox, err);
	enum occasion occasion =
		state == SANDBOX_STOPPED ? STOPPED_WITH_NEW_POLICY : RUNNING_WITH_NEW_POLICY;

	if (state < 0 || renew(sandbox, policy, occasion, err) < 0)
		return fail_within(err, "cannot make the CA of '%s'", sandbox->name);
	return 0;
}
