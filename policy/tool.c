#include "policy/tool.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "policy/table.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/base/text.h"

enum { PROGRAMS_MAX = 256, SHEBANG_MAX = 256 };

struct search {
	json_t *layouts, *entry;
	struct strings seen; /* programs, and links to them */
};

static bool is_program(const char *path)
{
	struct stat status;

	return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

char *tool_find(const char *program)
{
	const char *search = environment_get("PATH");

	if (strchr(program, '/'))
		return *program == '/' && is_program(program) ? xstrdup(program) : NULL;
	for (struct span rest = span_of(search ? search : ""), folder;
	     span_next(&rest, ":", &folder);) {
		auto_free char *path = xformat("%.*s/%s", SPAN_ARGS(folder), program);

		if (*path == '/' && is_program(path))
			return path_clean("/", path);
	}
	return NULL;
}

bool tool_is_system(const char *path)
{
	static const char *const system[] = { "/usr", "/bin", "/sbin", "/etc" };

	for (size_t i = 0; i < COUNT(system); i++)
		if (path_within(path, system[i]))
			return !path_within(path, "/usr/local") && !strstr(path, "/node_modules");
	return false;
}

static void add_text(json_t *entry, const char *key, const char *text)
{
	if (!table_has_word(entry, key, text) && utf8_valid(span_of(text)))
		json_array_append_new(json_member_array(entry, key), json_string(text));
}

static bool is_granted(const struct search *search, const char *path, const char *real)
{
	bool has_path = false, has_real = false;
	const json_t *grant;
	size_t index;

	json_array_foreach(json_object_get(search->entry, "grants"), index, grant) {
		has_path |= path_within(path, json_text(grant, "value")) ||
			    path_within(path, json_text(grant, "resolved"));
		has_real |= path_within(real, json_text(grant, "resolved"));
	}
	return has_path && (has_real || tool_is_system(real));
}

/* A link that leads out of `within` is left out: whoever made the folder could point it anywhere.
 */
static void grant(struct search *search, const char *path, const char *within)
{
	auto_free char *real = path_real(path);

	if (real && path_within(real, within) && !is_granted(search, path, real) &&
	    !(tool_is_system(path) && tool_is_system(real)))
		json_array_append_new(json_member_array(search->entry, "grants"),
				      json_pack("{s:s, s:s}", "value", path, "resolved", real));
}

static char *expand(const char *folder, const char *path)
{
	if (span_starts(span_of(path), "~/"))
		return path_clean(path_home() ? path_home() : "/nonexistent", path + 2);
	return path_clean(folder, path);
}

/* `word` is $NAME=PATH. */
static void grant_by_variable(struct search *search, const char *word)
{
	auto_free char *name = span_dup(span_first(span_of(word + 1), strcspn(word + 1, "=")));
	const char *given = environment_get(name);
	auto_free char *path = expand("/", given && *given == '/' ? given : strchr(word, '=') + 1),
		       *assignment = xformat("%s=%s", name, path);

	if (access(path, F_OK) == 0 && !(path_home() && path_within(path_home(), path))) {
		grant(search, path, "/");
		add_text(search->entry, "set", assignment);
	}
}

/* The folder has to have that name itself, and not only a link to it. */
static bool layout_fits(const json_t *layout, const char *folder, const char *real,
			const char *name)
{
	const char *pattern = table_word(layout, "under", 0), *word;

	if (fnmatch(pattern, folder, 0) != 0 || fnmatch(pattern, real, 0) != 0 ||
	    (table_word(layout, "named", 0) && !table_has_word(layout, "named", name)))
		return false;
	table_foreach_word(layout, "except", word) {
		auto_free char *path = expand("/", word), *excepted = path_real(path);

		if (excepted && strcmp(excepted, real) == 0)
			return false;
	}

	word = table_word(layout, "needs", 0);
	auto_free char *needed = expand(folder, word ? word : ".");
	return access(needed, F_OK) == 0;
}

/* Calls `visit` for each layout that fits a folder above `program`, from the outermost folder on.
 */
static void each_layout(struct search *search, const char *program,
			void (*visit)(struct search *search, const json_t *layout,
				      const char *folder, const char *real, const char *name))
{
	const char *name = strrchr(program, '/') + 1, *heading;
	const json_t *layout;

	for (const char *slash = program; (slash = strchr(slash + 1, '/'));) {
		auto_free char *folder = span_dup(
				       (struct span){ program, (size_t)(slash - program) }),
			       *real = path_real(folder);

		json_object_foreach(search->layouts, heading, layout)
			if (real && layout_fits(layout, folder, real, name))
				visit(search, layout, folder, real, name);
	}
}

static void add_program(struct search *search, const char *path);
static void add_from_path(struct search *search, const char *found);

static void add_versions(struct search *search, const char *versions, const char *name)
{
	auto_dir DIR *dir = dir_open(AT_FDCWD, versions);

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *program = xformat("%s/%s/bin/%s", versions, entry->d_name, name);

		add_program(search, program);
	}
}

static void add_layout(struct search *search, const json_t *layout, const char *folder,
		       const char *real, const char *name)
{
	auto_free char *top = path_parent(real);
	const char *word;

	table_foreach_word(layout, "read", word) {
		auto_free char *path = expand(folder, word);

		if (*word == '$')
			grant_by_variable(search, word);
		else
			grant(search, path, top);
	}
	table_foreach_word(layout, "each", word) {
		auto_free char *path = expand(folder, word);

		add_versions(search, path, name);
	}
	table_foreach_word(layout, "programs", word) {
		auto_free char *path = strchr(word, '/') ? expand(folder, word) : tool_find(word);

		if (path)
			(strchr(word, '/') ? add_program : add_from_path)(search, path);
	}
}

