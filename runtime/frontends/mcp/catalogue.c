#include "runtime/frontends/mcp/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/text.h"

static const char *const type_names[] = { [TYPE_TEXT] = "string",
					  [TYPE_DATA] = "string",
					  [TYPE_NUMBER] = "integer",
					  [TYPE_SWITCH] = "boolean",
					  [TYPE_WORDS] = "array" };

static int act(struct tool_call *call, struct error *err)
{
	const struct action *action = call->tool->action;
	auto_strings struct strings words = { 0 };
	struct action_request request = { action, &words,
					  tool_timeout_ms(call, ACTION_TIMEOUT_MS) };

	for (size_t i = 0; i < ACTION_PARAMETERS_MAX && action->parameters[i].name; i++) {
		const char *name = action->parameters[i].name;

		if (action->parameters[i].type == PARAMETER_WORDS)
			json_to_strings(json_object_get(call->arguments, name), &words);
		else if (action->parameters[i].type == PARAMETER_NUMBER)
			strings_adopt(&words, xformat("%llu", (unsigned long long)json_number(
								      call->arguments, name)));
		else
			strings_add(&words, tool_text(call, name));
	}
	call->is_image = action->yields == YIELDS_PNG;
	return (strstr(call->tool->name, "_browser_") ? browser_act : desktop_act)(
		call->session, &request, &call->bytes, err);
}

static struct tool tool_of(const char *group, const struct action *action)
{
	static const enum parameter_type types[] = { [PARAMETER_TEXT] = TYPE_TEXT,
						     [PARAMETER_NUMBER] = TYPE_NUMBER,
						     [PARAMETER_WORDS] = TYPE_WORDS };
	struct tool tool = { "", action->summary, act, { SANDBOX_PARAMETER }, .action = action };
	struct parameter *next = &tool.parameters[1];

	snprintf(tool.name, sizeof(tool.name), "sandbox_%s_%s", group, action->name);
	for (size_t i = 0; i < ACTION_PARAMETERS_MAX && action->parameters[i].name; i++)
		*next++ = (struct parameter){ action->parameters[i].name,
					      action->parameters[i].summary,
					      types[action->parameters[i].type], true };
	*next = (struct parameter){ "timeout", "seconds; 30 by default", TYPE_NUMBER };
	return tool;
}

/* False past the last. */
static bool tool_at(size_t index, struct tool *tool)
{
	static const struct tool *const tables[] = { sandbox_tools, inspect_tools };
	static const struct {
		const char *name;
		const struct action *actions;
	} groups[] = { { "browser", browser_actions }, { "desktop", desktop_actions } };

	for (size_t i = 0; i < COUNT(tables); i++)
		for (const struct tool *row = tables[i]; *row->name; row++)
			if (index-- == 0) {
				*tool = *row;
				return true;
			}
	for (size_t i = 0; i < COUNT(groups); i++)
		for (const struct action *action = groups[i].actions; action->name; action++)
			if (index-- == 0) {
				*tool = tool_of(groups[i].name, action);
				return true;
			}
	return false;
}

bool catalogue_find(const char *name, struct tool *tool)
{
	for (size_t i = 0; tool_at(i, tool); i++)
		if (strcmp(tool->name, name) == 0)
			return true;
	return false;
}

static json_t *schema_of(const struct parameter *parameter, const struct mcp_config *config)
{
	json_t *schema = must(json_pack("{s:s, s:s}", "type", type_names[parameter->type],
					"description", parameter->summary));

	if (parameter->type == TYPE_WORDS)
		json_put_text(json_member_object(schema, "items"), "type", "string");
	if (parameter->type == TYPE_NUMBER)
		json_put_number(schema, "minimum", 0);
	for (size_t i = 0; strcmp(parameter->name, "profile") == 0 && i < config->policies.count;
	     i++)
		json_array_append_new(json_member_array(schema, "enum"),
				      json_from_span(span_of(config->policies.items[i].name)));
	return schema;
}

json_t *catalogue_list(const struct mcp_config *config)
{
	json_t *tools = must(json_array());
	struct tool tool;

	for (size_t i = 0; tool_at(i, &tool); i++) {
		json_t *schema = must(json_pack("{s:s, s:{}, s:b}", "type", "object", "properties",
						"additionalProperties", false));

		for (size_t j = 0; j < TOOL_PARAMETERS_MAX && tool.parameters[j].name; j++) {
			const struct parameter *parameter = &tool.parameters[j];

			json_object_set_new(json_object_get(schema, "properties"), parameter->name,
					    schema_of(parameter, config));
			if (parameter->is_required)
				json_array_append_new(json_member_array(schema, "required"),
						      json_string(parameter->name));
		}
		json_array_append_new(
			tools, must(json_pack("{s:s, s:s, s:o, s:{s:b}}", "name", tool.name,
					      "description", tool.summary, "inputSchema", schema,
					      "annotations", "readOnlyHint", tool.only_reads)));
	}
	return tools;
}

