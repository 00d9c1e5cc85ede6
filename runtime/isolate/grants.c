#include "runtime/isolate/grants.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"
#include "runtime/isolate/mount.h"

const char *const system_folders[] = {
	"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/opt", "/nix", NULL,
};

static const struct {
	uint64_t attributes;
	enum use use;
} kinds[] = {
	[GRANT_READ] = { MOUNT_READ, USE_READ },
	[GRANT_WRITE] = { MOUNT_SAFE, USE_WRITE },
	[GRANT_DEVICE] = { MOUNT_ATTR_NOSUID | MOUNT_ATTR_RDONLY, USE_KERNEL },
};

static void add(struct grants *grants, enum grant_kind kind, struct span path, const char *alias,
		const char *origin)
{
	char *copy = arena_copy(&grants->arena, path.data, path.length);

	*list_append(&grants->arena, grants) =
		(struct grant){ kind, copy, alias && strcmp(alias, copy) != 0 ? alias : NULL,
				origin, -1 };
}

static void add_entries(struct grants *grants, enum grant_kind kind, const struct entries *entries)
{
	for (const struct entry *entry = entries->items; entry < entries->items + entries->count;
	     entry++)
		add(grants, kind, span_of(entry->resolved), entry->value, entry->origin);
}

static void mask_own_folder(struct grants *grants, const struct policy *policy, const char *folder)
{
	bool visible =
		entries_covering(&policy->read, folder) || entries_covering(&policy->write, folder);

	for (const char *const *system = system_folders; *system; system++)
		visible = visible || path_within(folder, *system);
	if (visible)
		add(grants, GRANT_MASK, span_of(folder), NULL, "Cordon's own files");
}

/* The keeper starts egress when the workload asks it to, and the user starts the rest. */
static int keep_read_only(struct grants *grants, const struct policy *policy, const char *path,
			  struct error *err)
{
	for (size_t i = 0; i < policy->write.count; i++)
		if (path_within(policy->write.items[i].resolved, path))
			return fail(
				err, 0,
				"%s: '%s' is part of Cordon itself, which no sandbox may change",
				policy->write.items[i].origin, path);
	if (entries_covering(&policy->write, path) && access(path, F_OK) == 0)
		add(grants, GRANT_READ, span_of(path), NULL, "Cordon's own programs");
	return 0;
}

static int protect_own_files(struct grants *grants, const struct policy *policy,
			     const struct host_folders *host, struct error *err)
{
	auto_free char *state = NULL, *settings = NULL;

	mask_own_folder(grants, policy, host->state);
	if (policy->write.count == 0)
		return 0;
	if (keep_read_only(grants, policy, host->program, err) < 0 ||
	    keep_read_only(grants, policy, host->helpers, err) < 0 ||
	    own_files_resolve(&policy->write, host->state_as_named, &state, err) < 0 ||
	    own_files_resolve(&policy->write, host->settings, &settings, err) < 0)
		return -1;
	if (!entries_covering(&policy->write, settings))
		return 0;

	/* A workload that could make this folder could write the profile of its next sandbox. */
	if (path_make_folders(settings, 0700) < 0)
		return fail(err, errno, "cannot protect '%s', which a write grant covers",
			    settings);
	mask_own_folder(grants, policy, settings);
	return 0;
}

/*
 * A mount is tied to a folder, not to its path. Renaming a folder above it would leave the path
 * free for an impostor, and the real folder bare at the next start. A mount point cannot be
 * renamed, so each writable folder above is made one.
 */
static void pin_ancestors(struct grants *grants, const struct policy *policy, struct grant grant)
{
	for (const char *slash = grant.path; (slash = strchr(slash + 1, '/'));) {
		struct span ancestor = { grant.path, (size_t)(slash - grant.path) };
		auto_free char *above = span_dup(ancestor), *parent = path_parent(above);

		if (entries_covering(&policy->write, parent))
			add(grants, GRANT_PIN, ancestor, NULL, grant.origin);
	}
}

