/* The browser's actions. runtime/api/action_tables.c describes them. */
#include <errno.h>
#include <poll.h>

#include "runtime/guest/gui/keys.h"
#include "runtime/guest/gui/page.h"
#include "runtime/lib/base/text.h"

enum { ELEMENT_WAIT_MS = 3000, POLL_MS = 50, LABEL_MAX = 300 };

/* These scripts return a string while the element is not ready, which says why. */
#define FIND_ELEMENT                                                                      \
	"const all = [...document.querySelectorAll(selector)];"                           \
	"const element = all.find(it => it.checkVisibility({visibilityProperty: true}));" \
	"if (!element) return all.length ? 'is hidden' : 'matches nothing';"

static int await_element(const struct gui_request *request, const char *script, uint64_t wait_ms,
			 json_t **ret_found, struct error *err)
{
	struct gui_request limited = request_within(request, wait_ms);
	json_auto_t *why = NULL;

	do {
		json_auto_t *found = NULL;

		if (page_run(request, script, &found, err) < 0) {
			if (why && err->code == ETIMEDOUT)
				break;
			return -1;
		}
		if (!json_is_string(found)) {
			*ret_found = take_pointer(&found);
			return 0;
		}
		json_decref(why);
		why = take_pointer(&found);
		poll(NULL, 0, POLL_MS);
	} while (request_time_left(&limited) > 0);
	return fail(err, ERR_NOT_FOUND, "'%s' %s; check the selector against the page's html",
		    request->words[0], json_string_value(why));
}

static int navigate(const struct gui_request *request, struct error *err)
{
	struct tab *tab = chromium_tab(chromium.current);
	const char *url = request->words[0];
	json_auto_t *outcome = NULL;

	if (tab && strchr(url, ':')) /* loading anything revives it */
		tab->has_crashed = false;
	if (chromium_call(request, "Page.navigate", json_pack("{s:s}", "url", url), &outcome, err) <
	    0) {
		if (err->code == EPROTO)
			error_advise(err, "write it whole, like https://example.com/");
		return fail_within(err, "cannot load '%s'", url);
	}

	const char *cause = json_text(outcome, "errorText");
	if (json_is_true(json_object_get(outcome, "isDownload")))
		buffer_add_text(&chromium.notices, "download: begun, into ~/Downloads\n");
	else if (*cause && strcmp(cause, "net::ERR_HTTP_RESPONSE_CODE_FAILURE") != 0)
		return fail(err, ERR_UNAVAILABLE,
			    "cannot load '%s': %s; 'cordon logs --denied' shows if the policy "
			    "refused it",
			    url, cause);
	return page_report(request, err);
}

static int back(const struct gui_request *request, struct error *err)
{
	json_auto_t *history = NULL;

	if (chromium_call(request, "Page.getNavigationHistory", NULL, &history, err) < 0)
		return -1;

	size_t at = (size_t)json_number_value(json_object_get(history, "currentIndex"));
	const json_t *entry = json_array_get(json_object_get(history, "entries"), at - 1);
	if (!entry)
		return fail(err, ERR_NOT_FOUND, "tab %u has no earlier page; navigate instead",
			    chromium.current);
	if (chromium_call(request, "Page.navigateToHistoryEntry",
			  json_pack("{s:i}", "entryId",
				    (int)json_number_value(json_object_get(entry, "id"))),
			  NULL, err) < 0)
		return -1;
	return page_report(request, err);
}

/* Its constant is an expression. The page cuts the value a little after request_print would. */
static int print_part(const struct gui_request *request, struct error *err)
{
	auto_free char *script =
		xformat("() => (%s ?? '').slice(0, %d)", request->constants[0], GUI_TEXT_MAX + 2);
	json_auto_t *text = NULL;

	if (page_run(request, script, &text, err) < 0)
		return -1;
	request_print(request, (struct span){ json_string_value(text), json_string_length(text) });
	return 0;
}

static int wait_for(const struct gui_request *request, struct error *err)
{
	json_auto_t *found = NULL;

	if (await_element(request, "selector => {" FIND_ELEMENT "}", UINT64_MAX, &found, err) < 0)
		return -1;
	return page_report(request, err);
}

/* Sends `event` as each of the types. It is no failure if the tab closes in answer. */
static int dispatch(const struct gui_request *request, const char *method, const json_t *event,
		    const char *types, struct error *err)
{
	for (struct span rest = span_of(types), type; span_next(&rest, " ", &type);) {
		json_t *step = must(json_deep_copy(event));

		json_object_set_new(step, "type", json_from_span(type));
		if (chromium_call(request, method, step, NULL, err) < 0 &&
		    chromium_tab(chromium.current))
			return -1;
	}
	return page_report(request, err);
}

static int click(const struct gui_request *request, struct error *err)
{
	static const char aim[] =
		"selector => {" FIND_ELEMENT
		"if (element.matches(':disabled')) return 'is disabled';"
		"element.scrollIntoView({block: 'center', inline: 'center', behavior: 'instant'});"
		"const box = element.getClientRects()[0] ?? element.getBoundingClientRect();"
		"const x = box.x + box.width / 2, y = box.y + box.height / 2;"
		"const top = document.elementFromPoint(x, y);"
		"if (!top) return 'is off the screen';"
		"if (element.contains(top) || top.closest('label')?.control == element)"
		"  return {x, y, button: 'left'};"
		"return `is covered by <${top.localName}${top.id && ' id=' + top.id}>`;"
		"}";
	json_auto_t *event = NULL;

	if (await_element(request, aim, ELEMENT_WAIT_MS, &event, err) < 0)
		return -1;
	chromium_send("Page.bringToFront", NULL);
	chromium_send("Input.dispatchMouseEvent",
		      json_pack("{s:s, s:O?, s:O?}", "type", "mouseMoved", "x",
				json_object_get(event, "x"), "y", json_object_get(event, "y")));
	json_put_number(event, "clickCount", 1);
	return dispatch(request, "Input.dispatchMouseEvent", event, "mousePressed mouseReleased",
			err);
}

