#include "runtime/api/internal/scripts.h"

#include <errno.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/walk.h"

enum { FIRST_LINE_MAX = 256, SCRIPTS_MAX = 100 };

/* clang-format off */
static const struct {
	const char *extensions, *interpreter; /* NULL if it is for another system */
	const char *prefixes;                 /* how the names of its interpreters start */
} kinds[] = {
	{ "py", "python3", "python pypy uv" }, { "js mjs cjs", "node", "node deno bun" },
	{ "ts mts", "tsx", "ts npx node deno bun" }, { "sh bash", "bash", "sh bash dash ksh zsh" },
	{ "zsh", "zsh", "zsh" }, { "fish", "fish", "fish" }, { "pl", "perl", "perl" },
	{ "rb", "ruby", "ruby" }, { "php", "php", "php" }, { "lua", "lua", "lua" },
	{ "tcl", "tclsh", "tclsh" }, { "r", "Rscript", "Rscript" }, { "ps1", "pwsh", "pwsh" },
	{ "bat cmd vbs exe applescript scpt" },
};
/* clang-format on */

/* Other people's code, which runs when a script loads it */
static const char *const passed_over[] = { ".git", "node_modules", "__pycache__", ".venv",
					   "site-packages" };

static int kind_of(const char *path)
{
	const char *dot = strrchr(path, '.');

	for (int i = 0; dot && i < (int)COUNT(kinds); i++)
		for (struct span rest = span_of(kinds[i].extensions), extension;
		     span_next(&rest, " ", &extension);)
			if (span_is_folded(extension, dot + 1))
				return i;
	return -1;
}

/* An interpreter that is not at the path that the line names is searched for on the PATH. */
static void read_first_line(struct span line, struct strings *argv)
{
	for (struct span word; span_next(&line, " \t", &word);) {
		auto_free char *text = span_dup(word), *leaf = path_leaf(text);

		if (argv->count > 0)
			strings_add(argv, text);
		else if (strcmp(leaf, "env") != 0 && *text != '-' && !strchr(text, '='))
			strings_add(argv, strcmp(leaf, "python") == 0 ? "python3" :
					  access(text, X_OK) == 0 && (path_within(text, "/usr") ||
								      path_within(text, "/bin")) ?
									text :
									leaf);
	}
}

/* "python3 run.py" ignores a first line that names something harmless, so it is run that way too.
 */
static void add_by_extension(struct inspection_facts *facts, const char *program, const char *path)
{
	auto_free char *leaf = path_leaf(program);
	int kind = kind_of(path);

	if (kind < 0 || !kinds[kind].interpreter)
		return;
	for (struct span rest = span_of(kinds[kind].prefixes), start;
	     span_next(&rest, " ", &start);)
		if (span_same(span_first(span_of(leaf), start.length), start))
			return;

	struct run *run = facts_add_run(facts, path);
	strings_add(&run->argv, kinds[kind].interpreter);
	strings_adopt(&run->argv, xformat("./%s", path));
}

int scripts_add(struct inspection_facts *facts, int workspace, const char *path, struct error *err)
{
	auto_fd int file = open_beneath(workspace, path, OPEN_UNTRUSTED);
	auto_buffer struct buffer start = { 0 };
	int kind = kind_of(path);

	if (file < 0 && is_shortage(errno))
		return fail(err, errno, "cannot read '%s'", path);
	buffer_read(&start, file, FIRST_LINE_MAX);

	struct run *run = facts_add_run(facts, path);
	struct span text = buffer_span(&start);
	bool is_program = span_starts(text, "\177ELF") && !strstr(path, ".so.") &&
			  !span_ends(span_of(path), ".so") && !span_ends(span_of(path), ".o") &&
			  !span_ends(span_of(path), ".node");
	text = span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0);
	if (span_starts(text, "#!") && !span_starts(text, "#!["))
		read_first_line(span_after(span_first(text, span_until(text, "\r\n")), 2),
				&run->argv);
	if (run->argv.count == 0 && !is_program && kind >= 0 && kinds[kind].interpreter)
		strings_add(&run->argv, kinds[kind].interpreter);

	bool has_runner = run->argv.count > 0 || is_program, is_script = has_runner || kind >= 0;
	run->reason = !is_script ? "neither its first line nor its name says what runs it" :
		      facts->runs.count > SCRIPTS_MAX ? "only the first 100 scripts are run" :
		      !has_runner                     ? "it is for another system" :
		      !utf8_valid(span_of(path))      ? "its name is not UTF-8" :
							"";
	if (*run->reason) {
		strings_free(&run->argv);
		return is_script;
	}
	fchmod(file, 0755);
	strings_adopt(&run->argv, xformat("./%s", path));
	add_by_extension(facts, run->argv.items[0], path);
	return 1;
}

static int visit(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	for (size_t i = 0; S_ISDIR(status->st_mode) && i < COUNT(passed_over); i++)
		if (strcmp(name, passed_over[i]) == 0)
			return 0;
	if (S_ISREG(status->st_mode) || S_ISLNK(status->st_mode))
		strings_add(walk->context, walk_path(walk));
	return S_ISDIR(status->st_mode) ? walk_enter(walk, parent, name) : 0;
}

int scripts_list_files(int workspace, struct strings *paths, struct error *err)
{
	auto_walk struct walk walk = { visit, paths, err, .types_suffice = true };

	if (walk_enter(&walk, workspace, ".") < 0)
		return -1;
	strings_sort(paths);
	return 0;
}

int scripts_find(struct inspection_facts *facts, int workspace, const struct strings *paths,
		 struct error *err)
{
	for (size_t i = 0; i < paths->count; i++) {
		int is_script = scripts_add(facts, workspace, paths->items[i], err);

		if (is_script < 0)
			return -1;
		if (!is_script)
			facts->runs.count--;
	}
	return 0;
}