/* Parents come before their children, and masks last, so that no grant shows through one. */
static int compare_grants(const void *left, const void *right)
{
	const struct grant *a = left, *b = right;
	int order = (a->kind == GRANT_MASK) - (b->kind == GRANT_MASK);

	order = order ? order : strcmp(a->path, b->path);
	return order ? order : (int)a->kind - (int)b->kind;
}

static int check_sockets(const struct policy *policy, const char *home, struct error *err)
{
	auto_free char *runtime = xformat("/run/user/%u", getuid());
	auto_free char *real_home = realpath(home, NULL);
	const char *const crowded[] = { runtime, "/tmp", real_home ? real_home : "/tmp" };

	if (landlock_abi() >= LANDLOCK_ABI_SOCKETS || (policy->waivers.value & WAIVE_SOCKETS))
		return 0;
	for (size_t i = 0; i < COUNT(crowded); i++) {
		const struct entry *entry = entries_covering(&policy->read, crowded[i]);

		entry = entry ? entry : entries_covering(&policy->write, crowded[i]);
		if (entry)
			return fail(err, 0,
				    "%s: '%s' holds the host's Unix sockets, and this kernel "
				    "cannot keep them out of reach (that needs Landlock ABI %d); "
				    "grant less, or put 'waive = sockets' under [policy]",
				    entry->origin, entry->value, LANDLOCK_ABI_SOCKETS);
	}
	return 0;
}

static int open_source(const struct grant *grant, struct error *err)
{
	int source = mount_open(AT_FDCWD, grant->path);

	if (source >= 0)
		return source;
	if (errno == ELOOP)
		error_set(err, 0,
			  "%s: '%s' leads through a link, which it did not when the policy "
			  "was set",
			  grant->origin, grant->path);
	else
		error_set(err, errno, "%s: cannot open '%s'", grant->origin, grant->path);
	return fail_advising(
		err, "put it back, or give the sandbox a new policy with 'cordon policy set'");
}

/* What anyone may read is shown as anyone sees it, so that root's own files in it stay closed. */
static int open_as_root(struct grant *grant, struct identity identity, struct error *err)
{
	auto_fd int source = open_source(grant, err);
	struct stat status;

	if (source < 0)
		return -1;

	bool public = fstat(source, &status) == 0 && (status.st_mode & S_IROTH);
	if (grant->kind == GRANT_WRITE || (grant->kind == GRANT_READ && !public))
		grant->tree = mount_clone_for(source, kinds[grant->kind].attributes, identity);
	else
		grant->tree = mount_clone(source, kinds[grant->kind].attributes);
	if (grant->tree >= 0)
		return 0;
	error_set(err, errno, "%s: cannot share '%s' as root", grant->origin, grant->path);
	return fail_advising(err, "that needs a filesystem with id-mapped mounts; or run Cordon as "
				  "an ordinary user");
}

static bool shows_host(const struct grant *grant)
{
	return grant->kind != GRANT_PIN && grant->kind != GRANT_MASK;
}

int grants_plan(struct grants *grants, const struct policy *policy, const struct host_folders *host,
		struct identity identity, struct error *err)
{
	add_entries(grants, GRANT_READ, &policy->read);
	add_entries(grants, GRANT_WRITE, &policy->write);
	add_entries(grants, GRANT_DEVICE, &policy->devices);
	add_entries(grants, GRANT_MASK, &policy->hide);
	if (protect_own_files(grants, policy, host, err) < 0 ||
	    (grants->count > 0 && check_sockets(policy, host->home, err) < 0))
		return -1;
	for (size_t i = 0, listed = grants->count; i < listed; i++) {
		struct grant *grant = &grants->items[i];
		/* A hidden folder that has gone could come back unmasked. */
		auto_fd int hidden = grant->kind == GRANT_MASK ? open_source(grant, err) : -1;

		if (grant->kind == GRANT_MASK && hidden < 0)
			return -1;
		if (identity.borrowed && shows_host(grant) &&
		    open_as_root(grant, identity, err) < 0)
			return -1;
		if (grant->kind == GRANT_MASK || grant->kind == GRANT_READ)
			pin_ancestors(grants, policy, *grant);
	}
	if (grants->count > 1)
		qsort(grants->items, grants->count, sizeof(*grants->items), compare_grants);
	return 0;
}

