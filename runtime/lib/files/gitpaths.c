#include "runtime/lib/files/gitpaths.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/gitconfig.h"
#include "runtime/lib/files/shell_words.h"

#define OPTIONAL ":(optional)"
#define PREFIX "%(prefix)/"

enum { FILE_COST = 1024 }; /* taken from the budget for each file, however small */

enum meaning { INCLUDE, HOOKS, TEMPLATE, TREE, IGNORES, COMMAND, ALIAS };

/* The keys are in any subsection, and "*" stands for every name. */
static const struct key {
	const char *section, *names;
	enum meaning meaning;
} keys[] = {
	{ "include", "path", INCLUDE },
	{ "includeif", "path", INCLUDE },
	{ "core", "hookspath", HOOKS },
	{ "init", "templatedir", TEMPLATE },
	{ "core", "worktree", TREE },
	{ "core", "excludesfile", IGNORES },
	{ "core", "alternaterefscommand askpass editor fsmonitor gitproxy pager sshcommand",
	  COMMAND },
	{ "alias", "*", ALIAS },
	{ "browser", "cmd path", COMMAND },
	{ "credential", "helper", COMMAND },
	{ "diff", "command external textconv", COMMAND },
	{ "difftool", "cmd path", COMMAND },
	{ "filter", "clean process smudge", COMMAND },
	{ "gc", "recentobjectshook", COMMAND },
	{ "gpg", "defaultkeycommand program", COMMAND },
	{ "guitool", "cmd", COMMAND },
	{ "hook", "command", COMMAND },
	{ "imap", "tunnel", COMMAND },
	{ "interactive", "difffilter", COMMAND },
	{ "man", "cmd path", COMMAND },
	{ "merge", "driver", COMMAND },
	{ "mergetool", "cmd path", COMMAND },
	{ "pager", "*", COMMAND },
	{ "remote", "receivepack uploadpack", COMMAND },
	{ "sendemail", "cccmd headercmd sendmailcmd smtpserver tocmd", COMMAND },
	{ "sequence", "editor", COMMAND },
	{ "submodule", "update", COMMAND },
	{ "tar", "command", COMMAND },
	{ "trailer", "cmd command", COMMAND },
	{ "uploadpack", "packobjectshook", COMMAND },
};

static void add_once(struct strings *list, const char *text)
{
	if (!strings_contain(list, text))
		strings_add(list, text);
}

/* The git on PATH may be a wrapper, so the system's prefix always counts too. */
static void find_prefixes(struct strings *prefixes)
{
	const char *search = environment_get("PATH");

	strings_add(prefixes, "/usr");
	for (struct span rest = span_of(search ? search : ""), entry;
	     span_next(&rest, ":", &entry);) {
		auto_free char *path = xformat("%.*s/git", SPAN_ARGS(entry));
		auto_free char *real =
			*path == '/' && access(path, X_OK) == 0 ? path_real(path) : NULL;

		if (real) {
			auto_free char *prefix = path_clean(real, "../..");

			add_once(prefixes, prefix);
			return;
		}
	}
}

static void add_file(struct git_user *user, const char *base, const char *within)
{
	if (base && *base == '/')
		strings_adopt(&user->files, xformat("%s%s", base, within));
}

/* The usual places count though a variable overrides them: another shell may lack it. */
void git_user_find(struct git_user *user)
{
	user->home = path_home() ? path_home() : "";
	find_prefixes(&user->prefixes);
	add_file(user, "/etc", "/gitconfig");
	for (size_t i = 0; i < user->prefixes.count; i++)
		add_file(user, user->prefixes.items[i], "/etc/gitconfig");
	add_file(user, user->home, "/.gitconfig");
	add_file(user, user->home, "/.config/git/config");
	add_file(user, environment_get("XDG_CONFIG_HOME"), "/git/config");
	add_file(user, environment_get("GIT_CONFIG_GLOBAL"), "");
	add_file(user, environment_get("GIT_CONFIG_SYSTEM"), "");
}

void git_user_free(struct git_user *user)
{
	strings_free(&user->prefixes);
	strings_free(&user->files);
}

/* The reading of one file of settings. */
struct reader {
	struct git_paths *paths;
	const struct git_user *user;
	const char *file;
	struct error *err;
	bool has_failed; /* so some path is missing from the lists */
};

/* A user whom /etc/passwd lacks, as with LDAP, is taken to live beside this one. */
static char *home_of(struct reader *reader, struct span name)
{
	auto_free char *text = span_dup(name), *homes = path_clean(reader->user->home, "..");
	char *home = name.length ? path_home_of(text) : xstrdup(reader->user->home);

	reader->has_failed |= !home && fail_if_shortage(-1, "/etc/passwd", reader->err) < 0;
	return home ? home : xformat("%s/%s", homes, text);
}

/* Adds each path that `value` may stand for. */
static void add_expanded(struct reader *reader, struct strings *list, const char *value)
{
	const struct strings *prefixes = &reader->user->prefixes;

	if (span_starts(span_of(value), OPTIONAL))
		value += strlen(OPTIONAL);
	if (!*value || strlen(value) >= PATH_MAX || list->count > GIT_PATHS_MAX)
		return;
	if (span_starts(span_of(value), PREFIX)) {
		value += strlen(PREFIX);
		for (size_t i = 0; i < prefixes->count; i++)
			strings_adopt(
				list,
				xformat("%s/%s", *value == '/' ? "" : prefixes->items[i], value));
	} else if (*value == '~') {
		struct span name = { value + 1, strcspn(value + 1, "/") };
		auto_free char *home = home_of(reader, name);

		strings_adopt(list, xformat("%s%s", home, value + 1 + name.length));
	} else {
		strings_add(list, value);
	}
}

