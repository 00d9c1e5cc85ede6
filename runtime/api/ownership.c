#include "runtime/api/ownership.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "runtime/api/internal/handle.h"
#include "runtime/api/internal/link.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

void ownership_keep(struct session *session)
{
	sandbox_finish(&session->sandbox);
}

void ownership_put(struct session *session, struct message *message)
{
	message_put_text(message, session->sandbox.name);
	message_put_fd(message, FD_SANDBOX, take_fd(&session->sandbox.folder));
	message_put_fd(message, FD_CLAIM, take_fd(&session->sandbox.claim));
	message_put_fd(message, FD_KEEPER, take_fd(&session->keeper));
}

int ownership_get(struct session *session, struct message *message, struct error *err)
{
	struct sandbox *sandbox = &session->sandbox;

	span_to_text(span_of(message_get_text(message)), sandbox->name, sizeof(sandbox->name));
	sandbox->folder = message_take_fd(message, FD_SANDBOX);
	sandbox->claim = message_take_fd(message, FD_CLAIM);
	session->keeper = message_take_fd(message, FD_KEEPER);
	if (message->malformed)
		return fail(err, ERR_LIMIT, "cannot take over the new sandbox; raise 'ulimit -n'");
	return session_open_store(session, err);
}

bool ownership_stands(const struct session *owner)
{
	return sandbox_exists(&owner->store, &owner->sandbox);
}

int ownership_borrow(struct session *session, const struct session *owner, struct error *err)
{
	session_disconnect(session);
	sandbox_close(&session->sandbox);
	session->sandbox = owner->sandbox;
	session->sandbox.claim = -1;
	session->sandbox.folder = fcntl(owner->sandbox.folder, F_DUPFD_CLOEXEC, 0);
	if (session->sandbox.folder < 0)
		return fail(err, errno, "cannot open '%s'", owner->sandbox.name);
	return session_open_store(session, err);
}

int ownership_find_kept(struct session *session, const char *name, const struct kept_filter *filter,
			struct error *err)
{
	struct sandbox *sandbox = &session->sandbox;
	auto_sandbox_record struct sandbox_record record = { 0 };
	auto_buffer struct buffer terms = { 0 };

	session_disconnect(session);
	if (session_open_store(session, err) < 0)
		return -1;

	bool is_read = sandbox_open(&session->store, name, sandbox, err) == 0 &&
		       sandbox_read_terms(sandbox, &terms, err) == 0 &&
		       sandbox_record_read(sandbox, &record, err) == 0;
	if (is_read && !sandbox_is_unfinished(sandbox) &&
	    strcmp(record.agent, filter->agent) == 0 &&
	    filter->accepts(filter->context, record.profile, buffer_span(&terms)))
		return 1;
	sandbox_close(sandbox);
	return !is_read && is_shortage(err->code) ? -1 : 0;
}

int ownership_count_kept(struct session *session, const struct kept_filter *filter,
			 struct error *err)
{
	auto_strings struct strings names = { 0 };
	int count = 0;

	if (session_open_store(session, err) < 0 || store_list(&session->store, &names, err) < 0)
		return -1;
	for (size_t i = 0; i < names.count; i++) {
		int found = ownership_find_kept(session, names.items[i], filter, err);

		sandbox_close(&session->sandbox);
		if (found < 0)
			return -1;
		count += found;
	}
	return count;
}

int ownership_read_terms(const struct session *session, struct buffer *terms, struct error *err)
{
	return sandbox_read_terms(&session->sandbox, terms, err);
}

int ownership_write_terms(const struct session *session, struct span terms, struct error *err)
{
	return sandbox_write_terms(&session->sandbox, terms, err);
}

void ownership_log_call(struct session *session, const char *words)
{
	link_log(session, "called", words);
}
