/*
 * An action is a command in the sandbox: the GUI driver, which is copied to its /tmp at first use.
 * The workload could put anything in its place, so what it prints is only bounded and passed on.
 */
#include "runtime/api/action.h"

#include <unistd.h>

#include "runtime/api/capture.h"
#include "runtime/api/copy.h"
#include "runtime/api/jobs.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/json.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/gui_driver.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"

#define DRIVER_INSIDE "/tmp/." GUI_DRIVER_NAME

enum { LABEL_WORD_MAX = 2048, ERRORS_MAX = 8192 };

static int check_words(const struct action_request *request, struct error *err)
{
	const struct action *action = request->action;
	const struct strings *words = request->words;
	size_t taken = 0, bytes = 0;
	uint64_t number;

	for (size_t i = 0; i < ACTION_PARAMETERS_MAX && action->parameters[i].name; i++) {
		const struct action_parameter *parameter = &action->parameters[i];

		if (i == words->count)
			return fail(err, ERR_INVALID, "give the %s", parameter->name);
		if (parameter->type == PARAMETER_NUMBER &&
		    !span_to_number(span_of(words->items[i]), UINT32_MAX, &number))
			return fail(err, ERR_INVALID, "the %s is '%s'; give a whole number",
				    parameter->name, words->items[i]);
		taken = parameter->type == PARAMETER_WORDS ? words->count : i + 1;
	}
	if (taken < words->count)
		return fail(err, ERR_INVALID, "it takes %zu parameters, not %zu", taken,
			    words->count);
	for (size_t i = 0; i < words->count; i++) {
		if (!utf8_valid(span_of(words->items[i])))
			return fail(err, ERR_INVALID, "parameter %zu is not UTF-8; convert it",
				    i + 1);
		bytes += strlen(words->items[i]);
	}
	if (bytes > GUI_REQUEST_MAX)
		return fail(err, ERR_LIMIT, "its parameters are over %s; send less at once",
			    size_text(GUI_REQUEST_MAX).text);
	return 0;
}

/* What is typed may be a password, and so may be one that is pressed a key at a time. */
static bool is_private(const struct action *action, size_t index, const char *word)
{
	const char *name = index < ACTION_PARAMETERS_MAX ? action->parameters[index].name : NULL;
	struct span key = span_of(word);
	uint32_t character;

	if (span_is_folded(span_first(key, strlen("shift+")), "shift+"))
		key = span_after(key, strlen("shift+"));
	return name && (strcmp(name, "text") == 0 || (strcmp(name, "key") == 0 && key.length > 0 &&
						      utf8_decode(key, &character) == key.length));
}

/* The keeper journals a command line, so the request itself goes by standard input. */
static void compose(const char *device, const struct action_request *request,
		    struct exec_request *command, struct buffer *input)
{
	uint64_t timeout_ms = request->timeout_ms ? request->timeout_ms : ACTION_TIMEOUT_MS;
	json_t *words = json_from_strings(request->words);
	json_auto_t *object = must(json_pack("{s:o}", "words", words));

	json_array_insert_new(words, 0, json_string(request->action->name));
	json_put_number(object, "timeout_ms", timeout_ms);
	json_write(input, object, JSON_COMPACT);

	command->timeout_ms = timeout_ms + 3 * GUI_GRACE_MS;
	command->spawn.separate_stderr = true;
	strings_add(&command->spawn.argv, DRIVER_INSIDE);
	strings_add(&command->spawn.argv, device);
	strings_add(&command->spawn.argv, request->action->name);
	for (size_t i = 0; i < request->words->count; i++) {
		const char *word = request->words->items[i];

		word = is_private(request->action, i, word) ? "(hidden)" : word;
		strings_adopt(&command->spawn.argv,
			      span_dup(span_first(span_of(word), LABEL_WORD_MAX)));
	}
}

static int install(struct session *session, const char *device, struct error *err)
{
	struct copy_options options = { .progress = &(struct progress){ 0 } };
	auto_free char *folder = NULL;

	if (helper_folder(&folder, err) < 0)
		return -1;
	if (strcmp(device, "desktop") == 0 && access(X_DEFAULTS_OUTSIDE, R_OK) == 0 &&
	    copy_tree((struct copy_end){ NULL, X_DEFAULTS_OUTSIDE "/." },
		      (struct copy_end){ session, X_DEFAULTS_INSIDE }, &options, err) < 0)
		return -1;

	auto_free char *program = path_clean(folder, GUI_DRIVER_NAME);
	return copy_tree((struct copy_end){ NULL, program },
			 (struct copy_end){ session, DRIVER_INSIDE }, &options, err);
}

