#include "runtime/guest/gui/chromium.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "runtime/guest/gui/subprocess.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/gui_programs.h"
#include "runtime/lib/wire/layout.h"

#define PROFILE SANDBOX_HOME "/.config/cordon-browser"

enum { NOTICES_MAX = 4096, DIALOG_SHOWN_MAX = 500 };

static void on_event(const char *session, const char *event, const json_t *parameters);

struct chromium chromium = { .devtools = { -1, -1, on_event } };
static struct subprocess process = { .pidfd = -1 };

struct tab *chromium_tab(unsigned number)
{
	for (size_t i = 0; i < chromium.tab_count; i++)
		if (chromium.tabs[i].number == number)
			return &chromium.tabs[i];
	return NULL;
}

/* By the id of its session or of its target. */
static struct tab *tab_known_as(const char *id)
{
	for (struct tab *tab = chromium.tabs; tab < chromium.tabs + chromium.tab_count; tab++)
		if (strcmp(tab->session, id) == 0 || strcmp(tab->target, id) == 0)
			return tab;
	return NULL;
}

/* A new tab is held until it is told to run, so that none of its dialogs is missed. */
static void add_tab(const json_t *parameters)
{
	const json_t *about = json_object_get(parameters, "targetInfo");
	struct tab tab = { ++chromium.last_number };

	if (!span_to_text(span_of(json_text(about, "targetId")), tab.target, sizeof(tab.target)) ||
	    !span_to_text(span_of(json_text(parameters, "sessionId")), tab.session,
			  sizeof(tab.session)))
		return;
	devtools_send(&chromium.devtools, tab.session, "Page.enable", NULL);
	devtools_send(&chromium.devtools, tab.session, "Emulation.setDeviceMetricsOverride",
		      json_pack("{s:i, s:i, s:i, s:b}", "width", SCREEN_WIDTH, "height",
				SCREEN_HEIGHT, "deviceScaleFactor", 1, "mobile", false));
	devtools_send(&chromium.devtools, tab.session, "Runtime.runIfWaitingForDebugger", NULL);
	if (chromium.tab_count == TABS_MAX) {
		devtools_send(&chromium.devtools, "", "Target.closeTarget",
			      json_pack("{s:s}", "targetId", tab.target));
		return;
	}
	chromium.tabs[chromium.tab_count++] = tab;
	if (*json_text(about, "openerId") && buffer_length(&chromium.notices) < NOTICES_MAX)
		buffer_printf(&chromium.notices, "opened: tab %u\n", tab.number);
}

static void remove_tab(struct tab *tab)
{
	if (tab)
		memmove(tab, tab + 1,
			(size_t)(chromium.tabs + --chromium.tab_count - tab) * sizeof(*tab));
}

/* An open dialog would stop its page for good. */
static void accept_dialog(const char *session, const json_t *dialog)
{
	devtools_send(&chromium.devtools, session, "Page.handleJavaScriptDialog",
		      json_pack("{s:b, s:s}", "accept", true, "promptText",
				json_text(dialog, "defaultPrompt")));
	if (buffer_length(&chromium.notices) >= NOTICES_MAX)
		return;
	buffer_printf(&chromium.notices, "accepted %s: ", json_text(dialog, "type"));
	text_escape(&chromium.notices,
		    span_first(span_of(json_text(dialog, "message")), DIALOG_SHOWN_MAX));
	buffer_add_byte(&chromium.notices, '\n');
}

static void on_event(const char *session, const char *event, const json_t *parameters)
{
	struct tab *tab = tab_known_as(session);
	struct span name = span_of(event);

	if (span_is(name, "Target.attachedToTarget"))
		add_tab(parameters);
	else if (span_is(name, "Target.detachedFromTarget"))
		remove_tab(tab_known_as(json_text(parameters, "sessionId")));
	else if (span_is(name, "Page.javascriptDialogOpening"))
		accept_dialog(session, parameters);
	else if (tab && span_is(name, "Inspector.targetCrashed"))
		tab->has_crashed = true;
	if (!tab || strcmp(json_text(parameters, "frameId"), tab->target) != 0)
		return;
	if (span_is(name, "Page.frameStartedLoading"))
		tab->is_loading = true;
	else if (span_is(name, "Page.frameStoppedLoading"))
		tab->is_loading = false;
}

