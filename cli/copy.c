/* copy, and upload and download, which are the same with the sandbox named apart. */
#include <string.h>

#include "cli/command.h"
#include "cli/copy_progress.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/wire/layout.h"

static int open_end(const char *word, struct session *session, struct copy_end *end,
		    struct error *err)
{
	const char *inside = copy_word_path_inside(word);

	*end = (struct copy_end){ inside ? session : NULL, inside ? inside : word };
	if (!inside)
		return 0;

	auto_free char *name = span_dup(span_first(span_of(word), strcspn(word, ":")));
	if (session_open(session, name, err) < 0)
		return fail_advising(err, "for a local file, write './%s'", word);
	return 0;
}

static int copy(struct arguments *arguments, struct session *session, struct error *err)
{
	const struct strings *words = &arguments->words;
	struct progress_line shown = progress_line_begin();
	struct copy_end from, to;

	if (words->count < 2)
		return misuse(err, "give what to copy, and where to");

	size_t sources = words->count - 1;
	for (size_t i = 0; i < sources; i++)
		if (!copy_word_path_inside(words->items[i]) &&
		    !copy_word_path_inside(words->items[sources]))
			return misuse(
				err,
				"neither '%s' nor '%s' is in a sandbox; write one as NAME:PATH",
				words->items[i], words->items[sources]);
	if (open_end(words->items[sources], session, &to, err) < 0)
		return FAILED;
	for (size_t i = 0; i < sources; i++) {
		auto_session struct session *source = copy_new_session(session);

		if (open_end(words->items[i], source, &from, err) < 0 ||
		    copy_with_progress(&shown, from, to,
				       sources > 1 ? PLACE_INTO_FOLDER : PLACE_AS_CP, err) < 0)
			return FAILED;
	}
	return progress_line_end(&shown, arguments->json);
}

const struct subcommand copy_command = {
	.name = "copy",
	.usage = "SRC... DEST",
	.summary = "Copy files and folders into, out of or between sandboxes",
	.details = "Either side may be NAME:PATH; a relative PATH starts at /workspace. Names "
		   "resolve as with\n"
		   "cp -R. Links, modes and times are kept; owners, set-id bits and special files "
		   "are not.",
	.examples = "cordon copy ./project test-sandbox:/workspace/\n"
		    "cordon copy test-sandbox:project/report.xml .\n"
		    "cordon copy ./src/. coder-sandbox:   # the folder's contents",
	.run = copy,
};

static int move_one(struct arguments *arguments, struct session *session, bool inward,
		    struct error *err)
{
	struct progress_line shown = progress_line_begin();
	const char *name;

	if (command_take_name(arguments, &name, err) < 0)
		return MISUSED;

	const char *source = arguments_take(arguments), *target = arguments_take(arguments);
	if (!source)
		return misuse(err, "give what to copy");
	if (command_check_end(arguments, err) < 0)
		return MISUSED;

	auto_free char *destination =
		inward ? copy_word_destination(source, target ? target : SANDBOX_WORKSPACE) :
			 xstrdup(target ? target : ".");
	struct copy_end from = { inward ? NULL : session, source };
	struct copy_end to = { inward ? session : NULL, destination };
	shown.heeds_gitignore = inward && !option_value(arguments, OPTION_NO_GIT_IGNORE);
	if (command_use(session, name, err) < 0 ||
	    copy_with_progress(&shown, from, to,
			       inward ? PLACE_MAKE_PARENTS : copy_download_placing(), err) < 0)
		return FAILED;
	return progress_line_end(&shown, arguments->json);
}

static int upload(struct arguments *arguments, struct session *session, struct error *err)
{
	return move_one(arguments, session, true, err);
}

const struct subcommand upload_command = {
	.name = "upload",
	.usage = "NAME SRC [DEST]",
	.summary = "Copy a file or folder into a sandbox",
	.details = "As copy, but what git would ignore is left out, and missing folders of DEST "
		   "are made.\n"
		   "DEST is /workspace by default.",
	.examples = "cordon upload coder-sandbox ./project\n"
		    "cordon upload coder-sandbox data.csv inputs/today/",
	.options = TAKES(NAME) | TAKES(NO_GIT_IGNORE),
	.run = upload,
};

static int download(struct arguments *arguments, struct session *session, struct error *err)
{
	return move_one(arguments, session, false, err);
}

const struct subcommand download_command = {
	.name = "download",
	.usage = "NAME PATH [DEST]",
	.summary = "Copy a file or folder out of a sandbox",
	.details = "As copy, and missing folders of DEST are made. DEST is the current folder by "
		   "default.",
	.examples = "cordon download coder-sandbox project/dist\n"
		    "cordon download coder-sandbox /workspace/out.txt result.txt",
	.options = TAKES(NAME),
	.run = download,
};
