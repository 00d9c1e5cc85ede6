#include "policy/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "policy/tool.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/pem.h"
#include "runtime/lib/base/text.h"

enum { PEM_FILE_MAX = 1 << 20 };

/* A grant at or above one of these would cover what the sandbox has of its own there. */
static const char *const own_places[] = {
	"/workspace",
	"/home/sandbox",
	"/etc/ssl/certs",
	"/dev/pts",
};

static int check_grant(const char *path, mode_t mode, bool in_place, const char *state_folder,
		       struct error *err)
{
	if (state_folder && path_within(path, state_folder))
		return fail(err, ERR_DENIED,
			    "'%s' is Cordon's own state, which no sandbox may see; move files "
			    "with 'cordon copy'",
			    path);
	if (path_within(path, "/proc") || (!in_place && path_within("/proc", path)))
		return fail(err, ERR_DENIED,
			    "'%s' would show the host's processes; the sandbox has its own "
			    "/proc",
			    path);
	for (size_t i = 0; in_place && i < COUNT(own_places); i++)
		if (path_within(own_places[i], path))
			return fail(err, ERR_INVALID,
				    "'%s' would cover the sandbox's own %s; grant the files "
				    "or folders beneath it that you need",
				    path, own_places[i]);
	if (S_ISCHR(mode))
		return fail(err, ERR_INVALID, "'%s' is a device; write 'device = %s'", path, path);
	if (!S_ISDIR(mode) && !S_ISREG(mode))
		return fail(err, ERR_INVALID,
			    "'%s' is a socket, pipe or disk; only files and folders can be "
			    "granted",
			    path);
	return 0;
}

static int resolve_path(const struct key *key, json_t *entry, const char *state_folder,
			struct error *err)
{
	const char *value = json_text(entry, "value");
	bool is_mount = key->lookup == LOOKUP_MOUNT;
	auto_free char *path =
		span_dup(span_first(span_of(value), strcspn(value, is_mount ? ":" : "")));
	auto_free char *real = realpath(path, NULL);
	struct stat status;

	if (!real || stat(real, &status) < 0) {
		error_set(err, errno, "cannot use '%s' for '%s'", path, key->name);
		return fail_advising(err, "create it, or correct the path (one to a line)");
	}
	if (!utf8_valid(span_of(real)))
		return fail(err, ERR_INVALID, "'%s' leads to a path that is not UTF-8; rename that",
			    path);
	if ((key->lookup == LOOKUP_GRANT || key->lookup == LOOKUP_HOME || is_mount) &&
	    check_grant(real, status.st_mode, key->lookup == LOOKUP_GRANT, state_folder, err) < 0)
		return -1;
	if (key->lookup == LOOKUP_HOME &&
	    (!path_home() || !path_within(path, path_home()) || path_within(path_home(), path)))
		return fail(err, ERR_INVALID,
			    "'%s' is not within your home; write it like ~/.vimrc, or use --upload",
			    path);
	if (key->lookup == LOOKUP_MASK && !S_ISDIR(status.st_mode))
		return fail(err, ERR_INVALID,
			    "cannot hide the file '%s': its mask would fall off when the host "
			    "saves it by renaming; hide its folder, or move it into one",
			    path);
	if (key->lookup == LOOKUP_DEVICE && !S_ISCHR(status.st_mode))
		return fail(err, ERR_INVALID,
			    "'%s' is not a character device; use 'read' or 'write'", path);
	json_put_text(entry, "resolved", real);
	return 0;
}

/* The program need not exist on the host: it may be one that is built in the sandbox. */
static void resolve_program(json_t *entry)
{
	auto_free char *real = realpath(json_text(entry, "value"), NULL);

	json_put_text(entry, "resolved", real);
}

/* Keeps the certificates alone, so that a key in the same file is never stored. */
static int resolve_certificates(json_t *entry, struct error *err)
{
	const char *path = json_text(entry, "value");
	auto_buffer struct buffer file = { 0 }, kept = { 0 };

	if (file_read(AT_FDCWD, path, PEM_FILE_MAX, &file) < 0) {
		error_set(err, errno, "cannot read '%s' for 'ca'", path);
		return fail_advising(err, "name a PEM file of at most 1 MiB");
	}
	for (struct span rest = buffer_span(&file), block; pem_next_certificate(&rest, &block);)
		buffer_printf(&kept, "%.*s\n", SPAN_ARGS(block));
	if (buffer_length(&kept) == 0)
		return fail(err, ERR_INVALID,
			    "'%s' holds no PEM certificate; convert a DER file with "
			    "'openssl x509 -inform der'",
			    path);
	json_put_text(entry, "resolved", buffer_text(&kept));
	return 0;
}

