#include "runtime/api/internal/pull_commits.h"

#include <errno.h>
#include <limits.h>

#include "runtime/api/capture.h"
#include "runtime/host/project/branches.h"
#include "runtime/lib/base/embed.h"
#include "runtime/lib/wire/protocol.h"

enum { NO_GIT = 90, NO_REPOSITORY = 91 }; /* the script's exit codes */
enum { ANSWER_MAX = 1 << 20, COMPLAINT_MAX = 500 };
enum { UNPULLED_MAX = 200 }; /* with more, any change of the host's counts as one of them */

EMBED(pull_script, "runtime/guest/pull.sh");

/* The script travels in a variable, so that the journal and 'ps' show a short command. */
static int run_script(struct session *session, const struct strings *words, struct span input,
		      struct buffer *answer, struct error *err)
{
	static const char *const shell[] = { "/bin/sh", "-c", "eval \"$CORDON_PULL\"",
					     "cordon-pull" };
	auto_exec_request struct exec_request request = { .spawn.separate_stderr = true,
							  .timeout_ms = NO_TIMEOUT_GIVEN };
	struct capture captures[] = { { .most = ANSWER_MAX }, { .most = COMPLAINT_MAX } };
	auto_exec_result struct exec_result result = { 0 };

	for (size_t i = 0; i < COUNT(shell); i++)
		strings_add(&request.spawn.argv, shell[i]);
	for (size_t i = 0; i < words->count; i++)
		strings_add(&request.spawn.argv, words->items[i]);
	strings_adopt(&request.variables, xformat("CORDON_PULL=%s", pull_script));

	int ran = capture_run(session, &request, input, captures, &result, err);
	auto_buffer struct buffer complaint = captures[1].bytes;
	*answer = captures[0].bytes;
	if (ran < 0 || result.exit_code == 0)
		return ran;
	if (result.exit_code == NO_GIT || result.exit_code == NO_REPOSITORY) {
		error_set(err, ERR_NOT_FOUND,
			  result.exit_code == NO_GIT ?
				  "the sandbox has no git; install it there" :
				  "the workspace has no .git any more; make a new sandbox");
		err->code = ENOENT;
		return -1;
	}

	const char *said = *result.failure.text ? result.failure.text : buffer_text(&complaint);
	return fail(err, ERR_UNAVAILABLE,
		    "git in the sandbox ended with status %d: %.*s; fix that, and pull again",
		    result.exit_code, (int)strcspn(said, "\n"), said);
}

/* clang-format off */
/* The sandbox only picks a row, so it cannot put advice of its own into Cordon's mouth. */
static const struct {
	const char *word, *why_left;
} outcomes[] = {
	{ "current" }, { "fast-forwarded" }, { "reset" }, { "merged" },
	{ "unpulled", "the host's commits change files that were not pulled; pull those, and it follows" },
	{ "busy", "a merge, rebase or the like is under way there; finish that, and pull again" },
	{ "staged", "what is staged there conflicts with the host's commits; commit or unstage it, "
		    "and pull again" },
	{ "conflict", "its commits conflict with the host's; the files have both sides' work, so run "
		      "inside: git merge -s ours --no-commit host/HEAD && git add -A && git commit" },
	{ "other-branch", "the host is on another branch; to follow it, run inside: git reset host/HEAD" },
	{ "moved-back", "it holds commits that your branch no longer has; to drop those, run inside: "
			"git rebase --autostash --onto host/HEAD host/HEAD@{1}" },
	{ "unrelated", "it shares no history with the host's; to keep its files and give up its "
		       "commits, run inside: git reset host/HEAD" },
};
/* clang-format on */

static int take_answer(struct span answer, struct project_report *report, struct error *err)
{
	struct span word, branch;
	bool is_whole = span_next(&answer, "\n", &word) && span_next(&answer, "\n", &branch);

	for (size_t i = 0; is_whole && i < COUNT(outcomes); i++) {
		if (!span_is(word, outcomes[i].word))
			continue;
		report->commits =
			(struct pulled_commits){ outcomes[i].why_left ? "left" : outcomes[i].word,
						 arena_copy(&report->arena, branch.data,
							    smaller(branch.length, NAME_MAX)),
						 outcomes[i].why_left };
		return 0;
	}
	return fail(err, ERR_UNAVAILABLE, "git in the sandbox gave no result; pull again");
}

static int send_commits(struct session *session, const struct strings *unpulled,
			struct project_report *report, struct error *err)
{
	auto_buffer struct buffer had = { 0 }, stream = { 0 }, answer = { 0 };
	auto_branches struct branches branches = { 0 };
	auto_strings struct strings list = { 0 }, update = { 0 };

	strings_add(&list, "list");
	if (branches_read(&branches, report->project, err) < 0 ||
	    run_script(session, &list, span_of(""), &had, err) < 0)
		return -1;
	buffer_printf(&stream, "%s\n", buffer_text(&branches.refs));

	struct span head = span_first(buffer_span(&had), span_until(buffer_span(&had), " \n"));
	int was_hosts = branches_stood_at(&branches, head, err);
	int has_objects =
		was_hosts < 0 ? -1 : branches_pack(&branches, buffer_span(&had), &stream, err);
	if (has_objects < 0 && err->code == EFBIG)
		return fail(
			err, ERR_LIMIT,
			"they come to over %d MiB; apply the sandbox's work, and make a new one",
			GIT_OUTPUT_MAX >> 20);
	if (has_objects < 0)
		return -1;
	strings_add(&update, "update");
	strings_add(&update, branches.checked_out);
	strings_adopt(&update, was_hosts ? span_dup(head) : xstrdup(""));
	strings_add(&update, has_objects ? "yes" : "no");
	if (unpulled->count > UNPULLED_MAX)
		strings_add(&update, ".");
	for (size_t i = 0; unpulled->count <= UNPULLED_MAX && i < unpulled->count; i++)
		strings_add(&update, unpulled->items[i]);
	if (run_script(session, &update, buffer_span(&stream), &answer, err) < 0)
		return -1;
	return take_answer(buffer_span(&answer), report, err);
}

/* The files are pulled by now, so a failure here is part of the report and does not replace it. */
void pull_commits(struct session *session, const struct strings *unpulled,
		  struct project_report *report)
{
	struct error err;

	if (send_commits(session, unpulled, report, &err) < 0)
		report->commits =
			(struct pulled_commits){ err.code == ENOENT ? "none" : "failed", NULL,
						 arena_copy_text(&report->arena, err.text) };
}
