#include "runtime/lib/wire/vault.h"

#include <errno.h>

#include "runtime/lib/base/fd.h"

int vault_put(struct message *message, enum vault which, const json_t *contents, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	if (!contents)
		return 0;
	json_write(&text, contents, JSON_COMPACT);

	int vault = fd_seal(buffer_span(&text));
	if (vault < 0)
		return fail(err, errno, "cannot seal the secrets");
	message_put_fd(message, FD_SECRETS + which, vault);
	return 0;
}

json_t *vault_open(struct message *message, enum vault which)
{
	auto_buffer struct buffer text = { 0 };
	auto_fd int vault = message_take_optional_fd(message, FD_SECRETS + which);

	if (vault < 0 || fd_read_sealed(vault, MESSAGE_BODY_MAX, &text) < 0)
		return NULL;
	return json_loadb(buffer_span(&text).data, buffer_length(&text), 0, NULL);
}
