#include "runtime/lib/files/hazards.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/walk.h"
#include "runtime/lib/files/worktree.h"

enum {
	GIT_DEPTH_MAX = 12,
	SETTINGS_BYTES_MAX = 32 << 20, /* that one search reads */
	PATH_BYTES_MAX = 8 << 20,      /* that one search resolves */
};

/* clang-format off */
static const char *const names[] = {
	/* Version control */
	".git", ".gitconfig", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml",
	"lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".hg/hgrc",
	/* Shells and sessions */
	".envrc", "mise.toml", ".mise.toml", ".profile", ".bashrc", ".bash_profile", ".bash_login",
	".bash_logout", ".zshenv", ".zshrc", ".zprofile", ".zlogin", ".ssh", ".config/fish",
	".config/git", ".config/autostart", ".config/systemd",
	/* Editors and debuggers */
	".vscode", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".exrc", ".vimrc",
	".nvimrc", ".nvim.lua", ".dir-locals.el", ".gdbinit", ".lldbinit",
	/* Package managers, at any command */
	".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", ".cargo/config", ".cargo/config.toml",
	/* Agents */
	".mcp.json", ".claude", ".codex", ".cursor", ".gemini",
};

/* githooks(5) */
static const char *const hook_names[] = {
	"applypatch-msg", "commit-msg", "fsmonitor-watchman", "p4-changelist", "p4-post-changelist",
	"p4-pre-submit", "p4-prepare-changelist", "post-applypatch", "post-checkout", "post-commit",
	"post-index-change", "post-merge", "post-receive", "post-rewrite", "post-update",
	"pre-applypatch", "pre-auto-gc", "pre-commit", "pre-merge-commit", "pre-push", "pre-rebase",
	"pre-receive", "prepare-commit-msg", "proc-receive", "push-to-checkout",
	"reference-transaction", "sendemail-validate", "update",
};
/* clang-format on */

struct search {
	const char *root;
	const struct git_user *user;
	struct git_paths global; /* what the user's own settings name */
	struct hazards *found;
	json_t *listed, *detours, *scanned; /* sets of real paths */
	size_t existing;                    /* of those listed */
	size_t settings_left, resolved;     /* bytes */
	int git_depth; /* of the repository's folder that the walk is in, or -1 */
	struct error *err;
	bool has_failed; /* to look somewhere, so what was found is incomplete */
};

/* Case is ignored, as some filesystems do. */
static bool ends_in_known_name(struct span path)
{
	for (size_t i = 0; i < COUNT(names); i++) {
		size_t length = strlen(names[i]), start = path.length - length;

		if (length <= path.length && (start == 0 || path.data[start - 1] == '/') &&
		    span_is_folded(span_after(path, start), names[i]))
			return true;
	}
	return false;
}

bool hazard_is_named(const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');
		if (ends_in_known_name((struct span){ path, (size_t)(end - path) }))
			return true;
	}
	return false;
}

/* What follows the first part of a name such as ".cargo/config", if that is the folder's name. */
static const char *name_within(const char *name, const char *folder)
{
	auto_free char *leaf = path_leaf(folder);
	struct span first, rest;

	return span_split(span_of(name), '/', &first, &rest) && span_is_folded(first, leaf) ?
		       rest.data :
		       NULL;
}

static bool is_new_in(json_t *set, const char *path)
{
	if (json_object_get(set, path))
		return false;
	if (json_object_set_new_nocheck(set, path, json_true()) < 0)
		must(NULL);
	return true;
}

static bool is_over_limit(const struct search *search)
{
	return search->existing > HAZARDS_MAX || search->resolved > PATH_BYTES_MAX;
}

/* The part of a real path that is beneath the root, or NULL. */
static const char *beneath_root(const struct search *search, const char *real)
{
	size_t skipped = strlen(search->root) + 1;

	return path_within(real, search->root) && strlen(real) > skipped ? real + skipped : NULL;
}

