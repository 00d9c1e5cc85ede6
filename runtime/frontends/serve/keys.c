#include "runtime/frontends/serve/keys.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>

#include "runtime/frontends/serve/digest.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"

#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-@"

static bool is_name(struct span name)
{
	return name.length > 0 && name.length <= KEY_NAME_MAX &&
	       span_while(name, NAME_BYTES) == name.length;
}

static bool add_line(struct keys *keys, struct span line)
{
	struct span name, hash, sandboxes, memory, more;
	struct key_row row;

	if (!span_next(&line, " \t\r", &name) || span_starts(name, "#"))
		return true;
	if (!is_name(name) || !span_next(&line, " \t", &hash) ||
	    !span_next(&line, " \t", &sandboxes) || !span_next(&line, " \t\r", &memory) ||
	    span_next(&line, " \t\r", &more) || hash.length != 2 * (size_t)DIGEST_BYTES ||
	    span_while(hash, "0123456789abcdef") < hash.length ||
	    !span_to_number(sandboxes, INT64_MAX, &row.sandboxes) ||
	    !span_to_number(memory, INT64_MAX, &row.memory))
		return false;
	row.name = arena_copy(&keys->arena, name.data, name.length);
	row.hash = arena_copy(&keys->arena, hash.data, hash.length);
	if (keys_find(keys, row.name))
		return false;
	*list_append(&keys->arena, &keys->list) = row;
	return true;
}

int keys_parse(struct keys *keys, struct span text, struct error *err)
{
	struct span line;

	arena_free(&keys->arena);
	*keys = (struct keys){ keys->file };
	text = span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0);
	for (unsigned number = 1; text.length > 0; number++) {
		span_split(text, '\n', &line, &text);
		if (!add_line(keys, line)) {
			keys->list.count = 0;
			return fail(err, ERR_INVALID,
				    "%s:%u: this is not a new name, a hash and two numbers, so no "
				    "key is valid; remove the line",
				    keys->file.path, number);
		}
	}
	return 0;
}

int keys_refresh(struct keys *keys, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	int has_changed = watched_file_read(&keys->file, &text, err);

	if (has_changed < 0 && !is_shortage(err->code))
		keys->list.count = 0;
	return has_changed <= 0 ? has_changed : keys_parse(keys, buffer_span(&text), err);
}

const struct key_row *keys_find(const struct keys *keys, const char *name)
{
	for (size_t i = 0; i < keys->list.count; i++)
		if (strcmp(keys->list.items[i].name, name) == 0)
			return &keys->list.items[i];
	return NULL;
}

const struct key_row *keys_check(const struct keys *keys, struct span key)
{
	struct digest hash = digest_of(key);

	for (size_t i = 0; key.length > 0 && i < keys->list.count; i++)
		if (secrets_equal(span_of(hash.hex), keys->list.items[i].hash))
			return &keys->list.items[i];
	return NULL;
}

/* The folder is what is locked, since the file is replaced. */
static int lock_and_read(struct keys *keys, int *ret_folder, struct error *err)
{
	auto_free char *parent = path_parent(keys->file.path);

	if ((*ret_folder = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
	    flock(*ret_folder, LOCK_EX) < 0)
		return fail(err, errno, "cannot use the folder of '%s'", keys->file.path);
	return keys_refresh(keys, err);
}

static int write_keys(const struct keys *keys, const struct key_row *left_out, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	buffer_add_text(&text, "# The keys of 'cordon serve': name, SHA-256, most sandboxes, most "
			       "bytes of memory\n");
	for (size_t i = 0; i < keys->list.count; i++) {
		const struct key_row *row = &keys->list.items[i];

		if (row != left_out)
			buffer_printf(&text, "%s %s %" PRIu64 " %" PRIu64 "\n", row->name,
				      row->hash, row->sandboxes, row->memory);
	}
	if (file_replace(AT_FDCWD, keys->file.path, 0600, buffer_span(&text)) < 0)
		return fail(err, errno, "cannot write '%s'", keys->file.path);
	return 0;
}

int keys_create(struct keys *keys, struct key_row wanted, char **ret_key, struct error *err)
{
	auto_fd int folder = -1;

	if (!is_name(span_of(wanted.name)))
		return fail(err, ERR_INVALID,
			    "'%s' cannot name a key; use up to %d letters, digits and ._-@",
			    wanted.name, KEY_NAME_MAX);
	if (lock_and_read(keys, &folder, err) < 0)
		return -1;
	if (keys_find(keys, wanted.name))
		return fail(err, ERR_EXISTS,
			    "there is a key '%s' already; to replace it, delete it first",
			    wanted.name);
	*ret_key = xformat("e2b_%.40s", digest_random().hex);
	wanted.hash = arena_copy_text(&keys->arena, digest_of(span_of(*ret_key)).hex);
	*list_append(&keys->arena, &keys->list) = wanted;
	return write_keys(keys, NULL, err);
}

int keys_delete(struct keys *keys, const char *name, struct error *err)
{
	auto_fd int folder = -1;

	if (lock_and_read(keys, &folder, err) < 0)
		return -1;

	const struct key_row *row = keys_find(keys, name);
	return row ? write_keys(keys, row, err) :
		     fail(err, ERR_NOT_FOUND, "there is no key '%s'; see 'cordon serve key list'",
			  name);
}
