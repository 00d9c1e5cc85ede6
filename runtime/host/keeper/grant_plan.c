#include "runtime/host/keeper/grant_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/hazards.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/isolate/etc.h"
#include "runtime/lib/wire/layout.h"

#define UNCOPIED_FILE "project/uncopied"

struct plan {
	struct grants *grants;
	const struct policy *policy;
	const struct host_folders *host;
	size_t shown;          /* how many of the grants, from the first, show a host's path */
	struct grants mirrors; /* what every sandbox sees of the host without a grant */
};

static struct grant *add(struct plan *plan, enum grant_kind kind, const char *source,
			 const char *path, const char *origin)
{
	struct arena *arena = &plan->grants->arena;
	struct grant *grant = list_append(arena, plan->grants);

	*grant = (struct grant){ kind, arena_copy_text(arena, source), arena_copy_text(arena, path),
				 .origin = origin, .tree = -1 };
	return grant;
}

static void add_shown(struct plan *plan, enum grant_kind kind, const struct entries *entries)
{
	for (const struct entry *entry = entries->items; entry < entries->items + entries->count;
	     entry++) {
		struct grant *grant =
			add(plan, kind, entry->resolved,
			    entry->inside ? entry->inside : entry->resolved, entry->origin);

		if (!entry->inside && strcmp(entry->value, entry->resolved) != 0)
			grant->alias = entry->value;
	}
	plan->shown = plan->grants->count;
}

/* `path`, which is within `from`, at its place within `to`. */
static char *translate(const char *path, const char *from, const char *to)
{
	return xformat("%s%s", to, path + strlen(from));
}

static void cover_through(struct plan *plan, enum grant_kind kind, const char *source,
			  struct grant shown, const char *origin)
{
	if (path_within(source, shown.source)) {
		auto_free char *inside = translate(source, shown.source, shown.path);

		add(plan, kind, source, inside, origin)->beneath =
			strlen(source) - strlen(shown.source);
	} else if (kind == GRANT_MASK && path_within(shown.source, source)) {
		add(plan, kind, shown.source, shown.path, origin);
	}
}

/*
 * Covers a host's path at each place where the sandbox sees it; a protection, where it can write
 * it. A mask also covers whatever is shown from within the folder.
 */
static void cover(struct plan *plan, enum grant_kind kind, const char *source, const char *origin)
{
	for (size_t i = 0; i < plan->shown; i++)
		if (kind == GRANT_MASK || plan->grants->items[i].kind == GRANT_WRITE)
			cover_through(plan, kind, source, plan->grants->items[i], origin);
	for (size_t i = 0; kind == GRANT_MASK && i < plan->mirrors.count; i++)
		cover_through(plan, kind, source, plan->mirrors.items[i], origin);
}

/* Cordon's own files are never in /etc or /sys, so those matter only to a policy that hides. */
static int find_mirrors(struct plan *plan, bool has_image, struct error *err)
{
	struct arena *arena = &plan->grants->arena;
	auto_strings struct strings paths = { 0 };
	bool hides = plan->policy->hide.count > 0;

	if (hides)
		strings_add(&paths, PROCESSORS_FOLDER);
	if (hides && !has_image && etc_list_shown(&paths, err) < 0)
		return -1;
	for (const char *const *folder = system_folders; *folder && !has_image; folder++)
		strings_add(&paths, *folder);
	for (size_t i = 0; i < paths.count; i++) {
		auto_free char *source = etc_mirror_source(paths.items[i]);

		if (source)
			*list_append(arena, &plan->mirrors) =
				(struct grant){ GRANT_READ, arena_copy_text(arena, source),
						arena_copy_text(arena, paths.items[i]) };
	}
	return 0;
}

/*
 * A project is copied without its hidden folders, so a folder of the same name in the copy is the
 * sandbox's own work. Only one that was hidden later needs a mask. To tell them apart, the first
 * start writes down which the copy lacks, each between two NULs.
 */
