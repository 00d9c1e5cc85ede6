#include "runtime/api/internal/rescue.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/projects.h"
#include "runtime/host/project/unapplied.h"
#include "runtime/host/store/rescued.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/isolate/owner.h"

/* One occasion of saving. The work is gathered in scratch/, and appears by one rename. */
struct rescue {
	struct session *session;
	const struct sandbox *sandbox;
	char *name; /* in rescued/ */
	char *project;
	struct scratch draft;
	struct salvage salvage;
};

#define RESCUE_NONE                     \
	{                               \
		.draft = SCRATCH_CLOSED \
	}

static void rescue_close(struct rescue *rescue)
{
	scratch_close(&rescue->draft);
	free(rescue->name);
	free(rescue->project);
}
#define auto_rescue cleanup_with(rescue_close)

/* `name` is NULL for a new one. */
static int rescue_open(struct rescue *rescue, struct session *session,
		       const struct sandbox *sandbox, const char *name, struct error *err)
{
	json_auto_t *record = json_read_optional(sandbox->folder, "sandbox.json");

	rescue->session = session;
	rescue->sandbox = sandbox;
	rescue->name = name ? xstrdup(name) : rescued_new_name(sandbox->name);
	rescue->project = xstrdup(json_text(record, "project"));
	if (scratch_open(&session->store, &rescue->draft, err) < 0)
		return -1;
	rescue->salvage.folder = rescue->draft.folder;
	return 0;
}

static char *path_of(const struct session *session, const char *name)
{
	auto_free char *state = NULL;
	struct error ignored; /* then the path is as the user gave it */

	store_real_path(&session->store, &state, &ignored);
	return xformat("%s/rescued/%s", state ? state : session->store.path, name);
}

static void add_count(struct buffer *summary, uint64_t count, const char *what)
{
	if (count > 0)
		buffer_printf(summary, "%s%" PRIu64 " %s", buffer_length(summary) ? ", " : "",
			      count, what);
}

static void summarize(const struct salvage *salvage, struct buffer *summary)
{
	add_count(summary, salvage->files, "changed");
	add_count(summary, salvage->held, "held back");
	add_count(summary, salvage->deleted, "removed");
	add_count(summary, salvage->replaced, "of yours that --force replaced");
	if (salvage->has_commits)
		buffer_printf(summary, "%scommits", buffer_length(summary) ? ", " : "");
}

static char *quoted(const char *word)
{
	struct buffer text = { 0 };

	text_quote(&text, word);
	return buffer_take_text(&text);
}

/* Each command names its folders in full, so it does no harm wherever it is run or if one fails. */
static void describe(const struct rescue *rescue, const char *path, struct buffer *readme)
{
	const struct salvage *salvage = &rescue->salvage;
	auto_free char *from = quoted(path), *to = quoted(rescue->project);

	buffer_printf(readme,
		      "Cordon saved this from the sandbox '%s', and removes it after %d days, or "
		      "sooner if\n"
		      "all saved work passes %s. Read it before you run any of it.\n",
		      rescue->sandbox->name, RESCUED_DAYS, size_text(RESCUED_BYTES_MAX).text);
	if (salvage->has_obstacles)
		buffer_printf(
			readme,
			"\nWhere a file became a folder or the reverse, this renames yours to "
			"NAME.old:\n\n"
			"    xargs -0 -a %s/in-the-way -I{} mv -T --backup=numbered {} {}.old\n",
			from);
	if (salvage->files)
		buffer_printf(readme,
			      "\nfiles/ has what was added or changed. This replaces your own "
			      "files of those names:\n\n"
			      "    cp -RP --remove-destination %s/files/. %s\n",
			      from, to);
	if (salvage->held)
		buffer_add_text(
			readme,
			"\nheld/ has changes to files that your tools would run by themselves.\n");
	if (salvage->deleted)
		buffer_add_text(readme,
				"\ndeleted lists the paths that the sandbox had removed.\n");
	if (salvage->replaced)
		buffer_add_text(readme, "\nreplaced/N/ has your own files that the Nth apply, or "
					"its undoing, replaced by force.\n");
	if (salvage->has_commits && !salvage->host_has_git)
		buffer_printf(readme,
			      "\nYour folder has no repository for the commits. This makes one:\n\n"
			      "    git init -q %s%s\n",
			      salvage->is_sha256 ? "--object-format=sha256 " : "", to);
	if (salvage->has_commits)
		buffer_printf(
			readme,
			"\ncommits.git has the commits that your repository lacks, and needs yours "
			"to stay\n"
			"where it is. This fetches them, and 'git branch -r' then lists them:\n\n"
			"    git --git-dir=%s/.git -c fetch.fsckObjects=true fetch --no-tags %s\\\n"
			"        %s/commits.git '+refs/*:refs/remotes/saved/%s/*'\n",
			to, salvage->host_has_git ? "" : "--update-shallow ", from, rescue->name);
	buffer_add_text(readme, "\nNot saved: what git ignores, contents that were only staged, "
				"and the commits of\n"
				"submodules and other nested repositories.\n");
}

