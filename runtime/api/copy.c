#include "runtime/api/copy.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/exec.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/send.h"
#include "runtime/lib/isolate/aliases.h"

enum { PIPE_BYTES = 1 << 20, MESSAGES_BYTES_MAX = 1 << 20 };

/* The process at a sandbox's end of a copy. */
struct inner {
	struct session *session;
	struct streams streams;
	int fd; /* that of the streams which carries the files */
};

#define INNER_NONE ((struct inner){ NULL, STREAMS_CLOSED, -1 })

static void inner_close(struct inner *inner)
{
	streams_close(&inner->streams);
}
#define auto_inner cleanup_with(inner_close)

/* `more` ends in NULL. */
static int inner_start(struct inner *inner, struct copy_end end, enum spawn_kind kind,
		       const char *label, const char *const *more, struct error *err)
{
	auto_exec_request struct exec_request request = { .spawn = { kind,
								     .separate_stderr = true } };
	bool is_source = kind == SPAWN_SEND || kind == SPAWN_READ;

	strings_add(&request.spawn.argv, *end.path ? end.path : ".");
	strings_add(&request.spawn.argv, label);
	for (; more && *more; more++)
		strings_add(&request.spawn.argv, *more);
	end.session->only_copies_out = is_source;
	if (exec_start(end.session, &request, &inner->streams, err) < 0)
		return -1;
	inner->session = end.session;
	inner->fd = inner->streams.fds[is_source ? STDOUT_FILENO : STDIN_FILENO];
	fcntl(inner->fd, F_SETPIPE_SZ, PIPE_BYTES);
	return 0;
}

/*
 * Waits for the process, and settles the outcome. `result` and *err are the other end's; of two
 * failures the one that is not merely "the other end left" explains both.
 */
static int inner_finish(struct inner *inner, void (*warn)(const char *, const char *), int result,
			struct error *err)
{
	auto_exec_result struct exec_result outcome = { 0 };
	auto_buffer struct buffer said = { 0 };
	const char *failure = NULL;
	uint64_t kind = 0;
	struct error waiting;

	if (!inner->session)
		return result;
	close_fd(&inner->streams.fds[STDIN_FILENO]);
	close_fd(&inner->streams.fds[STDOUT_FILENO]);
	fd_read_all(inner->streams.fds[STDERR_FILENO], MESSAGES_BYTES_MAX, &said);
	inner_close(inner);

	bool explained = result < 0 && err->code != EPIPE;
	if (exec_wait(inner->session, &outcome, &waiting) < 0)
		return explained ? -1 : fail(err, waiting.kind, "%s", waiting.text);
	for (struct span rest = buffer_span(&said), path, why;
	     span_split(rest, '\0', &path, &rest) && span_split(rest, '\0', &why, &rest);) {
		if (path.length > 0 && warn)
			warn(path.data, why.data);
		if (path.length == 0 && !failure)
			failure = why.data;
		else if (path.length == 0) /* the failure's kind follows it, negated */
			span_to_number(why, -ERR_LAST, &kind);
	}

	const char *name = session_name(inner->session);
	if (*outcome.limit && !explained)
		return fail(err, ERR_LIMIT, "%s: %s", name, outcome.limit_words.text);
	if (outcome.exit_code == 0 || outcome.exit_code == COPY_PEER_LEFT || explained)
		return result;
	if (failure)
		return fail(err, -(int)kind, "%s: %s", name, failure);
	if (*outcome.failure.text)
		return fail(err, outcome.failure.kind, "%s: %s", name, outcome.failure.text);
	return fail(err, ERR_UNAVAILABLE, "%s: the copy was ended from inside, with status %d",
		    name, outcome.exit_code);
}

int copy_find_avoided(struct session *session, const struct entries *hidden,
		      struct avoided *avoided, struct error *err)
{
	if (session_open_store(session, err) < 0)
		return -1;
	for (size_t i = 0; hidden && i < hidden->count; i++)
		if (avoided_add(avoided, hidden->items[i].resolved, "the policy hides it", err) < 0)
			return -1;
	return avoided_add(avoided, session->store.path, "it is Cordon's own state", err);
}

static int send_from_host(const char *path, struct session *into, int fd,
			  const struct copy_options *options, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_avoided struct avoided avoided = { 0 };
	struct sender sender = { { fd, .progress = options->progress },
				 .avoided = &avoided,
				 .warn = options->warn,
				 .ignored = options->ignored };

	if (session_read_policy(into, &policy, err) < 0 ||
	    copy_find_avoided(into, &policy->hide, &avoided, err) < 0)
		return -1;
	entries_values(&policy->exclude, &sender.excluded);

	int result = send_tree(&sender, path, err);
	strings_free(&sender.excluded);
	wire_free(&sender.wire);
	return result;
}

