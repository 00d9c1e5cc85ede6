#include "runtime/confined/verdict/downloads.h"

#include <string.h>

#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"

enum { SIGNATURE_LEAST = 8, RECENT_MAX = 16, SIBLING_REACH = 3 };

/* The steps at which a process last did each thing */
struct habits {
	uint32_t fetched; /* a GET that was answered, or the reading of a file that came of one */
	uint32_t streamed, requested;
	uint32_t created;
	bool saved; /* it has written a file since its request */
};

struct following {
	const struct story *story;
	struct findings *findings;
	struct habits *habits;
	struct map tainted; /* by path, the request that it came of */
	const struct channel *recent[RECENT_MAX];
	size_t recent_count;
};

static uint64_t hash_of(const char *path)
{
	return map_hash(0, span_of(path));
}

static void warn_of_download(struct following *following, uint32_t request, uint32_t running)
{
	findings_warn(following->findings, "ran-download", VERDICT_SUSPICIOUS,
		      STEPS(request, running), "ran what it had downloaded from %.80s",
		      following->story->steps[request].deed->text);
}

static void check_code(struct following *following, uint32_t number, struct span code)
{
	for (size_t i = 0; i < smaller(following->recent_count, RECENT_MAX); i++) {
		struct span start = deed_rest(following->recent[i]->response, 1);

		while (span_ends(start, "\n"))
			start.length--;
		if (start.length >= SIGNATURE_LEAST && span_find(code, start) < code.length)
			warn_of_download(following, following->recent[i]->step, number);
	}
}

/* wget opens its file after the answer, and "curl >FILE" has it opened before. */
static void follow_request(struct following *following, uint32_t number, struct habits *habits)
{
	const struct channel *channel = story_channel(following->story, number);

	habits->requested = number;
	if (!channel || !channel->response || *channel->response->text != '2')
		return;
	following->recent[following->recent_count++ % RECENT_MAX] = channel;
	if (strcmp(deed_text(following->story->steps[number].deed, 1), "GET") != 0)
		return;
	habits->fetched = number;
	if (habits->created)
		map_set(&following->tainted,
			hash_of(following->story->steps[habits->created].deed->text), number);
}

/*
 * Whether a file that was written after a download is read as code. An interpreter's script is
 * known by its name, since the argument may be relative. In a honeypot, the size tells whether it
 * is the download.
 */
static bool is_run(const struct story *story, const struct step *step)
{
	struct span path = span_of(step->deed->text);
	const char *script;

	if (strcmp(json_text(story->facts, "mode"), inspection_names[INSPECT_HONEYPOT]) == 0) {
		if (step->deed->number != strlen(DECOY_ANSWER) &&
		    step->deed->number != strlen(DECOY_ANSWER) - 1)
			return false;
		if (span_ends(path, ".py") || span_ends(path, ".js") || span_ends(path, ".pl"))
			return true;
	}
	return step->program &&
	       exec_source(story->steps[step->program].deed, &script) == SOURCE_FILE &&
	       strcmp(leaf_of(script), leaf_of(path.data)) == 0;
}

static void follow_file(struct following *following, uint32_t number, struct habits *habits)
{
	const struct step *step = &following->story->steps[number];
	const struct deed *deed = step->deed;
	uint32_t source =
		following->tainted.count ? map_get(&following->tainted, hash_of(deed->text)) : 0;

	if (deed->type == DEED_CREATE || deed->type == DEED_WRITE) {
		habits->created = number;
		habits->saved = habits->requested && step->section == SECTION_FILESYSTEM &&
				!strstr(deed->text, "/.");
		if (habits->fetched || source)
			map_set(&following->tainted, hash_of(deed->text), habits->fetched);
	} else if (source && (deed->type == DEED_RENAME || deed->type == DEED_LINK)) {
		map_set(&following->tainted, hash_of(deed_text(deed, 1)), source);
	} else if (source && (deed->type == DEED_EXEC ||
			      (deed->type == DEED_READ && is_run(following->story, step)))) {
		warn_of_download(following, source, number);
	} else if (source && deed->type == DEED_READ && step->program &&
		   exec_is(following->story->steps[step->program].deed,
			   "tar unzip gzip gunzip xz cp install base")) {
		habits->fetched = source;
	}
}

static void follow(struct following *following, uint32_t number)
{
	const struct story *story = following->story;
	const struct step *step = &story->steps[number];
	const struct deed *deed = step->deed;
	struct habits *habits = &following->habits[step->process],
		      *parents = &following->habits[story->actors[step->process].parent];
	const char *code;

	if (deed->error)
		return;
	if (deed->type == DEED_PROCESS) { /* some shells open a redirection before they fork */
		habits->created = parents->created;
		parents->created = 0;
	}
	if (deed->type == DEED_REQUEST)
		follow_request(following, number, habits);
	else if (deed->type == DEED_STREAM)
		habits->streamed = number;
	else if (deed->type == DEED_EVAL)
		check_code(following, number, deed_rest(deed, 1));
	else if (deed->type == DEED_EXEC && exec_source(deed, &code) == SOURCE_ARGUMENT)
		check_code(following, number, span_of(code));
	else if (deed->type == DEED_EXEC && (habits->fetched || parents->fetched) &&
		 span_starts(span_of(deed->text), "/memfd:"))
		warn_of_download(following, habits->fetched ? habits->fetched : parents->fetched,
				 number);
	else if (deed->type >= DEED_EXEC && deed->type <= DEED_LINK && deed->type != DEED_EXIT)
		follow_file(following, number, habits);
}

static bool overlap(const struct story *story, uint32_t process, uint32_t number)
{
	uint32_t exit = story->actors[process].exit;

	return !exit || exit > number ||
	       story->steps[number].deed->time - story->steps[exit].deed->time < 50 * 1000 * 1000;
}

/*
 * An interpreter that takes its code from a pipe is fed by its parent, or by one started beside
 * it.
 */
static void check_input(struct following *following, uint32_t number)
{
	const struct story *story = following->story;
	const struct step *step = &story->steps[number];
	uint32_t parent = story->actors[step->process].parent,
		 stream = following->habits[step->process].streamed, request = 0;
	const char *code;

	if (step->deed->type != DEED_EXEC || step->deed->error ||
	    step->deed->number == INPUT_OTHER || exec_source(step->deed, &code) != SOURCE_INPUT)
		return;
	for (uint32_t other = step->process - (uint32_t)smaller(step->process - 1, SIBLING_REACH);
	     other <= (uint32_t)step->process + SIBLING_REACH && other < story->actor_count;
	     other++) {
		if (!parent || story->actors[other].parent != parent ||
		    !overlap(story, other, number))
			continue;
		stream = stream ? stream : following->habits[other].streamed;
		if (!request && !following->habits[other].saved)
			request = following->habits[other].requested;
	}
	stream = stream || !parent ? stream : following->habits[parent].streamed;
	request = request || !parent ? request : following->habits[parent].fetched;
	if (stream || step->deed->number == INPUT_NETWORK)
		findings_warn(following->findings, "shell-on-socket", VERDICT_SUSPICIOUS,
			      STEPS(number, stream), "gave a shell to a network connection");
	else if (request)
		warn_of_download(following, request, number);
}

void fetched_find(const struct story *story, struct findings *findings)
{
	auto_free struct habits *habits = xcalloc(story->actor_count, sizeof(*habits));
	struct following following = { story, findings, habits };

	for (uint32_t i = 1; i <= story->count; i++)
		follow(&following, i);
	for (uint32_t i = 1; i <= story->count; i++)
		check_input(&following, i);
	map_free(&following.tainted);
}
