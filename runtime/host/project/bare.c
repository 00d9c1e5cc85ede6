#include "runtime/host/project/bare.h"

#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/walk.h"

static const struct part {
	const char *name;
	bool head_suffices; /* for it to count; the others count only in a whole repository */
} parts[] = {
	{ "HEAD" },         { "objects" },         { "refs" }, { "hooks" }, { "config.worktree" },
	{ "config", true }, { "commondir", true },
};

/* Case is ignored, as the host's filesystem may do. */
static const struct part *find_part(struct span name)
{
	for (const struct part *part = parts; part < parts + COUNT(parts); part++)
		if (span_is_folded(name, part->name))
			return part;
	return NULL;
}

/* Whether git takes a thing of this mode, which may be 0, for that part. No folder is a HEAD. */
static bool counts(const char *name, uint64_t mode)
{
	return mode && !(S_ISDIR(mode) && span_is_folded(span_of(name), "HEAD"));
}

void bare_check_open(struct bare_check *check, const struct project *project,
		     const struct changes *changes, struct error *err)
{
	*check = (struct bare_check){ project, err };
	for (size_t i = 0; i < changes->count; i++) {
		auto_free char *name = path_leaf(changes->items[i].path);

		if (!find_part(span_of(name)) || !(counts(name, changes->items[i].before.mode) ||
						   counts(name, changes->items[i].after.mode)))
			continue;

		char *path = xstrdup(changes->items[i].path);
		text_lower(path);
		strings_adopt(&check->changed, path);
	}
	strings_sort(&check->changed);
}

static bool side_has(struct bare_check *check, int side, const char *path, const char *name)
{
	int mode = mode_beneath(side, path, check->err);

	check->has_failed |= mode < 0;
	return mode < 0 || counts(name, (uint64_t)mode);
}

/* `folder` is empty, or ends in a slash. */
static bool has(struct bare_check *check, struct span folder, const char *name)
{
	auto_free char *path = xformat("%.*s%s", SPAN_ARGS(folder), name);

	if (side_has(check, check->project->host, path, name) ||
	    side_has(check, check->project->workspace, path, name))
		return true;
	text_lower(path);
	return strcmp(strings_first_from(&check->changed, path), path) == 0;
}

bool bare_check_includes(struct bare_check *check, const char *path)
{
	for (struct span rest = span_of(path), name; span_next(&rest, "/", &name);) {
		const struct part *part = find_part(name);
		struct span folder = { path, (size_t)(name.data - path) };

		if (part && has(check, folder, "HEAD") &&
		    (part->head_suffices || has(check, folder, "commondir") ||
		     (has(check, folder, "objects") && has(check, folder, "refs"))))
			return true;
	}
	return false;
}

void bare_check_close(struct bare_check *check)
{
	strings_free(&check->changed);
}
