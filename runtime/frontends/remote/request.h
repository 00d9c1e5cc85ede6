/* What the far cordon is asked to do. */
#pragma once

#include <sys/ioctl.h>

#include "runtime/frontends/remote/transfer.h"
#include "runtime/lib/wire/message.h"

struct gateway_request {
	struct strings argv;
	struct strings variables; /* NAME=VALUE, or NAME to unset it */
	struct transfers transfers;
	unsigned terminals;   /* a bit for each standard stream that is to be one */
	bool outputs_are_one; /* so their order has to be kept */
	bool outside_state;   /* the command refuses files in Cordon's own state */
	struct winsize window;
};

/* A transfer's near side stays here. */
void gateway_request_put(struct message *message, const struct gateway_request *request);
void gateway_request_get(struct message *message, struct gateway_request *request);

void gateway_request_free(struct gateway_request *request);
#define auto_gateway_request cleanup_with(gateway_request_free)