static int pass_between(int from, int to, struct progress *progress, struct error *err)
{
	ssize_t moved;

	while ((moved = splice(from, NULL, to, NULL, PIPE_BYTES, 0)) > 0) {
		progress->bytes += (uint64_t)moved;
		progress_report(progress);
	}
	/* A receiver that has the whole tree may leave first. Its exit code tells. */
	return moved < 0 && errno != EPIPE ?
		       fail(err, errno, "the copy between the sandboxes broke off") :
		       0;
}

static char *describe(struct copy_end end)
{
	return end.session ? xformat("%s:%s", end.session->sandbox.name, end.path) :
			     xstrdup(end.path);
}

static bool is_into_itself(struct copy_end from, struct copy_end to)
{
	auto_free char *source = path_clean(SANDBOX_WORKSPACE, from.path);
	auto_free char *target = path_clean(SANDBOX_WORKSPACE, to.path);

	return from.session && to.session &&
	       strcmp(from.session->sandbox.name, to.session->sandbox.name) == 0 &&
	       path_within(target, source);
}

/* Whoever asks for /home/user wants the folder, not the link that stands for it. */
static char *source_path(struct copy_end from)
{
	for (size_t i = 0; from.session && i < COUNT(folder_aliases); i++)
		if (strcmp(from.path, folder_aliases[i].path) == 0)
			return xformat("%s/", from.path);
	return xstrdup(from.path);
}

struct session *copy_new_session(const struct session *like)
{
	return session_new(&like->listener);
}

char *copy_name(const char *path)
{
	auto_free char *leaf = path_leaf(path);

	return xstrdup(strcmp(leaf, "..") == 0 || strcmp(leaf, "/") == 0 ? "." : leaf);
}

int copy_tree(struct copy_end from, struct copy_end to, const struct copy_options *options,
	      struct error *err)
{
	auto_free char *source = describe(from), *target = describe(to),
		       *name = copy_name(from.path);
	auto_free char *label = xformat("%s -> %s", source, target);
	auto_free char *placing = xformat("%u", options->placing);
	auto_inner struct inner sending = INNER_NONE, receiving = INNER_NONE;
	auto_free char *path = source_path(from);
	int result = 0;

	from.path = path;
	if (is_into_itself(from, to))
		return fail(err, ERR_INVALID, "cannot copy '%s' into itself, at '%s'", source,
			    target);
	if (from.session)
		result = inner_start(&sending, from, SPAWN_SEND, label, NULL, err);
	if (to.session && result == 0)
		result = inner_start(&receiving, to, SPAWN_RECEIVE, label,
				     (const char *[]){ name, placing, NULL }, err);
	if (result == 0 && !from.session) {
		result = send_from_host(from.path, to.session, receiving.fd, options, err);
	} else if (result == 0 && !to.session) {
		auto_wire struct wire wire = { sending.fd, .progress = options->progress };

		result = receive_tree(&wire, to.path, name, options->placing | PLACE_DISTRUST_LINK,
				      err);
	} else if (result == 0) {
		result = pass_between(sending.fd, receiving.fd, options->progress, err);
	}
	result = inner_finish(&receiving, options->warn, result, err);
	return inner_finish(&sending, options->warn, result, err);
}

int copy_read(struct copy_end from, int (*take)(void *context, struct span piece), void *context,
	      struct error *err)
{
	auto_free char *label = xformat("read %s", from.path);
	auto_inner struct inner reading = INNER_NONE;
	auto_buffer struct buffer piece = { 0 };
	int result = inner_start(&reading, from, SPAWN_READ, label, NULL, err);

	while (result == 0 && buffer_read(&piece, reading.fd, WIRE_CHUNK_MAX) > 0) {
		if (take(context, buffer_span(&piece)) < 0)
			result = fail(err, errno, "cannot pass on '%s'", from.path);
		buffer_truncate(&piece, 0);
	}
	return inner_finish(&reading, NULL, result, err);
}

static int send_contents(struct wire *wire, struct span text, int input, struct error *err)
{
	ssize_t got = input >= 0;

	for (; text.length > 0; text = span_after(text, WIRE_CHUNK_MAX)) {
		struct span chunk = span_first(text, WIRE_CHUNK_MAX);

		wire_put_mark(wire, RECORD_DATA, chunk.length);
		buffer_add_span(&wire->buffer, chunk);
		wire->progress->bytes += chunk.length;
	}
	while (got > 0 && (got = wire_put_data(wire, input, WIRE_CHUNK_MAX)) > 0)
		if (wire_flush(wire, false, err) < 0)
			return -1;
	if (got < 0)
		return fail(err, errno, "cannot read standard input");
	wire_put_mark(wire, RECORD_END, 0);
	return wire_flush(wire, true, err);
}

int copy_write(struct copy_end to, struct span text, int input, struct progress *progress,
	       struct error *err)
{
	auto_free char *label = xformat("write %s", to.path);
	auto_inner struct inner writing = INNER_NONE;

	if (inner_start(&writing, to, SPAWN_WRITE, label, NULL, err) < 0)
		return -1;

	auto_wire struct wire wire = { writing.fd, .progress = progress };
	return inner_finish(&writing, NULL, send_contents(&wire, text, input, err), err);
}