/* Some keys hold a path, in which a space is no separator, and others a line for the shell. */
static void add_command(struct reader *reader, const char *value)
{
	auto_strings struct strings words = { 0 };

	value += *value == '!';
	if (strchr(value, '/'))
		add_expanded(reader, &reader->paths->programs, value);
	shell_words_find_programs(span_of(value), GIT_PATHS_MAX, &words);
	for (size_t i = 0; i < words.count; i++)
		add_expanded(reader, &reader->paths->programs, words.items[i]);
}

/* Without "!" an alias is a list of git's own arguments, of which only a few take a command. */
static bool alias_runs_a_command(const char *value)
{
	static const char *const signs[] = {
		"-c ",     " -x",   " -O",       "--exec", "cmd",
		"-filter", "-pack", "-in-pager", " run ",  " foreach "
	};

	for (size_t i = 0; i < COUNT(signs); i++)
		if (strstr(value, signs[i]))
			return true;
	return *value == '!';
}

/* A relative path starts at the file that has it, as that was named: a link is not followed. */
static void add_include(struct reader *reader, const char *value)
{
	struct strings *files = &reader->paths->files;
	auto_strings struct strings named = { 0 };
	auto_free char *folder = path_parent(reader->file), *real = path_real(folder);

	add_expanded(reader, &named, value);
	for (size_t i = 0; real && i < named.count && files->count <= GIT_FILES_MAX; i++) {
		auto_free char *path = *named.items[i] == '/' ?
					       xstrdup(named.items[i]) :
					       xformat("%s/%s", real, named.items[i]);

		add_once(files, path);
	}
}

static const struct key *find_key(const struct gitconfig *config)
{
	for (const struct key *key = keys; key < keys + COUNT(keys); key++) {
		if (!span_is(buffer_span(&config->section), key->section))
			continue;
		for (struct span rest = span_of(key->names), name; span_next(&rest, " ", &name);)
			if (span_is(name, "*") || span_same(name, buffer_span(&config->name)))
				return key;
	}
	return NULL;
}

static void add_value(struct reader *reader, enum meaning meaning, const char *value)
{
	if (meaning == INCLUDE)
		add_include(reader, value);
	else if (meaning == HOOKS)
		add_expanded(reader, &reader->paths->hooks, value);
	else if (meaning == TEMPLATE)
		add_expanded(reader, &reader->paths->templates, value);
	else if (meaning == TREE)
		add_expanded(reader, &reader->paths->trees, value);
	else if (meaning == IGNORES)
		add_expanded(reader, &reader->paths->ignores, value);
	else if (meaning == COMMAND || alias_runs_a_command(value))
		add_command(reader, value);
}

/* Its type is looked at first, since merely opening a device can have an effect. */
static int read_regular(const char *file, size_t *budget, struct buffer *text, struct error *err)
{
	struct stat status;
	int found = stat(file, &status);
	bool is_file = found == 0 && S_ISREG(status.st_mode);
	auto_fd int fd = is_file ? open(file, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC) : -1;

	if (fail_if_shortage(is_file ? fd : found, file, err) < 0)
		return -1;
	if (fd >= 0 && fd_read_all(fd, *budget, text) < 0 && errno != EFBIG)
		return fail(err, errno, "cannot read git's settings in '%s'", file);
	if (buffer_length(text) + FILE_COST > *budget)
		return fail(
			err, ERR_LIMIT,
			"with '%s', git's settings are too large to search for hooks; shorten them",
			file);
	*budget -= buffer_length(text) + FILE_COST;
	return 0;
}

static int read_one(struct git_paths *paths, const struct git_user *user, const char *file,
		    size_t *budget, struct error *err)
{
	struct reader reader = { paths, user, file, err };
	auto_buffer struct buffer text = { 0 };

	if (read_regular(file, budget, &text, err) < 0)
		return -1;

	auto_gitconfig struct gitconfig config = gitconfig_start(buffer_span(&text));
	while (gitconfig_next(&config)) {
		const struct key *key = find_key(&config);

		if (!key)
			continue;
		add_value(&reader, key->meaning, buffer_text(&config.value));
		if (!span_same(buffer_span(&config.value), buffer_span(&config.old_value)))
			add_value(&reader, key->meaning, buffer_text(&config.old_value));
		if (paths->files.count > GIT_FILES_MAX)
			return fail(err, ERR_LIMIT,
				    "with '%s', git's settings include over %d files; remove some",
				    file, GIT_FILES_MAX);
		if (paths->hooks.count + paths->templates.count + paths->trees.count +
			    paths->programs.count >
		    GIT_PATHS_MAX)
			return fail(err, ERR_LIMIT,
				    "with '%s', git's settings name over %d paths; remove some",
				    file, GIT_PATHS_MAX);
	}
	return reader.has_failed ? -1 : 0;
}

/* The list of files is both the queue and the record of what has been seen. */
int git_paths_read(struct git_paths *paths, const struct git_user *user, const char *file,
		   size_t *budget, struct error *err)
{
	size_t next = paths->files.count;

	add_once(&paths->files, file);
	for (; next < paths->files.count; next++)
		if (read_one(paths, user, paths->files.items[next], budget, err) < 0)
			return -1;
	return 0;
}

void git_paths_free(struct git_paths *paths)
{
	strings_free(&paths->files);
	strings_free(&paths->hooks);
	strings_free(&paths->templates);
	strings_free(&paths->programs);
	strings_free(&paths->ignores);
	strings_free(&paths->trees);
}
