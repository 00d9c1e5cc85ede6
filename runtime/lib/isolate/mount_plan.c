#include "runtime/lib/isolate/mount_plan.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>

#include "runtime/lib/base/buffer.h"

void mount_plan_add(struct mount_plan *plan, const char *path, uint64_t attributes)
{
	const char *kept = arena_copy_text(&plan->arena, path);

	*list_append(&plan->arena, plan) = (struct planned_mount){ kept, attributes };
}

void mount_plan_add_tree(struct mount_plan *plan, const char *path, uint64_t attributes)
{
	mount_plan_add(plan, path, attributes);
	plan->items[plan->count - 1].is_tree = true;
}

void mount_plan_free(struct mount_plan *plan)
{
	arena_free(&plan->arena);
	*plan = (struct mount_plan){ 0 };
}

/* At one path the strictest comes first, so that it gets the first mount that satisfies it. */
static int compare_mounts(const void *left, const void *right)
{
	const struct planned_mount *a = left, *b = right;
	int order = strcmp(a->path, b->path);

	return order ? order :
		       __builtin_popcountll(b->attributes) - __builtin_popcountll(a->attributes);
}

/* A planned mount at `path` that `attributes` satisfy: a tree, or else one not found yet. */
static struct planned_mount *find(const struct mount_plan *plan, const char *path,
				  uint64_t attributes, bool wants_tree)
{
	size_t low = 0, high = plan->count;

	while (low < high)
		if (strcmp(plan->items[(low + high) / 2].path, path) < 0)
			low = (low + high) / 2 + 1;
		else
			high = (low + high) / 2;
	for (; low < plan->count && strcmp(plan->items[low].path, path) == 0; low++) {
		struct planned_mount *mount = &plan->items[low];

		if (!(mount->attributes & ~attributes) &&
		    (wants_tree ? mount->is_tree : !mount->is_found))
			return mount;
	}
	return NULL;
}

static bool account_for(struct mount_plan *plan, const char *path, uint64_t attributes)
{
	struct planned_mount *planned = find(plan, path, attributes, false);
	auto_free char *above = xstrdup(path);

	if (planned)
		return planned->is_found = true;
	for (char *slash; (slash = strrchr(above, '/')); *slash = '\0')
		if (find(plan, above, attributes, true))
			return true;
	return false;
}

/* The kernel writes white space and backslashes as three octal digits after a backslash. */
static char *read_path(struct span field)
{
	struct buffer path = { 0 };
	struct span plain, digits;

	while (span_split(field, '\\', &plain, &field) && span_take(&field, 3, &digits)) {
		auto_free char *octal = span_dup(digits);

		buffer_add_span(&path, plain);
		buffer_add_byte(&path, (int)strtol(octal, NULL, 8));
	}
	buffer_add_span(&path, plain);
	return buffer_take_text(&path);
}

static uint64_t read_attributes(struct span field)
{
	uint64_t attributes = 0;

	for (struct span word; span_next(&field, ",", &word);)
		attributes |= span_is(word, "ro")     ? MOUNT_ATTR_RDONLY :
			      span_is(word, "nosuid") ? MOUNT_ATTR_NOSUID :
			      span_is(word, "nodev")  ? MOUNT_ATTR_NODEV :
			      span_is(word, "noexec") ? MOUNT_ATTR_NOEXEC :
							0;
	return attributes;
}

int mount_plan_check(struct mount_plan *plan, struct span table, struct error *err)
{
	enum { MOUNT_POINT = 4, OPTIONS, FIELDS };

	qsort(plan->items, plan->count, sizeof(*plan->items), compare_mounts);
	for (size_t i = 0; i < plan->count; i++)
		plan->items[i].is_found = false;
	for (struct span line; span_next(&table, "\n", &line);) {
		struct span fields[FIELDS];

		for (size_t i = 0; i < FIELDS; i++)
			if (!span_next(&line, " ", &fields[i]))
				return fail(err, 0, "a line of the mount table is cut short");

		auto_free char *path = read_path(fields[MOUNT_POINT]);
		if (!account_for(plan, path, read_attributes(fields[OPTIONS])))
			return fail(err, 0, "the mount at '%s' (%.*s) is not one that was planned",
				    path, SPAN_ARGS(fields[OPTIONS]));
	}
	for (size_t i = 0; i < plan->count; i++)
		if (!plan->items[i].is_found)
			return fail(err, 0, "the mount that was planned at '%s' is missing",
				    plan->items[i].path);
	return 0;
}
