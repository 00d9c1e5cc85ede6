#include "runtime/api/internal/secret_source.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/shell_words.h"
#include "runtime/lib/isolate/grants.h"

static void add_path(const char *path, struct strings *paths)
{
	char *real = path_resolve(path, paths);

	if (real)
		strings_adopt(paths, real);
}

/* The command runs in /, so a relative word is a path only if something is there. */
static void add_command(const char *command, struct strings *paths)
{
	auto_strings struct strings words = { 0 };

	shell_words_find_programs(span_of(command), SIZE_MAX, &words);
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i];
		bool is_in_home = span_starts(span_of(word), "~/") && path_home();
		auto_free char *path =
			xformat("%s/%s", is_in_home ? path_home() : "", word + is_in_home);

		if (is_in_home || *word == '/' || access(path, F_OK) == 0)
			add_path(path, paths);
	}
}

static void add_source(const struct entry *source, struct strings *paths)
{
	const char *where = source->value + strcspn(source->value, ":") + 1;

	if (span_starts(span_of(source->value), "file:"))
		add_path(where, paths);
	else if (span_starts(span_of(source->value), "command:"))
		add_command(where, paths);
}

/* The secrets' sources in turn, then the proxy's, then NULL. */
static const struct entry *source_at(const struct policy *policy, size_t index)
{
	if (index < policy->secrets.count)
		return policy->secrets.items[index].source.items;
	return index - policy->secrets.count < policy->proxy.credentials.count ?
		       policy->proxy.credentials.items :
		       NULL;
}

void secret_sources_list(const struct policy *policy, struct strings *paths)
{
	for (size_t i = 0; source_at(policy, i); i++)
		add_source(source_at(policy, i), paths);
}

bool secret_path_is_writable(const struct policy *policy, const char *path)
{
	return policy && entries_covering(&policy->write, path) &&
	       !entries_covering(&policy->hide, path);
}

static bool is_in_a_sandbox(const char *state, const char *path)
{
	auto_free char *lasting = path_clean(state, "sandboxes"),
		       *throwaway = path_clean(state, "scratch");

	return path_within(path, lasting) || path_within(path, throwaway);
}

static bool is_in_project_copy(const struct session *session, const char *path)
{
	json_auto_t *record = json_read_optional(session->sandbox.folder, "sandbox.json");
	const char *project = json_text(record, "project");

	if (!*project || !path_within(path, project))
		return false;

	auto_free char *copy = xformat("workspace%s", path + strlen(project));
	return faccessat(session->sandbox.folder, copy, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/* That a command's programs can be read in the system's folders gives nothing away. */
static bool is_readable(const struct session *session, const struct policy *policy,
			const struct entry *source, const char *path)
{
	bool is_file = span_starts(span_of(source->value), "file:");
	struct stat status;

	if (lstat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
	    entries_covering(&policy->hide, path))
		return false;
	for (const char *const *folder = system_folders; is_file && *folder; folder++)
		if (path_within(path, *folder))
			return true;
	return entries_covering(&policy->read, path) || is_in_project_copy(session, path);
}

static int check_source(const struct session *session, const struct policy *policy,
			const struct policy *started, const struct entry *source, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	auto_free char *state = NULL;
	const char *readable = NULL;

	add_source(source, &paths);
	if (paths.count > 0 && store_real_path(&session->store, &state, err) < 0)
		return -1;
	for (size_t i = 0; i < paths.count; i++) {
		const char *path = paths.items[i];

		if (secret_path_is_writable(policy, path) || is_in_a_sandbox(state, path))
			return fail(err, 0,
				    "%s: the sandbox can write '%s', on which the source '%s' "
				    "depends; move that out of its reach, or hide its folder",
				    source->origin, path, source->value);
		if (secret_path_is_writable(started, path))
			return fail(err, 0,
				    "%s: until it is stopped, the sandbox can write '%s', on which "
				    "the source '%s' depends; run 'cordon stop %s', and check that "
				    "file",
				    source->origin, path, source->value, session->sandbox.name);
		if (is_readable(session, policy, source, path))
			readable = path;
	}
	if (readable)
		session_notify(
			session,
			"%s: the sandbox can read '%s', from which a secret comes; move that "
			"out of its reach, or hide its folder",
			source->origin, readable);
	return 0;
}

int secret_sources_check(const struct session *session, const struct policy *policy,
			 const struct policy *started, struct error *err)
{
	for (size_t i = 0; source_at(policy, i); i++)
		if (check_source(session, policy, started, source_at(policy, i), err) < 0)
			return -1;
	return 0;
}
