#include "runtime/api/fetch.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/stored_project.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/files/git.h"
#include "runtime/lib/files/worktree.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/layout.h"

#define SERVE "exec %s --no-tty -- git upload-pack"

static int check_repositories(const struct sandbox *sandbox, const char *path, struct error *err)
{
	auto_free char *top = worktree_top(path);

	if (faccessat(sandbox->folder, "workspace/.git", F_OK, AT_SYMLINK_NOFOLLOW) < 0)
		return fail(err, ERR_INVALID,
			    "the workspace of '%s' is not a git repository; use 'cordon diff' and "
			    "'cordon apply'",
			    sandbox->name);
	if (!top)
		return fail(err, ERR_INVALID,
			    "the project '%s' has no .git of its own; run 'git init' there, or use "
			    "'cordon apply'",
			    path);
	if (strcmp(top, path) != 0)
		return fail(err, ERR_INVALID,
			    "the project '%s' has no .git of its own; use 'cordon apply', or run "
			    "in '%s': git fetch --upload-pack='cordon " SERVE
			    "' " SANDBOX_WORKSPACE,
			    path, top, sandbox->name);
	return 0;
}

static int describe_server(const struct session *session, struct buffer *option, struct error *err)
{
	auto_free char *helpers = NULL, *state = NULL;

	if (helper_folder(&helpers, err) < 0 || store_real_path(&session->store, &state, err) < 0)
		return -1;

	auto_free char *program = path_clean(helpers, "../../bin/cordon");
	buffer_add_text(option, "--upload-pack=CORDON_HOME=");
	text_quote(option, state);
	buffer_add_byte(option, ' ');
	text_quote(option, program);
	buffer_printf(option, " " SERVE, session->sandbox.name);
	return 0;
}

int fetch_commits(struct session *session, program_reader *take, void *context, struct error *err)
{
	const char *name = session->sandbox.name;
	auto_buffer struct buffer server = { 0 };
	auto_git struct git git = { 0 };
	auto_free char *path = NULL;
	struct program fetch;

	if (stored_project_path(&session->sandbox, &path, err) < 0 ||
	    check_repositories(&session->sandbox, path, err) < 0 ||
	    describe_server(session, &server, err) < 0 || git_open(&git, path, path, err) < 0 ||
	    link_start(session, err) < 0) /* here, since git would hide why it does not start */
		return -1;

	auto_free char *branches = xformat("+refs/heads/*:refs/remotes/cordon/%s/*", name),
		       *head = xformat("+HEAD:refs/remotes/cordon/%s/HEAD", name);
	const char *const arguments[] = { "-c",
					  "fetch.fsckObjects=true",
					  "fetch",
					  "--no-tags",
					  "--no-prune",
					  "--no-recurse-submodules",
					  buffer_text(&server),
					  SANDBOX_WORKSPACE,
					  branches,
					  head,
					  NULL };
	git_allow_local_transport(&git);
	if (git_start(&git, arguments, &fetch, err) < 0 ||
	    program_finish(&fetch, take, context, err) < 0)
		return fail_advising(err, "the sandbox needs git, and the workspace a commit");
	link_log(session, "fetched", path);
	return 0;
}
