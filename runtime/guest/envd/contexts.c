#include "runtime/guest/envd/contexts.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/guest/envd/launch.h"
#include "runtime/guest/envd/rendezvous.h"
#include "runtime/lib/base/embed.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/random.h"

#define KIND "context"
#define FOLDER "/tmp/.cordon-contexts"

enum { PIECE_BYTES = 64 * 1024, END_PATIENCE_MS = 2000 };

EMBED(python_kernel, "runtime/guest/envd/kernel.py");
EMBED(javascript_kernel, "runtime/guest/envd/kernel.cjs");

/* The script travels in a variable, so that 'ps' shows a short command. */
static const struct language {
	const char *name, *alias, *script, *argv[3];
} languages[] = {
	{ "python",
	  "",
	  python_kernel,
	  { "python3", "-c",
	    "exec(__import__('os').environ.pop('CORDON_KERNEL'), {'__name__': 'kernel'})" } },
	{ "javascript",
	  "js",
	  javascript_kernel,
	  { "node", "-e", "Function('require', process.env.CORDON_KERNEL)(require)" } },
};

/* What is missing gets a 404, since the JavaScript SDK drops the words of a 400. */
static const struct language *find_language(const char *name, struct error *err)
{
	for (size_t i = 0; i < COUNT(languages); i++)
		if (strcmp(name, languages[i].name) == 0 || strcmp(name, languages[i].alias) == 0)
			return &languages[i];
	error_set(err, ERR_NOT_FOUND,
		  "Cordon's interpreter has no '%.40s'; use python or javascript, or run a command",
		  name);
	return NULL;
}

static int store(const json_t *context, struct error *err)
{
	auto_free char *path = xformat(FOLDER "/%s", json_text(context, "id")),
		       *text = must(json_dumps(context, 0));

	mkdir(FOLDER, 0700);
	return file_replace(AT_FDCWD, path, 0600, span_of(text)) < 0 ?
		       fail(err, errno, "cannot write '%s'", path) :
		       0;
}

static json_t *new_context(const char *id, const struct language *language, const char *folder)
{
	auto_free char *cwd = call_resolve(folder);

	return must(json_pack("{s:s, s:s, s:o}", "id", id, "language", language->name, "cwd",
			      json_from_span(span_of(cwd))));
}

/* A language's default context has its name for an id, and is always there. */
static int load(const char *id, json_t **ret_context, struct error *err)
{
	auto_free char *path = xformat(FOLDER "/%s", id);
	const struct language *language = find_language(id, err);

	if (!strchr(id, '/') && json_read_file(AT_FDCWD, path, ret_context, err) == 0)
		return 0;
	if (!language || strcmp(language->name, id) != 0)
		return fail(err, ERR_NOT_FOUND, "there is no context '%.64s'; create one", id);
	*ret_context = new_context(id, language, "");
	return 0;
}

/* Of two calls that would start it at once, only one can listen. */
static int start_kernel(json_t *context, struct error *err)
{
	const struct language *language = find_language(json_text(context, "language"), err);
	auto_fd int listener = rendezvous_listen(KIND, json_text(context, "id"), SOCK_STREAM);
	pid_t pid;

	if (!language || listener < 0)
		return !language           ? -1 :
		       errno == EADDRINUSE ? 0 :
					     fail(err, errno, "cannot start the interpreter");

	json_auto_t *variables = must(json_pack("{s:s}", "CORDON_KERNEL", language->script));
	struct launching launching = { .folder = json_text(context, "cwd"),
				       variables,
				       { -1, -1, -1, listener } };
	for (size_t i = 0; i < COUNT(language->argv); i++)
		strings_add(&launching.argv, language->argv[i]);

	int result = launch_program(&launching, &pid, err);
	strings_free(&launching.argv);
	if (result < 0 && err->kind == ERR_INVALID)
		err->kind = ERR_NOT_FOUND;
	if (result < 0)
		return -1;
	json_put_number(context, "pid", (uint64_t)pid);
	return store(context, err);
}

static void signal_kernel(const char *id, int signal)
{
	auto_fd int alive = rendezvous_connect(KIND, id, SOCK_STREAM);
	json_auto_t *context = NULL;
	struct error ignored;

	if (alive < 0 || load(id, &context, &ignored) < 0 || json_number(context, "pid") <= 1)
		return;
	kill((signal == SIGKILL ? -1 : 1) * (pid_t)json_number(context, "pid"), signal);
	if (signal == SIGKILL)
		poll(&(struct pollfd){ alive }, 1, END_PATIENCE_MS);
}

