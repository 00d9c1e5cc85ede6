#include "runtime/confined/image/tar.h"

#include <archive_entry.h>

#include "runtime/confined/image/whiteout.h"

struct tar {
	struct archive *archive;
	struct input *input;
};

static void tar_close(struct tar *tar)
{
	archive_read_free(tar->archive);
}

static int read_piece(void *reader, struct span *piece, off_t *offset, struct error *err)
{
	const struct tar *tar = reader;
	const void *data = NULL;
	int result = archive_read_data_block(tar->archive, &data, &piece->length, offset);

	piece->data = data;
	if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
		return input_explain(tar->input, tar->archive, err);
	return result == ARCHIVE_OK;
}

static int unpack_entry(struct tar *tar, struct archive_entry *header, struct tree *tree,
			bool is_layer, struct error *err)
{
	const char *linked = archive_entry_hardlink(header);
	struct entry entry = {
		.path = archive_entry_pathname(header),
		.mode = linked ? 0 : archive_entry_mode(header),
		.target = linked ? linked : archive_entry_symlink(header),
		.modified = { archive_entry_mtime(header), archive_entry_mtime_nsec(header) },
		.size = archive_entry_size(header),
		.read = read_piece,
		.reader = tar,
	};

	if (!entry.path || (!entry.target && (S_ISLNK(entry.mode) || !(entry.mode & S_IFMT))))
		return fail(err, ERR_INVALID,
			    "it is damaged: an entry lacks its name, type or target");
	if (!is_layer || !whiteout_is_marker(entry.path))
		return tree_put(tree, &entry, err);
	if (whiteout_apply(tree, entry.path, err) < 0)
		return fail_within(err, "'%.200s'", entry.path);
	return 0;
}

int tar_unpack(struct input *input, struct tree *tree, bool is_layer, struct digits *ret_digest,
	       struct error *err)
{
	cleanup_with(tar_close) struct tar tar = { must(archive_read_new()), input };
	struct archive_entry *header;

	archive_read_support_format_tar(tar.archive);
	archive_read_support_format_empty(tar.archive);

	/* Or it would take a file named ._NAME for attributes of the next, on some systems. */
	archive_read_set_format_option(tar.archive, "tar", "mac-ext", NULL);
	if (input_open(input, err) < 0)
		return -1;
	if (archive_read_open(tar.archive, input, NULL, input_read, NULL) != ARCHIVE_OK)
		return input_explain(input, tar.archive, err);

	/* No locale is set, so a name that is not ASCII comes with a warning, and byte for byte. */
	for (int result;
	     (result = archive_read_next_header(tar.archive, &header)) != ARCHIVE_EOF;) {
		if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
			return input_explain(input, tar.archive, err);
		if (unpack_entry(&tar, header, tree, is_layer, err) < 0)
			return -1;
	}
	return input_finish(input, ret_digest, err);
}
