#include "runtime/api/internal/secret_source.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/grants.h"

#define SEPARATORS " \t\n;&|()<>`"

/* The real paths on which a source depends, with the links on the way to them. */
struct dependencies {
	struct strings named;   /* its file, or what the words of its command name */
	struct strings entered; /* folders that it only enters */
};

static void dependencies_free(struct dependencies *found)
{
	strings_free(&found->named);
	strings_free(&found->entered);
}
#define auto_dependencies cleanup_with(dependencies_free)

static void add_path(const char *path, struct strings *paths, struct dependencies *found)
{
	char *real = path_trace(path, paths, &found->entered);

	if (real)
		strings_adopt(paths, real);
}

/*
 * Adds a command's words without their quotes, and ">" or ";" for an operator. A quoted word may be
 * a command itself, as after "sh -c", so the words within it follow.
 */
static void split_words(struct span rest, struct strings *words)
{
	while (rest.length > 0) {
		auto_buffer struct buffer word = { 0 };
		struct span byte = { 0 };

		for (char quote = '\0';
		     span_take(&rest, 1, &byte) && (quote || !span_while(byte, SEPARATORS));) {
			if (quote ? *byte.data == quote : span_while(byte, "\"'") > 0)
				quote = (char)(quote ? '\0' : *byte.data);
			else if (*byte.data != '\\' || quote == '\'' || span_take(&rest, 1, &byte))
				buffer_add_span(&word, byte);
		}
		if (buffer_length(&word) > 0)
			strings_add(words, buffer_text(&word));
		if (strpbrk(buffer_text(&word), SEPARATORS))
			split_words(buffer_span(&word), words);
		if (span_while(byte, ">;&|)\n"))
			strings_add(words, span_is(byte, ">") ? ">" : ";");
	}
}

/* Any variable other than HOME at the start of a word is taken for the working folder. */
static char *expand(const char *word)
{
	struct span first = span_first(span_of(word), strcspn(word, "/"));

	if (path_home() &&
	    (span_is(first, "~") || span_is(first, "$HOME") || span_is(first, "${HOME}")))
		return xformat("%s%s", path_home(), word + first.length);
	return *word == '$' ? xformat(".%s", word + first.length) : xstrdup(word);
}

/*
 * A relative word may start from any of `folders`, and one that names a folder joins them. The
 * first is /, from which a relative word counts only if something is there.
 */
static void add_word(const char *word, struct strings *folders, struct strings *paths,
		     struct dependencies *found)
{
	auto_free char *text = expand(word);
	size_t count = strcmp(text, ".") == 0 ? 0 : *text == '/' ? 1 : folders->count;

	for (size_t i = 0; i < count; i++) {
		auto_free char *path = xformat("%s/%s", folders->items[i], text),
			       *clean = path_clean("/", path);
		struct stat status = { 0 };

		if (stat(path, &status) == 0 || i > 0 || *text == '/')
			add_path(path, paths, found);
		if (S_ISDIR(status.st_mode) && !strings_contain(folders, clean))
			strings_add(folders, clean);
	}
}

static void add_command(const char *command, struct dependencies *found)
{
	auto_strings struct strings words = { 0 }, folders = { 0 };
	bool follows_cd = false;

	strings_add(&folders, "/");
	split_words(span_of(command), &words);
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i], *equals = strchr(word, '=');
		bool is_end = strcmp(word, ";") == 0;

		if (strcmp(word, ">") == 0) /* the next word is written, not read or run */
			i++;
		else if (follows_cd && *word == '-')
			continue;
		else if (follows_cd)
			add_word(is_end ? "~" : word, &folders, &found->entered, found);
		else if (!is_end)
			add_word(word, &folders, &found->named, found);
		if (equals && equals[1])
			add_word(equals + 1, &folders, &found->named, found);
		follows_cd = strcmp(word, "cd") == 0 || strcmp(word, "pushd") == 0;
	}
}

static void add_source(const struct entry *source, struct dependencies *found)
{
	const char *where = source->value + strcspn(source->value, ":") + 1;

	if (span_starts(span_of(source->value), "file:"))
		add_path(where, &found->named, found);
	else if (span_starts(span_of(source->value), "command:"))
		add_command(where, found);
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
	auto_dependencies struct dependencies found = { 0 };

	for (size_t i = 0; source_at(policy, i); i++)
		add_source(source_at(policy, i), &found);
	for (size_t i = 0; i < found.named.count; i++)
		strings_add(paths, found.named.items[i]);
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
	auto_dependencies struct dependencies found = { 0 };
	auto_free char *state = NULL;
	const char *readable = NULL;

	add_source(source, &found);
	if (store_real_path(&session->store, &state, err) < 0)
		return -1;
	for (size_t i = 0; i < found.named.count + found.entered.count; i++) {
		const char *path = i < found.named.count ?
					   found.named.items[i] :
					   found.entered.items[i - found.named.count];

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