/* The file need not exist yet. */
static int resolve_audit(json_t *entry, const char *state_folder, struct error *err)
{
	const char *value = json_text(entry, "value");

	if (*value != '/') {
		json_put_text(entry, "resolved",
			      strcmp(value, "syslog") == 0 ? AUDIT_SYSLOG "/dev/log" : value);
		return 0;
	}

	auto_free char *real = path_resolve(value, NULL),
		       *folder = path_parent(real ? real : value);
	struct stat status;
	if (!real || stat(folder, &status) < 0 || !S_ISDIR(status.st_mode) ||
	    (stat(real, &status) == 0 && !S_ISREG(status.st_mode)) || !utf8_valid(span_of(real)))
		return fail(err, ERR_INVALID,
			    "'%s' cannot hold the audit; name a file in a folder that exists, or "
			    "syslog",
			    value);
	if (state_folder && path_within(real, state_folder))
		return fail(err, ERR_DENIED, "'%s' is in Cordon's own state; name a file elsewhere",
			    value);
	json_put_text(entry, "resolved", real);
	return 0;
}

int lookup_resolve_tool(json_t *entry, const char *state_folder, struct error *err)
{
	const json_t *grant;
	struct stat status = { 0 };
	size_t index;

	if (tool_resolve(entry, err) < 0)
		return -1;
	json_array_foreach(json_object_get(entry, "grants"), index, grant) {
		stat(json_text(grant, "resolved"), &status);
		if (check_grant(json_text(grant, "resolved"), status.st_mode, true, state_folder,
				err) < 0)
			return -1;
	}
	return 0;
}

struct resolving {
	const char *state_folder;
	const json_t *agent; /* the section; may be NULL */
};

static const char *first_value(const json_t *section, const char *key)
{
	return json_text(json_array_get(section_entries(section, key), 0), "value");
}

static int resolve_tool(const struct resolving *resolving, json_t *entry, struct error *err)
{
	const char *install = first_value(resolving->agent, "install");

	if (lookup_resolve_tool(entry, resolving->state_folder, err) == 0)
		return 0;
	if (err->kind != ERR_NOT_FOUND)
		return -1;
	if (*install &&
	    strcmp(first_value(resolving->agent, "command"), json_text(entry, "value")) == 0)
		return fail_advising(err, "install it with '%s'", install);
	return fail_advising(err, "install it, or give its whole path");
}

static int resolve_entry(void *context, const struct key *key, json_t *entry, struct error *err)
{
	const struct resolving *resolving = context;

	switch (key->lookup) {
	case LOOKUP_NONE:
	case LOOKUP_SOURCE: /* read at each start, and never stored */
		return 0;
	case LOOKUP_PROGRAM:
		resolve_program(entry);
		return 0;
	case LOOKUP_TOOL:
		return resolve_tool(resolving, entry, err);
	case LOOKUP_AUDIT:
		return resolve_audit(entry, resolving->state_folder, err);
	case LOOKUP_PEM:
		return resolve_certificates(entry, err);
	default:
		return resolve_path(key, entry, resolving->state_folder, err);
	}
}

void lookup_resolve(json_t *document, const char *state_folder, struct strings *problems)
{
	struct resolving resolving = { state_folder, document_find(document, "agent") };
	const char *heading;
	json_t *section;

	json_object_foreach(document_sections(document), heading, section)
		section_visit(heading, section, resolve_entry, &resolving, problems);
}

void lookup_resolve_programs(json_t *document)
{
	const char *heading;
	json_t *section, *entry;
	size_t index;

	json_object_foreach(document_sections(document), heading, section)
		json_array_foreach(section_entries(section, "binary"), index, entry)
			if (!json_object_get(entry, "resolved"))
				resolve_program(entry);
}