static bool fits(enum parameter_type type, const json_t *value)
{
	const json_t *word;
	size_t index;

	if (type == TYPE_NUMBER)
		return json_is_integer(value) && json_integer_value(value) >= 0;
	if (type == TYPE_SWITCH)
		return json_is_boolean(value);
	if (type != TYPE_WORDS)
		return json_is_string(value) &&
		       (type == TYPE_DATA ||
			strlen(json_string_value(value)) == json_string_length(value));
	json_array_foreach(value, index, word)
		if (!fits(TYPE_TEXT, word))
			return false;
	return json_array_size(value) > 0;
}

/* Any other empty text names nothing, and must not come to mean a default or everything. */
static bool may_be_empty(const struct parameter *parameter)
{
	return parameter->type == TYPE_DATA || strcmp(parameter->name, "text") == 0 ||
	       strcmp(parameter->name, "content_base64") == 0;
}

/* A null stands for an argument that is left out, as some models have it. */
static int check_arguments(const struct tool *tool, const json_t *arguments, struct error *err)
{
	static const char *const wanted[] = { "a string without NUL", "a string",
					      "a whole number, 0 or more", "true or false",
					      "an array of one or more strings" };
	json_auto_t *unknown = arguments ? json_copy((json_t *)arguments) : json_object();

	for (size_t i = 0; i < TOOL_PARAMETERS_MAX && tool->parameters[i].name; i++) {
		const struct parameter *parameter = &tool->parameters[i];
		const json_t *value = json_object_get(arguments, parameter->name);

		if ((parameter->is_required || (value && !json_is_null(value))) &&
		    !fits(parameter->type, value))
			return fail(err, ERR_INVALID, "%s needs \"%s\" to be %s: %s", tool->name,
				    parameter->name, wanted[parameter->type], parameter->summary);
		if (json_is_string(value) && json_string_length(value) == 0 &&
		    !may_be_empty(parameter))
			return fail(err, ERR_INVALID,
				    "%s got an empty \"%s\"; give it a value%s: %s", tool->name,
				    parameter->name,
				    parameter->is_required ? "" : ", or leave it out",
				    parameter->summary);
		json_object_del(unknown, parameter->name);
	}
	if (json_object_size(unknown) > 0)
		return fail(err, ERR_INVALID,
			    "%s takes no \"%.80s\"; tools/list has its parameters", tool->name,
			    json_object_iter_key(json_object_iter(unknown)));
	return 0;
}

static json_t *text_result(struct span text, bool is_error)
{
	return must(json_pack("{s:[{s:s, s:o}], s:b}", "content", "type", "text", "text",
			      json_from_span(text), "isError", is_error));
}

json_t *catalogue_failure(const char *why)
{
	return text_result(span_of(why), true);
}

static json_t *result_of(struct tool_call *call)
{
	auto_buffer struct buffer encoded = { 0 };

	if (call->object) {
		auto_free char *text = must(json_dumps(call->object, JSON_COMPACT));
		json_t *result = text_result(span_of(text), false);

		json_object_set(result, "structuredContent", call->object);
		return result;
	}
	if (!call->is_image && buffer_length(&call->bytes) > TOOL_TEXT_MAX) {
		buffer_truncate(&call->bytes, TOOL_TEXT_MAX);
		buffer_add_text(&call->bytes, "\n[the rest is left out]");
	}
	if (!call->is_image)
		return text_result(buffer_length(&call->bytes) ? buffer_span(&call->bytes) :
								 span_of("Done."),
				   false);
	if (buffer_length(&call->bytes) > TOOL_IMAGE_MAX)
		return catalogue_failure(
			"the picture is over 8 MiB; show something plainer, or a smaller window");
	text_base64(&encoded, buffer_span(&call->bytes));
	return must(json_pack("{s:[{s:s, s:s, s:s}], s:b}", "content", "type", "image", "mimeType",
			      "image/png", "data", buffer_text(&encoded), "isError", false));
}

json_t *catalogue_call(struct tool_call *call)
{
	struct error err = { 0 };
	int ran = check_arguments(call->tool, call->arguments, &err);

	if (ran == 0 && tool_text(call, "sandbox"))
		ran = owned_find(call->owned, call->config, call->session,
				 tool_text(call, "sandbox"), &err);
	if (ran == 0)
		ran = call->tool->run(call, &err);

	json_t *result = ran < 0 ? catalogue_failure(err.text) : result_of(call);
	json_decref(take_pointer(&call->object));
	buffer_free(&call->bytes);
	return result;
}
