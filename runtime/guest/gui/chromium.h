/* The one Chromium that the GUI driver owns, and what its events say about its tabs. */
#pragma once

#include "runtime/guest/gui/devtools.h"

enum { TABS_MAX = 100, DEVTOOLS_ID_SIZE = 64 };

struct tab {
	unsigned number; /* never used again by this Chromium */
	char target[DEVTOOLS_ID_SIZE], session[DEVTOOLS_ID_SIZE];
	bool is_loading, has_crashed;
};

extern struct chromium {
	struct devtools devtools;
	struct tab tabs[TABS_MAX]; /* they move when one closes, so hold a number across a wait */
	size_t tab_count;
	unsigned current, last_number;
	struct buffer notices; /* lines on the dialogs and tabs that opened during this request */
} chromium;

/* Starts it if need be, and sees that there is a current tab. */
int chromium_prepare(const struct gui_request *request, struct error *err);

/* Handles events until `listener` is readable. */
void chromium_idle(int listener);

/* NULL if it has closed. */
struct tab *chromium_tab(unsigned number);

/* Opens a blank tab, and makes it the current one. */
int chromium_open_tab(const struct gui_request *request, struct error *err);
int chromium_close_tab(const struct gui_request *request, const struct tab *tab, struct error *err);

/* devtools_call on the current tab. */
int chromium_call(const struct gui_request *request, const char *method, json_t *parameters,
		  json_t **ret_result, struct error *err);

/* devtools_send to it. */
void chromium_send(const char *method, json_t *parameters);
