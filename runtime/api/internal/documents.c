#include "runtime/api/internal/documents.h"

#include <errno.h>
#include <fnmatch.h>
#include <linux/openat2.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/walk.h"

enum { SOURCE_BYTES_MAX = 1 << 20, SOURCES_BYTES_MAX = 6 << 20 };

/* A link is followed as long as it stays in the workspace. */
static int add(struct plan *plan, int workspace, const char *path, bool is_prose, struct error *err)
{
	struct source source = { arena_copy_text(&plan->arena, path), .is_prose = is_prose, "" };
	auto_buffer struct buffer text = { 0 };
	size_t room = SOURCES_BYTES_MAX;

	if ((is_prose && plan->sources.count > SOURCES_MAX) || plan_find_source(plan, path))
		return 0;
	for (size_t i = 0; i < plan->sources.count; i++)
		room -= plan->sources.items[i].text.length;

	auto_fd int file = file_open_resolving(workspace, path, OPEN_UNTRUSTED & ~O_NOFOLLOW,
					       RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS);
	if (fail_if_shortage(file, path, err) < 0)
		return -1;
	if (is_prose && plan->sources.count == SOURCES_MAX)
		source.unread = "it and those after it are past the first 2,000 files";
	else if (file >= 0 && fd_read_all(file, smaller(room, SOURCE_BYTES_MAX), &text) >= 0)
		source.text = buffer_span(&text);
	else if (errno == EFBIG)
		source.unread = "only 1 MiB of a file is read, and 6 MiB in all";
	else
		source.unread = "it is no plain file in the folder";
	source.text.data = arena_copy(&plan->arena, buffer_text(&text), source.text.length);
	*list_append(&plan->arena, &plan->sources) = source;
	return 0;
}

int documents_add_scripts(struct plan *plan, const struct inspection_facts *facts, int workspace,
			  struct error *err)
{
	for (const struct run *run = facts->runs.items; run < facts->runs.items + facts->runs.count;
	     run++)
		if (*run->script && run->argv.count > 0 &&
		    add(plan, workspace, run->script, false, err) < 0)
			return -1;
	return 0;
}

static bool is_named(const char *path, const char *pattern)
{
	return fnmatch(pattern, path, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

int documents_add_prose(struct plan *plan, const struct strings *paths, int workspace,
			struct error *err)
{
	bool is_skill = false;

	for (size_t i = 0; i < paths->count; i++)
		is_skill |= is_named(paths->items[i], "?(*/)SKILL.md");
	for (size_t i = 0; is_skill && i < paths->count; i++)
		if (is_named(paths->items[i], "*.@(md|mdx|markdown|txt)") &&
		    add(plan, workspace, paths->items[i], true, err) < 0)
			return -1;
	return 0;
}
