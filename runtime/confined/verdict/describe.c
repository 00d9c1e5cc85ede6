#include "runtime/confined/verdict/describe.h"

#include <stdio.h>

#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/sensitive_paths.h"

static const struct {
	const char *action, *did, *tried;
} words[TRACE_TYPES] = {
	[TRACE_EXEC] = { "exec", "ran", "run" },
	[TRACE_READ] = { "read", "read", "read" },
	[TRACE_LIST] = { "list", "listed", "list" },
	[TRACE_STAT] = { "look", "looked at", "find" },
	[TRACE_WRITE] = { "write", "wrote", "write" },
	[TRACE_CREATE] = { "create", "created", "create" },
	[TRACE_MKDIR] = { "mkdir", "made the folder", "make the folder" },
	[TRACE_DELETE] = { "delete", "deleted", "delete" },
	[TRACE_RENAME] = { "rename", "renamed", "rename" },
	[TRACE_LINK] = { "link", "linked", "link" },
	[TRACE_SYMLINK] = { "symlink", "linked", "link" },
	[TRACE_CHMOD] = { "chmod", "set the mode of", "set the mode of" },
	[TRACE_CHOWN] = { "chown", "set the owner of", "set the owner of" },
	[TRACE_SYSCALL] = { "syscall", "called", "call" },
	[TRACE_ADDRESS] = { "connect", "connected to" },
	[TRACE_GETENV] = { "getenv", "read" },
	[TRACE_IMPORT] = { "import", "imported" },
	[TRACE_EVAL] = { "eval", "evaluated" },
	[TRACE_CONNECT] = { "connect", "connected to", "connect to" },
	[TRACE_REFUSAL] = { "refusal" },
	[TRACE_DATAGRAM] = { "datagram", "sent a datagram to" },
	[TRACE_STREAM] = { "stream", "sent a stream to" },
	[TRACE_WIRE] = { "stream", "sent a stream to" },
	[TRACE_REQUEST] = { "http" },
};

struct short_path describe_path(const char *path)
{
	bool at_home = span_starts(span_of(path), SANDBOX_HOME "/"),
	     at_work = span_starts(span_of(path), SANDBOX_WORKSPACE "/");
	struct short_path shortened;

	snprintf(shortened.text, sizeof(shortened.text), "%s%s", at_home ? "~" : "",
		 path + (at_home ? strlen(SANDBOX_HOME) :
			 at_work ? strlen(SANDBOX_WORKSPACE "/") :
				   0));
	return shortened;
}

double describe_milliseconds(const struct timeline *timeline, uint32_t number)
{
	uint64_t microseconds =
		(timeline->steps[number].event->time - timeline->steps[1].event->time) / 1000;

	return (double)microseconds / 1000;
}

struct span describe_payload(const struct timeline *timeline, uint32_t number)
{
	const struct trace_event *event = timeline->steps[number].event;
	const struct conversation *conversation = timeline_conversation(timeline, number);
	auto_buffer struct buffer name = { 0 };

	if (conversation)
		return span_first(buffer_span(&conversation->sent), PAYLOAD_SHOWN_MAX);
	if (event->type == TRACE_DATAGRAM && !trace_dns_name(event, &name))
		return span_first(trace_rest(event, 1), PAYLOAD_SHOWN_MAX);
	return span_of("");
}

static json_t *arguments_of(const struct trace_event *exec)
{
	json_t *argv = must(json_array());

	for (struct span rest = trace_rest(exec, 1), word; rest.length > 0;) {
		span_split(rest, '\0', &word, &rest);
		json_array_append_new(argv, json_from_span(word));
	}
	return argv;
}

static void add_request(json_t *object, const struct trace_event *event)
{
	json_t *headers = json_member_array(object, "headers");

	json_put_text(object, "method", trace_text(event, 1));
	json_put_text(object, "url", trace_text(event, 2));
	for (struct span rest = trace_rest(event, 3), line; span_next(&rest, "\n", &line);)
		json_array_append_new(headers, json_from_span(line));
}

static void add_network(json_t *object, const struct timeline *timeline, uint32_t number)
{
	const struct trace_event *event = timeline->steps[number].event;
	const struct conversation *conversation = timeline_conversation(timeline, number);
	auto_buffer struct buffer name = { 0 };
	uint64_t status;

	if (trace_dns_name(event, &name)) {
		json_put_text(object, "action", "dns");
		json_object_set_new(object, "name", json_from_span(buffer_span(&name)));
		return;
	}
	json_put_text(object, *event->text == '/' ? "path" : "host", event->text);
	if (event->number)
		json_put_number(object, "port", event->number);
	if (event->type == TRACE_REFUSAL)
		json_put_text(object, "detail", trace_text(event, 1));
	if (event->type == TRACE_REQUEST)
		add_request(object, event);
	if (conversation && conversation->response &&
	    span_to_number(span_of(conversation->response->text), 999, &status) && status)
		json_put_number(object, "status", status);
	if (conversation || event->type == TRACE_DATAGRAM) {
		json_put_number(object, "bytes",
				conversation ? buffer_length(&conversation->sent) :
					       trace_rest(event, 1).length);
		json_put_bytes(object, "payload", describe_payload(timeline, number));
	}
}

