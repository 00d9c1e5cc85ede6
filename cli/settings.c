#include "cli/settings.h"

#include <unistd.h>

#include "runtime/api/gpu.h"

static const struct {
	enum option option;
	struct setting setting;
} table[] = {
	{ OPTION_MOUNT, { "filesystem", "mount", .option = "--mount" } },
	{ OPTION_TOOL, { "filesystem", "tool", .option = "--tool" } },
	{ OPTION_USER, { "process", "user", .option = "--user" } },
	{ OPTION_USE, { "network", "use", .option = "--use" } },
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

static int check_mount(const char *word, struct error *err)
{
	struct span path = span_of(word);

	if (span_ends(path, ":"))
		return misuse(err,
			      "--mount '%s' is empty after its colon; add DEST or ro, or leave the "
			      "colon out for a writable mount",
			      word);
	if (span_ends(path, ":ro") || span_ends(path, ":rw"))
		path.length -= strlen(":ro");

	auto_free char *whole = span_dup(path);
	if (span_has(path, ':') && access(whole, F_OK) == 0)
		return misuse(err,
			      "--mount '%s' reads as DIR:DEST, but '%s' exists too; mount that "
			      "through a link without a colon, or end DIR with '/'",
			      word, whole);
	return 0;
}

int settings_read(const struct arguments *arguments, struct settings *settings, struct error *err)
{
	auto_strings struct strings devices = { 0 }, readable = { 0 };

	if (option_value(arguments, OPTION_LIFETIME) &&
	    option_value(arguments, OPTION_LIFETIME_AS_TIMEOUT))
		return misuse(err, "--timeout is another word for --lifetime here; keep one");
	for (size_t i = 0; i < arguments->values[OPTION_MOUNT].count; i++)
		if (check_mount(arguments->values[OPTION_MOUNT].items[i], err) < 0)
			return MISUSED;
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
