#include "runtime/api/internal/running.h"

#include <string.h>

#include "runtime/api/internal/link.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/provider.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/vault.h"

int running_order(struct session *session, const struct message *order, struct error *err)
{
	auto_message struct message reply = { 0 };
	int running = link_ask(session, false, order, &reply, err);

	if (running == 0)
		return fail(err, ERR_UNAVAILABLE, "the sandbox '%s' is not running",
			    session_name(session));
	return running < 0 ? -1 : 0;
}

/* *ret_member is NULL if the sandbox is not running. */
static int read_state(struct session *session, const char *key, json_t **ret_member,
		      struct error *err)
{
	auto_message struct message reply = { 0 };

	if (link_ask(session, false, &(struct message){ .type = MSG_STATUS }, &reply, err) < 0)
		return -1;

	struct span text = message_get_span(&reply);
	json_auto_t *state = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	*ret_member = json_incref(json_object_get(state, key));
	return 0;
}

int running_started_policy(struct session *session, struct policy **ret_policy, struct error *err)
{
	json_auto_t *document = NULL;

	if (read_state(session, "policy", &document, err) < 0)
		return -1;
	return document ? policy_from_stored(document, ret_policy, err) : 0;
}

int running_gather(struct session *session, const char *name, const char *key, json_t *items,
		   struct error *err)
{
	auto_strings struct strings names = { 0 };

	if (name)
		strings_add(&names, name);
	else if (session_list(session, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		json_auto_t *more = NULL;

		if (session_find(session, names.items[i], err) == 0 &&
		    read_state(session, key, &more, err) == 0)
			json_array_extend(items, more);
		else if (name || is_shortage(err->code))
			return -1;
	}
	return 0;
}

int running_held_secrets(struct session *session, struct strings *names, struct error *err)
{
	json_auto_t *held = NULL;

	if (read_state(session, "secrets", &held, err) < 0)
		return -1;
	json_to_strings(held, names);
	return 0;
}

int running_put_secrets(struct session *session, const struct policy *policy, struct message *order,
			struct error *err)
{
	auto_policy struct policy *started = NULL;
	auto_strings struct strings held = { 0 };

	if (running_started_policy(session, &started, err) < 0 ||
	    running_held_secrets(session, &held, err) < 0)
		return -1;
	return secrets_put(session, policy, started, &held, order, err);
}

/* With no `policy`, only the route of inference. */
static int renew(struct session *session, const struct policy *policy, const char *why,
		 struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };

	message_put_text(&order, why);
	message_put_number(&order, 1U << VAULT_INFERENCE | (policy ? 1U << VAULT_SECRETS : 0));
	if ((policy && running_put_secrets(session, policy, &order, err) < 0) ||
	    secrets_put_inference(&session->store, &order, err) < 0)
		return -1;
	return link_ask(session, false, &order, &reply, err);
}

int running_renew_secrets(struct session *session, const struct policy *policy, struct error *err)
{
	return renew(session, policy, "", err);
}

static int refresh_one(struct session *session, const char *name, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_arena struct arena arena = { 0 };
	struct provider provider;

	if (name && (session_read_policy(session, &policy, err) < 0 ||
		     provider_read(&session->store, name, &provider, &arena, err) < 0))
		return -1;
	for (size_t i = 0; name && i < policy->secrets.count; i++)
		if (secret_is_served_by(&policy->secrets.items[i], &provider))
			return renew(session, policy, "a provider was updated", err);
	return renew(session, NULL, "", err);
}

int running_refresh_secrets(struct session *session, const char *provider, struct error *err)
{
	auto_strings struct strings names = { 0 };
	struct error trouble;
	int result = session_list(session, &names, err);

	for (size_t i = 0; i < names.count; i++) {
		int state = session_find(session, names.items[i], &trouble);

		if (state < 0 && trouble.kind == ERR_NOT_FOUND)
			continue;
		if (state == 0 && session_is_made(session))
			state = sandbox_state(&session->sandbox, &trouble);
		if (state < 0 ||
		    (state != SANDBOX_STOPPED && refresh_one(session, provider, &trouble) < 0))
			result = fail(
				err, trouble.kind,
				"the change is stored, but '%s' goes on without it until it is "
				"restarted: %s",
				names.items[i], trouble.text);
	}
	return result;
}
