#include "runtime/client/amend.h"

#include <string.h>

#include "policy/document.h"
#include "runtime/base/fd.h"
#include "runtime/base/protocol.h"
#include "runtime/client/link.h"
#include "runtime/store/journal.h"

/* The caller holds LOCK_CHANGE. */
static int put_in_force(struct session *session, const struct policy *policy, const char *change,
			struct error *err)
{
	auto_message struct message order = { .type = MSG_RELOAD }, reply = { 0 };

	if (sandbox_write_policy(&session->sandbox, policy, err) < 0)
		return -1;
	message_put_text(&order, change);

	int running = link_ask(session, false, &order, &reply, err);
	if (running == 0) {
		json_t *record = journal_record("policy", "changed");

		json_put_text(record, "detail", change);
		journal_append_once(session->sandbox.folder, record);
	}
	return running < 0 ? -1 : 0;
}

/* The parts of a policy that are fixed when a sandbox starts, as text to compare. */
static char *fixed_part(const struct policy *policy)
{
	static const char *const fixed[] = { "filesystem", "environment", "process", "limits" };
	json_t *sections = json_object_get(policy->document, "sections");
	json_auto_t *part = document_new();
	struct buffer text = { 0 };

	for (size_t i = 0; i < COUNT(fixed); i++)
		json_object_set(json_object_get(part, "sections"), fixed[i],
				json_object_get(sections, fixed[i]));
	document_render(&text, part);
	buffer_printf(&text, "%u %s/%u", policy->waivers.value,
		      address_text(policy->stand_ins.first).text, policy->stand_ins.prefix);
	return buffer_take_text(&text);
}

int amend_replace(struct session *session, const struct policy *policy, const char *source,
		  bool *ret_needs_restart, struct error *err)
{
	auto_free char *change = xformat("set from %s", source);
	auto_policy struct policy *old = NULL;
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    session_read_policy(session, &old, err) < 0)
		return -1;

	auto_free char *before = fixed_part(old), *after = fixed_part(policy);
	*ret_needs_restart = strcmp(before, after) != 0 && sandbox_is_running(&session->sandbox);
	return put_in_force(session, policy, change, err);
}

/* An IPv6 address or range has colons of its own, and takes a port only behind brackets. */
static void split_target(struct span target, struct span *host, struct span *ports)
{
	struct span rest;

	if (span_starts(target, "[") && span_split(span_after(target, 1), ']', host, &rest)) {
		*ports = span_after(rest, span_starts(rest, ":"));
	} else if (span_split(target, ':', host, ports) && span_has(*ports, ':')) {
		*host = target;
		*ports = span_of("");
	}
}

static int set_key(json_t *section, const char *name, struct span values, struct error *err)
{
	const struct key *key = schema_find_key("egress", name, err);
	struct span value;

	if (!key)
		return -1;
	json_object_del(json_object_get(section, "keys"), name);
	while (span_next(&values, key->shape == SHAPE_WORDS ? ", " : "", &value)) {
		auto_free char *text = span_dup(value);

		if (schema_check(key, text, err) < 0)
			return -1;
		section_add(section, name, value, "cordon policy allow");
	}
	return 0;
}

static int add_section(json_t *document, const char *target, const struct strings *settings,
		       struct error *err)
{
	struct span host, ports, name, value;

	split_target(span_of(target), &host, &ports);
	if (host.length == 0 || strstr(target, "://") ||
	    span_until(span_of(target), " ,#;") < strlen(target))
		return fail(err, 0,
			    "'%s' is not HOST or HOST:PORT; write it like api.example.com:443",
			    target);

	auto_free char *heading = xformat("egress %.*s%s%.*s", SPAN_ARGS(host),
					  ports.length ? ":" : "", SPAN_ARGS(ports));
	json_auto_t *trial = must(json_object());
	if (set_key(trial, "host", host, err) < 0 || set_key(trial, "port", ports, err) < 0)
		return -1;

	json_t *section = document_section(document, heading, "cordon policy allow");
	json_object_update(json_object_get(section, "keys"), json_object_get(trial, "keys"));
	for (size_t i = 0; i < settings->count; i++) {
		span_split(span_of(settings->items[i]), '=', &name, &value);

		auto_free char *key = span_dup(name);
		if (set_key(section, key, value, err) < 0)
			return -1;
	}
	if (section_entries(section, "access") || section_entries(section, "allow"))
		return 0;
	return set_key(section, "access", span_of("read-only"), err);
}

int amend_allow(struct session *session, const char *target, const struct strings *settings,
		struct error *err)
{
	auto_free char *change = xformat("allowed %s", target);
	auto_policy struct policy *old = NULL, *policy = NULL;
	auto_strings struct strings problems = { 0 };
	auto_fd int changing = -1;

	if (sandbox_lock(&session->sandbox, LOCK_CHANGE, &changing, err) < 0 ||
	    session_read_policy(session, &old, err) < 0)
		return -1;

	json_auto_t *document = must(json_deep_copy(old->document));
	if (add_section(document, target, settings, err) < 0)
		return -1;
	policy = policy_compile(document, &problems);
	return policy ? put_in_force(session, policy, change, err) :
			fail(err, 0, "%s", problems.items[0]);
}
