#include "runtime/confined/image/layers.h"

#include <string.h>

#include "runtime/confined/image/choose.h"
#include "runtime/confined/image/tar.h"
#include "runtime/confined/image/whiteout.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/message.h"
#include "runtime/lib/wire/protocol.h"

static void read_environment(const json_t *config, struct strings *environment)
{
	const json_t *item;
	size_t index;

	json_array_foreach(json_object_get(json_object_get(config, "config"), "Env"), index, item) {
		const char *variable = json_string_value(item);

		if (variable && *variable != '=' && strchr(variable, '='))
			strings_add(environment, variable);
	}
}

/* Its parent ends this process if it has the image already. */
static void announce(const char *id)
{
	auto_message struct message message = { .type = MSG_IDENTIFIED };

	message_put_text(&message, id);
	message_send(HELPER_SOCKET, &message);
}

static int unpack_layer(int layout, struct blob blob, const json_t *diff_id, struct tree *tree,
			struct error *err)
{
	auto_fd int fd = -1;

	if (!json_is_string(diff_id))
		return fail(err, ERR_INVALID, "the config gives it no digest");
	if (blob_open(layout, blob, &fd, err) < 0)
		return -1;

	/* A layer that is not compressed has one digest, not two. */
	const char *plain = json_string_value(diff_id);
	const char *stored = blob.digest && strcmp(blob.digest, plain) != 0 ? blob.digest : NULL;
	auto_input struct input input = { fd, tree->budget.most, stored, plain };
	return tar_unpack(&input, tree, true, NULL, err);
}

int layers_unpack(int layout, const struct manifest *manifest, struct tree *tree,
		  struct outcome *outcome, struct error *err)
{
	json_auto_t *config = NULL;

	if (blob_read(layout, manifest->config, &config, &outcome->id, err) < 0 ||
	    choose_check_platform(config, err) < 0)
		return -1;

	const json_t *diff_ids = json_object_get(json_object_get(config, "rootfs"), "diff_ids");
	if (json_array_size(diff_ids) != manifest->layers.count)
		return fail(err, ERR_INVALID, "its manifest lists %zu layers, and its config %zu",
			    manifest->layers.count, json_array_size(diff_ids));
	outcome->kind = manifest->kind;
	read_environment(config, &outcome->environment);
	announce(outcome->id.text);
	for (size_t i = 0; i < manifest->layers.count; i++) {
		struct blob layer = manifest->layers.items[i];

		if (i > 0)
			whiteout_begin_layer(tree);
		if (unpack_layer(layout, layer, json_array_get(diff_ids, i), tree, err) < 0)
			return fail_within(err, "layer %zu ('%.200s')", i + 1, layer.path);
	}
	return 0;
}
