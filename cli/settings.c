#include "cli/settings.h"

#include "runtime/client/gpu.h"

static const struct {
	enum option option;
	struct setting setting;
} table[] = {
	{ OPTION_MOUNT, { "filesystem", "mount", .option = "--mount" } },
	{ OPTION_MEMORY, { "limits", "memory", .option = "--memory" } },
	{ OPTION_CPU, { "limits", "cpu", .option = "--cpu" } },
	{ OPTION_DISK, { "limits", "disk", .option = "--disk" } },
	{ OPTION_LIFETIME, { "limits", "lifetime", .option = "--lifetime" } },
	{ OPTION_LIFETIME_AS_TIMEOUT, { "limits", "lifetime", .option = "--timeout" } },
	{ OPTION_ON_TIMEOUT, { "limits", "on_timeout", .option = "--on-timeout" } },
};

static void add(struct settings *settings, struct setting setting, const struct strings *values)
{
	for (size_t i = 0; i < values->count; i++) {
		setting.value = arena_copy_text(&settings->arena, values->items[i]);
		*list_append(&settings->arena, settings) = setting;
	}
}

int settings_read(const struct arguments *arguments, struct settings *settings, struct error *err)
{
	auto_strings struct strings devices = { 0 }, readable = { 0 };

	if (option_value(arguments, OPTION_LIFETIME) &&
	    option_value(arguments, OPTION_LIFETIME_AS_TIMEOUT))
		return misuse(err, "--timeout is another word for --lifetime here; keep one");
	for (size_t i = 0; i < COUNT(table); i++)
		add(settings, table[i].setting, &arguments->values[table[i].option]);
	for (const struct setting *setting = settings->items;
	     setting < settings->items + settings->count; setting++) {
		const struct key *key = schema_find_key(setting->section, setting->key, err);

		if (!key || schema_check(key, setting->value, err) < 0) {
			error_place(err, "%s", setting->option);
			return MISUSED;
		}
	}
	if (option_value(arguments, OPTION_GPU) && gpu_find(&devices, &readable, err) < 0)
		return FAILED;
	add(settings, (struct setting){ "filesystem", "device", .option = "--gpu" }, &devices);
	add(settings, (struct setting){ "filesystem", "read", .option = "--gpu" }, &readable);
	return 0;
}

void settings_free(struct settings *settings)
{
	arena_free(&settings->arena);
}
