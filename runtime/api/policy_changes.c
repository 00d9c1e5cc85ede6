#include "runtime/api/policy_changes.h"

#include <string.h>

#include "policy/decide.h"
#include "policy/edit.h"
#include "policy/lookup.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/running.h"
#include "runtime/api/internal/secret_source.h"
#include "runtime/api/sandboxes.h"
#include "runtime/host/store/journal.h"
#include "runtime/host/store/provider.h"
#include "runtime/host/store/trust.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/program.h"
#include "runtime/lib/wire/vault.h"

/*
 * An empty reload announces a change. If the connection then ends with a policy stored that the
 * keeper has not taken up, it stops the sandbox, which never runs by rules other than those shown.
 */
static int announce(struct session *session, struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };

	message_put_text(&order, "");
	message_put_number(&order, 0);
	return link_ask(session, false, &order, &reply, err);
}

/* The caller holds LOCK_CHANGE. `what` describes the change, for the journal and the revision. */
static int put_in_force(struct session *session, const struct policy *policy, const char *what,
			bool rereads_secrets, struct policy_change *change, struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };
	auto_policy struct policy *started = NULL;

	if (policy->user.value == USER_ROOT && !session_has_image(session))
		return policy_refuse_root(policy, err);
	message_put_text(&order, what);
	message_put_number(&order, rereads_secrets ? 1U << VAULT_SECRETS : 0);
	if (link_connect_settled(session, err) < 0 ||
	    running_started_policy(session, &started, err) < 0 ||
	    (rereads_secrets && running_put_secrets(session, policy, &order, err) < 0) ||
	    announce(session, err) < 0 ||
	    sandbox_write_policy(&session->sandbox, policy->document, what, err) < 0)
		return -1;

	int running = link_ask(session, false, &order, &reply, err);
	change->revision = json_number(policy->document, "revision");
	change->needs_restart = running > 0 && started && policy_needs_restart(started, policy);
	if (running == 0)
		sandbox_log(&session->sandbox, journal_policy_change(what));
	if (running >= 0)
		return 0;

	struct error ignored; /* the keeper also stops by itself, when this connection ends */
	link_stop_keeper(session, &ignored);
	return fail_advising(err, "the policy is stored, and the sandbox was stopped so that it "
				  "holds from the next command on");
}

/* --provider is an option like the others, so the [secret] that it made stays while it exists. */
static int keep_providers(const struct store *store, json_t *document, const struct policy *older,
			  struct error *err)
{
	auto_arena struct arena arena = { 0 };
	struct provider provider;

	for (size_t i = 0; i < older->secrets.count; i++) {
		const struct secret_section *secret = &older->secrets.items[i];
		auto_free char *heading = xformat("secret %s", secret->name);

		if (!span_starts(span_of(secret->origin), "provider:") ||
		    document_find(document, heading))
			continue;
		if (provider_read(store, secret->origin + strlen("provider:"), &provider, &arena,
				  err) == 0)
			json_object_set(document_sections(document), heading,
					document_find(older->document, heading));
		else if (is_shortage(err->code))
			return -1;
	}
	return 0;
}

static void mention_dropped_secrets(const struct session *session, const struct policy *older,
				    const struct policy *newer)
{
	for (size_t i = 0; i < older->secrets.count; i++) {
		const struct secret_section *secret = &older->secrets.items[i];
		auto_free char *heading = xformat("secret %s", secret->name);

		if (!document_find(newer->document, heading))
			session_notify(session,
				       "'%s' no longer has the secret %s, which came from %s",
				       session->sandbox.name, secret->name, secret->origin);
	}
}

int policy_changes_replace(struct session *session, const struct policy *given, const char *label,
			   bool forgets_options, struct policy_change *change, struct error *err)
{
	auto_free char *what = xformat("set from %s", label);
	json_auto_t *document = must(json_deep_copy(given->document));
	auto_policy struct policy *older = NULL, *policy = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    (sandbox_read_policy(&session->sandbox, &older, err) < 0 &&
	     err->code != SANDBOX_DAMAGED))
		return -1;
	if (older && !forgets_options) {
		document_keep_options(document, older->document);
		if (keep_providers(&session->store, document, older, err) < 0)
			return -1;
	}
	if (policy_from_stored(document, &policy, err) < 0 ||
	    put_in_force(session, policy, what, true, change, err) < 0)
		return -1;
	if (older)
		mention_dropped_secrets(session, older, policy);
	else
		session_notify(session, "the damaged policy is replaced; give any mounts, limits "
					"and providers again");
	if (sandbox_set_profile(&session->sandbox, label, err) < 0 ||
	    trust_follow_policy(&session->sandbox, policy, err) < 0)
		return fail_advising(err, "the rules are in force; run it again to finish");
	return 0;
}

int policy_changes_add(struct session *session, const struct policy *more,
		       struct policy_change *change, struct error *err)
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
	return put_in_force(session, policy, "set by options", false, change, err);
}

static int compile_edited(json_t *document, struct policy **ret_policy, struct error *err)
{
	auto_strings struct strings problems = { 0 };

	lookup_resolve_programs(document);
	*ret_policy = policy_compile(document, &problems);
	return *ret_policy ? 0 : fail(err, ERR_INVALID, "%s", problems.items[0]);
}