static int move_in(const struct rescue *rescue, int parent, const char *name, struct error *err)
{
	auto_fd int rescued = rescued_open(&rescue->session->store, true);

	if (rescued < 0 || utimensat(parent, name, NULL, 0) < 0 ||
	    renameat(parent, name, rescued, rescue->name) < 0)
		return fail(err, errno, "cannot save the work of '%s'", rescue->sandbox->name);
	strings_adopt(&rescue->session->saved, path_of(rescue->session, rescue->name));
	return 0;
}

static int publish(const struct rescue *rescue, struct error *err)
{
	auto_buffer struct buffer readme = { 0 }, summary = { 0 };
	auto_free char *path = path_of(rescue->session, rescue->name);

	summarize(&rescue->salvage, &summary);
	if (buffer_length(&summary) == 0)
		return 0;
	describe(rescue, path, &readme);
	if (file_create(rescue->draft.folder, "README", 0644, buffer_span(&readme)) < 0)
		return fail(err, errno, "cannot save the work of '%s'", rescue->sandbox->name);
	if (move_in(rescue, rescue->session->store.scratch, rescue->draft.name, err) < 0)
		return -1;
	session_notify(rescue->session,
		       "saved work from '%s' (%s) in '%s'; its README says how to bring it back",
		       rescue->sandbox->name, buffer_text(&summary), path);
	return 0;
}

/* For when the work cannot be picked out, as *err says. */
static int keep_whole(const struct rescue *rescue, int parent, const char *name,
		      const char *workspace, struct error *err)
{
	/* Its remedy is for a sandbox that still has those files. */
	auto_free char *why =
		xformat("%.*s", err->remedy_at ? (int)err->remedy_at - 2 : -1, err->text);
	auto_free char *path = path_of(rescue->session, rescue->name);

	if (move_in(rescue, parent, name, err) < 0)
		return -1;
	session_notify(rescue->session,
		       "saved the whole workspace of '%s' as '%s/%s', since its changes could not "
		       "be picked out: %s",
		       rescue->sandbox->name, path, workspace, why);
	return 0;
}

static int salvage_deleted(struct project *project, struct rescue *rescue, struct error *err)
{
	return salvage_workspace(project, -1, &rescue->salvage, err) < 0 ?
		       -1 :
		       salvage_replaced(project, UINT_MAX, &rescue->salvage, err);
}