static int hide_in_project(struct plan *plan, const char *project, struct error *err)
{
	const struct entries *hide = &plan->policy->hide;
	auto_buffer struct buffer uncopied = { 0 };
	bool is_first = file_read(AT_FDCWD, UNCOPIED_FILE, SIZE_MAX - 1, &uncopied) < 0;

	if (is_first && errno != ENOENT)
		return fail(err, errno, "cannot read which folders the project's copy lacks");
	for (const struct entry *hidden = hide->items; hidden < hide->items + hide->count;
	     hidden++) {
		if (!path_within(hidden->resolved, project))
			continue;

		auto_free char *inside = translate(hidden->resolved, project, SANDBOX_WORKSPACE);
		auto_buffer struct buffer item = { 0 };
		auto_fd int copy = open_beneath(AT_FDCWD, inside + 1, O_PATH | O_DIRECTORY);
		if (copy < 0 && is_shortage(errno))
			return fail(err, errno, "%s: cannot look for '%s'", hidden->origin, inside);
		buffer_add_byte(&item, '\0');
		buffer_add(&item, inside, strlen(inside) + 1);
		if (copy < 0 && is_first)
			buffer_add_span(&uncopied, buffer_span(&item));
		if (copy >= 0 && span_find(buffer_span(&uncopied), buffer_span(&item)) >=
					 buffer_length(&uncopied))
			add(plan, GRANT_MASK, hidden->resolved, inside, hidden->origin);
	}
	if (is_first) /* if the disk is too full for it, more is masked */
		file_create(AT_FDCWD, UNCOPIED_FILE, 0600, buffer_span(&uncopied));
	return 0;
}

/* The keeper starts egress when the workload asks it to, and the user starts the rest. */
static int keep_read_only(struct plan *plan, const char *path, struct error *err)
{
	const struct entries *writable = &plan->policy->write;

	for (size_t i = 0; i < writable->count; i++)
		if (path_within(writable->items[i].resolved, path))
			return fail(
				err, ERR_DENIED,
				"%s: '%s' is part of Cordon itself, which no sandbox may change",
				writable->items[i].origin, path);
	if (access(path, F_OK) == 0)
		cover(plan, GRANT_PROTECT, path, "Cordon's own programs");
	return 0;
}

/* A profile may be a link into a folder of dotfiles, or into the project that it is for. */
static int protect_linked_settings(struct plan *plan, const char *settings, struct error *err)
{
	cleanup_with(own_places_free) struct own_places places = { 0 };

	if (own_places_find_settings(&places, settings, err) < 0)
		return -1;
	for (size_t i = 0; i < places.paths.count; i++) {
		const char *path = places.paths.items[i];
		const struct entry *grant = entries_covering(&plan->policy->write, path);

		if (grant && !path_within(path, settings) &&
		    faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) < 0)
			return fail(err, ERR_DENIED,
				    "%s: a link in '%s' leads to '%s', which the sandbox could "
				    "make; remove the link",
				    grant->origin, settings, path);
		if (!path_within(path, settings))
			cover(plan, GRANT_PROTECT, path, "Cordon's own files");
	}
	return 0;
}

static int protect_own_files(struct plan *plan, struct error *err)
{
	const struct entries *writable = &plan->policy->write;
	const struct host_folders *host = plan->host;
	auto_free char *state = NULL, *settings = NULL;

	cover(plan, GRANT_MASK, host->state, "Cordon's own files");
	if (writable->count == 0)
		return 0;
	if (keep_read_only(plan, host->program, err) < 0 ||
	    keep_read_only(plan, host->helpers, err) < 0 ||
	    own_files_resolve(writable, host->state_as_named, &state, err) < 0 ||
	    own_files_resolve(writable, host->settings, &settings, err) < 0 ||
	    protect_linked_settings(plan, settings, err) < 0)
		return -1;
	if (!entries_covering(writable, settings))
		return 0;

	/* A workload that could make this folder could write the profile of its next sandbox. */
	if (path_make_folders(settings, 0700) < 0)
		return fail(err, errno, "cannot protect '%s', which a write grant covers",
			    settings);
	cover(plan, GRANT_MASK, settings, "Cordon's own files");
	return 0;
}

