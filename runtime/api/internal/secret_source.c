#include "runtime/api/internal/secret_source.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/exclude.h"
#include "runtime/lib/files/ignore_filter.h"
#include "runtime/lib/isolate/grants.h"

#define SEPARATORS " \t\n;&|()<>`"

/* The real paths on which a source depends, with the links on the way to them. */
struct dependencies {
	struct strings named;    /* its file, or what the words of its command name */
	struct strings programs; /* what a search of PATH would make of those words */
	struct strings entered;  /* folders that it only enters */
};

static void dependencies_free(struct dependencies *found)
{
	strings_free(&found->named);
	strings_free(&found->programs);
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

static void add_programs(const char *word, const char *search_path, struct dependencies *found)
{
	for (struct span rest = span_of(search_path), folder; span_next(&rest, ":", &folder);) {
		auto_free char *path = xformat("%.*s/%s", SPAN_ARGS(folder), word);
		struct stat status;

		if (*path == '/' && (stat(path, &status) < 0 || !S_ISDIR(status.st_mode)))
			add_path(path, &found->programs, found);
	}
}

static void add_command(const char *command, const char *search_path, struct dependencies *found)
{
	auto_strings struct strings words = { 0 }, folders = { 0 };
	bool follows_cd = false;

	strings_add(&folders, "/");
	split_words(span_of(command), &words);
	for (size_t i = 0; i < words.count; i++) {
		const char *word = words.items[i], *equals = strchr(word, '=');
		bool is_end = strcmp(word, ";") == 0 || strcmp(word, ">") == 0;
		bool is_written = i > 0 && strcmp(words.items[i - 1], ">") == 0;

		if (is_written || (follows_cd && *word == '-'))
			continue;
		if (follows_cd)
			add_word(is_end ? "~" : word, &folders, &found->entered, found);
		else if (!is_end)
			add_word(word, &folders, &found->named, found);
		if (!is_end && !strchr(word, '/'))
			add_programs(word, search_path, found);
		if (equals && equals[1])
			add_word(equals + 1, &folders, &found->named, found);
		follows_cd = strcmp(word, "cd") == 0 || strcmp(word, "pushd") == 0;
	}
}

static void add_source(const struct entry *source, const char *search_path,
		       struct dependencies *found)
{
	const char *where = source->value + strcspn(source->value, ":") + 1;

	if (span_starts(span_of(source->value), "file:"))
		add_path(where, &found->named, found);
	else if (span_starts(span_of(source->value), "command:"))
		add_command(where, search_path, found);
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

static const char *users_search_path(void)
{
	return environment_get("PATH") ? environment_get("PATH") : "/usr/bin:/bin";
}

void secret_sources_list(const struct policy *policy, struct strings *paths)
{
	auto_dependencies struct dependencies found = { 0 };

	for (size_t i = 0; source_at(policy, i); i++)
		add_source(source_at(policy, i), users_search_path(), &found);
	for (size_t i = 0; i < found.named.count; i++)
		strings_add(paths, found.named.items[i]);
	for (size_t i = 0; i < found.programs.count; i++)
		strings_add(paths, found.programs.items[i]);
}

/* What decides which of the host's files a sandbox can reach. */
struct exposure {
	const struct session *session;
	const struct policy *policy, *started;
	const char *state, *project; /* real paths; the second is "" if there is none */
};

static bool is_granted(const struct policy *policy, const char *path)
{
	return policy && entries_covering(&policy->write, path) &&
	       !entries_covering(&policy->hide, path);
}

static bool is_writable(const struct exposure *exposure, const char *path)
{
	auto_free char *lasting = path_clean(exposure->state, "sandboxes"),
		       *throwaway = path_clean(exposure->state, "scratch");

	return is_granted(exposure->policy, path) || path_within(path, lasting) ||
	       path_within(path, throwaway);
}

/* The user's PATH, less the folders in which the sandbox, or an apply of its work, could write. */
static char *trusted_search_path(const struct exposure *exposure)
{
	auto_buffer struct buffer kept = { 0 };

	for (struct span rest = span_of(users_search_path()), part; span_next(&rest, ":", &part);) {
		auto_strings struct strings way = { 0 };
		auto_free char *folder = span_dup(part), *real = path_trace(folder, &way, &way);
		bool is_trusted = real && *folder == '/'; /* a relative one moves with each cd */

		strings_add(&way, real ? real : folder);
		for (size_t i = 0; i < way.count; i++)
			is_trusted &= !is_writable(exposure, way.items[i]) &&
				      !is_granted(exposure->started, way.items[i]) &&
				      !path_within(way.items[i], exposure->project);
		if (is_trusted)
			buffer_printf(&kept, ":%s", folder);
	}
	/* An empty PATH would mean the working folder. */
	return xstrdup(buffer_length(&kept) > 0 ? buffer_text(&kept) + 1 : "/dev/null");
}

static int refuse_writable(const struct exposure *exposure, const struct entry *source,
			   const struct strings *paths, struct error *err)
{
	for (size_t i = 0; i < paths->count; i++) {
		if (is_writable(exposure, paths->items[i]))
			return fail(err, ERR_DENIED,
				    "%s: the sandbox can write '%s', on which the source '%s' "
				    "depends; move that out of its reach, or hide its folder",
				    source->origin, paths->items[i], source->value);
		if (is_granted(exposure->started, paths->items[i]))
			return fail(err, ERR_DENIED,
				    "%s: until it is stopped, the sandbox can write '%s', on which "
				    "the source '%s' depends; run 'cordon stop %s', and check that "
				    "file",
				    source->origin, paths->items[i], source->value,
				    session_name(exposure->session));
	}
	return 0;
}

static bool is_unhidden_file(const struct policy *policy, const char *path)
{
	struct stat status;

	return lstat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       !entries_covering(&policy->hide, path);
}

/* That a command's programs can be read in the system's folders gives nothing away. */
static bool is_readable(const struct exposure *exposure, const struct entry *source,
			const char *path)
{
	bool is_file = span_starts(span_of(source->value), "file:");
	auto_free char *copy = path_within(path, exposure->project) ?
				       xformat("workspace%s", path + strlen(exposure->project)) :
				       NULL;

	for (const char *const *folder = system_folders; is_file && *folder; folder++)
		if (path_within(path, *folder))
			return true;
	return entries_covering(&exposure->policy->read, path) ||
	       (copy &&
		faccessat(exposure->session->sandbox.folder, copy, F_OK, AT_SYMLINK_NOFOLLOW) == 0);
}

static void warn(const struct session *session, const struct entry *source, const char *readable)
{
	if (readable)
		session_notify(
			session,
			"%s: the sandbox can read '%s', from which a secret comes; move that "
			"out of its reach, or hide its folder",
			source->origin, readable);
}

static int check_source(const struct exposure *exposure, const struct entry *source,
			const char *search_path, struct error *err)
{
	auto_dependencies struct dependencies found = { 0 };
	const char *readable = NULL;

	add_source(source, search_path, &found);
	if (refuse_writable(exposure, source, &found.entered, err) < 0 ||
	    refuse_writable(exposure, source, &found.named, err) < 0 ||
	    refuse_writable(exposure, source, &found.programs, err) < 0)
		return -1;
	for (size_t i = 0; i < found.named.count; i++)
		if (is_unhidden_file(exposure->policy, found.named.items[i]) &&
		    is_readable(exposure, source, found.named.items[i]))
			readable = found.named.items[i];
	warn(exposure->session, source, readable);
	return 0;
}

int secret_sources_check(const struct session *session, const struct policy *policy,
			 const struct policy *started, char **ret_search_path, struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };
	auto_free char *state = NULL;

	if (!source_at(policy, 0))
		return 0;
	if (store_real_path(&session->store, &state, err) < 0 ||
	    sandbox_record_read(&session->sandbox, &record, err) < 0)
		return -1;

	const struct exposure exposure = { session, policy, started, state, record.project };
	auto_free char *search_path = trusted_search_path(&exposure);
	for (size_t i = 0; source_at(policy, i); i++)
		if (check_source(&exposure, source_at(policy, i), search_path, err) < 0)
			return -1;
	if (ret_search_path)
		*ret_search_path = take_pointer(&search_path);
	return 0;
}

/* Whether a copy of the host's `upload` takes in the file at the real `path`. */
static bool is_uploaded(const struct policy *policy, const char *upload, bool heeds_gitignore,
			const char *path)
{
	auto_free char *top = path_real(upload), *name = path_leaf(upload);
	auto_strings struct strings excluded = { 0 };
	cleanup_with(ignore_filter_close) struct ignore_filter filter = { upload, -1 };
	struct error ignored; /* the copy reports it */
	struct stat status;

	if (!top || !path_within(path, top) || lstat(upload, &status) < 0 ||
	    S_ISLNK(status.st_mode))
		return false;

	const char *within = path + strlen(top) + (path[strlen(top)] == '/');
	entries_values(&policy->exclude, &excluded);
	if (exclude_matches(&excluded, "", name, S_ISDIR(status.st_mode)))
		return false;
	for (struct span rest = span_of(within), part; span_next(&rest, "/", &part);) {
		auto_free char *leaf = span_dup(part),
			       *way = span_dup(
				       span_first(span_of(within),
						  (size_t)(part.data - within) + part.length));

		if (exclude_matches(&excluded, way, leaf, strcmp(way, within) != 0))
			return false;
	}
	return !heeds_gitignore || !S_ISDIR(status.st_mode) ||
	       ignore_filter_matches(&filter, within, false, &ignored) <= 0;
}

void secret_sources_warn_of_uploads(const struct session *session, const struct policy *policy,
				    const struct strings *uploads, bool heeds_gitignore)
{
	for (size_t i = 0; uploads->count > 0 && source_at(policy, i); i++) {
		auto_dependencies struct dependencies found = { 0 };
		const char *readable = NULL;

		add_source(source_at(policy, i), "", &found);
		for (size_t j = 0; j < found.named.count; j++)
			for (size_t k = 0; k < uploads->count; k++)
				if (is_unhidden_file(policy, found.named.items[j]) &&
				    is_uploaded(policy, uploads->items[k], heeds_gitignore,
						found.named.items[j]))
					readable = found.named.items[j];
		warn(session, source_at(policy, i), readable);
	}
}
