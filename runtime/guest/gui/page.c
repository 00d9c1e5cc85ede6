#include "runtime/guest/gui/page.h"

#include <errno.h>

#include "runtime/lib/base/clock.h"

enum { LOAD_WAIT_MS = 10 * 1000, STUCK_AFTER_MS = 500, RETRY_MS = 10, RETRIES_MAX = 20 };

/* Takes the outcome of Runtime.evaluate or Runtime.callFunctionOn. */
static int check_thrown(const json_t *outcome, struct error *err)
{
	const json_t *details = json_object_get(outcome, "exceptionDetails");
	const json_t *thrown = json_object_get(details, "exception");
	const char *words =
		json_text(thrown, json_object_get(thrown, "description") ? "description" : "value");

	if (!details)
		return 0;
	words = *words ? words : json_text(details, "text");
	return fail(err, ERR_INVALID, "%.*s", (int)strcspn(words, "\n"), words);
}

static int run_once(const struct gui_request *request, const char *function, json_t **ret_outcome,
		    struct error *err)
{
	const struct tab *tab = chromium_tab(chromium.current);
	json_auto_t *world = NULL, *arguments = must(json_array());

	for (char *const *word = request->words; word && *word; word++)
		json_array_append_new(arguments, json_pack("{s:s}", "value", *word));
	if (chromium_call(request, "Page.createIsolatedWorld",
			  json_pack("{s:s, s:s}", "frameId", tab ? tab->target : "", "worldName",
				    "cordon"),
			  &world, err) < 0)
		return -1;

	int context = (int)json_number_value(json_object_get(world, "executionContextId"));
	return chromium_call(request, "Runtime.callFunctionOn",
			     json_pack("{s:s, s:i, s:O, s:b, s:b}", "functionDeclaration", function,
				       "executionContextId", context, "arguments", arguments,
				       "returnByValue", true, "awaitPromise", true),
			     ret_outcome, err);
}

int page_run(const struct gui_request *request, const char *function, json_t **ret_value,
	     struct error *err)
{
	json_auto_t *outcome = NULL;

	for (int tries = 0; run_once(request, function, &outcome, err) < 0; tries++) {
		if (err->code != EPROTO || tries == RETRIES_MAX)
			return -1;
		devtools_pump(&chromium.devtools, -1, RETRY_MS);
	}
	if (check_thrown(outcome, err) < 0)
		return -1;
	*ret_value = json_incref(json_object_get(json_object_get(outcome, "result"), "value"));
	return 0;
}

static void print_value(const struct gui_request *request, const json_t *remote)
{
	const json_t *value = json_object_get(remote, "value");
	const char *description = json_text(remote, "description");

	if (json_is_string(value))
		request_print(request,
			      (struct span){ json_string_value(value), json_string_length(value) });
	else
		request_print(request, span_of(*description         ? description :
					       json_is_true(value)  ? "true" :
					       json_is_false(value) ? "false" :
					       json_is_null(value)  ? "null" :
								      "undefined"));
}

int page_evaluate(const struct gui_request *request, const char *source, struct error *err)
{
	static const char stringify[] =
		"async function () {"
		"  const value = await this;"
		"  if (value instanceof Element) return value.outerHTML;"
		"  if (typeof value != 'object' || value instanceof Error) return String(value);"
		"  try { return JSON.stringify(value); } catch { return String(value); }"
		"}";
	json_auto_t *outcome = NULL, *converted = NULL;

	if (chromium_call(request, "Runtime.evaluate",
			  json_pack("{s:s, s:s, s:b, s:b}", "expression", source, "objectGroup",
				    "cordon", "replMode", true, "userGesture", true),
			  &outcome, err) < 0)
		return -1;
	if (check_thrown(outcome, err) < 0)
		return fail_within(err, "the script threw");

	const char *object = json_text(json_object_get(outcome, "result"), "objectId");
	if (*object && chromium_call(request, "Runtime.callFunctionOn",
				     json_pack("{s:s, s:s, s:b}", "functionDeclaration", stringify,
					       "objectId", object, "awaitPromise", true),
				     &converted, err) < 0)
		return -1;
	if (check_thrown(converted, err) < 0)
		return fail_within(err, "the script threw");
	print_value(request, json_object_get(converted ? converted : outcome, "result"));
	buffer_move(request->result, &chromium.notices);
	chromium_send("Runtime.releaseObjectGroup", json_pack("{s:s}", "objectGroup", "cordon"));
	return 0;
}

static bool is_loading(void)
{
	const struct tab *tab = chromium_tab(chromium.current);

	return tab && tab->is_loading && !tab->has_crashed;
}

/* Some pages never finish, so running out of time is no failure. */
static int await_load(const struct gui_request *limited, struct error *err)
{
	while (is_loading())
		if (devtools_wait(&chromium.devtools, limited, "the page", err) < 0)
			return err->code == ETIMEDOUT ? 0 : -1;
	return 0;
}

int page_report(const struct gui_request *request, struct error *err)
{
	/* The timer lets a form's submission, or a redirection on load, begin first. */
	static const char describe[] =
		"async () => {"
		"  await new Promise(resolve => setTimeout(resolve));"
		"  const [load] = performance.getEntriesByType('navigation');"
		"  const url = location.protocol == 'chrome-error:' ? load?.name : location.href;"
		"  return `url: ${url}\\nstatus: ${load?.responseStatus || 'none'}\\n` +"
		"    `title: ${document.title}`;"
		"}";
	struct gui_request limited = request_within(
		request, smaller(LOAD_WAIT_MS, (size_t)request_time_left(request) / 2));
	json_auto_t *report = NULL;

	do {
		json_decref(take_pointer(&report));
		if (await_load(&limited, err) < 0)
			return -1;
		if (page_run(request, describe, &report, err) < 0 && chromium_tab(chromium.current))
			return -1;
	} while (is_loading() && request_time_left(&limited) > 0);

	if (json_is_string(report))
		request_print(request, span_of(json_string_value(report)));
	else
		buffer_printf(request->result, "closed: tab %u\n", chromium.current);
	if (is_loading())
		buffer_add_text(request->result, "loading: not finished\n");
	buffer_move(request->result, &chromium.notices);
	return 0;
}

static bool is_stuck(void)
{
	struct gui_request probe = { .deadline = clock_milliseconds() + STUCK_AFTER_MS,
				     .caller = -1 };
	struct error err;

	return chromium_call(&probe, "Runtime.evaluate", json_pack("{s:s}", "expression", "0"),
			     NULL, &err) < 0 &&
	       err.code == ETIMEDOUT;
}

void page_recover(void)
{
	if (is_stuck())
		chromium_send("Page.stopLoading", NULL);
	if (is_stuck())
		chromium_send("Runtime.terminateExecution", NULL);
}