static void add_details(json_t *object, const struct step *step)
{
	const struct trace_event *event = step->event;
	auto_free char *mode = event->type == TRACE_CHMOD ? xformat("%04o", event->number) : NULL;
	bool is_hooked = event->type >= TRACE_GETENV;

	json_put_text(object, is_hooked || event->type == TRACE_SYSCALL ? "name" : "path",
		      trace_text(event, is_hooked));
	json_put_text(object, "mode", mode);
	if (event->type == TRACE_EXEC)
		json_object_set_new(object, "argv", arguments_of(event));
	else if (!is_hooked)
		json_put_text(object, "to", trace_text(event, 1));
	if (event->type == TRACE_GETENV)
		json_object_set_new(object, "sensitive",
				    json_boolean(variable_is_sensitive(trace_text(event, 1))));
}

json_t *describe_step(const struct timeline *timeline, uint32_t number)
{
	const struct step *step = &timeline->steps[number];
	const struct trace_event *event = step->event;
	bool is_hooked = event->type >= TRACE_GETENV && event->type <= TRACE_EVAL;
	json_t *object = must(json_object());

	json_put_number(object, "order", number);
	json_object_set_new(object, "time_ms", json_real(describe_milliseconds(timeline, number)));
	json_object_set_new(object, "pid",
			    step->process ? json_integer(timeline->processes[step->process].pid) :
					    json_null());
	json_put_text(object, "action",
		      step->section == SECTION_IMPORTS && !is_hooked ? "load" :
								       words[event->type].action);
	if (event->type >= TRACE_CONNECT || event->type == TRACE_ADDRESS)
		add_network(object, timeline, number);
	else
		add_details(object, step);
	json_put_text(object, "error", event->error ? strerrorname_np(event->error) : NULL);
	json_put_text(object, "seen_by", is_hooked ? event->text : "kernel");
	return object;
}

char *describe_process(const struct timeline *timeline, uint32_t number)
{
	uint32_t process = timeline->steps[number].process;
	const char *program = timeline_program(timeline, number);

	return process ? xformat("%.24s (%u)", *program ? program : "start",
				 timeline->processes[process].pid) :
			 xstrdup("the door");
}

static void add_object(struct buffer *out, const struct trace_event *event)
{
	if (event->type == TRACE_EXEC) {
		for (struct span rest = trace_rest(event, 1), word;
		     rest.length > 0 && buffer_length(out) < PAYLOAD_SHOWN_MAX;) {
			span_split(rest, '\0', &word, &rest);
			buffer_add_byte(out, ' ');
			text_quote(out, word.data);
		}
	} else if (event->type == TRACE_GETENV) {
		buffer_printf(out,
			      strcmp(trace_text(event, 1), "*") == 0 ? " all variables" : " $%s",
			      trace_text(event, 1));
	} else if (event->type == TRACE_IMPORT || event->type == TRACE_EVAL) {
		buffer_printf(out, " %s", trace_text(event, 1));
	} else if (event->type >= TRACE_ADDRESS && event->number) {
		buffer_printf(out, strchr(event->text, ':') ? " [%s]:%u" : " %s:%u", event->text,
			      event->number);
	} else {
		buffer_printf(out, " %s", describe_path(event->text).text);
		if (event->type >= TRACE_RENAME && event->type <= TRACE_SYMLINK)
			buffer_printf(out, " as %s", describe_path(trace_text(event, 1)).text);
		if (event->type == TRACE_CHMOD)
			buffer_printf(out, " to %04o", event->number);
	}
}

char *describe_action(const struct timeline *timeline, uint32_t number)
{
	const struct trace_event *event = timeline->steps[number].event;
	auto_buffer struct buffer out = { 0 };

	if (trace_dns_name(event, &out))
		return xformat("looked up %s", buffer_text(&out));
	if (event->type == TRACE_REQUEST)
		return xformat("%s %s", trace_text(event, 1), trace_text(event, 2));
	if (event->type == TRACE_REFUSAL || !words[event->type].did)
		return xformat("%s: %s", event->error ? "refused" : "failed", trace_text(event, 1));
	if (event->error && words[event->type].tried)
		buffer_printf(&out, "tried to %s", words[event->type].tried);
	else if (event->type == TRACE_READ && timeline->steps[number].section == SECTION_IMPORTS)
		buffer_add_text(&out, "loaded");
	else
		buffer_add_text(&out, words[event->type].did);
	add_object(&out, event);
	return buffer_take_text(&out);
}

char *describe_line(const struct timeline *timeline, uint32_t number)
{
	auto_free char *process = describe_process(timeline, number),
		       *action = describe_action(timeline, number);

	return xformat("%s %.300s", process, action);
}

char *describe_run(const struct timeline *timeline, size_t index)
{
	const struct run *run = &timeline->facts->runs.items[index];
	bool is_setup = timeline->plan->attempts.items[index].purpose == PURPOSE_SETUP;
	const char *name = *run->script ? run->script : is_setup ? "the set-up" : "the command";

	if (run->status == RUN_NOT_RUN)
		return xformat("%s was not run: %s", name, run->reason);
	if (run->status == RUN_FAILED)
		return xformat("%s failed with status %u%s%s", name, (unsigned)run->exit_code,
			       *run->reason ? ": " : "", run->reason);
	return xformat("%s %s", name, run_status_names[run->status]);
}