static void add_last_words(struct buffer *frames)
{
	frame_add(frames, FRAME_DATA,
		  span_of("{\"type\":\"error\",\"name\":\"KernelDied\",\"traceback\":\"\","
			  "\"value\":\"the interpreter has ended, "
			  "perhaps for want of memory; the next run starts it anew, without its "
			  "variables\"}\n"));
}

/* Returns false if the client left while its code was running. */
static bool relay(int kernel)
{
	auto_buffer struct buffer frames = { 0 }, piece = { 0 };
	unsigned marks = 0;

	reply_add_head(&frames, 200, "application/x-ndjson", UINT64_MAX);
	for (bool is_open = true;
	     fd_write_all(STDOUT_FILENO, buffer_span(&frames)) == 0 && is_open;) {
		struct pollfd watched[] = { { kernel, POLLIN }, { STDOUT_FILENO } };

		buffer_truncate(&frames, 0);
		buffer_truncate(&piece, 0);
		if (poll(watched, COUNT(watched), -1) > 0 && watched[1].revents)
			break;
		is_open = buffer_read(&piece, kernel, PIECE_BYTES) > 0;
		for (struct span rest = buffer_span(&piece), lines; rest.length > 0;) {
			marks += span_split(rest, '\0', &lines, &rest);
			frame_add(&frames, FRAME_DATA, lines);
		}
		if (!is_open && marks < 2)
			add_last_words(&frames);
		if (!is_open || marks == 2) {
			reply_add_end(&frames);
			is_open = false;
			marks = 2;
		}
	}
	return marks != 1;
}

int contexts_execute(struct call *call, struct error *err)
{
	const struct language *language = find_language(json_text(call->body, "language"), err);
	const char *given = json_text(call->body, "context_id");
	auto_buffer struct buffer request = { 0 };
	json_auto_t *context = NULL;

	if (!language || load(*given ? given : language->name, &context, err) < 0 ||
	    start_kernel(context, err) < 0)
		return -1;

	auto_fd int kernel = rendezvous_connect(KIND, json_text(context, "id"), SOCK_STREAM);
	json_write(&request, call->body, JSON_COMPACT);
	if (kernel < 0 || fd_write_all(kernel, buffer_span(&request)) < 0)
		return fail(err, ERR_UNAVAILABLE,
			    "the %s interpreter ended at once; try '%s' as a command",
			    language->name, language->argv[0]);
	if (!relay(kernel))
		signal_kernel(json_text(context, "id"), SIGINT);
	return 0;
}

int contexts_create(struct call *call, struct error *err)
{
	const struct language *language = find_language(json_text(call->body, "language"), err);
	auto_free char *id = xformat("%016" PRIx64, random_number());

	if (!language)
		return -1;
	call->result = new_context(id, language, json_text(call->body, "cwd"));
	return start_kernel(call->result, err);
}

int contexts_list(struct call *call, struct error *err)
{
	auto_dir DIR *dir = dir_open(AT_FDCWD, FOLDER);
	auto_strings struct strings ids = { 0 };

	for (size_t i = 0; i < COUNT(languages); i++)
		strings_add(&ids, languages[i].name);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (!strings_contain(&ids, entry->d_name))
			strings_add(&ids, entry->d_name);
	call->result = must(json_array());
	for (size_t i = 0; i < ids.count; i++) {
		json_t *context = NULL;

		if (load(ids.items[i], &context, err) == 0)
			json_array_append_new(call->result, context);
	}
	return 0;
}

/* For a restart it is enough to end the kernel. */
int contexts_end(struct call *call, struct error *err)
{
	struct span rest = span_after(span_of(call->path), strlen("/contexts/"));
	auto_free char *id = span_dup(span_first(rest, span_until(rest, "/"))),
		       *path = xformat(FOLDER "/%s", id);

	if (load(id, &call->result, err) < 0)
		return -1;
	signal_kernel(id, SIGKILL);
	if (strcmp(call->method, "DELETE") == 0)
		unlink(path);
	return 0;
}
