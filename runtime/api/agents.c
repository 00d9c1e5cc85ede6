#include "runtime/api/agents.h"

#include "policy/document.h"
#include "policy/edit.h"
#include "runtime/api/describe.h"
#include "runtime/api/internal/home.h"
#include "runtime/api/internal/link.h"
#include "runtime/api/internal/running.h"
#include "runtime/api/internal/secrets.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/path.h"

enum { STEM_MAX = 40 };

void agents_add_labels(const struct agent_place *place, struct strings *labels)
{
	strings_adopt(labels, xformat("preset=%s", place->preset));
	strings_adopt(labels, xformat("%s=%s", place->is_live ? "live" : "folder", place->folder));
}

static bool has_preset(const struct strings *labels)
{
	for (size_t i = 0; i < labels->count; i++)
		if (span_starts(span_of(labels->items[i]), "preset="))
			return true;
	return false;
}

int agents_find(struct session *session, const struct agent_place *place, const char *name,
		struct error *err)
{
	auto_strings struct strings wanted = { 0 };
	auto_arena struct arena arena = { 0 };
	const struct sandbox_summary *newest = NULL;
	struct overview overview = { 0 };

	if (describe_all(session, &arena, &overview, err) < 0)
		return -1;
	agents_add_labels(place, &wanted);
	for (size_t i = 0; i < overview.sandboxes.count; i++) {
		const struct sandbox_summary *one = &overview.sandboxes.items[i];
		bool is_of_place = strings_contain(&one->labels, wanted.items[0]) &&
				   strings_contain(&one->labels, wanted.items[1]);

		if (name ? strcmp(one->name, name) != 0 : !is_of_place)
			continue;
		if (!is_of_place && has_preset(&one->labels))
			return fail(
				err, ERR_EXISTS,
				"'%s' belongs to another preset or folder, or differs in --live; "
				"'cordon get %s' shows its labels. Match those, or pick another "
				"name",
				name, name);
		if (!newest || strcmp(one->created, newest->created) > 0)
			newest = one;
	}
	sandbox_close(&session->sandbox);
	return !newest ? 0 : session_find(session, newest->name, err) < 0 ? -1 : 1;
}

int agents_pick_name(struct session *session, const struct agent_place *place, char **ret_name,
		     struct error *err)
{
	auto_free char *leaf = path_leaf(place->folder),
		       *words = xformat("%s-%s", place->preset, leaf);
	auto_strings struct strings taken = { 0 };
	auto_buffer struct buffer stem = { 0 };

	for (const char *at = words; *at && buffer_length(&stem) < STEM_MAX; at++) {
		char byte = ascii_lower(*at);

		if ((byte >= 'a' && byte <= 'z') ||
		    (buffer_length(&stem) && strchr("0123456789_", byte)))
			buffer_add_byte(&stem, byte);
		else if (buffer_length(&stem) && !span_ends(buffer_span(&stem), "-"))
			buffer_add_byte(&stem, '-');
	}
	buffer_truncate(&stem, buffer_length(&stem) - span_ends(buffer_span(&stem), "-"));
	if (buffer_length(&stem) == 0)
		buffer_add_text(&stem, "agent");
	if (session_list(session, &taken, err) < 0)
		return -1;
	*ret_name = xstrdup(buffer_text(&stem));
	for (unsigned number = 2; strings_contain(&taken, *ret_name); number++) {
		free(*ret_name);
		*ret_name = xformat("%s-%u", buffer_text(&stem), number);
	}
	return 0;
}

/* A file that only holds a placeholder is no login. */
static bool has_logged_in(const struct session *session, const struct policy *policy)
{
	for (size_t i = 0; session_is_made(session) && i < policy->agent.logins.count; i++) {
		auto_buffer struct buffer start = { 0 };
		bool is_login = home_read(session, policy->agent.logins.items[i].value, &start);

		for (size_t j = 0; j < policy->secrets.count; j++)
			is_login &=
				!strstr(buffer_text(&start), policy->secrets.items[j].placeholder);
		if (is_login)
			return true;
	}
	return false;
}