/* With no `settings`, it revokes. */
int policy_changes_allow(struct session *session, const char *target,
			 const struct strings *settings, struct policy_change *change,
			 struct error *err)
{
	auto_free char *what = xformat("%s %s", settings ? "allowed" : "revoked", target);
	auto_policy struct policy *policy = NULL;
	json_auto_t *document = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    sandbox_read_revision(&session->sandbox, 0, &document, err) < 0 ||
	    (settings ? edit_allow(document, target, NULL, settings, err) :
			edit_revoke(document, target, err)) < 0 ||
	    compile_edited(document, &policy, err) < 0)
		return -1;
	return put_in_force(session, policy, what, false, change, err);
}

static int keep_output(void *output, struct span piece)
{
	buffer_add_span(output, piece);
	return 0;
}

/* getaddrinfo takes no timeout, and without a network this would hold up every 'policy allow'. */
static void look_up(const char *name, struct buffer *lines)
{
	const char *argv[] = { "timeout", "1", "getent", "ahosts", name, NULL };
	char *environment[] = { "PATH=/usr/bin:/bin", NULL };
	struct program getent = { "getent" };
	struct error ignored;

	if (program_start(&getent, (char **)argv, environment, (struct program_streams){ -1, -1 },
			  &ignored) == 0)
		program_finish(&getent, keep_output, lines, &ignored);
}

void policy_changes_warn_if_private(struct session *session, const char *target)
{
	auto_policy struct policy *policy = NULL;
	auto_buffer struct buffer lines = { 0 };
	struct address address, refused;
	bool has_refused = false;
	struct error ignored;
	struct host host;

	if (!host_parse(span_first(span_of(target), strcspn(target, ":")), &host) || host.literal ||
	    strchr("[-", *target) || policy_means_the_host(host.text) ||
	    session_read_policy(session, &policy, &ignored) < 0)
		return;

	auto_free char *heading = xformat("egress %s", target);
	const struct egress_section *section = NULL;
	for (size_t i = 0; i < policy->egress.count; i++)
		if (span_starts(span_of(policy->egress.items[i].heading), heading))
			section = &policy->egress.items[i];
	if (!section || section->addresses.count > 0 || policy->proxy.origin)
		return;
	look_up(host.text, &lines);
	for (struct span rest = buffer_span(&lines), word; span_next(&rest, " \n", &word);) {
		if (address_parse(word, &address) &&
		    !policy_admits_address(section, &host, address, false)) {
			refused = address;
			has_refused = true;
		}
	}
	if (has_refused)
		session_notify(session,
			       "%s leads to %s, which is not public and so stays denied; to reach "
			       "it, run this again with --private %s",
			       host.text, address_text(refused).text, address_text(refused).text);
}

int policy_changes_revoke(struct session *session, const char *target, struct policy_change *change,
			  struct error *err)
{
	return policy_changes_allow(session, target, NULL, change, err);
}

int policy_changes_preview(struct session *session, const struct update *update,
			   struct policy **ret_policy, struct error *err)
{
	auto_policy struct policy *before = NULL;

	if (session_read_policy(session, &before, err) < 0)
		return -1;

	json_auto_t *document = must(json_deep_copy(before->document));
	return update_apply(document, update, err) < 0 ? -1 :
							 compile_edited(document, ret_policy, err);
}

int policy_changes_update(struct session *session, const struct update *update,
			  struct policy_change *change, struct error *err)
{
	auto_policy struct policy *policy = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    policy_changes_preview(session, update, &policy, err) < 0)
		return -1;
	return put_in_force(session, policy, "updated by options", false, change, err);
}

int policy_changes_list(struct session *session, struct policy_revisions *revisions,
			struct arena *arena, struct error *err)
{
	auto_sandbox_record struct sandbox_record record = { 0 };

	if (sandbox_record_read(&session->sandbox, &record, err) < 0)
		return -1;
	for (uint64_t wanted = 0, number = 0; session_is_made(session) && number != 1;
	     wanted = number - 1) {
		json_auto_t *document = NULL;

		if (sandbox_read_revision(&session->sandbox, wanted, &document, err) < 0)
			return is_shortage(err->code) ? -1 : 0; /* older ones are not kept */
		number = json_number(document, "revision");
		*list_append(arena, revisions) = (struct policy_revision){
			number,
			arena_copy_text(arena,
					number == 1 ? record.created : json_text(document, "time")),
			number == 1 ? "created" :
				      arena_copy_text(arena, json_text(document, "change"))
		};
	}
	return 0;
}

int policy_changes_read(struct session *session, uint64_t revision, struct policy **ret_policy,
			struct error *err)
{
	json_auto_t *document = NULL;

	if (!session_is_made(session))
		return fail(err, ERR_NOT_FOUND,
			    "'%s' has no revisions before its first use; leave out --rev",
			    session_name(session));
	if (sandbox_read_revision(&session->sandbox, revision, &document, err) < 0)
		return -1;
	return policy_from_stored(document, ret_policy, err);
}
