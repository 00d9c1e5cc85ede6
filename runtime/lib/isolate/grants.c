#include "runtime/lib/isolate/grants.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/isolate/mount.h"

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
	[GRANT_PIN] = { MOUNT_SAFE },
	[GRANT_PROTECT] = { MOUNT_READ },
	[GRANT_MASK] = { MOUNT_READ },
};

/* Parents come before their children, and masks last, so that no grant shows through one. */
static int compare_grants(const void *left, const void *right)
{
	const struct grant *a = left, *b = right;
	int order = (a->kind == GRANT_MASK) - (b->kind == GRANT_MASK);

	order = order ? order : strcmp(a->path, b->path);
	return order ? order : (int)a->kind - (int)b->kind;
}

static int open_source(const struct grant *grant, struct error *err)
{
	int source = mount_open(AT_FDCWD, grant->source);

	if (source >= 0)
		return source;
	if (errno == ELOOP)
		error_set(err, ERR_DENIED,
			  "%s: '%s' leads through a link, which it did not when the policy "
			  "was set",
			  grant->origin, grant->source);
	else
		error_set(err, errno, "%s: cannot open '%s'", grant->origin, grant->source);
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
	error_set(err, errno, "%s: cannot share '%s' as root", grant->origin, grant->source);
	return fail_advising(err, "that needs a filesystem with id-mapped mounts; or run Cordon as "
				  "an ordinary user");
}

static bool shows_host(const struct grant *grant)
{
	return grant->kind < GRANT_PIN;
}

int grants_settle(struct grants *grants, struct identity identity, struct error *err)
{
	for (struct grant *grant = grants->items; grant < grants->items + grants->count; grant++) {
		/* A hidden folder that has gone could come back unmasked. */
		auto_fd int hidden = grant->kind == GRANT_MASK ? open_source(grant, err) : -1;

		if (grant->kind == GRANT_MASK && hidden < 0)
			return -1;
		if (identity.borrowed && shows_host(grant) &&
		    open_as_root(grant, identity, err) < 0)
			return -1;
	}
	if (grants->count > 1)
		qsort(grants->items, grants->count, sizeof(*grants->items), compare_grants);
	return 0;
}

void grant_put(struct message *message, struct grant *grant)
{
	message_put_number(message, grant->kind);
	message_put_text(message, grant->source);
	message_put_text(message, grant->path);
	message_put_text(message, grant->alias);
	message_put_text(message, grant->origin);

	if (grant->tree >= 0)
		message_put_fd(message, FD_TREE, take_fd(&grant->tree));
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
	grant->source = get_kept_text(message, &grants->arena);
	grant->path = get_kept_text(message, &grants->arena);
	grant->alias = get_kept_text(message, &grants->arena);
	grant->origin = get_kept_text(message, &grants->arena);
	grant->tree = message_take_optional_fd(message, FD_TREE);
	return message->malformed || !grant->source || !grant->path || !grant->origin ? -1 : 0;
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
				    grant->source);
	}
	return 0;
}

/* A folder is masked by an empty one, and a file by a device that cannot be opened. */
static int make_mask(int root, int masked)
{
	struct stat status;

	if (fstat(masked, &status) < 0)
		return -1;
	if (S_ISDIR(status.st_mode))
		return mount_new("tmpfs", "mode=0555", MOUNT_READ);

	auto_fd int null = mount_open(root, "dev/null");
	return null < 0 ? -1 : mount_clone(null, MOUNT_READ);
}

/* A folder on the way that is closed now could be opened later, so it is masked instead. */
static int open_masked(struct grant *mask, int root, struct arena *arena)
{
	int inside;

	while ((inside = mount_open(root, mask->path + 1)) < 0 && errno == EACCES) {
		auto_free char *above = path_parent(mask->path);

		mask->path = arena_copy_text(arena, above);
	}
	return inside;
}

/* Returns 1 if it made a mount, 0 if there was nothing to do, or -1 and leaves errno. */
static int attach(struct grant *grant, int root, struct arena *arena)
{
	if (grant->kind == GRANT_PIN || grant->kind == GRANT_PROTECT)
		return mount_in_place(root, grant->path, grant->kind == GRANT_PROTECT);
	if (grant->kind == GRANT_MASK) {
		auto_fd int inside = open_masked(grant, root, arena);

		if (inside < 0)
			return errno == ENOENT ? 0 : -1; /* nothing shows it */
		grant->tree = make_mask(root, inside);
	}

	auto_fd int tree = take_fd(&grant->tree);
	return tree < 0 || mount_attach(tree, root, grant->path) < 0 ? -1 : 1;
}

/* Where this cannot be made, the place is a folder of the host's, which has the link already. */
static void link_alias(const struct grant *grant, int root)
{
	auto_fd int parent = mount_make_parents(root, grant->alias);

	if (parent >= 0 && symlinkat(grant->path, parent, strrchr(grant->alias, '/') + 1) < 0)
		return;
}

int grants_attach(struct grants *grants, int root, struct places *places, struct mount_plan *mounts,
		  struct error *err)
{
	for (size_t i = 0; i < grants->count; i++) {
		struct grant *grant = &grants->items[i];

		if (i > 0 && compare_grants(grant - 1, grant) == 0 && !shows_host(grant))
			continue;

		int mounted = attach(grant, root, &grants->arena);
		if (mounted < 0)
			return fail(err, errno, "%s: cannot mount '%s' in the sandbox",
				    grant->origin, grant->path);
		if (mounted)
			mount_plan_add_tree(mounts, grant->path, kinds[grant->kind].attributes);
		if (shows_host(grant))
			*list_append(&grants->arena, places) =
				(struct place){ grant->path, kinds[grant->kind].use };
	}
	for (size_t i = 0; i < grants->count; i++)
		if (shows_host(&grants->items[i]) && grants->items[i].alias)
			link_alias(&grants->items[i], root);
	return 0;
}

bool grants_protect_again(const struct grants *grants)
{
	auto_fd int root = mount_open(AT_FDCWD, "/");
	bool mounted = false;

	for (const struct grant *grant = grants->items; grant < grants->items + grants->count;
	     grant++)
		if (grant->kind == GRANT_PIN || grant->kind == GRANT_PROTECT)
			mounted |=
				mount_in_place(root, grant->path, grant->kind == GRANT_PROTECT) > 0;
	return mounted;
}

void grants_free(struct grants *grants)
{
	for (size_t i = 0; i < grants->count; i++)
		close_fd(&grants->items[i].tree);
	arena_free(&grants->arena);
	*grants = (struct grants){ 0 };
}
