#include "runtime/lib/wire/inspection_facts.h"

#include "runtime/lib/base/record.h"

const char *const run_status_names[] = { "not run", "finished", "failed", "timed out" };
static const char *const output_names[RUN_OUTPUTS] = { "stdout", "stderr", "printed_later" };

static const struct member facts_members[] = {
	MEMBER(struct inspection_facts, TEXT, target),
	MEMBER(struct inspection_facts, NUMBER, duration_ms),
	MEMBER(struct inspection_facts, FLAG, format.as_json),
	MEMBER(struct inspection_facts, FLAG, format.with_payloads),
	MEMBER(struct inspection_facts, FLAG, format.is_coloured),
	MEMBER(struct inspection_facts, NUMBER, format.width),
	{ 0 },
};
static const struct member decoy_members[] = { MEMBER(struct decoy, TEXT, name),
					       MEMBER(struct decoy, TEXT, secret),
					       { 0 } };

struct run *facts_add_run(struct inspection_facts *facts, const char *script)
{
	struct run *run = list_append(&facts->arena, &facts->runs);

	*run = (struct run){ arena_copy_text(&facts->arena, script), "" };
	return run;
}

static json_t *write_run(const struct run *run)
{
	json_t *object = must(json_object());

	json_put_text(object, "script", run->script);
	if (run->argv.count > 0)
		json_object_set_new(object, "argv", json_from_strings(&run->argv));
	else /* the report has it here, in the place of the arguments */
		json_put_text(object, "reason", run->reason);
	json_put_text(object, "status", run_status_names[run->status]);
	json_put_text(object, "reason", run->reason);
	if (run->status == RUN_NOT_RUN)
		return object;
	json_put_number(object, "exit_code", run->exit_code);
	for (size_t i = 0; i < RUN_OUTPUTS; i++)
		if (i != RUN_PRINTED_LATER || run->outputs[i].length > 0)
			json_object_set_new(object, output_names[i],
					    json_from_span(run->outputs[i]));
	return object;
}

static void read_run(const json_t *object, struct inspection_facts *facts)
{
	struct run *run = facts_add_run(facts, json_text(object, "script"));

	json_to_strings(json_object_get(object, "argv"), &run->argv);
	for (size_t i = 0; i < COUNT(run_status_names); i++)
		if (strcmp(json_text(object, "status"), run_status_names[i]) == 0)
			run->status = (enum run_status)i;
	run->reason = arena_copy_text(&facts->arena, json_text(object, "reason"));
	run->exit_code = json_number(object, "exit_code");
	for (size_t i = 0; i < RUN_OUTPUTS; i++) {
		size_t length = json_string_length(json_object_get(object, output_names[i]));
		char *bytes = arena_copy(&facts->arena, json_text(object, output_names[i]), length);

		run->outputs[i] = (struct span){ bytes, length };
	}
}

json_t *facts_runs_json(const struct inspection_facts *facts)
{
	json_t *runs = must(json_array());

	for (size_t i = 0; i < facts->runs.count; i++)
		json_array_append_new(runs, write_run(&facts->runs.items[i]));
	return runs;
}

void facts_write(const struct inspection_facts *facts, struct buffer *out)
{
	json_auto_t *object = record_write(facts_members, facts, NULL);

	json_put_text(object, "mode", inspection_names[facts->mode]);
	json_object_set_new(object, "runs", facts_runs_json(facts));
	for (size_t i = 0; i < facts->decoys.count; i++)
		json_array_append_new(json_member_array(object, "decoys"),
				      record_write(decoy_members, &facts->decoys.items[i], NULL));
	json_write(out, object, JSON_COMPACT);
}

bool facts_read(struct span text, struct inspection_facts *facts)
{
	json_auto_t *object = json_loadb(text.data, text.length, JSON_ALLOW_NUL, NULL);
	const json_t *item;
	size_t index;

	record_read(facts_members, object, facts, &facts->arena);
	facts->mode = inspection_called(json_text(object, "mode"));
	json_array_foreach(json_object_get(object, "runs"), index, item)
		read_run(item, facts);
	json_array_foreach(json_object_get(object, "decoys"), index, item)
		record_read(decoy_members, item, list_append(&facts->arena, &facts->decoys),
			    &facts->arena);
	return facts->mode != INSPECT_NONE;
}

void facts_free(struct inspection_facts *facts)
{
	for (size_t i = 0; i < facts->runs.count; i++)
		strings_free(&facts->runs.items[i].argv);
	arena_free(&facts->arena);
}
