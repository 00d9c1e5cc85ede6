#include "runtime/api/live.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "runtime/api/amend.h"
#include "runtime/api/describe.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/vault.h"

int live_gather(struct session *session, const char *name, const char *what, json_t **ret_items,
		struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (name)
		strings_add(&names, name);
	else if (session_list(session, &names, err) < 0)
		return -1;
	*ret_items = must(json_array());
	for (size_t i = 0; i < names.count; i++) {
		json_auto_t *state = NULL;

		if (session_find(session, names.items[i], err) == 0 &&
		    describe_state(session, &state, NULL, err) == 0)
			json_array_extend(*ret_items, json_object_get(state, what));
		else if (name || err->code == EMFILE)
			return -1;
	}
	return 0;
}

static int ask_running(struct session *session, const struct message *request, struct error *err)
{
	auto_message struct message reply = { 0 };
	int running = link_ask(session, false, request, &reply, err);

	if (running == 0)
		return fail(err, 0, "the sandbox '%s' is not running", session->sandbox.name);
	return running < 0 ? -1 : 0;
}

static int allow_always(struct session *session, const json_t *request, struct error *err)
{
	const char *host = json_text(request, "host"), *protocol = json_text(request, "protocol");
	auto_free char *target = xformat(strchr(host, ':') ? "[%s]:%u" : "%s:%u", host,
					 (unsigned)json_number(request, "port"));
	auto_strings struct strings settings = { 0 };

	if (strcmp(protocol, "tcp") == 0)
		strings_add(&settings, "protocol=tcp");
	else
		strings_adopt(&settings,
			      xformat("access=%s",
				      access_name(access_needed(json_text(request, "method")))));
	if (strcmp(protocol, "websocket") == 0)
		strings_add(&settings, "websocket=yes");
	if (strstr(json_text(request, "fix"),
		   " --binary ")) /* the section that it missed is for some programs */
		strings_adopt(&settings, xformat("binary=%s", json_text(request, "binary")));
	if (!span_starts(span_of(json_text(request, "fix")), "cordon policy allow ") ||
	    strchr(json_text(request, "binary"), '*'))
		return fail(err, 0,
			    "it was approved this once, since no simple rule covers it; use "
			    "'cordon policy set'");
	return amend_allow(session, target, &settings, err);
}

int live_decide(struct session *session, const char *id, bool approved, bool always,
		struct error *err)
{
	auto_free char *name = span_dup(span_first(span_of(id), strcspn(id, ".")));
	auto_message struct message order = { .type = MSG_DECIDE };
	json_auto_t *waiting = NULL;
	const json_t *request;
	size_t index;

	if (!strchr(id, '.'))
		return fail(err, 0, "'%s' is not a request's id; 'cordon approvals' lists them",
			    id);
	if (live_gather(session, name, "approvals", &waiting, err) < 0)
		return -1;
	message_put_text(&order, id);
	message_put_number(&order, approved);
	if (ask_running(session, &order, err) < 0)
		return -1;
	json_array_foreach(waiting, index, request)
		if (always && strcmp(json_text(request, "id"), id) == 0)
			return allow_always(session, request, err);
	return 0;
}

static int listen_on(const char *where, struct error *err)
{
	auto_free char *whole = xformat(strchr(where, ':') ? "%s" : "127.0.0.1:%s", where);
	union socket_address local;
	struct host host;
	uint16_t port = 0;

	if (authority_parse(span_of(whole), &host, &port) && strcmp(host.text, "localhost") == 0)
		host = host_from_address(address_from_v4(INADDR_LOOPBACK));
	if (port == 0 || !host.literal)
		return fail(err, 0,
			    "'%s' is not [ADDRESS:]PORT; write it like 8080 or 127.0.0.2:8080",
			    where);

	int family = address_is_v4(host.address) ? AF_INET : AF_INET6;
	socklen_t length = address_to_socket(host.address, port, family, &local);
	auto_fd int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, &local.any, length) < 0 || listen(fd, SOMAXCONN) < 0) {
		error_set(err, errno, "cannot listen on %s", whole);
		return fail_advising(
			err, "use another port, or another loopback address such as 127.0.0.2:%u",
			port);
	}
	return take_fd(&fd);
}

int live_forward(struct session *session, const char *where, bool detached, struct error *err)
{
	auto_message struct message order = { .type = MSG_FORWARD }, reply = { 0 };
	int listener = listen_on(where, err);

	if (listener < 0)
		return -1;
	message_put_number(&order, detached);
	message_put_fd(&order, FD_LISTENER, listener);
	return link_ask(session, true, &order, &reply, err) < 0 ? -1 : 0;
}

int live_await_forward(struct session *session, struct error *err)
{
	auto_message struct message reply = { 0 };

	return link_receive(session, &reply, err);
}

int live_stop_forward(struct session *session, uint16_t port, struct error *err)
{
	auto_message struct message order = { .type = MSG_UNFORWARD };

	message_put_number(&order, port);
	return ask_running(session, &order, err);
}

static bool uses_provider(const struct policy *policy, const char *provider)
{
	auto_free char *source = xformat("provider:%s", provider);

	for (size_t i = 0; i < policy->secrets.count; i++)
		if (strcmp(policy->secrets.items[i].source.items[0].value, source) == 0)
			return true;
	return false;
}

static int refresh_one(struct session *session, const char *provider, struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };
	auto_policy struct policy *policy = NULL, *started = NULL;

	if (provider && (session_read_policy(session, &policy, err) < 0 ||
			 describe_started_policy(session, &started, err) < 0))
		return -1;

	bool rereads = provider && uses_provider(policy, provider);
	message_put_text(&order, rereads ? "a provider was updated" : "");
	message_put_number(&order, 1U << VAULT_INFERENCE | (rereads ? 1U << VAULT_SECRETS : 0));
	if ((rereads && secrets_put(session, policy, started, &order, err) < 0) ||
	    secrets_put_inference(&session->store, &order, err) < 0)
		return -1;
	return link_ask(session, false, &order, &reply, err);
}

int live_refresh(struct session *session, const char *provider, struct error *err)
{
	auto_strings struct strings names = { 0 };
	struct error trouble;
	int result = session_list(session, &names, err);

	for (size_t i = 0; i < names.count; i++) {
		bool is_found = session_find(session, names.items[i], &trouble) == 0;

		if (!is_found && trouble.code == ENOENT)
			continue;
		if (is_found &&
		    (!session_is_made(session) || !sandbox_is_running(&session->sandbox) ||
		     refresh_one(session, provider, &trouble) >= 0))
			continue;
		result = fail(err, 0,
			      "the change is stored, but '%s' goes on without it until it is "
			      "restarted: %s",
			      names.items[i], trouble.text);
	}
	return result;
}
