#include "runtime/lib/files/git.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/files/worktree.h"

#define NO_TRANSPORT "GIT_ALLOW_PROTOCOL="

enum { COMPLAINT_MAX = 1000 };

/* These outrank every file of settings, and git passes them on to each git that it starts. */
static const char *const overrides[] = {
	"core.hooksPath=/dev/null",
	"core.fsmonitor=",
	"core.alternateRefsCommand=exit 0;", /* git would try to run an empty one */
	"gc.auto=0",
	"maintenance.auto=false",
	"submodule.recurse=false",
	"fetch.recurseSubmodules=false",
	"transfer.bundleURI=false",
};

/* A link on the way counts too, since it could have been pointed anywhere. */
static bool is_trusted(const char *path, const char *untrusted)
{
	auto_strings struct strings links = { 0 };
	auto_free char *real = *path == '/' ? path_resolve(path, &links) : NULL;

	for (size_t i = 0; i < links.count; i++)
		if (path_within(links.items[i], untrusted))
			return false;
	return real && !path_within(real, untrusted);
}

static char *trusted_entries(const char *search, const char *untrusted)
{
	struct buffer kept = { 0 };

	for (struct span rest = span_of(search), entry; span_next(&rest, ":", &entry);) {
		auto_free char *folder = span_dup(entry);

		if (is_trusted(folder, untrusted))
			buffer_printf(&kept, "%s%s", buffer_length(&kept) ? ":" : "", folder);
	}
	return buffer_take_text(&kept);
}

static int open_common(struct git *git, const char *untrusted, struct error *err)
{
	const char *given = environment_get("PATH");
	auto_free char *search = trusted_entries(given ? given : "/usr/bin:/bin", untrusted);
	struct stat status;

	strings_add(&git->environment, NO_TRANSPORT);
	strings_add(&git->environment, "GIT_NO_LAZY_FETCH=1");
	strings_adopt(&git->environment, xformat("PATH=%s", search));
	for (struct span rest = span_of(search), entry; span_next(&rest, ":", &entry);) {
		auto_free char *path = xformat("%.*s/git", SPAN_ARGS(entry));

		if (access(path, X_OK) == 0 && stat(path, &status) == 0 &&
		    S_ISREG(status.st_mode) && is_trusted(path, untrusted)) {
			git->program = take_pointer(&path);
			return 0;
		}
	}
	error_set(err, ERR_UNAVAILABLE, "there is no git on PATH outside '%s'; install it",
		  untrusted);
	err->code = ENOENT;
	return -1;
}

/* Of git's variables only the user's settings and name pass. Many others redirect it. */
static void inherit_environment(struct git *git, const char *untrusted)
{
	for (char *const *variable = environment_all(); *variable; variable++) {
		struct span name, value;

		span_split(span_of(*variable), '=', &name, &value);
		if (span_is(name, "LD_LIBRARY_PATH") && value.length > 0) {
			auto_free char *search = trusted_entries(value.data, untrusted);

			strings_adopt(&git->environment, xformat("LD_LIBRARY_PATH=%s", search));
		} else if (span_starts(name, "GIT_CONFIG_") ||
			   span_starts(name, "GIT_COMMITTER_") ||
			   !(span_starts(name, "GIT_") || span_is(name, "PATH"))) {
			strings_add(&git->environment, *variable);
		}
	}
}

static bool is_owned(const char *path)
{
	const char *sudo = geteuid() == 0 ? environment_get("SUDO_UID") : NULL;
	struct stat status;
	uint64_t invoker;

	return lstat(path, &status) == 0 &&
	       (status.st_uid == geteuid() ||
		(sudo && span_to_number(span_of(sudo), UINT32_MAX, &invoker) &&
		 status.st_uid == invoker));
}

/* git is asked with no repository, so that one cannot vouch for itself. */
static int check_declared_safe(struct git git, const char *folder, struct error *err)
{
	static const char *const arguments[] = { "config",    "--null",         "--path",
						 "--get-all", "safe.directory", NULL };
	auto_buffer struct buffer values = { 0 };
	bool is_safe = false;

	git.repository = "/dev/null";
	if (git_read(&git, arguments, span_of(""), &values, err) < 0) {
		if (err->kind == ERR_LIMIT)
			return -1;
		buffer_truncate(&values, 0);
	}
	for (struct span rest = buffer_span(&values), value;
	     span_split(rest, '\0', &value, &rest);) {
		auto_free char *real = span_starts(value, "/") ? path_real(value.data) : NULL;

		if (value.length == 0)
			is_safe = false;
		else if (span_is(value, "*") || span_ends(value, "/*"))
			is_safe |= strncmp(folder, value.data, value.length - 1) == 0;
		else
			is_safe |= real && strcmp(real, folder) == 0;
	}
	if (is_safe)
		return 0;
	return fail(err, ERR_DENIED,
		    "the repository of '%s' belongs to another user; if you trust it, name that "
		    "folder with 'git config --global --add safe.directory'",
		    folder);
}