/* The grant through which a path inside is seen, leaving out any that is at `path` itself. */
static const struct grant *shown_through(const struct plan *plan, const char *path)
{
	const struct grant *nearest = NULL;

	for (const struct grant *shown = plan->grants->items;
	     shown < plan->grants->items + plan->shown; shown++)
		if (path_within(path, shown->path) && strcmp(path, shown->path) != 0 &&
		    (!nearest || path_within(shown->path, nearest->path)))
			nearest = shown;
	return nearest;
}

static int check_mount_point(const struct plan *plan, const struct entry *mount, struct error *err)
{
	const struct grant *outer = shown_through(plan, mount->inside);
	auto_free char *point = outer ? translate(mount->inside, outer->path, outer->source) : NULL;

	if (point && access(point, F_OK) < 0)
		return fail(err, ERR_INVALID,
			    "%s: to mount at '%s', Cordon would have to make '%s' in your folder; "
			    "make it yourself, or give another DEST",
			    mount->origin, mount->inside, point);
	for (const struct grant *other = plan->grants->items;
	     other < plan->grants->items + plan->shown; other++)
		if (strcmp(other->path, mount->inside) == 0 &&
		    strcmp(other->source, mount->resolved) != 0)
			return fail(
				err, ERR_INVALID,
				"%s: both '%s' and '%s' would be at '%s'; give one another DEST",
				mount->origin, mount->resolved, other->source, mount->inside);
	return 0;
}

static int check_worktree(const struct plan *plan, const struct entry *mount, struct error *err)
{
	auto_worktree struct worktree worktree = { 0 };

	if (worktree_find(mount->resolved, &worktree, err) < 0)
		return -1;
	if (!worktree.is_linked)
		return 0;

	auto_free char *own = path_clean(mount->inside, worktree.written);
	for (const struct grant *shown = plan->grants->items;
	     shown < plan->grants->items + plan->shown; shown++)
		if (path_within(own, shown->path) && path_within(worktree.common, shown->source))
			return 0;
	return fail(err, ERR_INVALID,
		    "%s: '%s' is a git worktree, and its repository is elsewhere; add --mount "
		    "%s:%s, or use --project",
		    mount->origin, mount->value, worktree.common,
		    *worktree.written == '/' ? worktree.common : own);
}

