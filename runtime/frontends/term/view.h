/* The screen: sandboxes above, then the request that waits, then the journals, then the keys. */
#pragma once

#include "runtime/frontends/term/model.h"

struct view {
	char *sandbox; /* the one that is picked, or NULL */
	char *request; /* the id of the one that is shown, or NULL */
	bool takes_answer, denied_only;
	struct error notice; /* what the last key did */
};

/* Returns whether the request's sandbox, method, host and port are all on the screen. */
bool view_draw(const struct view *view, const struct model *model);
