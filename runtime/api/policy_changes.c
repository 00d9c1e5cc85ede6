#include "runtime/api/amend.h"

#include <inttypes.h>
#include <string.h>

#include "policy/document.h"
#include "policy/edit.h"
#include "policy/lookup.h"
#include "runtime/api/describe.h"
#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/secret_source.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/internal/trust.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/journal.h"
#include "runtime/host/store/provider.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/vault.h"

/*
 * An empty reload announces a change. If the connection then ends with a policy stored that the
 * keeper has not taken up, it stops the sandbox, which never runs by rules other than those shown.
 */
static int announce(struct session *session, struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };

	if (link_connect_settled(session, err) < 0)
		return -1;
	message_put_text(&order, "");
	message_put_number(&order, 0);
	return link_ask(session, false, &order, &reply, err);
}

/* The caller holds LOCK_CHANGE. */
static int put_in_force(struct session *session, const struct policy *policy, const char *change,
			bool rereads_secrets, struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };
	auto_policy struct policy *started = NULL;

	message_put_text(&order, change);
	message_put_number(&order, rereads_secrets ? 1U << VAULT_SECRETS : 0);
	if (rereads_secrets && (link_connect_settled(session, err) < 0 ||
				describe_started_policy(session, &started, err) < 0 ||
				secrets_put(session, policy, started, &order, err) < 0))
		return -1;
	if (announce(session, err) < 0 ||
	    sandbox_write_policy(&session->sandbox, policy->document, change, err) < 0)
		return -1;

	int running = link_ask(session, false, &order, &reply, err);
	if (running == 0)
		journal_append_once(session->sandbox.folder, journal_policy_change(change));
	if (running >= 0)
		return 0;

	struct error ignored; /* the keeper also stops by itself, when this connection ends */
	link_stop_keeper(session, &ignored);
	return fail_advising(err, "the policy is stored, and the sandbox was stopped so that it "
				  "holds from the next command on");
}

/* The parts of a policy that are fixed when a sandbox starts, as text to compare. */
static char *fixed_part(const struct policy *policy)
{
	static const char *const fixed[] = { "filesystem", "environment", "process" };
	const struct limits *limits = &policy->limits;
	json_t *sections = json_object_get(policy->document, "sections");
	json_auto_t *part = document_new();
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT(fixed); i++)
		json_object_set(json_object_get(part, "sections"), fixed[i],
				json_object_get(sections, fixed[i]));
	document_render(&text, part);
	buffer_printf(&text, "%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " ",
		      limits->memory, limits->disk, limits->processes, limits->cpu,
		      policy->exec_timeout_ms);
	buffer_printf(&text, "%u %s/%u", policy->waivers.value,
		      address_text(policy->stand_ins.first).text, policy->stand_ins.prefix);
	return buffer_take_text(&text);
}

bool amend_needs_restart(const struct policy *running, const struct policy *stored)
{
	auto_free char *before = fixed_part(running), *after = fixed_part(stored);

	return strcmp(before, after) != 0;
}

/* --provider is an option like the others, so the [secret] that it made stays while it exists. */
static void keep_providers(const struct store *store, json_t *document, const struct policy *older)
{
	json_t *sections = json_object_get(document, "sections");

	for (size_t i = 0; i < older->secrets.count; i++) {
		const struct secret_section *secret = &older->secrets.items[i];
		auto_free char *heading = xformat("secret %s", secret->name);
		json_auto_t *provider = NULL;
		struct error trouble = { 0 };

		if (span_starts(span_of(secret->origin), "provider:") &&
		    !json_object_get(sections, heading) &&
		    provider_read(store, secret->origin + strlen("provider:"), &provider,
				  &trouble) == 0)
			json_object_set(
				sections, heading,
				json_object_get(json_object_get(older->document, "sections"),
						heading));
		end_if_starved(trouble.code);
	}
}

static void mention_dropped_secrets(const struct session *session, const struct policy *older,
				    const struct policy *newer)
{
	for (size_t i = 0; i < older->secrets.count; i++) {
		const struct secret_section *secret = &older->secrets.items[i];
		auto_free char *heading = xformat("secret %s", secret->name);

		if (!json_object_get(json_object_get(newer->document, "sections"), heading))
			session_notify(session,
				       "'%s' no longer has the secret %s, which came from %s",
				       session->sandbox.name, secret->name, secret->origin);
	}
}

int amend_replace(struct session *session, const struct policy *given, const char *label,
		  bool forgets_options, struct error *err)
{
	auto_free char *change = xformat("set from %s", label);
	json_auto_t *document = must(json_deep_copy(given->document));
	auto_policy struct policy *older = NULL, *policy = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    (sandbox_read_policy(&session->sandbox, &older, err) < 0 &&
	     err->code != SANDBOX_DAMAGED))
		return -1;
	if (older && !forgets_options) {
		document_keep_options(document, older->document);
		keep_providers(&session->store, document, older);
	}
	if (policy_from_stored(document, &policy, err) < 0 ||
	    put_in_force(session, policy, change, true, err) < 0)
		return -1;
	if (older)
		mention_dropped_secrets(session, older, policy);
	else
		session_notify(session, "the damaged policy is replaced; give any mounts, limits "
					"and providers again");
	if (sandbox_set_profile(&session->sandbox, label, err) < 0 ||
	    trust_prepare(&session->sandbox, policy, true, err) < 0)
		return fail_advising(err, "the rules are in force; run it again to finish");
	return 0;
}

int amend_add(struct session *session, const struct policy *more, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	json_auto_t *document = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    sandbox_read_revision(&session->sandbox, 0, &document, err) < 0)
		return -1;
	document_merge(document, more->document);
	if (policy_from_stored(document, &policy, err) < 0 ||
	    secret_sources_check(session, policy, NULL, NULL, err) < 0)
		return -1;
	return put_in_force(session, policy, "set by options", false, err);
}

static int compile_edited(json_t *document, struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	lookup_resolve_programs(document);
	*ret_policy = policy_compile(document, &problems);
	return *ret_policy ? 0 : fail(err, 0, "%s", problems.items[0]);
}

/* With no `settings`, revokes. */
static int edit(struct session *session, const char *target, const struct strings *settings,
		struct error *err)
{
	auto_free char *change = xformat("%s %s", settings ? "allowed" : "revoked", target);
	auto_policy struct policy *policy = NULL;
	json_auto_t *document = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    sandbox_read_revision(&session->sandbox, 0, &document, err) < 0 ||
	    (settings ? edit_allow(document, target, settings, err) :
			edit_revoke(document, target, err)) < 0)
		return -1;
	return compile_edited(document, &policy, err) < 0 ?
		       -1 :
		       put_in_force(session, policy, change, false, err);
}

int amend_allow(struct session *session, const char *target, const struct strings *settings,
		struct error *err)
{
	return edit(session, target, settings, err);
}

int amend_revoke(struct session *session, const char *target, struct error *err)
{
	return edit(session, target, NULL, err);
}

int amend_update(struct session *session, const struct update *update, struct policy **ret_preview,
		 struct error *err)
{
	auto_policy struct policy *before = NULL, *after = NULL;
	auto_fd int changing = -1;

	if ((!ret_preview && sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0) ||
	    session_read_policy(session, &before, err) < 0)
		return -1;

	json_auto_t *document = must(json_deep_copy(before->document));
	if (update_apply(document, update, err) < 0 ||
	    compile_edited(document, ret_preview ? ret_preview : &after, err) < 0)
		return -1;
	return ret_preview ? 0 : put_in_force(session, after, "updated by options", false, err);
}
