#include "runtime/files/hazards.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/fd.h"
#include "runtime/base/path.h"
#include "runtime/files/walk.h"

enum { SETTINGS_MAX = 1 << 20, GIT_DEPTH_MAX = 12 };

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
/* clang-format on */

struct search {
	const char *root;
	struct strings *found;
	int git_depth; /* of the repository's folder that the walk is in, or -1 */
};

/* Case is ignored, as some filesystems do. */
static bool ends_in_one(struct span path)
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
		if (ends_in_one((struct span){ path, (size_t)(end - path) }))
			return true;
	}
	return false;
}

bool hazard_may_lie_in(const char *path)
{
	auto_free char *leaf = path_leaf(path);
	struct span folder, rest;

	for (size_t i = 0; i < COUNT(names); i++)
		if (span_split(span_of(names[i]), '/', &folder, &rest) &&
		    span_is_folded(folder, leaf))
			return true;
	return false;
}

static bool add(struct search *search, const char *path)
{
	size_t skipped = strlen(search->root) + 1;

	if (!path || !path_within(path, search->root) || strlen(path) <= skipped ||
	    search->found->count > HAZARDS_MAX || strings_contain(search->found, path + skipped))
		return false;
	strings_add(search->found, path + skipped);
	return true;
}

/* Hooks are often links to scripts that are kept with the source. */
static bool add_with_targets(struct search *search, const char *path)
{
	auto_free char *parent = path_parent(path), *real_parent = path_resolve(parent, NULL),
		       *leaf = path_leaf(path);
	auto_free char *itself = real_parent ? path_clean(real_parent, leaf) : NULL,
		       *real = path_resolve(path, NULL);
	bool is_new = add(search, itself);
	auto_dir DIR *dir = is_new && real ? dir_open_unless_starved(AT_FDCWD, real) : NULL;

	add(search, real);
	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_free char *link = path_clean(real, entry->d_name);
		auto_free char *target = entry->d_type == DT_REG ? NULL : path_resolve(link, NULL);

		if (target && !path_within(target, real))
			add(search, target);
	}
	return is_new;
}

/* core.hooksPath starts at the working tree, and include.path at the file that has it. */
static void add_settings(struct search *search, const char *path, const char *tree)
{
	auto_free char *folder = path_parent(path);
	auto_buffer struct buffer file = { 0 };

	if (!add_with_targets(search, path))
		return;

	auto_fd int fd = unless_starved(open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
	fd_read_all(fd, SETTINGS_MAX, &file);
	close_fd(&fd); /* includes can be many deep */
	for (struct span rest = buffer_span(&file), line, key, value;
	     span_next(&rest, "\r\n", &line);) {
		span_split(line, '=', &key, &value);
		value = span_trim(value);
		value = span_starts(value, "\"") ? span_after(value, 1) : value;

		auto_free char *named =
			span_dup(span_trim(span_first(value, span_until(value, "\"#;"))));
		bool includes = span_is_folded(span_trim(key), "path");
		auto_free char *target = path_clean(includes ? folder : tree, named);
		if (includes)
			add_settings(search, target, tree);
		else if (span_is_folded(span_trim(key), "hooksPath") ||
			 span_is_folded(span_trim(key), "fsmonitor"))
			add_with_targets(search, target);
	}
}

static bool is_repository(int parent, const char *name)
{
	auto_fd int folder =
		unless_starved(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));

	return faccessat(folder, "HEAD", F_OK, AT_SYMLINK_NOFOLLOW) == 0 &&
	       (faccessat(folder, "objects", F_OK, 0) == 0 ||
		faccessat(folder, "commondir", F_OK, 0) == 0);
}

/*
 * A folder that the user cannot open is closed to the workload too, unless it is theirs to chmod.
 */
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
	static const char *const plain[] = { "hooks", "commondir", "gitdir" };
	static const char *const settings[] = { "config", "config.worktree" };
	struct search *search = walk->context;
	auto_free char *tree = path_parent(path);
	int outer = search->git_depth;

	for (size_t i = 0; i < COUNT(plain); i++) {
		auto_free char *file = path_clean(path, plain[i]);

		if (faccessat(AT_FDCWD, file, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			add_with_targets(search, file);
	}
	for (size_t i = 0; i < COUNT(settings); i++) {
		auto_free char *file = path_clean(path, settings[i]);

		if (faccessat(AT_FDCWD, file, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
			add_settings(search, file, tree);
	}
	search->git_depth = walk->depth;

	int result = enter(walk, parent, name);
	search->git_depth = outer;
	return result;
}

static int visit(struct walk *walk, int parent, const char *name, const struct stat *status)
{
	struct search *search = walk->context;
	bool is_folder = S_ISDIR(status->st_mode), in_git = search->git_depth >= 0;
	bool is_named = !in_git && ends_in_one(buffer_span(&walk->path));

	if (!is_folder && !is_named)
		return 0;
	if (in_git && walk->depth == search->git_depth + 1 && strcmp(name, "modules") != 0 &&
	    strcmp(name, "worktrees") != 0)
		return 0;

	auto_free char *path = path_clean(search->root, walk_path(walk));
	bool is_git = is_folder && strcmp(name, ".git") == 0;
	if (is_named && !is_git)
		add_with_targets(search, path);
	else if (is_git || is_repository(parent, name))
		return enter_repository(walk, parent, name, path);
	else if (walk->depth < (in_git ? GIT_DEPTH_MAX : HAZARD_DEPTH_MAX) &&
		 strcmp(name, "node_modules") != 0)
		return enter(walk, parent, name);
	return 0;
}

int hazards_find(const char *root, struct strings *found, struct error *err)
{
	struct search search = { root, found, -1 };
	auto_walk struct walk walk = { visit, &search, err, .types_suffice = true };

	if ((is_repository(AT_FDCWD, root) ? enter_repository(&walk, AT_FDCWD, root, root) :
					     walk_enter(&walk, AT_FDCWD, root)) < 0)
		return fail_within(err, "in '%s'", root);
	if (found->count > HAZARDS_MAX)
		return fail(
			err, 0,
			"'%s' has over %d hooks and settings to protect; share a folder within it",
			root, HAZARDS_MAX);
	return 0;
}