struct driver_search {
	const struct strings *argv;
	bool is_running;
};

static void look_for_driver(const struct job *job, void *context)
{
	struct driver_search *search = context;
	bool is_same = job->argv.count == search->argv->count;

	for (size_t i = 0; is_same && i < job->argv.count; i++)
		is_same = strcmp(job->argv.items[i], search->argv->items[i]) == 0;
	search->is_running |= is_same && job->status == JOB_RUNNING;
}

/* Of two callers that start one at once, the slower one's driver ends by itself. */
static int start_driver(struct session *session, const char *device, bool anew, struct error *err)
{
	auto_exec_request struct exec_request request = { .spawn.separate_stderr = true };
	struct driver_search search = { &request.spawn.argv };
	uint32_t id;

	strings_add(&request.spawn.argv, DRIVER_INSIDE);
	strings_add(&request.spawn.argv, "serve");
	strings_add(&request.spawn.argv, device);
	if (!anew && jobs_each(session, look_for_driver, &search, err) < 0)
		return -1;
	if (search.is_running)
		return 0;
	if (install(session, device, err) < 0)
		return -1;
	return exec_detach(session, &request, &id, err);
}

static int explain(const struct exec_result *outcome, struct buffer *errors, struct error *err)
{
	const char *said = buffer_text(errors);

	if (outcome->timed_out_after)
		error_set(err, ERR_UNAVAILABLE,
			  "timed out with no answer; stop the sandbox if this goes on");
	else if (*said)
		error_set(err, ERR_UNAVAILABLE, "%.*s", (int)strcspn(said, "\n"), said);
	else if (*outcome->failure.text)
		*err = outcome->failure;
	else
		error_set(err, ERR_UNAVAILABLE,
			  DRIVER_INSIDE " ended with %d; see 'cordon job list'",
			  outcome->exit_code);
	return *outcome->limit ? fail_advising(err, "%s", outcome->limit_words.text) : -1;
}

/* Sets *ret_unserved if it failed because no driver was serving, and so did nothing. */
static int send_request(struct session *session, const char *device,
			const struct action_request *request, struct buffer *result,
			bool *ret_unserved, struct error *err)
{
	bool is_picture = request->action->yields == YIELDS_PNG;
	struct capture outputs[] = {
		{ .most = is_picture ? GUI_RESULT_MAX : GUI_TEXT_MAX + ERRORS_MAX },
		{ .most = ERRORS_MAX },
	};
	auto_exec_request struct exec_request command = { 0 };
	auto_exec_result struct exec_result outcome = { 0 };
	auto_buffer struct buffer input = { 0 };

	compose(device, request, &command, &input);

	int ran = capture_run(session, &command, buffer_span(&input), outputs, &outcome, err);
	auto_buffer struct buffer output = outputs[0].bytes, errors = outputs[1].bytes;
	*ret_unserved = outcome.exit_code == EXIT_NOT_FOUND;
	if (ran < 0)
		return -1;
	if (outcome.exit_code != 0)
		return explain(&outcome, &errors, err);
	if (outputs[0].truncated ||
	    (is_picture && !span_starts(buffer_span(&output), PNG_SIGNATURE)))
		return fail(err, ERR_UNAVAILABLE,
			    "the answer is %s; if " DRIVER_INSIDE " was replaced, stop the sandbox",
			    outputs[0].truncated ? "too long" : "not a PNG");
	buffer_move(result, &output);
	return 0;
}

static int act(struct session *session, const char *device, const struct action_request *request,
	       struct buffer *result, struct error *err)
{
	auto_free char *name = xstrdup(session_name(session));
	bool unserved = true;

	if (check_words(request, err) == 0 &&
	    (session_is_made(session) || session_open(session, name, err) == 0))
		for (int tries = 0; unserved && tries < 2; tries++) {
			if (start_driver(session, device, tries > 0, err) < 0)
				break;
			if (send_request(session, device, request, result, &unserved, err) == 0)
				return 0;
		}
	return fail_within(err, "%s %s", device, request->action->name);
}

int browser_act(struct session *session, const struct action_request *request,
		struct buffer *result, struct error *err)
{
	return act(session, "browser", request, result, err);
}

int desktop_act(struct session *session, const struct action_request *request,
		struct buffer *result, struct error *err)
{
	return act(session, "desktop", request, result, err);
}
