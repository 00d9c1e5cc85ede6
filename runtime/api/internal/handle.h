/* What a session holds. Only the API sees this; front ends have the opaque type of session.h. */
#pragma once

#include "runtime/api/session.h"
#include "runtime/host/store/sandbox.h"
#include "runtime/lib/wire/message.h"

struct session {
	struct store store;
	struct sandbox sandbox;
	int keeper;           /* the connection, once there is one */
	int spare;            /* to a keeper that is loading, and has no sandbox yet */
	bool only_copies_out; /* so a damaged sandbox may be started, with an empty policy */
	bool is_audited;      /* the sandbox that it has made is */
	struct strings saved; /* the folders in which this session has saved work; see rescue.h */
	struct session_listener listener;
};

/* Tells the user of something that is no failure. */
void session_notify(const struct session *session, const char *format, ...) printf_like(2, 3);

int session_open_store(struct session *session, struct error *err);

/* Makes a sandbox's folder, and picks its owner and, if `spec` has none, its name. */
int session_create(struct session *session, const struct sandbox_spec *spec, struct error *err);
