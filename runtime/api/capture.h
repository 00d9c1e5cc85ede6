/* Runs a command away from the caller's own streams, and keeps what it writes. */
#pragma once

#include "runtime/api/exec.h"
#include "runtime/lib/files/pump.h"

/* `captures` are two, for the output and the errors. */
int capture_run(struct session *session, const struct exec_request *request, struct span input,
		struct capture *captures, struct exec_result *result, struct error *err);

/* Input that several commands get. It is read only as fast as one takes it, and then kept. */
struct replay {
	int fd; /* borrowed; -1 once it has ended */
	struct buffer bytes;
};

/* As capture_run. It fails if the command takes more than CAPTURE_BYTES_MAX. */
int capture_run_replaying(struct session *session, const struct exec_request *request,
			  struct replay *input, struct capture *captures,
			  struct exec_result *result, struct error *err);

/* Its bytes. A cut through the last character is no reason to call all of them binary. */
struct span capture_whole_characters(const struct capture *capture);

/* What `exec --json` prints. */
json_t *capture_describe(const struct exec_result *result, const struct capture *captures,
			 uint64_t duration) never_null;
