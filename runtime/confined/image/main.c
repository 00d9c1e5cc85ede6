/*
 * cordon-image: unpacks one source into root/, in a folder that it is given. It trusts the process
 * that started it, and nothing in the source.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/confined/image/confine.h"
#include "runtime/confined/image/folder.h"
#include "runtime/confined/image/layers.h"
#include "runtime/confined/image/tar.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

struct task {
	enum unpacking form;
	const char *tag;
	uint64_t most;
	struct stat state;
	int source, work;
	int base; /* -1, unless the source is a sandbox's layer */
	struct upper upper;
};

static int unpack_layout(const struct task *task, int layout, struct outcome *outcome,
			 struct error *err)
{
	auto_manifest struct manifest manifest = { 0 };
	auto_tree struct tree tree = TREE_CLOSED;

	if (task->form == UNPACK_PULLED ? manifest_read_pulled(layout, &manifest, err) < 0 :
					  manifest_read(layout, task->tag, &manifest, err) < 0)
		return -1;
	if (tree_make(&tree, task->work, "root", task->most, err) < 0)
		return -1;
	return layers_unpack(layout, &manifest, &tree, outcome, err);
}

/* Whether an archive is a root or holds a layout shows only at its end, and it may be a pipe. */
static int unpack_archive(const struct task *task, struct outcome *outcome, struct error *err)
{
	auto_input struct input input = { task->source, task->most };
	auto_tree struct tree tree = TREE_CLOSED;

	if (tree_make(&tree, task->work, "archive", task->most, err) < 0 ||
	    tar_unpack(&input, &tree, false, &outcome->id, err) < 0)
		return -1;
	if (manifest_is_present(tree.root))
		return unpack_layout(task, tree.root, outcome, err);
	if (tree.budget.entries == 0)
		return fail(err, ERR_INVALID, "it is empty");
	if (*task->tag)
		return fail(err, ERR_INVALID, "a plain tar has no tags; leave out ':%s'",
			    task->tag);
	if (renameat(task->work, "archive", task->work, "root") < 0)
		return fail(err, errno, "cannot rename what was unpacked");
	outcome->kind = "tar";
	return 0;
}

static int unpack(struct message *request, struct outcome *outcome, struct error *err)
{
	struct task task = { .form = (enum unpacking)message_get_number(request, UNPACK_LAYER),
			     .base = -1 };

	task.tag = message_get_text(request);
	task.most = message_get_number(request, UINT64_MAX);
	task.state.st_dev = message_get_number(request, UINT64_MAX);
	task.state.st_ino = message_get_number(request, UINT64_MAX);
	task.source = message_take_fd(request, FD_SOURCE);
	task.work = message_take_fd(request, FD_TARGET);
	if (task.form == UNPACK_LAYER) {
		task.base = message_take_fd(request, FD_BASE);
		task.upper.image_id = task.tag;
		message_get_list(request, &task.upper.left_out);
		task.upper.authority = message_get_span(request);
	}
	if (request->type != MSG_UNPACK || request->malformed)
		return fail(err, ERR_INTERNAL, "cordon-image cannot read its request");
	umask(0);
	if (digest_prepare(err) < 0 || confine_unpacker(task.source, task.base, task.work, err) < 0)
		return -1;
	if (task.form == UNPACK_ARCHIVE)
		return unpack_archive(&task, outcome, err);
	if (task.form != UNPACK_FOLDER && task.form != UNPACK_LAYER)
		return unpack_layout(&task, task.source, outcome, err);

	auto_tree struct tree tree = TREE_CLOSED;
	if (tree_make(&tree, task.work, "root", task.most, err) < 0)
		return -1;
	outcome->kind = task.form == UNPACK_LAYER ? "sandbox" : "folder";
	if (task.form == UNPACK_LAYER)
		return folder_flatten(task.base, task.source, &task.upper, &tree, &outcome->id,
				      err);
	return folder_copy(task.source, &task.state, &tree, &outcome->id, err);
}

/* Once confined it leaves by _exit: the libraries' exit handlers are not in the filter. */
int main(void)
{
	struct message request = { 0 }, reply = { .type = MSG_UNPACKED };
	struct outcome outcome = { 0 };
	struct error err;

	helper_check_started();
	if (message_receive(HELPER_SOCKET, &request) <= 0)
		return 0;
	if (unpack(&request, &outcome, &err) < 0)
		_exit(message_send_error(HELPER_SOCKET, &err) < 0);
	message_put_text(&reply, outcome.id.text);
	message_put_text(&reply, outcome.kind);
	message_put_list(&reply, outcome.environment.items);
	_exit(message_send(HELPER_SOCKET, &reply) < 0);
}
