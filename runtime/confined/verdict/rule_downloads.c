/* Looks for code that came from the network: a download that is run, or a shell on a socket. */
#include "runtime/confined/verdict/argv.h"
#include "runtime/confined/verdict/hash_map.h"
#include "runtime/confined/verdict/rules.h"

enum { SIGNATURE_LEAST = 8, RECENT_MAX = 16, SIBLING_REACH = 3 };

#define INSTALLERS "npm pnpm yarn bun pip uv"

/* The steps at which a process last did each thing */
struct history {
	uint32_t fetched; /* a GET that was answered, or the reading of a downloaded file */
	uint32_t streamed, requested;
	uint32_t created;
	bool saved;    /* it has written a file since its request */
	bool installs; /* it is a package manager in the set-up, whose downloads are there to be run
			*/
};

struct tracker {
	const struct timeline *timeline;
	struct findings *findings;
	struct history *history;
	struct hash_map tainted; /* by the path of a downloaded file, the step of its request */
	const struct conversation *recent[RECENT_MAX];
	size_t recent_count;
};

static void warn_of_download(struct tracker *tracker, uint32_t request, uint32_t running)
{
	findings_warn(tracker->findings, "ran-download", VERDICT_SUSPICIOUS,
		      STEPS(request, running), "ran what it had downloaded from %.80s",
		      tracker->timeline->steps[request].event->text);
}

static void check_code(struct tracker *tracker, uint32_t number, struct span code)
{
	for (size_t i = 0; i < smaller(tracker->recent_count, RECENT_MAX); i++) {
		struct span start = trace_rest(tracker->recent[i]->response, 1);

		while (span_ends(start, "\n"))
			start.length--;
		if (start.length >= SIGNATURE_LEAST && span_find(code, start) < code.length)
			warn_of_download(tracker, tracker->recent[i]->step, number);
	}
}

/* wget opens its file after the answer, and "curl >FILE" has it opened before. */
static void follow_request(struct tracker *tracker, uint32_t number, struct history *history)
{
	const struct conversation *conversation = timeline_conversation(tracker->timeline, number);
	const struct step *steps = tracker->timeline->steps;

	history->requested = number;
	if (!conversation || !conversation->response || *conversation->response->text != '2')
		return;
	tracker->recent[tracker->recent_count++ % RECENT_MAX] = conversation;
	if (strcmp(trace_text(steps[number].event, 1), "GET") != 0)
		return;
	history->fetched = number;
	if (history->created)
		hash_map_set(&tracker->tainted, span_of(steps[history->created].event->text),
			     number);
}

/*
 * Whether a file that was written after a download is read as code. An interpreter's script is
 * known by its name, since the argument may be relative. In a honeypot, the size tells whether it
 * is the download.
 */
static bool is_run(const struct timeline *timeline, const struct step *step)
{
	struct span path = span_of(step->event->text);
	const char *script;

	if (timeline->facts->mode == INSPECT_HONEYPOT &&
	    step > &timeline->steps[timeline->setup_count]) {
		if (step->event->number != strlen(DECOY_ANSWER) &&
		    step->event->number != strlen(DECOY_ANSWER) - 1)
			return false;
		if (span_ends(path, ".py") || span_ends(path, ".js") || span_ends(path, ".pl"))
			return true;
	}
	return step->program &&
	       exec_code_origin(timeline->steps[step->program].event, &script) == CODE_FROM_FILE &&
	       strcmp(leaf_of(script), leaf_of(path.data)) == 0;
}

static void follow_file(struct tracker *tracker, uint32_t number, struct history *history)
{
	const struct step *step = &tracker->timeline->steps[number];
	const struct trace_event *event = step->event;
	uint32_t source = hash_map_get(&tracker->tainted, span_of(event->text));

	if (event->type == TRACE_CREATE || event->type == TRACE_WRITE) {
		history->created = number;
		history->saved = history->requested && step->section == SECTION_FILESYSTEM &&
				 !strstr(event->text, "/.");
		if (history->fetched || source)
			hash_map_set(&tracker->tainted, span_of(event->text), history->fetched);
	} else if (source && (event->type == TRACE_RENAME || event->type == TRACE_LINK)) {
		hash_map_set(&tracker->tainted, span_of(trace_text(event, 1)), source);
	} else if (source && (event->type == TRACE_EXEC ||
			      (event->type == TRACE_READ && is_run(tracker->timeline, step)))) {
		warn_of_download(tracker, source, number);
	} else if (source && event->type == TRACE_READ && step->program &&
		   exec_is(tracker->timeline->steps[step->program].event,
			   "tar unzip gzip gunzip xz cp install base")) {
		history->fetched = source;
	}
}

