/* One request and its reply. It outlasts its connection for as long as anything holds it. */
#pragma once

#include "runtime/frontends/serve/server.h"
#include "runtime/lib/http/flow.h"
#include "runtime/lib/wire/envd.h"
#include "runtime/lib/wire/sandbox_name.h"

struct request;

typedef void request_handler(struct request *request);

/* What carries a request on, and its reply back. */
struct relay {
	bool (*advance)(struct relay *relay, struct request *request); /* whether anything moved */
	void (*close)(struct relay *relay);
};

struct request {
	struct server *server;
	struct flow in, out;
	const char *path;
	json_t *query, *body;
	enum call_form form;
	bool is_from_peer;
	bool is_visitor; /* to a public port, without a token */

	char key[KEY_NAME_MAX + 1], key_hash[65]; /* "" until it has been let in */
	char sandbox[SANDBOX_NAME_MAX + 1];       /* that it is about, or "" */
	uint16_t port;

	bool wants_body;
	request_handler *with_body; /* to be called once that is whole */
	size_t charged;             /* of its body, to its key */
	struct relay *relay;
	struct event *wake; /* its connection's; NULL once that has gone */
	unsigned holds;
};

struct request *request_new(struct server *server, struct event *wake) never_null;
struct request *request_hold(struct request *request) never_null;
void request_release(struct request **variable);
#define auto_request cleanup_with(request_release)

/* For its connection: nobody waits for the reply any more. */
void request_abandon(struct request **variable);

/* Has its connection look at it again. It takes a `void *` so that it can be a stream's callback.
 */
void request_wake(void *argument);

/* Fills in `path`, `query` and `form`. */
void request_read_target(struct request *request);

/* "a=1&b=2" as an object. */
json_t *query_parse(struct span text) never_null;

/* Empty unless it is there exactly once. */
struct span request_header(const struct request *request, const char *name);

/* Puts it under that key. False, with the reply made, if the key has too many open. */
bool request_admit(struct request *request, const struct key_row *key);

/* Reads the body whole, as JSON, and then calls the handler. */
void request_collect(struct request *request, request_handler *handler);

/* For its connection, whenever more of that body has come. */
void request_check_body(struct request *request);

/* These make the reply, or cut it short if it has begun. The first takes `body`, which may be NULL.
 */
void request_reply(struct request *request, unsigned status, json_t *body);
void request_reply_with(struct request *request, unsigned status, const char *type,
			struct span body);
void request_refuse(struct request *request, unsigned status, const char *format, ...)
	printf_like(3, 4);
void request_fail(struct request *request, const struct error *err);

/* Has a worker carry out the order, which it takes. `done` gets the request, and releases it. */
void request_order(struct request *request, json_t *order, order_done *done);
