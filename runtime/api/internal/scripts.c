#include "runtime/api/internal/scripts.h"

#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/walk.h"

enum { FIRST_LINE_MAX = 256 };

/* clang-format off */
static const struct {
	const char *extensions, *interpreter; /* NULL if it is for another system */
	const char *kin;                      /* how the names of its interpreters start */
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

/*
 * Where its author keeps an interpreter says little of this machine, so a missing one is searched
 * for.
 */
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

/* False if it is no script at all. */
static bool describe(json_t *run, int workspace, const char *path)
{
	auto_fd int file = open_beneath(workspace, path, OPEN_UNTRUSTED);
	auto_strings struct strings argv = { 0 };
	auto_buffer struct buffer start = { 0 };
	int kind = kind_of(path);

	buffer_read(&start, file, FIRST_LINE_MAX);

	struct span text = buffer_span(&start);
	bool is_program = span_starts(text, "\177ELF") && !strstr(path, ".so.") &&
			  !span_ends(span_of(path), ".so") && !span_ends(span_of(path), ".o") &&
			  !span_ends(span_of(path), ".node");
	text = span_after(text, span_starts(text, "\xef\xbb\xbf") ? 3 : 0);
	json_put_text(run, "script", path);
	if (span_starts(text, "#!") && !span_starts(text, "#!["))
		read_first_line(span_after(span_first(text, span_until(text, "\r\n")), 2), &argv);
	if (argv.count == 0 && !is_program && kind >= 0 && kinds[kind].interpreter)
		strings_add(&argv, kinds[kind].interpreter);
	if (argv.count == 0 && !is_program) {
		json_put_text(run, "reason",
			      kind >= 0 ? "it is for another system" :
					  "neither its first line nor its name says what runs it");
		return kind >= 0;
	}
	if (!utf8_valid(span_of(path))) {
		json_put_text(run, "reason", "its name is not UTF-8");
		return true;
	}
	fchmod(file, 0755);
	strings_adopt(&argv, xformat("./%s", path));
	json_object_set_new(run, "argv", json_from_strings(&argv));
	return true;
}

/* "python3 run.py" pays no heed to a first line that names something harmless. */
static void add_by_extension(json_t *runs, const json_t *run, const char *path)
{
	const char *program = json_string_value(json_array_get(json_object_get(run, "argv"), 0));
	int kind = kind_of(path);

	if (!program || kind < 0 || !kinds[kind].interpreter)
		return;

	auto_free char *leaf = path_leaf(program), *relative = xformat("./%s", path);
	for (struct span rest = span_of(kinds[kind].kin), start; span_next(&rest, " ", &start);)
		if (span_same(span_first(span_of(leaf), start.length), start))
			return;
	json_array_append_new(runs, json_pack("{s:s, s:[ss]}", "script", path, "argv",
					      kinds[kind].interpreter, relative));
}

void scripts_add(json_t *runs, int workspace, const char *path)
{
	json_t *run = must(json_object());

	describe(run, workspace, path);
	json_array_append_new(runs, run);
	add_by_extension(runs, run, path);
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

int scripts_find(json_t *runs, int workspace, struct error *err)
{
	auto_strings struct strings paths = { 0 };
	auto_walk struct walk walk = { visit, &paths, err, .types_suffice = true };

	if (walk_enter(&walk, workspace, ".") < 0)
		return -1;
	strings_sort(&paths);
	for (size_t i = 0; i < paths.count; i++) {
		json_auto_t *run = must(json_object());

		if (!describe(run, workspace, paths.items[i]))
			continue;
		if (json_array_size(runs) >= SCRIPTS_MAX) {
			json_object_del(run, "argv");
			json_put_text(run, "reason", "only the first 100 scripts are run");
		}
		json_array_append(runs, run);
		add_by_extension(runs, run, paths.items[i]);
	}
	return 0;
}
