#include "runtime/api/internal/import.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/api/internal/pull.h"
#include "runtime/host/store/alias.h"
#include "runtime/lib/base/clock.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/process.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/isolate/namespaces.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

enum { TURN_TRIES = 4 };

struct draft {
	char *name;
	int folder;
};

static void draft_close(struct draft *draft)
{
	free(draft->name);
	close_fd(&draft->folder);
}

bool import_recall(const struct import *import, struct image *image)
{
	auto_free char *id = alias_get(import->store, import->source->key, import->source->stamp);
	struct error ignored;

	return id && !import->anew && image_open(import->store, id, image, &ignored) == 0;
}

static int fetch(const struct import *import, const struct draft *draft, int *ret_fd,
		 struct error *err)
{
	auto_free char *path = xformat("%s/scratch/%s/pulled", import->store->path, draft->name);

	if (mkdirat(draft->folder, "pulled", 0700) < 0 ||
	    (*ret_fd = openat(draft->folder, "pulled", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make '%s'", path);
	return pull_image(import->source->key, path, import->most, import->progress, err);
}

static int make_request(const struct import *import, const struct draft *draft,
			struct message *request, struct error *err)
{
	static const enum unpacking forms[] = {
		[SOURCE_ARCHIVE] = UNPACK_ARCHIVE, [SOURCE_PIPE] = UNPACK_ARCHIVE,
		[SOURCE_LAYOUT] = UNPACK_LAYOUT,   [SOURCE_FOLDER] = UNPACK_FOLDER,
		[SOURCE_REGISTRY] = UNPACK_PULLED,
	};
	const struct source *source = import->source;
	struct identity owner = identity_choose();
	auto_fd int input = -1;
	struct stat state;

	if (source->kind == SOURCE_REGISTRY ? fetch(import, draft, &input, err) < 0 :
					      source_open(import->store, source, &input, err) < 0)
		return -1;
	if (stat(import->store->path, &state) < 0 || mkdirat(draft->folder, "work", 0700) < 0 ||
	    fchownat(draft->folder, "work", owner.uid, owner.gid, 0) < 0)
		return fail(err, errno, "cannot write to '%s/scratch'", import->store->path);
	message_put_number(request, forms[source->kind]);
	message_put_text(request, source->tag);
	message_put_number(request, import->most);
	message_put_number(request, state.st_dev);
	message_put_number(request, state.st_ino);
	message_put_fd(request, FD_SOURCE, take_fd(&input));
	message_put_fd(request, FD_TARGET,
		       openat(draft->folder, "work", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	return 0;
}

/* Leaves the helper's last word in *reply. Opens *image if that turns out to be here already. */
static void follow(const struct import *import, int helper, struct message *reply,
		   struct image *image)
{
	struct progress *progress = import->progress;
	struct error ignored;

	while (message_receive(helper, reply) > 0) {
		if (reply->type == MSG_PROGRESS) {
			progress->files = message_get_number(reply, UINT64_MAX);
			progress->bytes = message_get_number(reply, UINT64_MAX);
			if (progress->changed)
				progress->changed(progress);
		} else if (reply->type != MSG_IDENTIFIED ||
			   image_open(import->store, message_get_text(reply), image, &ignored) ==
				   0) {
			return;
		}
	}
}

static int run_helper(const struct import *import, const struct message *request,
		      struct message *reply, struct image *image, struct error *err)
{
	auto_fd int helper = -1;
	int status = 0;
	pid_t pid;

	if (helper_spawn("cordon-image", &helper, &pid, err) < 0)
		return -1;
	if (message_send(helper, request) == 0)
		follow(import, helper, reply, image);
	kill(pid, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (reply->type == MSG_UNPACKED || image->folder >= 0)
		return 0;
	if (reply->type != MSG_ERROR)
		return fail(err, 0, "cordon-image ended with status %d; run 'cordon doctor'",
			    process_exit_code(status));
	message_get_error(reply, err);
	return -1;
}

static json_t *make_record(const struct import *import, const struct draft *draft,
			   struct message *reply)
{
	auto_strings struct strings environment = { 0 };
	json_t *record = must(json_object());
	struct progress total = { 0 };

	room_measure(draft->folder, "root", &total);
	json_put_text(record, "id", message_get_text(reply));
	json_put_text(record, "source", import->source->key);
	json_put_text(record, "kind", message_get_text(reply));
	json_put_text(record, "created", clock_stamp(0).text);
	json_put_number(record, "bytes", total.bytes);
	json_put_number(record, "files", total.files);
	message_get_list(reply, &environment);
	json_object_set_new(record, "environment", json_from_strings(&environment));
	return record;
}

static int publish(const struct import *import, const struct draft *draft, struct message *reply,
		   struct image *image, struct error *err)
{
	struct stat root;

	if (renameat(draft->folder, "work/root", draft->folder, "root") < 0 ||
	    fstatat(draft->folder, "root", &root, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, errno, "cannot take what cordon-image made");

	json_auto_t *record = make_record(import, draft, reply);
	if (reply->malformed || !S_ISDIR(root.st_mode) || !image_is_id(json_text(record, "id")))
		return fail(err, 0, "cordon-image made something that is not an image");
	if (remove_tree(draft->folder, "work", err) < 0 ||
	    remove_tree(draft->folder, "pulled", err) < 0)
		return -1;
	if (image_publish(import->store, draft->name, draft->folder, record, image, err) == 0)
		return 0;
	return err->code == EEXIST ?
		       image_open(import->store, json_text(record, "id"), image, err) :
		       -1;
}

static int fill(const struct import *import, const struct draft *draft, struct image *image,
		struct error *err)
{
	auto_message struct message request = { .type = MSG_UNPACK }, reply = { 0 };

	if (make_request(import, draft, &request, err) < 0 ||
	    run_helper(import, &request, &reply, image, err) < 0)
		return -1;
	return image->folder >= 0 ? 0 : publish(import, draft, &reply, image, err);
}

static int remember(const struct import *import, const struct image *image, struct error *err)
{
	const struct source *source = import->source;

	return source->kind == SOURCE_PIPE ?
		       0 :
		       alias_set(import->store, source->key, source->stamp, image->id, err);
}

/*
 * A folder named after the source says whose turn it is. It only spares work, so whoever does not
 * get it goes ahead after a few tries, and the first to publish wins. Returns it locked, or -1.
 */
static int await_turn(const struct store *store, const char *name)
{
	struct error ignored;
	int held = -1;

	for (int i = 0; i < TURN_TRIES && store_make_scratch(store, name, &held, &ignored) < 0;
	     i++) {
		auto_fd int other =
			openat(store->scratch, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		if (other >= 0)
			TEMP_FAILURE_RETRY(flock(other, LOCK_SH));
	}
	return held;
}

int import_run(const struct import *import, struct image *image, struct error *err)
{
	const struct store *store = import->store;
	const struct source *source = import->source;
	cleanup_with(draft_close) struct draft draft = { store_random_name(".new-"), -1 };
	auto_free char *turn = xformat(".turn-%s", alias_hash(source->key).text);
	struct error ignored;

	image_close(image);
	store_sweep(store);

	auto_fd int held = import->anew ? -1 : await_turn(store, turn);
	bool done = import_recall(import, image) ||
		    (store_make_scratch(store, draft.name, &draft.folder, err) == 0 &&
		     fill(import, &draft, image, err) == 0 && remember(import, image, err) == 0);
	if (held >= 0)
		unlinkat(store->scratch, turn, AT_REMOVEDIR);
	if (draft.folder >= 0)
		remove_tree(store->scratch, draft.name, &ignored);
	return done ? 0 : fail_within(err, "cannot import '%s'", source->key);
}
