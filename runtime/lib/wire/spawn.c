#include "runtime/lib/wire/spawn.h"

void spawn_put(struct message *message, const struct spawn *spawn)
{
	message_put_number(message, spawn->survivors); /* first: init reads no further */
	message_put_number(message, spawn->kind);
	message_put_number(message, spawn->terminal);
	message_put_number(message, spawn->separate_stderr);
	message_put_number(message, spawn->by_shell);
	message_put_number(message, spawn->window.ws_row);
	message_put_number(message, spawn->window.ws_col);
	message_put_text(message, spawn->workdir);
	message_put_list(message, spawn->argv.items);
}

void spawn_get(struct message *message, struct spawn *spawn)
{
	static const size_t least_arguments[] = {
		[SPAWN_PROGRAM] = 1, [SPAWN_SEND] = 2, [SPAWN_RECEIVE] = 4,     [SPAWN_READ] = 2,
		[SPAWN_WRITE] = 2,   [SPAWN_CALL] = 1, [SPAWN_CALL_TO_RUN] = 1,
	};

	spawn->survivors = (enum survivors)message_get_number(message, SURVIVORS_AWAITED);
	spawn->kind = (enum spawn_kind)message_get_number(message, COUNT(least_arguments) - 1);
	spawn->terminal = message_get_number(message, 1);
	spawn->separate_stderr = message_get_number(message, 1);
	spawn->by_shell = message_get_number(message, 1);
	spawn->window.ws_row = (unsigned short)message_get_number(message, UINT16_MAX);
	spawn->window.ws_col = (unsigned short)message_get_number(message, UINT16_MAX);
	spawn->workdir = message_get_text(message);
	message_get_list(message, &spawn->argv);
	if (spawn->argv.count < least_arguments[spawn->kind])
		message->malformed = true;
}

void spawn_free(struct spawn *spawn)
{
	strings_free(&spawn->argv);
}