static int start(struct error *err)
{
	/* Its other settings are in confined/ca/chromium_policy.c and lib/isolate/etc.h. */
	static const char *const argv[] = { "chromium",
					    "--headless",
					    "--remote-debugging-pipe",
					    ("--user-data-dir=" PROFILE),
					    "--hide-scrollbars",
					    "--mute-audio",
					    "--disable-extensions",
					    "--disable-backgrounding-occluded-windows",
					    "--disable-renderer-backgrounding",
					    "--disable-hang-monitor",
					    "--disable-back-forward-cache",
					    "about:blank",
					    NULL };
	int to[2] = { -1, -1 }, from[2] = { -1, -1 };

	subprocess_finish(&process);
	chromium.tab_count = chromium.current = chromium.last_number = 0;
	unsetenv("DISPLAY");              /* even headless, it would look there for graphics */
	unlink(PROFILE "/SingletonLock"); /* it names a process of before a stop or a fork */

	int result = pipe2(to, O_CLOEXEC) < 0 || pipe2(from, O_CLOEXEC) < 0 ?
			     fail(err, errno, "cannot make Chromium's pipes") :
			     subprocess_start(&process, argv,
					      (int[SUBPROCESS_FDS]){ [3] = to[0], [4] = from[1] },
					      true, err);
	close_fd(&to[0]);
	close_fd(&from[1]);
	chromium.devtools.to = to[1];
	chromium.devtools.from = from[0];
	if (result < 0) {
		devtools_close(&chromium.devtools);
		return err->code == ENOENT ? gui_program_missing(argv[0], err) : -1;
	}
	fd_set_nonblocking(chromium.devtools.to);
	devtools_send(&chromium.devtools, "", "Target.setAutoAttach",
		      json_pack("{s:b, s:b, s:b, s:[{s:s}]}", "autoAttach", true, "flatten", true,
				"waitForDebuggerOnStart", true, "filter", "type", "page"));
	return 0;
}

int chromium_prepare(const struct gui_request *request, struct error *err)
{
	buffer_truncate(&chromium.notices, 0);
	if (subprocess_ends_within(&process, 0))
		devtools_close(&chromium.devtools);
	if (chromium.devtools.from < 0 && start(err) < 0)
		return -1;
	while (chromium.last_number == 0)
		if (devtools_wait(&chromium.devtools, request, "Chromium to start", err) < 0)
			return -1;
	if (chromium.tab_count == 0)
		return chromium_open_tab(request, err);
	if (!chromium_tab(chromium.current))
		chromium.current = chromium.tabs[chromium.tab_count - 1].number;
	return 0;
}

void chromium_idle(int listener)
{
	while (!devtools_pump(&chromium.devtools, listener, -1))
		continue;
}

int chromium_open_tab(const struct gui_request *request, struct error *err)
{
	json_auto_t *made = NULL;
	const struct tab *tab;

	if (chromium.tab_count == TABS_MAX)
		return fail(err, ERR_LIMIT, "%d tabs are open, which is the most; close one",
			    TABS_MAX);
	if (devtools_call(&chromium.devtools, request, "", "Target.createTarget",
			  json_pack("{s:s}", "url", "about:blank"), &made, err) < 0)
		return -1;
	while (!(tab = tab_known_as(json_text(made, "targetId"))))
		if (devtools_wait(&chromium.devtools, request, "the new tab", err) < 0)
			return -1;
	chromium.current = tab->number;
	return 0;
}

int chromium_close_tab(const struct gui_request *request, const struct tab *tab, struct error *err)
{
	struct tab closing = *tab;

	/* Chromium ends with its last tab, and forgets its session's cookies. */
	if (chromium.tab_count == 1 && chromium_open_tab(request, err) < 0)
		return -1;
	devtools_send(&chromium.devtools, "", "Target.closeTarget",
		      json_pack("{s:s}", "targetId", closing.target));
	while (chromium_tab(closing.number))
		if (devtools_wait(&chromium.devtools, request, "the tab to close", err) < 0)
			return -1;
	return chromium_prepare(request, err);
}

int chromium_call(const struct gui_request *request, const char *method, json_t *parameters,
		  json_t **ret_result, struct error *err)
{
	const struct tab *tab = chromium_tab(chromium.current);

	if (!tab || tab->has_crashed) {
		json_decref(parameters);
		return fail(err, ERR_UNAVAILABLE, "tab %u has %s; navigate to load a page again",
			    chromium.current, tab ? "crashed" : "closed");
	}

	struct tab held = *tab;
	return devtools_call(&chromium.devtools, request, held.session, method, parameters,
			     ret_result, err);
}

void chromium_send(const char *method, json_t *parameters)
{
	const struct tab *tab = chromium_tab(chromium.current);

	if (tab)
		devtools_send(&chromium.devtools, tab->session, method, parameters);
	else
		json_decref(parameters);
}
