#include "cli/copy_progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/output.h"
#include "runtime/lib/base/clock.h"

enum { REDRAW_MS = 100 };

/* There is one terminal, so there is one progress line. */
static uint64_t next_redraw;
static bool drawn; /* or may have been, by a child */

const char *copy_word_path_inside(const char *word)
{
	size_t length = strcspn(word, ":/");

	return length > 0 && word[length] == ':' ? word + length + 1 : NULL;
}

char *copy_word_colon(const char *word)
{
	return access(word, F_OK) == 0 ? NULL : strrchr(word, ':');
}

char *copy_word_source(const char *word)
{
	const char *colon = copy_word_colon(word);

	return span_dup(span_first(span_of(word), colon ? (size_t)(colon - word) : SIZE_MAX));
}

static void draw(const struct progress *progress)
{
	uint64_t now = clock_milliseconds();

	if (now < next_redraw)
		return;
	next_redraw = now + REDRAW_MS;
	drawn = true;
	fprintf(stderr, "\r%" PRIu64 " files, %s\033[K", progress->files,
		size_text(progress->bytes).text);
}

void progress_line_wipe(void)
{
	if (drawn)
		fputs("\r\033[K", stderr);
	drawn = false;
}

void progress_line_warn(const char *path, const char *why)
{
	progress_line_wipe();
	output_message("left out '%s': %s", path, why);
}

struct progress_line progress_line_begin_aside(void)
{
	drawn = isatty(STDERR_FILENO);
	return progress_line_begin();
}

char *copy_word_destination(const char *source, const char *destination)
{
	struct stat status;
	bool is_into = command_is_openshell() && *destination && lstat(source, &status) == 0 &&
		       S_ISDIR(status.st_mode);

	return xformat("%s%s", destination, is_into ? "/" : "");
}

unsigned copy_download_placing(void)
{
	return PLACE_MAKE_PARENTS | (command_is_openshell() ? PLACE_CONTENTS : 0);
}

struct progress_line progress_line_begin(void)
{
	return (struct progress_line){ .progress.changed = isatty(STDERR_FILENO) ? draw : NULL };
}

int copy_with_progress(struct progress_line *shown, struct copy_end from, struct copy_end to,
		       unsigned placing, struct error *err)
{
	struct copy_options options = { placing, &shown->progress, progress_line_warn,
					shown->heeds_gitignore ? &shown->ignored : NULL };
	int result = copy_tree(from, to, &options, err);

	progress_line_wipe();
	return result;
}

int progress_line_end(const struct progress_line *shown, bool json)
{
	const struct progress *progress = &shown->progress;

	if (json) {
		json_t *summary = must(json_pack(
			"{s:I, s:I, s:I}", "files", (json_int_t)progress->files, "bytes",
			(json_int_t)progress->bytes, "excluded", (json_int_t)progress->skipped));

		if (shown->ignored > 0)
			json_put_number(summary, "ignored", shown->ignored);
		output_json(summary);
		return 0;
	}
	if (shown->ignored > 0)
		output_message("left out %" PRIu64
			       " that git ignores; --no-git-ignore takes them too",
			       shown->ignored);
	if (progress->skipped > 0)
		output_message("left out %" PRIu64 " that the policy's 'exclude' names",
			       progress->skipped);
	return 0;
}
