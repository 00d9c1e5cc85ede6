#include "runtime/guest/envd/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/guest/envd/audience.h"
#include "runtime/guest/envd/files.h"
#include "runtime/guest/envd/rendezvous.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/random.h"

#define KIND "watcher"
#define TEMPORARY_PREFIX ".cordon-" /* of an upload, for a moment */

enum { EVENTS_KEPT = 100000, DEPTH_MAX = 256 };

static const struct {
	uint32_t mask;
	const char *name;
} types[] = {
	{ IN_CREATE | IN_MOVED_TO, "EVENT_TYPE_CREATE" },
	{ IN_MODIFY, "EVENT_TYPE_WRITE" },
	{ IN_DELETE, "EVENT_TYPE_REMOVE" },
	{ IN_MOVED_FROM, "EVENT_TYPE_RENAME" },
	{ IN_ATTRIB, "EVENT_TYPE_CHMOD" },
};

struct watch {
	char *top;
	int inotify;
	bool is_recursive, describes;
	json_t *folders; /* by watch descriptor, their paths from the top with a final slash */
	json_t *events;
};

static void watch_free(struct watch *watch)
{
	free(watch->top);
	close_fd(&watch->inotify);
	json_decref(watch->folders);
	json_decref(watch->events);
}

static void add_event(struct watch *watch, const char *name, uint32_t mask)
{
	auto_free char *path = path_clean(watch->top, name);

	for (size_t i = 0; i < COUNT(types); i++)
		if (mask & types[i].mask)
			json_array_append_new(
				watch->events,
				json_pack("{s:o, s:s, s:o*}", "name", json_from_span(span_of(name)),
					  "type", types[i].name, "entry",
					  watch->describes &&
							  !(mask & (IN_DELETE | IN_MOVED_FROM)) ?
						  files_describe(path) :
						  NULL));
}

/* What is in a new folder was made before that could be watched, and so is reported from here. */
static int add_folder(struct watch *watch, const char *within, bool is_new, unsigned depth,
		      struct error *err)
{
	auto_free char *path = path_clean(watch->top, within);
	int id = inotify_add_watch(watch->inotify, path,
				   IN_CREATE | IN_MOVE | IN_MODIFY | IN_DELETE | IN_ATTRIB |
					   IN_EXCL_UNLINK | IN_ONLYDIR);
	auto_free char *key = xformat("%d", id);

	if (id < 0 && errno == ENOSPC)
		return fail(err, ERR_LIMIT,
			    "cannot watch '%s'; watch less, or raise the sysctl "
			    "fs.inotify.max_user_watches",
			    path);
	if (id < 0)
		return *within ? 0 : fail(err, errno, "cannot watch '%s'", path);
	json_object_set_new(watch->folders, key, json_string_nocheck(within));

	auto_dir DIR *dir = watch->is_recursive && depth < DEPTH_MAX ? opendir(path) : NULL;
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *name = xformat("%s%s", within, entry->d_name),
			       *inner = xformat("%s/", name);

		if (is_new && !span_starts(span_of(entry->d_name), TEMPORARY_PREFIX))
			add_event(watch, name,
				  entry->d_type == DT_REG ? IN_CREATE | IN_MODIFY : IN_CREATE);
		if (entry->d_type == DT_DIR && add_folder(watch, inner, is_new, depth + 1, err) < 0)
			return -1;
	}
	return 0;
}

static int open_watch(struct watch *watch, const struct call *call, struct error *err)
{
	*watch = (struct watch){ .inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
				 json_is_true(json_object_get(call->body, "recursive")),
				 json_is_true(json_object_get(call->body, "includeEntry")),
				 must(json_object()),
				 must(json_array()) };
	if (watch->inotify < 0)
		return fail(err, ERR_LIMIT,
			    "cannot watch a further folder; end a watch, or raise the sysctl "
			    "fs.inotify.max_user_instances");
	return files_find_folder(call, &watch->top, err) < 0 ? -1 :
							       add_folder(watch, "", false, 0, err);
}

