/* Files that come with a project, and Cordon's own that a crash may have torn. */

#include "runtime/api/internal/scripts.h"
#include "runtime/host/project/baseline.h"
#include "runtime/host/store/journal_reader.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/gitconfig.h"
#include "runtime/lib/files/gitindex.h"
#include "runtime/lib/files/hazards.h"
#include "runtime/lib/files/ignore.h"
#include "runtime/lib/files/tracked.h"
#include "runtime/lib/files/worktree.h"
#include "tests/fuzz/readers.h"

/* The file is also the shared index that a split one may name. */
void read_git_index(struct span input)
{
	cleanup_with(tracked_free) struct tracked tracked = { scratch_folder() };
	auto_strings struct strings paths = { 0 };
	struct error err;

	scratch_put(".git", span_of("gitdir: ."));
	scratch_put("index", input);
	scratch_put("sharedindex.0100000000000000000000000000000000000000", input);
	if (gitindex_read(scratch_folder(), &paths, &err) < 0)
		check(paths.count == 0 && tracked_has(&tracked, "a", 1, &err) < 0);
	for (size_t i = 0; i < paths.count; i++) {
		auto_free char *clean = path_clean("/", paths.items[i]);

		if (strcmp(clean + 1, paths.items[i]) == 0)
			check(tracked_has(&tracked, paths.items[i], 0, &err) > 0);
	}
	scratch_clear(S_IFREG);
}

/* A path, and rules. The answer does not depend on what was asked before. */
void read_ignore_file(struct span input)
{
	auto_free char *written = span_dup(span_first(take_until(&input, '\n'), 100)),
		       *path = path_clean("/", written);
	cleanup_with(ignores_free) struct ignores fresh = { 0 }, used = { 0 };
	struct error err;

	scratch_put(".gitignore", input);
	scratch_put("a/.gitignore", input);
	ignores_find(&used, scratch_folder(), "a/b", true, &err);

	ssize_t length = ignores_find(&fresh, scratch_folder(), path + 1, false, &err);
	check(length >= 0 &&
	      length == ignores_find(&used, scratch_folder(), path + 1, false, &err));
	check(length == 0 || path[1 + length] == '/' || path[1 + length] == '\0');
	scratch_clear(S_IFREG);
}

/* Each setting, written anew in quotes, reads the same. */
static void check_git_syntax(struct span text)
{
	auto_gitconfig struct gitconfig config = gitconfig_start(text);

	while (gitconfig_next(&config)) {
		auto_buffer struct buffer written = { 0 };
		struct span value = buffer_span(&config.value);

		buffer_printf(&written, "[%s]%s=\"", buffer_text(&config.section),
			      buffer_text(&config.name));
		for (size_t i = 0; i < value.length; i++) {
			if (span_has(span_of("\"\\\n"), value.data[i]))
				buffer_add_byte(&written, '\\');
			buffer_add_byte(&written, value.data[i] == '\n' ? 'n' : value.data[i]);
		}
		buffer_add_byte(&written, '"');

		auto_gitconfig struct gitconfig again = gitconfig_start(buffer_span(&written));
		check(gitconfig_next(&again) && again.rest.length == 0);
		check_same(buffer_span(&config.section), buffer_span(&again.section));
		check_same(buffer_span(&config.name), buffer_span(&again.name));
		check_same(value, buffer_span(&again.value));
	}
}

/* Whatever they name, what is protected lies within the project. */
void read_git_settings(struct span input)
{
	const struct git_user user = { scratch_path(),
				       { (char *[]){ (char *)scratch_path() }, 1 } };
	auto_hazards struct hazards found = { 0 };
	struct span settings;
	struct error err;

	take_part(&input, &settings);
	check_git_syntax(settings);
	scratch_put(".git/config", settings);
	scratch_put("more", input);
	if (hazards_find(scratch_path(), &user, &found, &err) == 0)
		check(strings_contain(&found.paths, ".git/config"));
	else
		strings_free(&found.paths);
	for (size_t i = 0; i < found.paths.count; i++) {
		auto_free char *clean = path_clean("/", found.paths.items[i]);

		check_same(span_of(clean + 1), span_of(found.paths.items[i]));
		check(hazards_include(&found, found.paths.items[i]));
	}
	scratch_clear(S_IFREG);
}

/* The three files that tie a checkout to its repository. Paths are kept short, and so near by. */
void read_worktree(struct span input)
{
	static const char *const names[] = { ".git", "own/commondir", "own/gitdir" };
	auto_worktree struct worktree worktree = { 0 };
	struct span part;
	struct error err;

	for (size_t i = 0; i < COUNT(names) && take_part(&input, &part); i++)
		if (!span_has(part, '/') || span_starts(part, "../.git\n"))
			scratch_put(names[i], part);
	check(worktree_find(scratch_path(), &worktree, &err) == 0);
	if (worktree.common)
		check(*worktree.own == '/' && *worktree.common == '/');
	scratch_clear(S_IFREG);
}

void read_project_manifest(struct span input)
{
	auto_knowns struct knowns list = { 0 };
	auto_buffer struct buffer again = { 0 };
	struct error err;

	scratch_put("manifest", input);
	if (knowns_read(scratch_folder(), "manifest", 1, &list, &err) > 0) {
		check(knowns_write(scratch_folder(), "again", 1, &list, &err) == 0 &&
		      file_read(scratch_folder(), "again", input.length, &again) == 0);
		check_same(input, buffer_span(&again));
	}
	scratch_clear(S_IFREG);
}

/* No damage takes a later record with it. */
void read_journal(struct span input)
{
	json_auto_t *added = journal_lifecycle("started", NULL), *last = NULL;
	struct journal_reader reader;
	struct journal journal;

	scratch_put("actions.jsonl", input);
	journal_open(&journal, scratch_folder(), "box", NULL);
	journal_append(&journal, JOURNAL_ACTIONS, json_incref(added));
	journal_close(&journal);
	journal_reader_open(&reader, scratch_folder());
	for (json_t *record; (record = journal_next(&reader)); last = record)
		json_decref(last);
	journal_reader_close(&reader);
	json_object_del(last, "seq");
	json_object_del(last, "sandbox");
	check(json_equal(last, added));
	scratch_clear(S_IFREG);
}

/* It can be run, or there is a reason why not. */
void read_script(struct span input)
{
	static const char *const names[] = { "a", "a.py", "a.c" };
	const char *name = names[take_choice(&input, COUNT(names))];
	auto_facts struct inspection_facts facts = { 0 };
	struct error err;

	scratch_put(name, input);

	int is_script = scripts_add(&facts, scratch_folder(), name, &err);
	check(is_script >= 0 && facts.runs.count > 0);
	check(facts.runs.items[0].argv.count > 0 || *facts.runs.items[0].reason);
	scratch_clear(S_IFREG);
}
