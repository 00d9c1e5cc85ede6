#include "runtime/frontends/remote/request.h"

void gateway_request_put(struct message *message, const struct gateway_request *request)
{
	const struct parcels *parcels = &request->parcels;

	message_put_list(message, request->argv.items);
	message_put_list(message, request->variables.items);
	message_put_number(message, request->terminals);
	message_put_number(message, request->outputs_are_one);
	message_put_number(message, request->outside_state);
	message_put_number(message, request->window.ws_row);
	message_put_number(message, request->window.ws_col);
	message_put_text(message, parcels->here);
	message_put_number(message, parcels->count);
	for (size_t i = 0; i < parcels->count; i++) {
		message_put_number(message, parcels->items[i].kind);
		message_put_text(message, parcels->items[i].far);
		message_put_text(message, parcels->items[i].name);
		message_put_number(message, parcels->items[i].placing);
	}
}

void gateway_request_get(struct message *message, struct gateway_request *request)
{
	struct parcels *parcels = &request->parcels;

	message_get_list(message, &request->argv);
	message_get_list(message, &request->variables);
	request->terminals = (unsigned)message_get_number(message, 07);
	request->outputs_are_one = message_get_number(message, 1);
	request->outside_state = message_get_number(message, 1);
	request->window.ws_row = (uint16_t)message_get_number(message, UINT16_MAX);
	request->window.ws_col = (uint16_t)message_get_number(message, UINT16_MAX);
	parcels->here = arena_copy_text(&parcels->arena, message_get_text(message));
	for (uint64_t left = message_get_number(message, UINT32_MAX);
	     left > 0 && !message->malformed; left--) {
		struct parcel *parcel = list_append(&parcels->arena, parcels);

		parcel->kind = (enum parcel_kind)message_get_number(message, PARCEL_TREE_BACK);
		parcel->far = arena_copy_text(&parcels->arena, message_get_text(message));
		parcel->name = arena_copy_text(&parcels->arena, message_get_text(message));
		parcel->placing = (unsigned)message_get_number(message, UINT8_MAX);
	}
}

void gateway_request_free(struct gateway_request *request)
{
	strings_free(&request->argv);
	strings_free(&request->variables);
	arena_free(&request->parcels.arena);
}
