#include "runtime/lib/files/ignore.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "runtime/lib/files/walk.h"

static void add_rule(struct ignores *ignores, struct span line, size_t base)
{
	struct ignore_rule rule = { .base = base, .negated = span_starts(line, "!") };

	line = span_after(line, rule.negated);
	while (span_ends(line, " ") && !span_ends(line, "\\ "))
		line.length--;
	rule.folders_only = span_ends(line, "/");
	line.length -= rule.folders_only;
	rule.anchored = span_has(line, '/');
	line = span_after(line, span_starts(line, "/"));
	if (line.length == 0 || line.length >= PATH_MAX || ignores->count == IGNORE_RULES_MAX)
		return;
	rule.pattern = arena_copy(&ignores->arena, line.data, line.length);
	if (ignores->count == ignores->room) {
		ignores->room = 2 * ignores->room + 16;
		ignores->items = xreallocarray(ignores->items, ignores->room, sizeof(rule));
	}
	ignores->items[ignores->count++] = rule;
}

/* It takes `fd`. */
static int add_rules(struct ignores *ignores, int fd, const char *file, const char *folder,
		     struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	if (read_optional(fd, file, IGNORE_FILE_MAX, &text, err) < 0)
		return -1;

	struct span rest = buffer_span(&text), line;
	for (rest = span_after(rest, span_starts(rest, "\xef\xbb\xbf") ? 3 : 0);
	     span_next(&rest, "\r\n", &line);)
		if (!span_starts(line, "#"))
			add_rule(ignores, line, *folder ? strlen(folder) + 1 : 0);
	return 0;
}

int ignores_read(struct ignores *ignores, int parent, const char *file, const char *folder,
		 struct error *err)
{
	return add_rules(ignores, open_beneath(parent, file, OPEN_UNTRUSTED), file, folder, err);
}

static bool segment_matches(struct span pattern, struct span name)
{
	auto_free char *glob = span_dup(pattern), *text = span_dup(name);

	return fnmatch(glob, text, 0) == 0;
}

/* Only the last "**" is ever gone back to, so no pattern takes more than quadratic time. */
static bool path_matches(struct span pattern, struct span path)
{
	struct span after_stars = { 0 }, skipped = { 0 }, glob, name;

	for (;;) {
		bool has_glob = span_next(&pattern, "/", &glob);

		if (has_glob && span_is(glob, "**")) {
			if (pattern.length == 0)
				return span_next(&path, "/", &name);
			after_stars = pattern;
			skipped = path;
			continue;
		}

		bool has_name = span_next(&path, "/", &name);
		if (!has_glob && !has_name)
			return true;
		if (has_glob && has_name && segment_matches(glob, name))
			continue;
		if (!after_stars.data || !span_next(&skipped, "/", &name))
			return false;
		pattern = after_stars;
		path = skipped;
	}
}

bool ignores_match(const struct ignores *ignores, const char *path, bool is_folder)
{
	const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

	for (size_t i = ignores->count; i-- > 0;) {
		const struct ignore_rule *rule = &ignores->items[i];

		if ((is_folder || !rule->folders_only) &&
		    (rule->anchored ?
			     path_matches(span_of(rule->pattern), span_of(path + rule->base)) :
			     fnmatch(rule->pattern, name, 0) == 0))
			return !rule->negated;
	}
	return false;
}

static int read_down_to(struct ignores *ignores, int root, const char *folder, struct error *err)
{
	const struct strings *files = ignores->user_files;

	ignores_free(ignores);
	*ignores = (struct ignores){ .user_files = files };
	for (size_t i = 0; files && i < files->count; i++)
		if (add_rules(ignores, open(files->items[i], O_RDONLY | O_NONBLOCK | O_CLOEXEC),
			      files->items[i], "", err) < 0)
			return -1;
	if (ignores_read(ignores, root, ".git/info/exclude", "", err) < 0 ||
	    ignores_read(ignores, root, ".gitignore", "", err) < 0)
		return -1;
	for (const char *end = folder; *end && !ignores->folder_ignored_from;) {
		end = strchrnul(end + 1, '/');

		auto_free char *above = span_dup((struct span){ folder, (size_t)(end - folder) }),
			       *rules = xformat("%s/.gitignore", above);
		if (ignores_match(ignores, above, true))
			ignores->folder_ignored_from = strlen(above);
		else if (ignores_read(ignores, root, rules, above, err) < 0)
			return -1;
	}
	ignores->folder = xstrdup(folder);
	return 0;
}

ssize_t ignores_find(struct ignores *ignores, int root, const char *path, bool is_folder,
		     struct error *err)
{
	const char *slash = strrchr(path, '/');
	auto_free char *folder =
		span_dup((struct span){ path, slash ? (size_t)(slash - path) : 0 });

	if ((!ignores->folder || strcmp(ignores->folder, folder) != 0) &&
	    read_down_to(ignores, root, folder, err) < 0)
		return -1;
	if (ignores->folder_ignored_from)
		return (ssize_t)ignores->folder_ignored_from;
	return ignores_match(ignores, path, is_folder) ? (ssize_t)strlen(path) : 0;
}

void ignores_free(struct ignores *ignores)
{
	free(ignores->items);
	free(ignores->folder);
	arena_free(&ignores->arena);
}