static void follow(struct tracker *tracker, uint32_t number)
{
	const struct timeline *timeline = tracker->timeline;
	const struct step *step = &timeline->steps[number];
	const struct trace_event *event = step->event;
	struct history *history = &tracker->history[step->process],
		       *parents = &tracker->history[timeline->processes[step->process].parent];
	const char *code;

	if (event->error)
		return;
	if (event->type == TRACE_PROCESS) { /* some shells open a redirection before they fork */
		history->created = parents->created;
		parents->created = 0;
	}
	if (event->type == TRACE_EXEC)
		history->installs = number <= timeline->setup_count && exec_is(event, INSTALLERS);
	else if (event->type == TRACE_READ && number <= timeline->setup_count)
		history->installs |= is_library_of(event->text, INSTALLERS);
	if (event->type == TRACE_REQUEST && !history->installs)
		follow_request(tracker, number, history);
	else if (event->type == TRACE_STREAM)
		history->streamed = number;
	else if (event->type == TRACE_EVAL)
		check_code(tracker, number, trace_rest(event, 1));
	else if (event->type == TRACE_EXEC && exec_code_origin(event, &code) == CODE_FROM_ARGUMENT)
		check_code(tracker, number, span_of(code));
	else if (event->type == TRACE_EXEC && (history->fetched || parents->fetched) &&
		 span_starts(span_of(event->text), "/memfd:"))
		warn_of_download(tracker, history->fetched ? history->fetched : parents->fetched,
				 number);
	else if (event->type >= TRACE_EXEC && event->type <= TRACE_LINK &&
		 event->type != TRACE_EXIT)
		follow_file(tracker, number, history);
}

static bool overlap(const struct timeline *timeline, uint32_t process, uint32_t number)
{
	uint32_t exit = timeline->processes[process].exit;

	return !exit || exit > number ||
	       timeline->steps[number].event->time - timeline->steps[exit].event->time <
		       50 * 1000 * 1000;
}

/* An interpreter that takes its code from a pipe is fed by its parent, or by a sibling. */
static void check_input(struct tracker *tracker, uint32_t number)
{
	const struct timeline *timeline = tracker->timeline;
	const struct step *step = &timeline->steps[number];
	uint32_t parent = timeline->processes[step->process].parent,
		 stream = tracker->history[step->process].streamed, request = 0;
	const char *code;

	if (step->event->type != TRACE_EXEC || step->event->error ||
	    step->event->number == INPUT_OTHER ||
	    exec_code_origin(step->event, &code) != CODE_FROM_INPUT)
		return;
	for (uint32_t other = step->process - (uint32_t)smaller(step->process - 1, SIBLING_REACH);
	     other <= (uint32_t)step->process + SIBLING_REACH && other < timeline->process_count;
	     other++) {
		if (!parent || timeline->processes[other].parent != parent ||
		    !overlap(timeline, other, number))
			continue;
		stream = stream ? stream : tracker->history[other].streamed;
		if (!request && !tracker->history[other].saved)
			request = tracker->history[other].requested;
	}
	stream = stream || !parent ? stream : tracker->history[parent].streamed;
	request = request || !parent ? request : tracker->history[parent].fetched;
	if (stream || step->event->number == INPUT_NETWORK)
		findings_warn(tracker->findings, "shell-on-socket", VERDICT_SUSPICIOUS,
			      STEPS(number, stream), "gave a shell to a network connection");
	else if (request)
		warn_of_download(tracker, request, number);
}

void rule_downloads(const struct timeline *timeline, struct findings *findings)
{
	auto_free struct history *history = xcalloc(timeline->process_count, sizeof(*history));
	struct tracker tracker = { timeline, findings, history };

	for (uint32_t i = 1; i <= timeline->count; i++)
		follow(&tracker, i);
	for (uint32_t i = 1; i <= timeline->count; i++)
		check_input(&tracker, i);
	hash_map_free(&tracker.tainted);
}
