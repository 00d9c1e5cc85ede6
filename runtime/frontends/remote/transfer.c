#include "runtime/frontends/remote/transfer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/export.h"
#include "runtime/lib/files/receive.h"

/* The mirror has no links on the way, and only the folders above its transfers. */
static bool means_the_same_in_mirror(const char *path)
{
	for (struct span rest = span_of(path), part; span_next(&rest, "/", &part);)
		if (span_is(part, ".."))
			return false;
	return *path != '/';
}

static void add_way(struct buffer *way, const char *from, const char *to)
{
	auto_free char *common = xstrdup(from);

	while (strcmp(common, "/") != 0 && !path_within(to, common)) {
		char *parent = path_parent(common);

		free(common);
		common = parent;
		buffer_add_text(way, "../");
	}
	to += strlen(common);
	buffer_printf(way, "%s%s", buffer_length(way) > 0 ? "" : "./", to + (*to == '/'));
}

const char *transfers_add(struct transfers *transfers, enum transfer_kind kind, const char *path)
{
	auto_free char *far = path_clean(transfers->here, path), *leaf = path_leaf(path);
	struct transfer *transfer = list_append(&transfers->arena, transfers);
	auto_buffer struct buffer way = { 0 };

	*transfer = (struct transfer){ kind, arena_copy_text(&transfers->arena, far),
				       arena_copy_text(&transfers->arena, path) };
	if (means_the_same_in_mirror(path))
		return transfer->near;
	add_way(&way, transfers->here, far);

	/* A copy tells a folder from its contents by the last component. */
	if (strcmp(leaf, ".") == 0 || strcmp(leaf, "..") == 0 || strcmp(leaf, "/") == 0) {
		buffer_add_text(&way, span_ends(buffer_span(&way), "/") ? "." : "/.");
	} else if (span_ends(buffer_span(&way), "/")) {
		buffer_printf(&way, "../%s", leaf);
	}
	return arena_copy_text(&transfers->arena, buffer_text(&way));
}

static int send_contents(struct wire *wire, const char *path, struct error *err)
{
	auto_fd int file = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	struct stat status;
	ssize_t got = -1;

	if (file >= 0 && fstat(file, &status) == 0) {
		status.st_mode |= S_IRUSR;
		wire_put_entry(wire, RECORD_FILE, "", &status, span_of(""));
		while ((got = wire_put_data(wire, file, WIRE_CHUNK_MAX)) > 0)
			if (wire_flush(wire, false, err) < 0)
				return -1;
	}
	if (got < 0)
		return fail(err, errno, "cannot read '%s'", path);
	wire_put_mark(wire, RECORD_END, 0);
	return wire_flush(wire, true, err);
}

int transfer_send(enum transfer_kind kind, const char *path, struct sender *sender,
		  struct error *err)
{
	if (kind == TRANSFER_FILE || kind == TRANSFER_FILE_BACK)
		return send_contents(&sender->wire, path, err);
	if (send_tree(sender, path, err) == 0)
		return 0;
	return sender->is_partial ? 1 : -1;
}

/* No link, folder or mode can come. */
static int receive_contents(struct wire *wire, const char *path, struct error *err)
{
	auto_export struct export_file file = EXPORT_NONE;
	char name[NAME_MAX + 1];
	struct record record;
	struct span data;

	while (wire_get_record(wire, &record, name, err) == 0) {
		if (file.path && record.type == RECORD_END)
			return export_publish(&file, err);
		if (record.type != (!file.path ? RECORD_FILE : RECORD_DATA))
			return fail(err, ERR_DENIED, "what came for '%s' is not a plain file",
				    path);
		if (!file.path && export_open(&file, path, err) < 0)
			return -1;
		if (wire_get_bytes(wire, record.type == RECORD_DATA ? record.size : 0, &data, err) <
		    0)
			return -1;
		if (fd_write_all(file.atomic.fd, data) < 0)
			return fail(err, errno, "cannot write '%s'", path);
	}
	return -1;
}

int transfer_receive_back(const struct transfer *transfer, struct wire *wire, struct error *err)
{
	if (transfer->kind == TRANSFER_FILE_BACK)
		return receive_contents(wire, transfer->near, err);
	return receive_tree(wire, transfer->near, transfer->name,
			    transfer->placing | PLACE_DISTRUST_LINK, err);
}
