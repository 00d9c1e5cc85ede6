#include "runtime/api/session.h"

#include <stdarg.h>
#include <stdlib.h>

#include "runtime/api/internal/handle.h"
#include "runtime/lib/base/fd.h"

struct session *session_new(const struct session_listener *listener)
{
	struct session *session = xmalloc(sizeof(*session));

	*session = (struct session){ STORE_CLOSED, SANDBOX_CLOSED, -1, -1 };
	if (listener)
		session->listener = *listener;
	return session;
}

void session_free(struct session **variable)
{
	auto_free struct session *session = take_pointer(variable);

	if (!session)
		return;
	close_fd(&session->spare);
	close_fd(&session->keeper);
	strings_free(&session->saved);
	sandbox_close(&session->sandbox);
	store_close(&session->store);
}

const char *session_name(const struct session *session)
{
	return session->sandbox.name;
}

bool session_is_made(const struct session *session)
{
	return session->sandbox.folder >= 0;
}

bool session_is_throwaway(const struct session *session)
{
	return session->sandbox.throwaway;
}

bool session_has_image(const struct session *session)
{
	return sandbox_has_image(&session->sandbox);
}

void session_disconnect(struct session *session)
{
	close_fd(&session->keeper);
}

const struct strings *session_saved(const struct session *session)
{
	return &session->saved;
}

void session_notify(const struct session *session, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	auto_free char *text = xvformat(format, arguments);
	va_end(arguments);
	if (session->listener.notify)
		session->listener.notify(text);
}

int session_open_store(struct session *session, struct error *err)
{
	return session->store.path ? 0 : store_open(&session->store, err);
}

int session_state_folder(struct session *session, char **ret_path, struct error *err)
{
	return session_open_store(session, err) < 0 ?
		       -1 :
		       store_real_path(&session->store, ret_path, err);
}
