#include "runtime/frontends/mcp/owned.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/sandboxes.h"
#include "runtime/lib/base/fd.h"

int holdings_mark_kept(const struct offer *offer, const struct policy *policy, int folder,
		       struct error *err)
{
	auto_buffer struct buffer terms = { 0 };

	offer_write_terms(offer, policy, &terms);
	if (file_create(folder, "kept", 0600, buffer_span(&terms)) < 0)
		return fail(err, errno, "cannot mark the sandbox as kept");
	return 0;
}

static void let_go(struct holding *holding)
{
	sandbox_close(&holding->sandbox);
	close_fd(&holding->owner);
}

void holdings_add(struct holdings *holdings, struct holding holding, bool is_kept)
{
	if (is_kept)
		sandbox_finish(&holding.sandbox);
	if (is_kept || holdings->count == HOLDINGS_MAX)
		let_go(&holding);
	else
		holdings->items[holdings->count++] = holding;
}

/* Drops those that have been deleted. */
static void prune(struct holdings *holdings, const struct store *store)
{
	for (size_t i = holdings->count; i-- > 0;) {
		if (sandbox_exists(store, &holdings->items[i].sandbox))
			continue;
		let_go(&holdings->items[i]);
		holdings->items[i] = holdings->items[--holdings->count];
	}
}

static bool was_kept_for(const struct offer *offer, const struct sandbox *sandbox)
{
	auto_buffer struct buffer then = { 0 }, now = { 0 };
	json_auto_t *record = NULL;
	struct error ignored;

	if (sandbox_is_unfinished(sandbox) ||
	    file_read(sandbox->folder, "kept", MESSAGE_BODY_MAX, &then) < 0 ||
	    sandbox_read_record(sandbox, &record, &ignored) < 0 ||
	    strcmp(json_text(record, "agent"), offer->agent) != 0)
		return false;

	const struct offered_policy *offered =
		offer_find_policy(offer, json_text(record, "profile"), &ignored);
	if (offered)
		offer_write_terms(offer, offered->policy, &now);
	return offered && span_same(buffer_span(&then), buffer_span(&now));
}

size_t holdings_count(struct holdings *holdings, const struct offer *offer,
		      const struct store *store)
{
	auto_strings struct strings names = { 0 };
	struct error ignored; /* it has just been deleted */
	size_t kept = 0;

	prune(holdings, store);
	sandbox_list(store, &names);
	for (size_t i = 0; i < names.count; i++) {
		cleanup_with(sandbox_close) struct sandbox sandbox = SANDBOX_CLOSED;

		kept += sandbox_open(store, names.items[i], &sandbox, &ignored) == 0 &&
			was_kept_for(offer, &sandbox);
	}
	return holdings->count + kept;
}

int holdings_find(const struct holdings *holdings, const struct offer *offer,
		  struct session *session, const char *name, struct error *err)
{
	sandbox_close(&session->sandbox);
	close_fd(&session->keeper);
	for (size_t i = 0; i < holdings->count; i++) {
		const struct sandbox *held = &holdings->items[i].sandbox;

		if (strcmp(held->name, name) == 0 && sandbox_exists(&session->store, held)) {
			session->sandbox = *held;
			session->sandbox.claim = -1;
			session->sandbox.folder = fcntl(held->folder, F_DUPFD_CLOEXEC, 0);
			return session->sandbox.folder < 0 ?
				       fail(err, errno, "cannot open '%s'", name) :
				       0;
		}
	}
	if (sandbox_check_name(name, err) == 0 &&
	    sandbox_open(&session->store, name, &session->sandbox, err) == 0 &&
	    was_kept_for(offer, &session->sandbox))
		return 0;
	sandbox_close(&session->sandbox);
	return fail(err, 0,
		    "you have no sandbox '%.80s'; sandbox_list shows yours, and sandbox_create "
		    "makes one",
		    name);
}

void holdings_delete_all(struct holdings *holdings, struct session *session)
{
	struct error ignored; /* its keeper deletes it too */

	prune(holdings, &session->store);
	while (holdings->count > 0) {
		struct holding *last = &holdings->items[--holdings->count];

		session->sandbox = last->sandbox;
		session_delete(session, &ignored);
		last->sandbox = session->sandbox;
		session->sandbox = (struct sandbox)SANDBOX_CLOSED;
		close_fd(&session->keeper);
		let_go(last);
	}
}
