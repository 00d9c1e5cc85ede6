/* The far side's copy of the files that a command names; see parcel.h. It lasts for one command. */
#pragma once

#include "runtime/frontends/remote/line.h"
#include "runtime/frontends/remote/request.h"
#include "runtime/host/store/store.h"

struct mirror {
	struct store store;
	struct scratch scratch;
	char *root;
};

#define MIRROR_CLOSED                        \
	{                                    \
		STORE_CLOSED, SCRATCH_CLOSED \
	}

/*
 * Receives the parcels, and moves to the caller's working directory among them, if there are any.
 */
int mirror_fill(struct mirror *mirror, const struct gateway_request *request, struct line *line,
		struct error *err);

/* Sends those that the command has written. */
int mirror_send_back(const struct mirror *mirror, const struct parcels *parcels, struct line *line,
		     struct error *err);

void mirror_close(struct mirror *mirror);
#define auto_mirror cleanup_with(mirror_close)