static int salvage_restored(struct project *project, struct rescue *rescue, struct error *err)
{
	auto_fd int successor = take_fd(&project->workspace);

	project->workspace = openat(rescue->sandbox->folder, "restoring/old-workspace",
				    O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (project->workspace < 0)
		return fail(err, errno, "cannot open the workspace");
	return salvage_workspace(project, successor, &rescue->salvage, err);
}

struct picking {
	struct rescue *rescue;
	int (*salvage)(struct project *project, struct rescue *rescue, struct error *err);
};

static int pick_task(void *context, struct message *answer, struct error *err)
{
	const struct picking *picking = context;
	struct rescue *rescue = picking->rescue;
	auto_project struct project project = PROJECT_CLOSED;

	if (projects_open(rescue->sandbox, &project, err) < 0 ||
	    picking->salvage(&project, rescue, err) < 0)
		return -1;
	message_put_span(answer,
			 (struct span){ (const char *)&rescue->salvage, sizeof(rescue->salvage) });
	return 0;
}

/* In a child that can read what the workload has closed to its owner. */
static int pick_and_publish(struct picking picking, struct error *err)
{
	auto_message struct message answer = { 0 };
	struct salvage *salvage = &picking.rescue->salvage;

	if (owner_run(pick_task, &picking, &answer, err) < 0)
		return -1;

	struct span counts = message_get_span(&answer);
	memcpy(salvage, counts.data, smaller(counts.length, sizeof(*salvage)));
	return publish(picking.rescue, err);
}

/* What is never saved goes first, which makes room on a disk that is full. */
static void remove_all_but_work(int folder)
{
	static const char *const unwanted[] = { "home",      "old-home", "layer",    "old-layer",
						"snapshots", "jobs",     "authority" };
	struct error ignored; /* then it goes, or is kept, with the rest */

	for (size_t i = 0; i < COUNT(unwanted); i++)
		remove_tree(folder, unwanted[i], &ignored);
}

void rescue_finish(struct session *session, const char *pending, int folder)
{
	struct span whole = span_of(pending);
	auto_free char *name = span_dup(span_first(whole, whole.length - strlen(RESCUED_PENDING)));
	auto_fd int rescued = rescued_open(&session->store, false);
	struct sandbox sandbox = { .folder = folder, .claim = -1 };
	auto_rescue struct rescue rescue = RESCUE_NONE;
	struct error err;
	int result;

	span_to_text(span_first(whole, span_until(whole, ".")), sandbox.name, sizeof(sandbox.name));
	remove_all_but_work(folder);
	if (faccessat(rescued, name, F_OK, 0) == 0 || /* a command that was killed got that far */
	    (rescue_open(&rescue, session, &sandbox, name, &err) == 0 &&
	     pick_and_publish((struct picking){ &rescue, salvage_deleted }, &err) == 0))
		result = store_discard(&session->store, rescued, pending, &err);
	else
		result = keep_whole(&rescue, rescued, pending, "workspace", &err);
	if (result < 0)
		session_notify(session, "'%s' is deleted, but files of it remain in '%s': %s",
			       sandbox.name, session->store.path, err.text);
	rescued_trim(&session->store);
}

void rescue_sweep(struct session *session)
{
	auto_fd int rescued = rescued_open(&session->store, false);
	auto_dir DIR *dir = rescued < 0 ? NULL : dir_open(rescued, ".");

	for (const struct dirent *entry; dir && (entry = dir_next(dir));) {
		auto_fd int folder =
			span_ends(span_of(entry->d_name), RESCUED_PENDING) ?
				openat(rescued, entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC) :
				-1;

		/* Another may have finished with it since it was opened. */
		if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
		    faccessat(rescued, entry->d_name, F_OK, 0) == 0)
			rescue_finish(session, entry->d_name, folder);
	}
	if (dir)
		rescued_trim(&session->store);
}

int rescue_restored(struct session *session, struct error *err)
{
	const struct sandbox *sandbox = &session->sandbox;
	auto_rescue struct rescue rescue = RESCUE_NONE;
	auto_fd int old = openat(sandbox->folder, "restoring", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (old < 0)
		return fail(err, errno, "cannot save the work of '%s'", sandbox->name);
	remove_all_but_work(old);
	if (rescue_open(&rescue, session, sandbox, NULL, err) < 0 ||
	    pick_and_publish((struct picking){ &rescue, salvage_restored }, err) < 0)
		return keep_whole(&rescue, sandbox->folder, "restoring", "old-workspace", err);

	int result = store_discard(&session->store, sandbox->folder, "restoring", err);
	rescued_trim(&session->store);
	return result;
}

int rescue_replaced(struct session *session, const struct project *project, unsigned end,
		    struct error *err)
{
	auto_rescue struct rescue rescue = RESCUE_NONE;

	if (rescue_open(&rescue, session, &session->sandbox, NULL, err) < 0 ||
	    salvage_replaced(project, end, &rescue.salvage, err) < 0)
		return -1;
	return publish(&rescue, err);
}

int rescue_edited(struct session *session, struct project *project, struct error *err)
{
	auto_rescue struct rescue rescue = RESCUE_NONE;

	if (rescue_open(&rescue, session, &session->sandbox, NULL, err) < 0 ||
	    salvage_edited(project, &rescue.salvage, err) < 0)
		return -1;
	return publish(&rescue, err);
}

char *rescue_find_latest(const struct session *session, const char *name)
{
	auto_fd int rescued = rescued_open(&session->store, false);
	auto_dir DIR *dir = rescued < 0 ? NULL : dir_open(rescued, ".");
	auto_free char *prefix = xformat("%s.", name);
	auto_strings struct strings names = { 0 };

	for (const struct dirent *entry; dir && (entry = dir_next(dir));)
		if (span_starts(span_of(entry->d_name), prefix) &&
		    !span_ends(span_of(entry->d_name), RESCUED_PENDING))
			strings_add(&names, entry->d_name);
	strings_sort(&names);
	return names.count > 0 ? path_of(session, names.items[names.count - 1]) : NULL;
}
