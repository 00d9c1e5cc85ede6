#include "runtime/frontends/remote/request.h"

void gateway_request_put(struct message *message, const struct gateway_request *request)
{
	const struct transfers *transfers = &request->transfers;

	message_put_list(message, request->argv.items);
	message_put_list(message, request->variables.items);
	message_put_number(message, request->terminals);
	message_put_number(message, request->outputs_are_one);
	message_put_number(message, request->outside_state);
	message_put_number(message, request->window.ws_row);
	message_put_number(message, request->window.ws_col);
	message_put_text(message, transfers->here);
	message_put_number(message, transfers->count);
	for (size_t i = 0; i < transfers->count; i++) {
		message_put_number(message, transfers->items[i].kind);
		message_put_text(message, transfers->items[i].far);
		message_put_text(message, transfers->items[i].name);
		message_put_number(message, transfers->items[i].placing);
	}
}

void gateway_request_get(struct message *message, struct gateway_request *request)
{
	struct transfers *transfers = &request->transfers;

	message_get_list(message, &request->argv);
	message_get_list(message, &request->variables);
	request->terminals = (unsigned)message_get_number(message, 07);
	request->outputs_are_one = message_get_number(message, 1);
	request->outside_state = message_get_number(message, 1);
	request->window.ws_row = (uint16_t)message_get_number(message, UINT16_MAX);
	request->window.ws_col = (uint16_t)message_get_number(message, UINT16_MAX);
	transfers->here = arena_copy_text(&transfers->arena, message_get_text(message));
	for (uint64_t left = message_get_number(message, UINT32_MAX);
	     left > 0 && !message->malformed; left--) {
		struct transfer *transfer = list_append(&transfers->arena, transfers);

		transfer->kind =
			(enum transfer_kind)message_get_number(message, TRANSFER_TREE_BACK);
		transfer->far = arena_copy_text(&transfers->arena, message_get_text(message));
		transfer->name = arena_copy_text(&transfers->arena, message_get_text(message));
		transfer->placing = (unsigned)message_get_number(message, UINT8_MAX);
	}
}

void gateway_request_free(struct gateway_request *request)
{
	strings_free(&request->argv);
	strings_free(&request->variables);
	arena_free(&request->transfers.arena);
}
