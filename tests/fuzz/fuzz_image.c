/* Archives, layers and the documents that list them. Nothing may land outside the tree. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/confined/image/layers.h"
#include "runtime/confined/image/tar.h"
#include "runtime/confined/image/whiteout.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/message.h"
#include "tests/fuzz/support.h"

enum { TREE_BYTES_MAX = 2 << 20, BLOCK = 512, FILES_MAX = 10 };

/* There is no client to tell of progress. */
IN_PLACE_OF(message_send);
int fake_message_send(int socket, const struct message *message)
{
	return 0;
}

static void put_field(char *field, size_t size, struct span text)
{
	memcpy(field, text.data, smaller(size, text.length));
}

/*
 * Random bytes never have a header's checksum, so a tar is spelled: a line for each entry, of its
 * type and then "PATH MODE REST". The rest is a link's target, or else the contents, with | for \n.
 */
static void spell_tar(struct buffer *out, struct span lines)
{
	enum { MODE = 100, SIZE = 124, SUM = 148, TYPE = 156, TARGET = 157, MAGIC = 257 };
	static const char padding[BLOCK];

	for (struct span type; span_take(&lines, 1, &type);) {
		struct span line = take_until(&lines, '\n');
		bool is_link = span_is(type, "1") || span_is(type, "2");
		char header[BLOCK] = { [TYPE] = type.data[0] };
		unsigned sum = 8 * ' ';

		put_field(header, MODE, take_until(&line, ' '));
		put_field(header + MODE, 7, take_until(&line, ' '));
		put_field(header + TARGET, is_link ? 100 : 0, line);
		put_field(header + MAGIC, 8, (struct span){ "ustar\00000", 8 });
		line.length = is_link ? 0 : line.length;
		snprintf(header + SIZE, 12, "%011o", (unsigned)line.length);
		for (size_t i = 0; i < BLOCK; i++)
			sum += (unsigned char)header[i];
		snprintf(header + SUM, 8, "%06o", sum & 0777777);
		buffer_add(out, header, BLOCK);
		for (size_t i = 0; i < line.length; i++)
			buffer_add_byte(out, line.data[i] == '|' ? '\n' : line.data[i]);
		buffer_add(out, padding, -line.length % BLOCK);
	}
}

static int unpack(struct tree *tree, struct span archive, bool is_layer, struct digits *digits)
{
	auto_fd int file = fd_seal(archive);
	auto_input struct input input = { file, TREE_BYTES_MAX };
	struct error err = { 0 };

	check(lseek(file, 0, SEEK_SET) == 0);

	int result = tar_unpack(&input, tree, is_layer, digits, &err);
	check(result == 0 || *err.text);
	return result;
}

static void read_archive(struct tree *tree, struct span input)
{
	unpack(tree, input, false, NULL);
}

static void read_layers(struct tree *tree, struct span input)
{
	struct digits told, computed;
	struct error err;

	for (struct span lines; take_part(&input, &lines); whiteout_begin_layer(tree)) {
		auto_buffer struct buffer archive = { 0 };

		spell_tar(&archive, lines);
		if (unpack(tree, buffer_span(&archive), true, &told) < 0)
			return;
		check(digest_whole(buffer_span(&archive), NULL, &computed, &err) == 0);
		check_same(span_of(told.text), span_of(computed.text));
	}
}

/* A choice of what it is, and then its text, in which @N stands for the digits of the Nth part. */
static void put_file(struct span part, struct digits digests[FILES_MAX], size_t index)
{
	static const char *const names[] = { "layer.tar",  "config",     "manifest.json",
					     "index.json", "oci-layout", "repositories" };
	unsigned kind = take_choice(&part, COUNT(names));
	auto_buffer struct buffer file = { 0 };
	struct error err;

	if (kind == 0)
		spell_tar(&file, part);
	for (struct span text; kind != 0 && part.length > 0;) {
		bool refers = span_split(part, '@', &text, &part);

		buffer_add_span(&file, text);
		buffer_add_text(&file, refers ? digests[take_choice(&part, FILES_MAX)].text : "");
	}
	check(digest_whole(buffer_span(&file), NULL, &digests[index], &err) == 0);

	auto_free char *blob = xformat("blobs/sha256/%s", digests[index].text);
	scratch_put(names[kind], buffer_span(&file));
	scratch_put(blob, buffer_span(&file));
	scratch_put(digests[index].text, buffer_span(&file));
}

/* A tag, of which "pulled" stands for a registry's form, and then the files. */
static void read_layout(struct tree *tree, struct span input)
{
	auto_free char *tag = span_dup(take_until(&input, '\n'));
	auto_manifest struct manifest manifest = { 0 };
	struct digits digests[FILES_MAX] = { 0 };
	struct outcome outcome = { 0 };
	int layout = scratch_folder();
	struct span part;
	struct error err;
	bool is_known = false;

	for (size_t i = 0; i < FILES_MAX && take_part(&input, &part); i++)
		put_file(part, digests, i);
	if (strcmp(tag, "pulled") == 0 ?
		    manifest_read_pulled(layout, &manifest, &err) < 0 :
		    !manifest_is_present(layout) || manifest_read(layout, tag, &manifest, &err) < 0)
		return;

	int result = layers_unpack(layout, &manifest, tree, &outcome, &err);
	for (size_t i = 0; i < FILES_MAX; i++)
		is_known |= *digests[i].text && strcmp(outcome.id.text, digests[i].text) == 0;
	check(result < 0 || is_known);
	strings_free(&outcome.environment);
}

void fuzz_one(struct span input)
{
	static void (*const readers[])(struct tree *, struct span) = { read_archive, read_layers,
								       read_layout };
	unsigned at = take_choice(&input, COUNT(readers));
	auto_tree struct tree tree = TREE_CLOSED;
	struct error err;

	check(tree_make(&tree, scratch_folder(), "root", TREE_BYTES_MAX, &err) == 0);
	readers[at](&tree, input);
	check(tree.budget.bytes <= TREE_BYTES_MAX);
	scratch_clear(S_IFIFO);
}