void grant_put(struct message *message, struct grant *grant)
{
	message_put_number(message, grant->kind);
	message_put_text(message, grant->path);
	message_put_text(message, grant->alias);
	message_put_text(message, grant->origin);
	message_put_number(message, grant->tree >= 0);
	if (grant->tree >= 0)
		message_put_fd(message, take_fd(&grant->tree));
}

static const char *get_kept_text(struct message *message, struct arena *arena)
{
	const char *text = message_get_text(message);

	return *text ? arena_copy_text(arena, text) : NULL;
}

int grants_get(struct message *message, struct grants *grants)
{
	struct grant *grant = list_append(&grants->arena, grants);

	grant->kind = (enum grant_kind)message_get_number(message, GRANT_MASK);
	grant->path = get_kept_text(message, &grants->arena);
	grant->alias = get_kept_text(message, &grants->arena);
	grant->origin = get_kept_text(message, &grants->arena);
	grant->tree = message_get_number(message, 1) ? message_take_fd(message) : -1;
	return message->malformed || !grant->path || !grant->origin ? -1 : 0;
}

int grants_open(struct grants *grants, struct error *err)
{
	for (struct grant *grant = grants->items; grant < grants->items + grants->count; grant++) {
		if (!shows_host(grant) || grant->tree >= 0)
			continue;

		auto_fd int source = open_source(grant, err);
		if (source < 0)
			return -1;
		grant->tree = mount_clone(source, kinds[grant->kind].attributes);
		if (grant->tree < 0)
			return fail(err, errno, "%s: cannot share '%s'", grant->origin,
				    grant->path);
	}
	return 0;
}

static int attach(struct grant *grant, int root)
{
	if (!shows_host(grant)) {
		auto_fd int inside = mount_open(root, grant->path + 1);

		if (inside < 0)
			return errno == ENOENT ? 0 : -1; /* nothing shows it */
		grant->tree = grant->kind == GRANT_PIN ?
				      mount_clone(inside, MOUNT_SAFE) :
				      mount_new("tmpfs", "mode=0555", MOUNT_READ);
	}

	auto_fd int tree = take_fd(&grant->tree);
	return tree < 0 ? -1 : mount_attach(tree, root, grant->path);
}

/* Where this cannot be made, the place is a folder of the host's, which has the link already. */
static void link_alias(const struct grant *grant, int root)
{
	auto_fd int parent = mount_make_parents(root, grant->alias);

	if (parent >= 0 && symlinkat(grant->path, parent, strrchr(grant->alias, '/') + 1) < 0)
		return;
}

int grants_attach(struct grants *grants, int root, struct places *places, struct error *err)
{
	for (size_t i = 0; i < grants->count; i++) {
		struct grant *grant = &grants->items[i];

		if (i > 0 && compare_grants(grant - 1, grant) == 0)
			continue;
		if (attach(grant, root) < 0)
			return fail(err, errno, "%s: cannot mount '%s' in the sandbox",
				    grant->origin, grant->path);
		if (shows_host(grant))
			*list_append(&grants->arena, places) =
				(struct place){ grant->path, kinds[grant->kind].use };
	}
	for (size_t i = 0; i < grants->count; i++)
		if (shows_host(&grants->items[i]) && grants->items[i].alias)
			link_alias(&grants->items[i], root);
	return 0;
}

void grants_free(struct grants *grants)
{
	for (size_t i = 0; i < grants->count; i++)
		close_fd(&grants->items[i].tree);
	arena_free(&grants->arena);
	*grants = (struct grants){ 0 };
}