/* git checks the owner only of a repository that it has searched for, so that is done here. */
int git_open(struct git *git, const char *folder, const char *untrusted, struct error *err)
{
	auto_worktree struct worktree worktree = { 0 };
	auto_free char *marker = path_clean(folder, ".git");

	if (worktree_find(folder, &worktree, err) < 0)
		return -1;
	if (!worktree.common) {
		error_set(err, ERR_NOT_FOUND, "'%s' is not a git repository", marker);
		err->code = ENOENT;
		return -1;
	}
	if (open_common(git, untrusted, err) < 0)
		return -1;
	inherit_environment(git, untrusted);
	git->repository = take_pointer(&worktree.own);
	if (is_owned(folder) && is_owned(marker) && is_owned(git->repository))
		return 0;
	return check_declared_safe(*git, folder, err);
}

int git_open_settings(struct git *git, const char *untrusted, struct error *err)
{
	if (open_common(git, untrusted, err) < 0)
		return -1;
	inherit_environment(git, untrusted);
	git->repository = xstrdup("/dev/null");
	return 0;
}

int git_open_scratch(struct git *git, const char *repository, const char *untrusted,
		     struct error *err)
{
	git->repository = path_real(repository);
	if (!git->repository)
		return fail(err, errno, "cannot find '%s'", repository);
	if (open_common(git, untrusted, err) < 0)
		return -1;
	strings_add(&git->environment, "GIT_CONFIG_NOSYSTEM=1");
	strings_add(&git->environment, "GIT_ATTR_NOSYSTEM=1");
	strings_add(&git->environment, "HOME=/dev/null");
	return 0;
}

void git_allow_local_transport(struct git *git)
{
	for (char **variable = git->environment.items; *variable; variable++)
		if (strcmp(*variable, NO_TRANSPORT) == 0) {
			free(*variable);
			*variable = xstrdup(NO_TRANSPORT "file");
		}
}

static int start(const struct git *git, const char *const *arguments,
		 struct program_streams streams, struct program *program, struct error *err)
{
	const char *const leading[] = { git->program, "-C",        "/",
					"--no-pager", "--git-dir", git->repository };
	auto_strings struct strings argv = { 0 };

	for (size_t i = 0; i < COUNT(leading); i++)
		strings_add(&argv, leading[i]);
	for (size_t i = 0; i < COUNT(overrides); i++) {
		strings_add(&argv, "-c");
		strings_add(&argv, overrides[i]);
	}
	while (*arguments)
		strings_add(&argv, *arguments++);
	program->name = "git";
	return program_start(program, argv.items, git->environment.items, streams, err);
}

int git_start(const struct git *git, const char *const *arguments, struct program *program,
	      struct error *err)
{
	return start(git, arguments, (struct program_streams){ -1, -1 }, program, err);
}

static int keep_output(void *output, struct span piece)
{
	buffer_add_span(output, piece);
	errno = EFBIG;
	return buffer_length(output) > GIT_OUTPUT_MAX ? -1 : 0;
}

/* Its input and its errors are files in memory, so neither side can be left waiting on a pipe. */
int git_read(const struct git *git, const char *const *arguments, struct span input,
	     struct buffer *output, struct error *err)
{
	auto_fd int from = fd_seal(input),
		    errors = from < 0 ? -1 : memfd_create("git-errors", MFD_CLOEXEC);
	char complaint[COMPLAINT_MAX] = "";
	struct program program;

	if (errors < 0 || lseek(from, 0, SEEK_SET) < 0)
		return fail(err, errno, "cannot run git");
	if (start(git, arguments, (struct program_streams){ from, errors }, &program, err) < 0)
		return -1;
	if (program_finish(&program, keep_output, output, err) == 0)
		return 0;
	if (err->code != 0 || pread(errors, complaint, sizeof(complaint) - 1, 0) <= 0)
		return -1;
	return fail(err, ERR_UNAVAILABLE, "git %s: %.*s", arguments[0],
		    (int)strcspn(complaint, "\n"), complaint);
}

int git_ask(const char *folder, const char *const *arguments, struct span input,
	    struct buffer *output, struct error *err)
{
	auto_git struct git git = { 0 };

	if (git_open(&git, folder, folder, err) < 0)
		return -1;
	return git_read(&git, arguments, input, output, err);
}

/* git takes only paths, so it inherits the files and is given their names in /proc/self. */
int git_merge_files(int ours, int base, int theirs, const char *untrusted, struct buffer *merged,
		    struct error *err)
{
	auto_fd int first = dup(ours), second = dup(base), third = dup(theirs);
	const struct fd_path paths[] = { fd_path(first), fd_path(second), fd_path(third) };
	const char *const arguments[] = { "merge-file",  "--stdout",    paths[0].text,
					  paths[1].text, paths[2].text, NULL };
	auto_git struct git git = { 0 };

	if (first < 0 || second < 0 || third < 0)
		return fail(err, errno, "cannot run git");
	if (git_open_scratch(&git, "/dev/null", untrusted, err) == 0 &&
	    git_read(&git, arguments, span_of(""), merged, err) == 0)
		return 1;
	return err->kind == ERR_LIMIT ? -1 : 0;
}

void git_close(struct git *git)
{
	free(git->program);
	free(git->repository);
	strings_free(&git->environment);
}
