#include "runtime/api/internal/import.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime/api/images.h"
#include "runtime/api/internal/registry.h"
#include "runtime/api/internal/source.h"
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

struct import {
	const struct store *store;
	const struct source *source;
	uint64_t most; /* bytes */
	bool anew;     /* what this source gave before will not do */
	struct progress *progress;
	const struct sandbox_root *root; /* with SOURCE_SANDBOX */
};

/* Opens the image that this source gave before, unless there is none or it is stale. */
static int recall(const struct store *store, const struct source *source, struct image *image,
		  struct error *err)
{
	auto_free char *id = NULL;

	if (alias_get(store, source->key, source->stamp, &id, err) < 0)
		return -1;
	return id && image_open(store, id, image, err) < 0 && is_shortage(err->code) ? -1 : 0;
}

static int fetch(const struct import *import, const struct scratch *scratch, int *ret_fd,
		 struct error *err)
{
	auto_free char *path = xformat("%s/scratch/%s/pulled", import->store->path, scratch->name);

	if (mkdirat(scratch->folder, "pulled", 0700) < 0 ||
	    (*ret_fd = openat(scratch->folder, "pulled", O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
		return fail(err, errno, "cannot make '%s'", path);
	return pull_image(import->source->key, path, import->most, import->progress, err);
}

static int open_input(const struct import *import, const struct scratch *scratch, int *ret_fd,
		      struct error *err)
{
	if (import->source->kind == SOURCE_REGISTRY)
		return fetch(import, scratch, ret_fd, err);
	if (!import->root)
		return source_open(import->store, import->source, ret_fd, err);
	*ret_fd = fcntl(import->root->layer, F_DUPFD_CLOEXEC, 0);
	return *ret_fd < 0 ? fail(err, errno, "cannot open the layer") : 0;
}

static int make_request(const struct import *import, const struct scratch *scratch,
			struct message *request, struct error *err)
{
	static const enum unpacking forms[SOURCE_WORD + 1] = {
		[SOURCE_ARCHIVE] = UNPACK_ARCHIVE, [SOURCE_PIPE] = UNPACK_ARCHIVE,
		[SOURCE_LAYOUT] = UNPACK_LAYOUT,   [SOURCE_FOLDER] = UNPACK_FOLDER,
		[SOURCE_REGISTRY] = UNPACK_PULLED, [SOURCE_SANDBOX] = UNPACK_LAYER,
	};
	const struct source *source = import->source;
	struct identity owner = identity_choose();
	auto_fd int input = -1;
	struct stat state;

	if (open_input(import, scratch, &input, err) < 0)
		return -1;
	if (stat(import->store->path, &state) < 0 || mkdirat(scratch->folder, "work", 0700) < 0 ||
	    fchownat(scratch->folder, "work", owner.uid, owner.gid, 0) < 0)
		return fail(err, errno, "cannot write to '%s/scratch'", import->store->path);
	message_put_number(request, forms[source->kind]);
	message_put_text(request, source->tag);
	message_put_number(request, import->most);
	message_put_number(request, state.st_dev);
	message_put_number(request, state.st_ino);
	message_put_fd(request, FD_SOURCE, take_fd(&input));
	message_put_fd(request, FD_TARGET,
		       openat(scratch->folder, "work", O_RDONLY | O_DIRECTORY | O_CLOEXEC));
	if (import->root) {
		message_put_list(request, import->root->left_out.items);
		message_put_span(request, import->root->authority);
		message_put_fd(request, FD_BASE, fcntl(import->root->base, F_DUPFD_CLOEXEC, 0));
	}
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
		return fail(err, ERR_INTERNAL,
			    "cordon-image ended with status %d; run 'cordon doctor'",
			    process_exit_code(status));
	message_get_error(reply, err);
	return -1;
}

static int publish(const struct import *import, const struct scratch *scratch,
		   struct message *reply, struct image *image, struct error *err)
{
	struct image_record record = { message_get_text(reply), .source = import->source->key };
	auto_strings struct strings environment = { 0 };
	struct progress total = { 0 };
	struct stat root;

	record.kind = message_get_text(reply);
	message_get_list(reply, &environment);
	if (renameat(scratch->folder, "work/root", scratch->folder, "root") < 0 ||
	    fstatat(scratch->folder, "root", &root, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, errno, "cannot take what cordon-image made");
	if (reply->malformed || !S_ISDIR(root.st_mode) || !image_is_id(record.id))
		return fail(err, ERR_INTERNAL, "cordon-image made something that is not an image");
	if (disk_measure(scratch->folder, "root", &total, err) < 0 ||
	    remove_tree(scratch->folder, "work", err) < 0 ||
	    remove_tree(scratch->folder, "pulled", err) < 0)
		return -1;

	auto_free char *now = xstrdup(clock_stamp(0).text);
	record.created = now;
	record.bytes = total.bytes;
	record.files = total.files;
	record.environment = import->root ? import->root->record->environment : environment;
	return image_publish(scratch, &record, image, err);
}

static int unpack(const struct import *import, struct image *image, struct error *err)
{
	const struct source *source = import->source;
	auto_scratch struct scratch scratch = SCRATCH_CLOSED;
	auto_message struct message request = { .type = MSG_UNPACK }, reply = { 0 };

	if (scratch_open(import->store, &scratch, err) < 0 ||
	    make_request(import, &scratch, &request, err) < 0 ||
	    run_helper(import, &request, &reply, image, err) < 0 ||
	    (image->folder < 0 && publish(import, &scratch, &reply, image, err) < 0))
		return -1;
	if (source->kind == SOURCE_PIPE || source->kind == SOURCE_SANDBOX)
		return 0;
	return alias_set(import->store, source->key, source->stamp, image->id, err);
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

/* If another process is importing the same source, this waits for it and takes its result. */
static int import_in_turn(const struct import *import, struct image *image, struct error *err)
{
	const struct store *store = import->store;
	auto_free char *turn = xformat(".turn-%s", alias_hash(import->source->key).text);

	store_sweep(store);

	auto_fd int held = import->anew ? -1 : await_turn(store, turn);
	int result = import->anew ? 0 : recall(store, import->source, image, err);
	if (result == 0 && image->folder < 0)
		result = unpack(import, image, err);
	if (held >= 0)
		unlinkat(store->scratch, turn, AT_REMOVEDIR);
	return result < 0 ? fail_within(err, "cannot import '%s'", import->source->key) : 0;
}

/* Opens *image if `word` is a name or an ID. If not, *source says where to import it from. */
static int resolve(const struct store *store, const char *word, struct source *source,
		   struct image *image, struct error *err)
{
	image_close(image);
	if (source_locate(word, source, err) < 0)
		return -1;
	if (source->kind != SOURCE_WORD || image_find(store, word, image, err) == 0)
		return 0;
	if (err->kind != ERR_NOT_FOUND || image_is_id(word))
		return -1;
	return source_make_reference(word, source, err);
}

/* import.anew applies only to a source that has no stamp to show whether it has changed. */
static int obtain(struct import import, const char *word, struct image *image, struct error *err)
{
	auto_source struct source source = { 0 };
	struct progress unseen = { 0 };

	if (resolve(import.store, word, &source, image, err) < 0)
		return -1;
	import.source = &source;
	import.anew = source.kind == SOURCE_PIPE || (import.anew && !*source.stamp);
	import.progress = import.progress ? import.progress : &unseen;
	if (image->folder < 0 && !import.anew && recall(import.store, &source, image, err) < 0)
		return -1;
	return image->folder >= 0 ? 0 : import_in_turn(&import, image, err);
}

int import_obtain(const struct store *store, const char *word, struct progress *progress,
		  struct image *image, struct error *err)
{
	return obtain((struct import){ store, NULL, IMAGE_BYTES_DEFAULT, false, progress }, word,
		      image, err);
}

int import_refresh(const struct store *store, const char *word, uint64_t most,
		   struct progress *progress, struct image *image, struct error *err)
{
	return obtain((struct import){ store, NULL, most, true, progress }, word, image, err);
}

int import_root(const struct store *store, const struct sandbox_root *root, uint64_t most,
		struct progress *progress, struct image *image, struct error *err)
{
	auto_source struct source source = { SOURCE_SANDBOX, .tag = root->record->id,
					     .key = xstrdup(root->label) };
	struct progress unseen = { 0 };

	store_sweep(store);
	return unpack(
		&(struct import){ store, &source, most, true, progress ? progress : &unseen, root },
		image, err);
}

int import_find(const struct store *store, const char *word, struct image *image, struct error *err)
{
	auto_source struct source source = { 0 };
	struct error later = { 0 };

	if (image_find(store, word, image, err) == 0)
		return 0;
	if (err->kind == ERR_NOT_FOUND && resolve(store, word, &source, image, &later) == 0 &&
	    image->folder < 0)
		recall(store, &source, image, &later);
	if (is_shortage(later.code))
		*err = later;
	return image->folder >= 0 ? 0 : -1;
}