static int keep_answer(void *answer, struct span piece)
{
	buffer_add_span(answer,
			span_first(piece, PATH_MAX - smaller(PATH_MAX, buffer_length(answer))));
	return 0;
}

/* It is asked from /, where no project's settings can choose what it runs or names. */
static void ask_for_real(struct search *search, const json_t *layout, const char *folder,
			 const char *real, const char *name)
{
	static const char *const from_top[] = { "/bin/sh", "-c", "cd / && exec \"$@\" 2>/dev/null",
						"sh" };
	auto_strings struct strings argv = { 0 };
	auto_buffer struct buffer answer = { 0 };
	struct program asked = { table_word(layout, "ask", 0) };
	struct error ignored; /* the shim is then granted, and says for itself what it lacks */
	const char *word;

	for (size_t i = 0; i < COUNT(from_top); i++)
		strings_add(&argv, from_top[i]);
	table_foreach_word(layout, "ask", word)
		strings_add(&argv, word);
	strings_add(&argv, name);
	if (!asked.name ||
	    program_start(&asked, argv.items, environment_all(), (struct program_streams){ -1, -1 },
			  &ignored) < 0 ||
	    program_finish(&asked, keep_answer, &answer, &ignored) < 0)
		return;
	buffer_truncate(&answer, span_until(buffer_span(&answer), "\n"));
	if (*buffer_text(&answer) == '/' && is_program(buffer_text(&answer)))
		strings_add(&search->seen, buffer_text(&answer));
}

/* Adds a program that is run by its name. */
static void add_from_path(struct search *search, const char *found)
{
	struct search asking = { search->layouts };

	each_layout(&asking, found, ask_for_real);

	const char *path = asking.seen.count > 0 ? asking.seen.items[0] : found;
	auto_free char *folder = path_parent(path);
	if (!tool_is_system(folder))
		add_text(search->entry, "folders", folder);
	add_program(search, path);
	strings_free(&asking.seen);
}

static void add_interpreter(struct search *search, const char *program)
{
	auto_fd int file = open(program, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	auto_buffer struct buffer start = { 0 };
	struct span word;

	buffer_read(&start, file, SHEBANG_MAX);

	struct span line = span_first(buffer_span(&start), span_until(buffer_span(&start), "\r\n"));
	if (!span_starts(line, "#!") ||
	    (line = span_after(line, 2), !span_next(&line, " \t", &word)))
		return;

	bool is_searched = span_ends(word, "/env");
	while (is_searched && span_next(&line, " \t", &word) &&
	       (span_starts(word, "-") || span_has(word, '=')))
		continue;

	auto_free char *name = span_dup(word), *found = tool_find(name);
	if (found)
		(is_searched ? add_from_path : add_program)(search, found);
}

/* Each link on the way may lie in another installation, as those of a virtual environment do. */
static void add_program(struct search *search, const char *path)
{
	char target[PATH_MAX] = "";

	if (!is_program(path) || strings_contain(&search->seen, path) ||
	    search->seen.count == PROGRAMS_MAX)
		return;
	strings_add(&search->seen, path);
	each_layout(search, path, add_layout);
	if (readlink(path, target, sizeof(target) - 1) > 0) {
		auto_free char *folder = path_parent(path), *real = path_real(folder),
			       *next = path_clean(real ? real : folder, target);

		add_program(search, next);
	} else {
		add_interpreter(search, path);
	}
	grant(search, path, "/");
}

int tool_resolve(json_t *entry, struct error *err)
{
	static const char *const results[] = { "resolved", "grants", "folders", "set" };
	const char *name = json_text(entry, "value"), *before = json_text(entry, "resolved");
	auto_free char *found = is_program(before) ? xstrdup(before) : tool_find(name);
	json_auto_t *layouts = table_read("tools");
	struct search search = { layouts, entry };

	for (size_t i = 0; i < COUNT(results); i++)
		json_object_del(entry, results[i]);
	if (!found)
		return fail(err, ERR_NOT_FOUND,
			    strchr(name, '/') ? "'%s' is not a program" :
						"'%s' is not on your PATH",
			    name);
	if (!utf8_valid(span_of(found)))
		return fail(err, ERR_INVALID, "the path of '%s' is not UTF-8", name);
	json_put_text(entry, "resolved", found);
	add_from_path(&search, found);
	strings_free(&search.seen);
	return 0;
}

bool tool_is_current(const json_t *entry)
{
	const json_t *grant;
	size_t index;

	json_array_foreach(json_object_get(entry, "grants"), index, grant) {
		auto_free char *real = path_real(json_text(grant, "value"));

		if (!real || strcmp(real, json_text(grant, "resolved")) != 0)
			return false;
	}
	return is_program(json_text(entry, "resolved"));
}

void tool_compile(struct policy *policy, const json_t *entry)
{
	const char *origin = json_text(entry, "origin"), *word;
	struct arena *arena = &policy->arena;
	const json_t *grant;
	size_t index;

	*list_append(arena, &policy->tools) =
		(struct entry){ json_text(entry, "value"), json_text(entry, "resolved"), origin };
	json_array_foreach(json_object_get(entry, "grants"), index, grant)
		*list_append(arena, &policy->read) =
			(struct entry){ json_text(grant, "value"), json_text(grant, "resolved"),
					origin };
	table_foreach_word(entry, "folders", word)
		*list_append(arena, &policy->tool_folders) = (struct entry){ word, word, origin };
	table_foreach_word(entry, "set", word)
		*list_append(arena, &policy->tool_variables) = (struct entry){ word, "", origin };
}