int agents_check_key(struct session *session, const struct policy *policy, struct error *err)
{
	const struct entries *keys = &policy->agent.keys;
	auto_strings struct strings held = { 0 };
	auto_buffer struct buffer names = { 0 };

	if (session_open_store(session, err) < 0 || running_held_secrets(session, &held, err) < 0 ||
	    secrets_list_available(&session->store, policy, &held, err) < 0)
		return -1;
	for (size_t i = 0; i < keys->count; i++) {
		if (strings_contain(&held, keys->items[i].value))
			return 0;
		buffer_printf(&names, "%s%s", i == 0 ? "" : " or ", keys->items[i].value);
	}
	if (keys->count == 0 || has_logged_in(session, policy))
		return 0;
	return fail(err, ERR_NOT_FOUND,
		    "%s has no key; export %s, or store one with 'cordon provider create', and it "
		    "stays outside the sandbox. Or give --login to log in from inside",
		    policy->agent.command.items[0].value, buffer_text(&names));
}

int agents_have_policy(struct session *session, const struct policy *asked,
		       const struct policy *stored, struct error *err)
{
	json_auto_t *wanted = must(json_deep_copy(asked->document)),
		    *had = must(json_deep_copy(stored->document));
	auto_buffer struct buffer wanted_text = { 0 }, had_text = { 0 };
	auto_policy struct policy *started = NULL;

	document_keep_options(wanted, had);
	edit_forget_allowed(had);
	document_render(&wanted_text, wanted);
	document_render(&had_text, had);
	if (!span_same(buffer_span(&wanted_text), buffer_span(&had_text)))
		return 0;
	if (running_started_policy(session, &started, err) < 0)
		return -1;
	if (started && policy_needs_restart(started, stored))
		return fail(err, ERR_EXISTS,
			    "'%s' still runs by an older policy; run 'cordon stop %s' first",
			    session_name(session), session_name(session));
	return 1;
}

/*
 * `err` says which secret this shell lacks. The sandbox goes on with the values that it has, unless
 * the user means it to take another kind of key.
 */
static int keep_old_keys(struct session *session, const struct policy *policy, struct error *err)
{
	auto_strings struct strings held = { 0 }, offered = { 0 };
	bool offers_one = false;

	if (running_held_secrets(session, &held, err) < 0 ||
	    secrets_list_available(&session->store, policy, &offered, err) < 0)
		return -1;
	for (size_t i = 0; i < policy->agent.keys.count; i++) {
		const char *key = policy->agent.keys.items[i].value;

		if (strings_contain(&offered, key) && !strings_contain(&held, key))
			return fail_within(err, "cannot change to %s", key);
		offers_one |= strings_contain(&offered, key);
	}
	if (offers_one)
		session_notify(session, "it keeps the keys that it has: %s", err->text);
	return 0;
}

int agents_renew_key(struct session *session, const struct policy *policy, struct error *err)
{
	int is_running = link_connect(session, err);

	if (is_running < 0 || (!is_running && link_start(session, err) < 0))
		return -1;
	if (is_running && running_renew_secrets(session, policy, err) < 0 &&
	    (err->kind != ERR_NOT_FOUND || keep_old_keys(session, policy, err) < 0))
		return -1;
	return home_catch_up(session, policy, err);
}

struct looking {
	const char *program;
	uint32_t id;
};

static void look_at(const struct job *job, void *context)
{
	struct looking *looking = context;

	if (job->status == JOB_RUNNING && job->has_terminal && job->argv.count > 0 &&
	    strcmp(job->argv.items[0], looking->program) == 0)
		looking->id = job->id;
}

int agents_find_job(const struct session *session, const struct policy *policy, struct job *job,
		    struct error *err)
{
	struct looking looking = { policy->agent.command.items[0].value };

	if (jobs_each(session, look_at, &looking, err) < 0)
		return -1;

	auto_free char *id = xformat("%u", looking.id);
	return looking.id == 0 ? 0 : job_find(session, id, job, err) < 0 ? -1 : 1;
}