static int type(const struct gui_request *request, struct error *err)
{
	/* It returns true if the text has yet to be typed. Some fields take only a whole value. */
	static const char focus[] =
		"(selector, text) => {" FIND_ELEMENT
		"if (!element.matches(':read-write, select:enabled')) return 'takes no text';"
		"element.focus();"
		"if (element.options) {"
		"  const option = [...element.options].find(it => [it.label, "
		"it.value].includes(text));"
		"  if (!option) return 'has no such option';"
		"  element.selectedIndex = option.index;"
		"} else if (/^(date|time|month|week)/.test(element.type)) {"
		"  element.value = text;"
		"  if (text && !element.value) return 'takes a value like 2030-12-31 or 23:59';"
		"} else {"
		"  element.select ? element.select() : getSelection().selectAllChildren(element);"
		"  return document.activeElement.contains(element) || 'does not take the focus';"
		"}"
		"for (const name of ['input', 'change'])"
		"  element.dispatchEvent(new Event(name, {bubbles: true}));"
		"}";
	json_auto_t *needs_typing = NULL;

	chromium_send("Page.bringToFront", NULL);
	if (await_element(request, focus, ELEMENT_WAIT_MS, &needs_typing, err) < 0 ||
	    (json_is_true(needs_typing) &&
	     chromium_call(request, "Input.insertText",
			   json_pack("{s:s}", "text", request->words[1]), NULL, err) < 0))
		return -1;
	return page_report(request, err);
}

static int press(const struct gui_request *request, struct error *err)
{
	json_auto_t *event = keys_event(request->words[0], err);

	if (!event)
		return -1;
	chromium_send("Page.bringToFront", NULL);
	return dispatch(request, "Input.dispatchKeyEvent", event, "keyDown keyUp", err);
}

static int evaluate(const struct gui_request *request, struct error *err)
{
	return page_evaluate(request, request->words[0], err);
}

static int screenshot(const struct gui_request *request, struct error *err)
{
	json_auto_t *picture = NULL;

	chromium_send("Page.bringToFront", NULL);
	if (chromium_call(request, "Page.captureScreenshot", NULL, &picture, err) < 0)
		return -1;
	text_from_base64(request->result, span_of(json_text(picture, "data")));
	return 0;
}

static int list_tabs(const struct gui_request *request, struct error *err)
{
	json_auto_t *answer = NULL;
	const json_t *about;
	size_t index;

	if (devtools_call(&chromium.devtools, request, "", "Target.getTargets", NULL, &answer,
			  err) < 0)
		return -1;
	for (const struct tab *tab = chromium.tabs; tab < chromium.tabs + chromium.tab_count; tab++)
		json_array_foreach(json_object_get(answer, "targetInfos"), index, about) {
			if (strcmp(json_text(about, "targetId"), tab->target) != 0)
				continue;
			buffer_printf(request->result, "%c %u %.*s ",
				      tab->number == chromium.current ? '*' : ' ', tab->number,
				      LABEL_MAX, json_text(about, "url"));
			text_escape(request->result,
				    span_first(span_of(json_text(about, "title")), LABEL_MAX));
			buffer_add_byte(request->result, '\n');
		}
	return 0;
}

static int new_tab(const struct gui_request *request, struct error *err)
{
	if (chromium_open_tab(request, err) < 0)
		return -1;
	buffer_printf(request->result, "tab: %u\n", chromium.current);
	return navigate(request, err) < 0 ?
		       fail_within(err, "in the new tab %u", chromium.current) :
		       0;
}

static const struct tab *named_tab(const struct gui_request *request, struct error *err)
{
	uint64_t number = 0;

	span_to_number(span_of(request->words[0]), UINT32_MAX, &number);
	error_set(err, ERR_NOT_FOUND, "there is no tab %s; 'tabs' lists them", request->words[0]);
	return chromium_tab((unsigned)number);
}

static int switch_tab(const struct gui_request *request, struct error *err)
{
	const struct tab *tab = named_tab(request, err);

	if (!tab)
		return -1;
	chromium.current = tab->number;
	chromium_send("Page.bringToFront", NULL);
	return page_report(request, err);
}

static int close_tab(const struct gui_request *request, struct error *err)
{
	const struct tab *tab = named_tab(request, err);

	return !tab || chromium_close_tab(request, tab, err) < 0 ? -1 : list_tabs(request, err);
}

static const struct handler handlers[] = {
	{ "navigate", 1, navigate },
	{ "back", 0, back },
	{ "text",
	  0,
	  print_part,
	  { "document.body?.innerText ?? document.documentElement?.textContent" } },
	{ "html", 0, print_part, { "document.documentElement?.outerHTML" } },
	{ "wait", 1, wait_for },
	{ "click", 1, click },
	{ "type", 2, type },
	{ "key", 1, press },
	{ "eval", 1, evaluate },
	{ "screenshot", 0, screenshot },
	{ "tabs", 0, list_tabs },
	{ "new_tab", 1, new_tab },
	{ "switch_tab", 1, switch_tab },
	{ "close_tab", 1, close_tab },
	{ 0 },
};

const struct device browser_device = { "browser", handlers, chromium_prepare, page_recover,
				       chromium_idle };
