/*
 * cordon-image: unpacks one source into root/, in a folder that it is given. It trusts the client
 * that started it, and nothing in the source.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/confined/image/confine.h"
#include "runtime/confined/image/folder.h"
#include "runtime/confined/image/layers.h"
#include "runtime/confined/image/tar.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

struct order {
	enum unpacking form;
	const char *tag;
	uint64_t most;
	struct stat state;
	int source, work;
};

static int unpack_layout(const struct order *order, int layout, struct outcome *outcome,
			 struct error *err)
{
	auto_manifest struct manifest manifest = { 0 };
	auto_tree struct tree tree = TREE_CLOSED;

	if (order->form == UNPACK_PULLED ? manifest_read_pulled(layout, &manifest, err) < 0 :
					   manifest_read(layout, order->tag, &manifest, err) < 0)
		return -1;
	if (tree_make(&tree, order->work, "root", order->most, err) < 0)
		return -1;
	return layers_unpack(layout, &manifest, &tree, outcome, err);
}

/* Whether an archive is a root or holds a layout shows only at its end, and it may be a pipe. */
static int unpack_archive(const struct order *order, struct outcome *outcome, struct error *err)
{
	auto_input struct input input = { order->source, order->most };
	auto_tree struct tree tree = TREE_CLOSED;

	if (tree_make(&tree, order->work, "archive", order->most, err) < 0 ||
	    tar_unpack(&input, &tree, false, &outcome->id, err) < 0)
		return -1;
	if (manifest_is_present(tree.root))
		return unpack_layout(order, tree.root, outcome, err);
	if (tree.budget.entries == 0)
		return fail(err, 0, "it is empty");
	if (*order->tag)
		return fail(err, 0, "a plain tar has no tags; leave out ':%s'", order->tag);
	if (renameat(order->work, "archive", order->work, "root") < 0)
		return fail(err, errno, "cannot rename what was unpacked");
	outcome->kind = "tar";
	return 0;
}

static int copy_plain_folder(const struct order *order, struct outcome *outcome, struct error *err)
{
	auto_tree struct tree tree = TREE_CLOSED;

	if (tree_make(&tree, order->work, "root", order->most, err) < 0)
		return -1;
	outcome->kind = "folder";
	return folder_copy(order->source, &order->state, &tree, &outcome->id, err);
}

static int unpack(struct message *request, struct outcome *outcome, struct error *err)
{
	struct order order = { .form = (enum unpacking)message_get_number(request, UNPACK_PULLED) };

	order.tag = message_get_text(request);
	order.most = message_get_number(request, UINT64_MAX);
	order.state.st_dev = message_get_number(request, UINT64_MAX);
	order.state.st_ino = message_get_number(request, UINT64_MAX);
	order.source = message_take_fd(request, FD_SOURCE);
	order.work = message_take_fd(request, FD_TARGET);
	if (request->type != MSG_UNPACK || request->malformed)
		return fail(err, 0, "cordon-image cannot read its request");
	umask(0);
	if (digest_prepare(err) < 0 || confine_unpacker(order.source, order.work, err) < 0)
		return -1;
	switch (order.form) {
	case UNPACK_ARCHIVE:
		return unpack_archive(&order, outcome, err);
	case UNPACK_FOLDER:
		return copy_plain_folder(&order, outcome, err);
	default:
		return unpack_layout(&order, order.source, outcome, err);
	}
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
