/* Scripts in the current tab, and waiting for it to load. */
#pragma once

#include "runtime/guest/gui/chromium.h"

/*
 * Calls a function of ours with the request's words, in a world apart from the page's own scripts.
 * If the page is replaced meanwhile, the new one is asked.
 */
int page_run(const struct gui_request *request, const char *function, json_t **ret_value,
	     struct error *err);

/* Runs `source` as the console would, and prints its value and then the notices. */
int page_evaluate(const struct gui_request *request, const char *source, struct error *err);

/* Lets a load that the last step began come to its end, and prints the URL, status and title. */
int page_report(const struct gui_request *request, struct error *err);

/* After a request that was cut short, ends the load or the script that the tab is stuck in. */
void page_recover(void);