static int protect_mounts(struct plan *plan, const struct entries *entries, struct error *err)
{
	for (const struct entry *mount = entries->items; mount < entries->items + entries->count;
	     mount++) {
		auto_free char *parent = path_parent(mount->resolved);
		auto_hazards struct hazards hazards = { .spares_top =
								entries_covering(entries, parent) };

		if (!mount->inside)
			continue;
		if (check_mount_point(plan, mount, err) < 0 || check_worktree(plan, mount, err) < 0)
			return -1;
		if (entries == &plan->policy->write &&
		    hazards_find(mount->resolved, plan->host->git, &hazards, err) < 0)
			return fail_within(err, "%s", mount->origin);
		for (size_t i = 0; i < hazards.detours.count; i++) {
			auto_free char *source =
				path_clean(mount->resolved, hazards.detours.items[i]);

			cover(plan, GRANT_PIN, source, mount->origin);
		}
		for (size_t i = 0; i < hazards.paths.count; i++) {
			auto_free char *source =
				path_clean(mount->resolved, hazards.paths.items[i]);
			const struct entry *own_grant = entries->items;

			/* One that is shared by its own name is meant to be written. */
			while (own_grant < entries->items + entries->count &&
			       strcmp(own_grant->resolved, source) != 0)
				own_grant++;
			if (own_grant == entries->items + entries->count &&
			    faccessat(AT_FDCWD, source, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
				cover(plan, GRANT_PROTECT, source, mount->origin);
		}
	}
	return 0;
}

static bool can_be_renamed(const struct plan *plan, const char *path)
{
	const struct grant *shown = shown_through(plan, path);

	if (shown)
		return shown->kind == GRANT_WRITE;
	return span_starts(span_of(path), SANDBOX_WORKSPACE "/") ||
	       span_starts(span_of(path), SANDBOX_HOME "/");
}

/*
 * A mount is tied to a folder, not to its path. Renaming a folder above it would leave the path
 * free for an impostor, and the real folder bare at the next start. A mount point cannot be
 * renamed, so each writable folder above is made one.
 */
static void pin_ancestors(struct plan *plan, struct grant grant)
{
	for (const char *slash = grant.path; (slash = strchr(slash + 1, '/'));) {
		auto_free char *above =
			span_dup((struct span){ grant.path, (size_t)(slash - grant.path) });

		if (can_be_renamed(plan, above))
			add(plan, GRANT_PIN, above, above, grant.origin);
	}
}

/*
 * No file can be renamed from one mount to another, so a pin has its price. It would buy nothing
 * for an .envrc, which the workload could just as well make in any other folder.
 */
static bool needs_pins(const struct grant *grant)
{
	const char *within = grant->path + strlen(grant->path) - grant->beneath;

	return grant->kind == GRANT_PROTECT ?
		       !hazard_is_named(within + (*within == '/')) || strstr(within, "/.git/") :
		       grant->kind != GRANT_WRITE;
}

static int check_sockets(const struct policy *policy, const char *home, struct error *err)
{
	auto_free char *runtime = xformat("/run/user/%u", getuid());
	auto_free char *real_home = realpath(home, NULL);
	const char *const with_sockets[] = { runtime, "/tmp", real_home ? real_home : "/tmp" };

	if (landlock_abi() >= LANDLOCK_ABI_SOCKETS || (policy->waivers.value & WAIVE_SOCKETS))
		return 0;
	for (size_t i = 0; i < COUNT(with_sockets); i++) {
		const struct entry *entry = entries_covering(&policy->read, with_sockets[i]);

		entry = entry ? entry : entries_covering(&policy->write, with_sockets[i]);
		if (entry)
			return fail(err, ERR_DENIED,
				    "%s: '%s' holds the host's Unix sockets, and this kernel "
				    "cannot keep them out of reach (that needs Landlock ABI %d); "
				    "grant less, or put 'waive = sockets' under [policy]",
				    entry->origin, entry->value, LANDLOCK_ABI_SOCKETS);
	}
	return 0;
}

int grant_plan(struct grants *grants, const struct policy *policy, const struct host_folders *host,
	       const struct sandbox_record *record, struct error *err)
{
	struct plan plan = { grants, policy, host };

	add_shown(&plan, GRANT_READ, &policy->read);
	add_shown(&plan, GRANT_WRITE, &policy->write);
	add_shown(&plan, GRANT_DEVICE, &policy->devices);
	if (find_mirrors(&plan, *record->image, err) < 0)
		return -1;
	for (size_t i = 0; i < policy->hide.count; i++)
		cover(&plan, GRANT_MASK, policy->hide.items[i].resolved,
		      policy->hide.items[i].origin);
	if ((*record->project && hide_in_project(&plan, record->project, err) < 0) ||
	    protect_own_files(&plan, err) < 0 ||
	    (plan.shown > 0 && check_sockets(policy, host->home, err) < 0) ||
	    protect_mounts(&plan, &policy->read, err) < 0 ||
	    protect_mounts(&plan, &policy->write, err) < 0)
		return -1;
	for (size_t i = 0, listed = grants->count; i < listed; i++)
		if (needs_pins(&grants->items[i]))
			pin_ancestors(&plan, grants->items[i]);
	return 0;
}
