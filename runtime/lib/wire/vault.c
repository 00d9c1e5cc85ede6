#include "runtime/lib/wire/vault.h"

#include <errno.h>
#include <fcntl.h>

#include "runtime/lib/base/fd.h"

int vault_put(struct message *message, const json_t *contents, struct error *err)
{
	auto_buffer struct buffer text = { 0 };
	auto_fd int vault = -1;

	if (contents) {
		json_write(&text, contents, JSON_COMPACT);
		vault = fd_seal(buffer_span(&text));
		if (vault < 0)
			return fail(err, errno, "cannot seal the secrets");
	}
	vault_pass(message, vault);
	return 0;
}

void vault_pass(struct message *message, int vault)
{
	message_put_number(message, vault >= 0);
	if (vault >= 0)
		message_put_fd(message, fcntl(vault, F_DUPFD_CLOEXEC, 0));
}

int vault_take(struct message *message)
{
	return message_get_number(message, 1) ? message_take_fd(message) : -1;
}

json_t *vault_open(struct message *message)
{
	auto_buffer struct buffer text = { 0 };
	auto_fd int vault = vault_take(message);

	if (vault < 0 || fd_read_sealed(vault, MESSAGE_BODY_MAX, &text) < 0)
		return NULL;
	return json_loadb(buffer_span(&text).data, buffer_length(&text), 0, NULL);
}
