/* What the screen shows, gathered from the store and the keepers. Looking starts no sandbox. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/store/journal.h"

enum {
	BOARD_RECORDS_KEPT = 200,   /* of each sandbox, and as many denials */
	BOARD_RECORDS_READ = 20000, /* of each at a time, so that a flood holds up no key */
};

struct board {
	json_t *sandboxes; /* descriptions with their usage; the running ones first */
	json_t *waiting;   /* requests for approval, oldest first */
	struct follower *followers;
};

int board_refresh(struct board *board, struct session *session, struct error *err);

/* The last `most` records, each with its "sandbox", oldest first. `name` is NULL for all. */
json_t *board_records(const struct board *board, const char *name, bool denied_only, size_t most)
	never_null;

void board_free(struct board *board);
