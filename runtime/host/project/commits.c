#include "runtime/host/project/commits.h"

#include <errno.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/walk.h"

enum { LOOSE_REF_MAX = 4096, REF_LIST_MAX = 64 << 20 };

void tips_free(struct tips *tips)
{
	arena_free(&tips->arena);
}

/* What git inside could not read either counts as empty. */
static int read_text(int parent, const char *path, size_t most, struct buffer *text,
		     struct error *err)
{
	auto_fd int file = open_beneath(parent, path, OPEN_UNTRUSTED);
	struct stat status;

	if (file < 0)
		return is_shortage(errno) ? fail(err, errno, "cannot read '%s'", path) : 0;
	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
		fd_read_all(file, most, text);
	return 0;
}

size_t commits_id_length(struct span text)
{
	size_t digits = span_while(text, "0123456789abcdef");

	return digits == SHA1_DIGITS || digits == SHA256_DIGITS ? digits : 0;
}

/* `line` starts with an id, unless the ref only names another. */
static void add_tip(struct tips *tips, const char *ref, struct span line)
{
	size_t digits = commits_id_length(line);

	if (digits > 0 && span_starts(span_of(ref), "refs/") && !path_is_in(ref, "refs/remotes") &&
	    !strchr(ref, '\n') && !strstr(ref, ".."))
		*list_append(&tips->arena, tips) =
			(struct tip){ arena_copy_text(&tips->arena, ref),
				      arena_copy(&tips->arena, line.data, digits) };
}

static int add_loose(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	const char *path = walk_path(walk);
	bool is_ref = path_is_in(path, "refs");
	struct tips *tips = walk->context;
	auto_buffer struct buffer text = { 0 };

	tips->has_reftable |= strcmp(path, "reftable") == 0;
	if (S_ISDIR(status->st_mode) &&
	    (is_ref || (path_is_in(path, "worktrees") && walk->depth <= 2)))
		return walk_enter(walk, parent, name);
	if (!is_ref && strcmp(name, "HEAD") != 0)
		return 0;
	if (read_text(parent, name, LOOSE_REF_MAX, &text, walk->err) < 0)
		return -1;

	auto_free char *ref = xformat("%s%s", is_ref ? "" : "refs/detached/", path);
	add_tip(tips, ref, buffer_span(&text));
	return 0;
}

/* A ref that has a file of its own overrides its line among the packed ones. */
static void add_packed(struct tips *tips, struct span packed)
{
	auto_strings struct strings loose = { 0 };

	for (size_t i = 0; i < tips->count; i++)
		strings_add(&loose, tips->items[i].ref);
	strings_sort(&loose);
	for (struct span line, id, name; span_next(&packed, "\n", &line);) {
		auto_free char *ref = span_split(line, ' ', &id, &name) ? span_dup(name) : NULL;

		if (ref && strcmp(strings_first_from(&loose, ref), ref) != 0)
			add_tip(tips, ref, id);
	}
}

/* The log has a line "OLD NEW ..." for each stash. The last is refs/stash itself. */
static void add_older_stashes(struct tips *tips, struct span log)
{
	struct span line;
	size_t count = 0;

	for (struct span rest = log; span_next(&rest, "\n", &line);)
		count++;
	while (span_next(&log, "\n", &line) && --count > 0) {
		auto_free char *ref = xformat("refs/stash-%zu", count);

		add_tip(tips, ref, span_after(line, span_until(line, " ") + 1));
	}
}

int commits_read_tips(int workspace, struct tips *tips, struct error *err)
{
	auto_walk struct walk walk = { add_loose, tips, err, .types_suffice = true };
	auto_buffer struct buffer packed = { 0 }, stashes = { 0 };

	if (walk_enter(&walk, workspace, ".git") < 0 ||
	    read_text(workspace, ".git/packed-refs", REF_LIST_MAX, &packed, err) < 0 ||
	    read_text(workspace, ".git/logs/refs/stash", REF_LIST_MAX, &stashes, err) < 0)
		return -1;
	add_packed(tips, buffer_span(&packed));
	add_older_stashes(tips, buffer_span(&stashes));
	return 0;
}

int commits_drop_known(const struct project *project, struct tips *tips, struct error *err)
{
	static const char *const arguments[] = { "cat-file", "--batch-check", NULL };
	auto_buffer struct buffer ids = { 0 }, answers = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < tips->count; i++)
		buffer_printf(&ids, "%s\n", tips->items[i].id);
	if (tips->count > 0 &&
	    git_ask(project->path, arguments, buffer_span(&ids), &answers, err) < 0)
		return -1;

	struct span rest = buffer_span(&answers), answer;
	for (size_t i = 0; i < tips->count; i++)
		if (!span_next(&rest, "\n", &answer) || span_ends(answer, " missing"))
			tips->items[kept++] = tips->items[i];
	tips->count = kept;
	return 0;
}

int commits_drop_shared(int workspace, struct tips *tips, struct error *err)
{
	auto_strings struct strings ids = { 0 };
	auto_tips struct tips theirs = { 0 };
	size_t kept = 0;

	if (commits_read_tips(workspace, &theirs, err) < 0)
		return -1;
	for (size_t i = 0; i < theirs.count; i++)
		strings_add(&ids, theirs.items[i].id);
	strings_sort(&ids);
	for (size_t i = 0; i < tips->count; i++)
		if (strcmp(strings_first_from(&ids, tips->items[i].id), tips->items[i].id) != 0)
			tips->items[kept++] = tips->items[i];
	tips->count = kept;
	return 0;
}