/* An upload gets its name once it is whole, so to a watcher its being linked is its writing. */
static int take_event(struct watch *watch, const struct inotify_event *event, struct error *err)
{
	auto_free char *key = xformat("%d", event->wd),
		       *name = xformat("%s%s", json_text(watch->folders, key),
				       event->len ? event->name : ""),
		       *path = path_clean(watch->top, name), *inner = xformat("%s/", name);
	struct stat status;

	if ((event->mask & IN_Q_OVERFLOW) || json_array_size(watch->events) > EVENTS_KEPT)
		return fail(err, ERR_LIMIT,
			    "'%s' changed faster than its events were taken; watch it anew",
			    watch->top);
	if (event->mask & IN_IGNORED)
		json_object_del(watch->folders, key);
	if (event->len == 0 || span_starts(span_of(event->name), TEMPORARY_PREFIX))
		return 0;

	bool is_new = event->mask & (IN_CREATE | IN_MOVED_TO);
	add_event(watch, name,
		  event->mask | (is_new && lstat(path, &status) == 0 && S_ISREG(status.st_mode) ?
					 IN_MODIFY :
					 0));
	return is_new && (event->mask & IN_ISDIR) && watch->is_recursive ?
		       add_folder(watch, inner, true, 0, err) :
		       0;
}

static int read_events(struct watch *watch, struct error *err)
{
	_Alignas(struct inotify_event) char bytes[16 * 1024];
	ssize_t got = read(watch->inotify, bytes, sizeof(bytes));

	for (ssize_t at = 0; at < got;) {
		const struct inotify_event *event = (const void *)(bytes + at);

		if (take_event(watch, event, err) < 0)
			return -1;
		at += (ssize_t)(sizeof(*event) + event->len);
	}
	return 0;
}

int watch_stream(struct call *call, struct error *err)
{
	cleanup_with(watch_free) struct watch watch;
	struct audience audience = { 0 };

	if (open_watch(&watch, call, err) < 0)
		return -1;
	audience_add(&audience, call, &(int){ STDOUT_FILENO }, must(json_pack("{s:{}}", "start")),
		     err);
	while (audience.count > 0) {
		struct pollfd changes = { audience_has_room(&audience) ? watch.inotify : -1,
					  POLLIN };

		audience_poll(&audience, &changes, 1, -1);
		if (changes.revents && read_events(&watch, err) < 0) {
			audience_end(&audience, err);
			close_fd(&watch.inotify);
		}
		for (size_t i = 0; i < json_array_size(watch.events); i++)
			audience_tell(&audience, must(json_pack("{s:O}", "filesystem",
								json_array_get(watch.events, i))));
		json_array_clear(watch.events);
	}
	return 0;
}

/* Returns false once the watcher has been removed. */
static bool take_call(struct watch *watch, int listener, const struct error *failure)
{
	auto_call struct call call = { .result = must(json_object()) };
	auto_fd int fd = rendezvous_take(listener, call.result, &call);
	bool removes = fd >= 0 && span_ends(span_of(call.path), "/RemoveWatcher");

	if (fd < 0)
		return true;
	if (!removes)
		json_object_set(call.result, "events", watch->events);
	reply_send(&call, fd, removes ? NULL : failure);
	json_array_clear(watch->events);
	return !removes;
}

int watch_keep(struct call *call, struct error *err)
{
	cleanup_with(watch_free) struct watch watch;
	auto_free char *id = xformat("%016" PRIx64, random_number());
	auto_fd int listener = rendezvous_listen(KIND, id, SOCK_SEQPACKET);

	if (open_watch(&watch, call, err) < 0)
		return -1;
	call->result = must(json_pack("{s:s}", "watcherId", id));
	reply_send(call, STDOUT_FILENO, NULL);
	json_decref(take_pointer(&call->result));
	for (bool is_wanted = listener >= 0; is_wanted;) {
		struct pollfd watched[] = { { watch.inotify, POLLIN }, { listener, POLLIN } };

		poll(watched, COUNT(watched), -1);
		if (watched[0].revents && read_events(&watch, err) < 0)
			close_fd(&watch.inotify);
		if (watched[1].revents)
			is_wanted = take_call(&watch, listener, watch.inotify < 0 ? err : NULL);
	}
	return 0;
}

int watch_pass_on(struct call *call, struct error *err)
{
	const char *id = json_text(call->body, "watcherId");

	return rendezvous_hand_over(call, KIND, id) ?
		       0 :
		       fail(err, ERR_NOT_FOUND, "there is no watcher '%.64s'; create one", id);
}
