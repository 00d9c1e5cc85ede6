#include "runtime/host/project/branches.h"

#include "runtime/host/project/commits.h"

#define HEADS "refs/heads/"

enum { PACK_COUNT_AT = 8, PACK_COUNT_BYTES = 4 }; /* in a pack's header, its number of objects */

static void add_ref(struct branches *branches, struct span id, struct span name)
{
	buffer_printf(&branches->refs, "%.*s refs/remotes/host/%.*s\n", SPAN_ARGS(id),
		      SPAN_ARGS(name));
	buffer_printf(&branches->wanted, "%.*s\n", SPAN_ARGS(id));
}

/* Adds a line "ID TYPE SIZE", or "NAME missing", for each of the lines in `names`. */
static int look_up(const struct branches *branches, struct span names, struct buffer *answers,
		   struct error *err)
{
	static const char *const arguments[] = { "cat-file", "--batch-check", NULL };

	return git_read(&branches->git, arguments, names, answers, err);
}

/* Takes lines of look_up's off *rest until one is of a commit. */
static bool next_commit(struct span *rest, struct span *ret_id)
{
	for (struct span line, details; span_next(rest, "\n", &line);)
		if (span_split(line, ' ', ret_id, &details) && span_starts(details, "commit "))
			return true;
	return false;
}

int branches_read(struct branches *branches, const char *folder, struct error *err)
{
	static const char *const list[] = { "for-each-ref",
					    "--format=%(HEAD)%(objectname) %(refname)", HEADS,
					    NULL };
	auto_buffer struct buffer listing = { 0 }, head = { 0 };
	struct span checked_out = span_of(""), line, id, ref;

	if (git_open(&branches->git, folder, folder, err) < 0 ||
	    git_read(&branches->git, list, span_of(""), &listing, err) < 0 ||
	    look_up(branches, span_of("HEAD\n"), &head, err) < 0)
		return -1;
	for (struct span rest = buffer_span(&listing); span_next(&rest, "\n", &line);) {
		if (!span_split(span_after(line, 1), ' ', &id, &ref) || span_is(ref, HEADS "HEAD"))
			continue;
		add_ref(branches, id, span_after(ref, strlen(HEADS)));
		if (span_starts(line, "*"))
			checked_out = span_after(ref, strlen(HEADS));
	}
	branches->checked_out = span_dup(checked_out);
	line = buffer_span(&head);
	if (next_commit(&line, &id))
		add_ref(branches, id, span_of("HEAD"));
	return 0;
}

/* The pack is not thin, so it says nothing of the contents of a commit that is only claimed. */
int branches_pack(const struct branches *branches, struct span had, struct buffer *pack,
		  struct error *err)
{
	static const char *const arguments[] = {
		"pack-objects", "--revs", "--stdout", "--quiet", "--delta-base-offset", NULL
	};
	auto_buffer struct buffer ids = { 0 }, known = { 0 }, revisions = { 0 };
	size_t start = buffer_length(pack);
	struct span id;

	while (span_next(&had, " \n", &id))
		if (commits_id_length(id) == id.length)
			buffer_printf(&ids, "%.*s\n", SPAN_ARGS(id));
	if (look_up(branches, buffer_span(&ids), &known, err) < 0)
		return -1;
	buffer_add_span(&revisions, buffer_span(&branches->wanted));
	for (struct span rest = buffer_span(&known); next_commit(&rest, &id);)
		buffer_printf(&revisions, "^%.*s\n", SPAN_ARGS(id));
	if (git_read(&branches->git, arguments, buffer_span(&revisions), pack, err) < 0)
		return -1;

	struct span count =
		span_first(span_after(buffer_span(pack), start + PACK_COUNT_AT), PACK_COUNT_BYTES);
	if (!span_same(count, (struct span){ "\0\0\0\0", PACK_COUNT_BYTES }))
		return 1;
	buffer_truncate(pack, start);
	return 0;
}

int branches_stood_at(const struct branches *branches, struct span id, struct error *err)
{
	auto_free char *ref = xformat(HEADS "%s", branches->checked_out);
	const char *const arguments[] = {
		"rev-list", "--walk-reflogs", "--max-count=1000", ref, "--", NULL
	};
	auto_buffer struct buffer log = { 0 };

	if (!*branches->checked_out)
		return 0;
	if (git_read(&branches->git, arguments, span_of(""), &log, err) < 0)
		return -1;
	for (struct span rest = buffer_span(&log), line; span_next(&rest, "\n", &line);)
		if (span_same(line, id))
			return 1;
	return 0;
}

void branches_free(struct branches *branches)
{
	git_close(&branches->git);
	free(branches->checked_out);
	buffer_free(&branches->refs);
	buffer_free(&branches->wanted);
}