static void add(struct search *search, const char *real)
{
	const char *path = real ? beneath_root(search, real) : NULL;

	if (!path || !is_new_in(search->listed, path))
		return;
	strings_add(&search->found->paths, path);
	search->existing += faccessat(AT_FDCWD, real, F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

/*
 * Returns where `path` leads from `base`, or NULL, and adds all that could send it elsewhere. With
 * no base, a relative path leads nowhere.
 */
static char *follow(struct search *search, const char *base, const char *path)
{
	auto_strings struct strings links = { 0 }, detours = { 0 };

	if ((!base && *path != '/') || is_over_limit(search))
		return NULL;

	auto_free char *whole = xformat("%s/%s", *path == '/' ? "" : base, path);
	char *real = path_trace(whole, &links, &detours);
	search->resolved += strlen(whole);
	for (size_t i = 0; i < links.count; i++)
		add(search, links.items[i]);
	for (size_t i = 0; i < detours.count; i++) {
		const char *detour = beneath_root(search, detours.items[i]);

		search->resolved += strlen(detours.items[i]);
		if (*path != '/' && path_within(base, detours.items[i]))
			continue; /* the way starts there */
		if (detour && is_new_in(search->detours, detour))
			strings_add(&search->found->detours, detour);
	}
	return real;
}

/* Hooks are often links to scripts that are kept with the source. */
static void add_with_link_targets(struct search *search, const char *base, const char *path)
{
	auto_free char *real = follow(search, base, path);
	bool is_new = real && is_new_in(search->scanned, real);
	auto_dir DIR *dir = is_new ? dir_open(AT_FDCWD, real) : NULL;

	search->has_failed |= is_new && !dir && fail_if_shortage(-1, real, search->err) < 0;
	add(search, real);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *target = entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN ?
						 follow(search, real, entry->d_name) :
						 NULL;

		if (target && !path_within(target, real))
			add(search, target);
	}
}

/* A folder among a command's words is something that it works on. */
static void add_program(struct search *search, const char *base, const char *word)
{
	auto_free char *real = span_ends(span_of(word), "/") ? NULL : follow(search, base, word);
	struct stat status;

	if (real && (stat(real, &status) < 0 || !S_ISDIR(status.st_mode)))
		add(search, real);
}

static bool is_repository(struct search *search, int parent, const char *name)
{
	auto_fd int folder = openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	search->has_failed |= fail_if_shortage(folder, name, search->err) < 0;
	return faccessat(folder, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (faccessat(folder, "objects", F_OK, 0) == 0 ||
		faccessat(folder, "commondir", F_OK, 0) == 0);
}

/* The root, or a folder that holds the repository, cannot be protected whole, so each hook is. */
static void add_hooks(struct search *search, const char *base, const char *path)
{
	auto_free char *real = follow(search, base, path);

	if (!real)
		return;

	bool is_top = strcmp(real, search->root) == 0;
	if (!is_top && !(base && path_within(base, real))) {
		add_with_link_targets(search, NULL, real);
		return;
	}
	for (size_t i = 0; i < COUNT(hook_names) && !(is_top && search->found->spares_top); i++)
		add_program(search, real, hook_names[i]);
}

/* `base` is a folder that git runs them in, or NULL for the absolute paths alone. */
static void add_commands(struct search *search, const struct git_paths *paths, const char *base)
{
	for (size_t i = 0; i < paths->hooks.count; i++)
		add_hooks(search, base, paths->hooks.items[i]);
	for (size_t i = 0; i < paths->programs.count; i++)
		add_program(search, base, paths->programs.items[i]);
}

static int read_settings(struct search *search, struct git_paths *paths, const char *file)
{
	return git_paths_read(paths, search->user, file, &search->settings_left, search->err);
}

static void add_settings(struct search *search, const struct git_paths *paths)
{
	for (size_t i = 0; i < paths->files.count; i++)
		add_program(search, NULL, paths->files.items[i]);
	for (size_t i = 0; i < paths->templates.count; i++) {
		auto_free char *template = follow(search, NULL, paths->templates.items[i]);

		add_with_link_targets(search, template, "config");
		add_with_link_targets(search, template, "hooks");
	}
}

/*
 * git runs most things at the top of the working tree, and the hooks of a push in the repository's
 * folder, `own`. `tree` may be NULL.
 */
static int add_repository(struct search *search, const char *own, const char *tree)
{
	static const char *const parts[] = { "hooks", "commondir", "gitdir" };
	auto_free char *named = NULL;
	auto_git_paths struct git_paths paths = { 0 };
	auto_strings struct strings bases = { 0 };

	if (worktree_find_common(own, &named, search->err) < 0)
		return -1;

	const char *common = named ? named : own;
	auto_free char *shared = path_clean(common, "config"),
		       *private = path_clean(own, "config.worktree");
	for (size_t i = 0; i < COUNT(parts); i++)
		add_with_link_targets(search, own, parts[i]);
	add_with_link_targets(search, common, "hooks");
	if (read_settings(search, &paths, shared) < 0 || read_settings(search, &paths, private) < 0)
		return -1;
	add_settings(search, &paths);
	strings_add(&bases, own);
	if (tree)
		strings_add(&bases, tree);
	for (size_t i = 0; i < paths.trees.count; i++) {
		char *real = follow(search, own, paths.trees.items[i]);

		if (real)
			strings_adopt(&bases, real);
	}
	for (size_t i = 0; i < bases.count && !is_over_limit(search); i++) {
		add_commands(search, &paths, bases.items[i]);
		add_commands(search, &search->global, bases.items[i]);
	}
	return 0;
}

static int add_checkout(struct search *search, const char *folder)
{
	auto_worktree struct worktree worktree = { 0 };

	if (worktree_find(folder, &worktree, search->err) < 0)
		return -1;
	if (worktree.written)
		free(follow(search, folder, worktree.written));
	return worktree.common ? add_repository(search, worktree.own, folder) : 0;
}

/* Another user's folder that cannot be opened is closed to the workload too, and is skipped. */
static int enter(struct walk *walk, int parent, const char *name)
{
	struct stat status;

	if (faccessat(parent, name, R_OK | X_OK, 0) < 0 &&
	    fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) == 0 && status.st_uid != geteuid())
		return 0;
	return walk_enter(walk, parent, name);
}

static int enter_repository(struct walk *walk, int parent, const char *name, const char *path)
{
	struct search *search = walk->context;
	auto_free char *tree = span_ends(span_of(path), "/.git") ? path_parent(path) : NULL;
	int outer = search->git_depth;

	if (add_repository(search, path, tree) < 0)
		return -1;
	search->git_depth = walk->depth;

	int result = enter(walk, parent, name);
	search->git_depth = outer;
	return result;
}

static int visit(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	struct search *search = walk->context;
	bool is_folder = S_ISDIR(status->st_mode), in_git = search->git_depth >= 0;
	bool is_named = !in_git && ends_in_known_name(buffer_span(&walk->path));

	if (!is_folder && !is_named)
		return 0;
	if (in_git && walk->depth == search->git_depth + 1 && strcmp(name, "modules") != 0 &&
	    strcmp(name, "worktrees") != 0)
		return 0;

	auto_free char *path = path_clean(search->root, walk_path(walk));
	bool is_git = is_folder && strcmp(name, ".git") == 0;
	if (is_named && !is_git) {
		auto_free char *folder = path_parent(path);

		add_with_link_targets(search, NULL, path);
		return strcmp(name, ".git") == 0 ? add_checkout(search, folder) : 0;
	}
	if (is_git || is_repository(search, parent, name))
		return enter_repository(walk, parent, name, path);
	if (walk->depth < (in_git ? GIT_DEPTH_MAX : HAZARD_DEPTH_MAX) &&
	    strcmp(name, "node_modules") != 0)
		return enter(walk, parent, name);
	return 0;
}

/* What lies outside the root can name what is in it. */
static int add_surroundings(struct search *search)
{
	const struct git_user *user = search->user;
	auto_free char *folder = xstrdup(search->root);

	for (size_t i = 0; i < COUNT(names); i++) {
		const char *within = name_within(names[i], folder);

		if (within)
			add_with_link_targets(search, folder, within);
	}
	for (size_t i = 0; i < user->files.count; i++)
		if (read_settings(search, &search->global, user->files.items[i]) < 0)
			return -1;
	add_settings(search, &search->global);
	add_commands(search, &search->global, NULL);
	while (strcmp(folder, "/") != 0) {
		auto_free char *inner = folder;

		folder = path_parent(inner);
		if (add_checkout(search, folder) < 0 || (is_repository(search, AT_FDCWD, folder) &&
							 add_repository(search, folder, NULL) < 0))
			return -1;
	}
	return 0;
}

static void search_free(struct search *search)
{
	git_paths_free(&search->global);
	json_decref(search->listed);
	json_decref(search->detours);
	json_decref(search->scanned);
}

int hazards_find(const char *root, const struct git_user *user, struct hazards *found,
		 struct error *err)
{
	cleanup_with(search_free) struct search search = {
		.root = root,
		.user = user,
		.found = found,
		.listed = must(json_object()),
		.detours = must(json_object()),
		.scanned = must(json_object()),
		.settings_left = SETTINGS_BYTES_MAX,
		.git_depth = -1,
		.err = err,
	};
	auto_walk struct walk walk = { visit, &search, err, .types_suffice = true };

	if (add_surroundings(&search) < 0)
		return -1;

	int result = is_repository(&search, AT_FDCWD, root) ?
			     enter_repository(&walk, AT_FDCWD, root, root) :
			     walk_enter(&walk, AT_FDCWD, root);
	if (result < 0 || search.has_failed)
		return fail_within(err, "in '%s'", root);
	if (is_over_limit(&search))
		return fail(
			err, ERR_LIMIT,
			"'%s' has over %d hooks and settings to protect; share a folder within it",
			root, HAZARDS_MAX);
	strings_sort(&found->paths);
	strings_sort(&found->detours);
	return 0;
}

static bool has(const struct strings *sorted, const char *path)
{
	return strcmp(strings_first_from(sorted, path), path) == 0;
}

bool hazards_include(const struct hazards *found, const char *path)
{
	for (const char *end = path; *end;) {
		end = strchrnul(end + 1, '/');

		auto_free char *part = span_dup((struct span){ path, (size_t)(end - path) });
		if (has(&found->paths, part))
			return true;
	}
	return hazard_is_named(path);
}

bool hazards_lie_beyond(const struct hazards *found, const char *path)
{
	auto_free char *within = xformat("%s/", path);

	for (size_t i = 0; i < COUNT(names); i++)
		if (name_within(names[i], path))
			return true;
	return has(&found->detours, path) ||
	       span_starts(span_of(strings_first_from(&found->detours, within)), within) ||
	       span_starts(span_of(strings_first_from(&found->paths, within)), within);
}

void hazards_free(struct hazards *found)
{
	strings_free(&found->paths);
	strings_free(&found->detours);
}
