#include "runtime/lib/wire/usage_row.h"

const char *const usage_keys[MEASURES] = {
	[USED_CPU_MS] = "cpu_ms",         [USED_PEAK_MEMORY] = "peak_memory_bytes",
	[USED_DISK] = "disk_bytes",       [USED_BYTES_IN] = "bytes_in",
	[USED_BYTES_OUT] = "bytes_out",   [USED_COMMANDS] = "commands",
	[USED_RUNNING_MS] = "running_ms",
};

struct usage usage_from(const json_t *object)
{
	struct usage usage;

	for (int i = 0; i < MEASURES; i++)
		usage.of[i] = json_number(object, usage_keys[i]);
	return usage;
}

struct usage_row usage_row_from(const json_t *object, struct arena *arena)
{
	return (struct usage_row){
		.name = arena_copy_text(arena, json_text(object, "name")),
		.agent = arena_copy_text(arena, json_text(object, "agent")),
		.created = arena_copy_text(arena, json_text(object, "created")),
		.deleted = arena_copy_text(arena, json_text(object, "deleted")),
		.status = "",
		.throwaway = json_is_true(json_object_get(object, "throwaway")),
		.expired = json_is_true(json_object_get(object, "expired")),
		.sandboxes = json_number(object, "sandboxes"),
		.used = usage_from(object),
	};
}

json_t *usage_row_json(const struct usage_row *row)
{
	json_t *object = must(json_object());

	json_put_text(object, "name", row->name);
	json_object_set_new(object, "agent", json_pack("s?", *row->agent ? row->agent : NULL));
	if (row->sandboxes > 0)
		json_put_number(object, "sandboxes", row->sandboxes);
	else
		json_object_update_new(object, json_pack("{s:s?, s:b}", "created",
							 *row->created ? row->created : NULL,
							 "throwaway", row->throwaway));
	for (int i = 0; i < MEASURES; i++)
		json_put_number(object, usage_keys[i], row->used.of[i]);
	json_put_text(object, "deleted", row->deleted);
	if (row->expired)
		json_object_set_new(object, "expired", json_true());
	json_put_text(object, "status", row->status);
	return object;
}

void usage_add_up(struct usage_rows *totals, struct arena *arena, const char *name,
		  const struct usage_row *row)
{
	size_t at = 0;

	while (at < totals->count && strcmp(totals->items[at].agent, row->agent) != 0)
		at++;
	if (at == totals->count)
		*list_append(arena, totals) = (struct usage_row){ name, row->agent, "", "", "" };

	uint64_t *total = totals->items[at].used.of;
	totals->items[at].sandboxes += row->sandboxes ? row->sandboxes : 1;
	for (int i = 0; i < MEASURES; i++)
		if (i != USED_PEAK_MEMORY)
			total[i] += row->used.of[i];
		else if (row->used.of[i] > total[i])
			total[i] = row->used.of[i];
}
