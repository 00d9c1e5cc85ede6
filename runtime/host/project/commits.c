#include "runtime/host/project/commits.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/walk.h"

enum { SHA1_DIGITS = 40, SHA256_DIGITS = 64, LOOSE_REF_MAX = 4096, PACKED_REFS_MAX = 64 << 20 };

static void read_text(int parent, const char *path, size_t most, struct buffer *text)
{
	auto_fd int file = unless_starved(open_beneath(parent, path, OPEN_UNTRUSTED));
	struct stat status;

	if (fstat(file, &status) == 0 && S_ISREG(status.st_mode))
		fd_read_all(file, most, text);
}

/* `line` starts with an id, unless the ref only names another. */
static void add_tip(json_t *tips, const char *name, struct span line)
{
	struct span id = span_first(line, span_while(line, "0123456789abcdef")),
		    ref = span_of(name);

	if ((id.length == SHA1_DIGITS || id.length == SHA256_DIGITS) &&
	    (span_is(ref, "HEAD") || span_is(ref, "refs/stash") ||
	     span_starts(ref, "refs/heads/") || span_starts(ref, "refs/tags/")))
		json_object_set_new_nocheck(tips, name, json_from_span(id));
}

static int add_loose(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	auto_buffer struct buffer text = { 0 };

	if (S_ISDIR(status->st_mode))
		return walk_enter(walk, parent, name);

	auto_free char *ref = xformat("refs/%s", walk_path(walk));
	read_text(parent, name, LOOSE_REF_MAX, &text);
	add_tip(walk->context, ref, buffer_span(&text));
	return 0;
}

/* A ref that has a file of its own overrides its line among the packed ones. */
json_t *commits_read_tips(int workspace)
{
	auto_fd int git = unless_starved(open_beneath(workspace, ".git", O_PATH | O_DIRECTORY));
	auto_buffer struct buffer head = { 0 }, packed = { 0 };
	json_t *tips = must(json_object());
	struct error trouble = { 0 }; /* what git inside could not read either */
	auto_walk struct walk walk = { add_loose, tips, &trouble, .types_suffice = true };

	if (git < 0)
		return tips;
	read_text(git, "HEAD", LOOSE_REF_MAX, &head);
	add_tip(tips, "HEAD", buffer_span(&head));
	read_text(git, "packed-refs", PACKED_REFS_MAX, &packed);
	for (struct span rest = buffer_span(&packed), line, id, name;
	     span_next(&rest, "\n", &line);) {
		auto_free char *ref = span_split(line, ' ', &id, &name) ? span_dup(name) : NULL;

		if (ref)
			add_tip(tips, ref, id);
	}
	walk_enter(&walk, git, "refs");
	end_if_starved(trouble.code);
	return tips;
}

int commits_drop_known(const struct project *project, json_t *tips, struct error *err)
{
	static const char *const arguments[] = { "cat-file", "--batch-check", NULL };
	auto_buffer struct buffer ids = { 0 }, answers = { 0 };
	const char *name;
	json_t *id;
	void *next;

	if (json_object_size(tips) == 0)
		return 0;
	json_object_foreach(tips, name, id)
		buffer_printf(&ids, "%s\n", json_string_value(id));
	if (git_ask(project->path, arguments, buffer_span(&ids), &answers, err) < 0)
		return -1;

	struct span rest = buffer_span(&answers), answer;
	json_object_foreach_safe(tips, next, name, id)
	{
		if (span_next(&rest, "\n", &answer) && !span_ends(answer, " missing"))
			json_object_del(tips, name);
	}
	return 0;
}

bool commits_are_opaque(int workspace)
{
	auto_fd int tables = unless_starved(open_beneath(workspace, ".git/reftable", O_PATH));

	return tables >= 0;
}
