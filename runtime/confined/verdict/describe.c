#include "runtime/confined/verdict/describe.h"

#include <stdio.h>
#include <string.h>

#include "runtime/lib/base/text.h"
#include "runtime/lib/wire/layout.h"
#include "runtime/lib/wire/sensitive_paths.h"

static const struct {
	const char *action, *did, *tried;
} words[DEED_TYPES] = {
	[DEED_EXEC] = { "exec", "ran", "run" },
	[DEED_READ] = { "read", "read", "read" },
	[DEED_LIST] = { "list", "listed", "list" },
	[DEED_LOOK] = { "look", "looked at", "find" },
	[DEED_WRITE] = { "write", "wrote", "write" },
	[DEED_CREATE] = { "create", "created", "create" },
	[DEED_MKDIR] = { "mkdir", "made the folder", "make the folder" },
	[DEED_DELETE] = { "delete", "deleted", "delete" },
	[DEED_RENAME] = { "rename", "renamed", "rename" },
	[DEED_LINK] = { "link", "linked", "link" },
	[DEED_SYMLINK] = { "symlink", "linked", "link" },
	[DEED_CHMOD] = { "chmod", "set the mode of", "set the mode of" },
	[DEED_CHOWN] = { "chown", "set the owner of", "set the owner of" },
	[DEED_CALL] = { "syscall", "called", "call" },
	[DEED_AIM] = { "connect", "connected to" },
	[DEED_GETENV] = { "getenv", "read" },
	[DEED_IMPORT] = { "import", "imported" },
	[DEED_EVAL] = { "eval", "evaluated" },
	[DEED_CONNECT] = { "connect", "connected to", "connect to" },
	[DEED_TROUBLE] = { "refusal" },
	[DEED_DATAGRAM] = { "datagram", "sent a datagram to" },
	[DEED_STREAM] = { "stream", "sent a stream to" },
	[DEED_WIRE] = { "stream", "sent a stream to" },
	[DEED_REQUEST] = { "http" },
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

double describe_milliseconds(const struct story *story, uint32_t number)
{
	uint64_t microseconds =
		(story->steps[number].deed->time - story->steps[1].deed->time) / 1000;

	return (double)microseconds / 1000;
}

struct span describe_payload(const struct story *story, uint32_t number)
{
	const struct deed *deed = story->steps[number].deed;
	const struct channel *channel = story_channel(story, number);
	auto_buffer struct buffer name = { 0 };

	return span_first(channel ? buffer_span(&channel->sent) :
			  deed->type == DEED_DATAGRAM && !deed_dns_name(deed, &name) ?
				    deed_rest(deed, 1) :
				    span_of(""),
			  PAYLOAD_SHOWN_MAX);
}

static json_t *arguments_of(const struct deed *exec)
{
	json_t *argv = must(json_array());

	for (struct span rest = deed_rest(exec, 1), word; rest.length > 0;) {
		span_split(rest, '\0', &word, &rest);
		json_array_append_new(argv, json_from_span(word));
	}
	return argv;
}

static void add_request(json_t *object, const struct deed *deed)
{
	json_t *headers = json_member_array(object, "headers");

	json_put_text(object, "method", deed_text(deed, 1));
	json_put_text(object, "url", deed_text(deed, 2));
	for (struct span rest = deed_rest(deed, 3), line; span_next(&rest, "\n", &line);)
		json_array_append_new(headers, json_from_span(line));
}

static void add_network(json_t *object, const struct story *story, uint32_t number)
{
	const struct deed *deed = story->steps[number].deed;
	const struct channel *channel = story_channel(story, number);
	auto_buffer struct buffer name = { 0 };
	uint64_t status;

	if (deed_dns_name(deed, &name)) {
		json_put_text(object, "action", "dns");
		json_object_set_new(object, "name", json_from_span(buffer_span(&name)));
		return;
	}
	json_put_text(object, *deed->text == '/' ? "path" : "host", deed->text);
	if (deed->number)
		json_put_number(object, "port", deed->number);
	if (deed->type == DEED_TROUBLE)
		json_put_text(object, "detail", deed_text(deed, 1));
	if (deed->type == DEED_REQUEST)
		add_request(object, deed);
	if (channel && channel->response &&
	    span_to_number(span_of(channel->response->text), 999, &status) && status)
		json_put_number(object, "status", status);
	if (channel || deed->type == DEED_DATAGRAM) {
		json_put_number(object, "bytes",
				channel ? buffer_length(&channel->sent) :
					  deed_rest(deed, 1).length);
		json_put_bytes(object, "payload", describe_payload(story, number));
	}
}

static void add_details(json_t *object, const struct step *step)
{
	const struct deed *deed = step->deed;
	auto_free char *mode = deed->type == DEED_CHMOD ? xformat("%04o", deed->number) : NULL;
	bool is_hooked = deed->type >= DEED_GETENV;

	json_put_text(object, is_hooked || deed->type == DEED_CALL ? "name" : "path",
		      deed_text(deed, is_hooked));
	json_put_text(object, "mode", mode);
	if (deed->type == DEED_EXEC)
		json_object_set_new(object, "argv", arguments_of(deed));
	else if (!is_hooked)
		json_put_text(object, "to", deed_text(deed, 1));
	if (deed->type == DEED_GETENV)
		json_object_set_new(object, "sensitive",
				    json_boolean(places_variable_is_sensitive(deed_text(deed, 1))));
}

json_t *describe_step(const struct story *story, uint32_t number)
{
	const struct step *step = &story->steps[number];
	const struct deed *deed = step->deed;
	bool is_hooked = deed->type >= DEED_GETENV && deed->type <= DEED_EVAL;
	json_t *object = must(json_object());

	json_put_number(object, "order", number);
	json_object_set_new(object, "time_ms", json_real(describe_milliseconds(story, number)));
	json_object_set_new(object, "pid",
			    step->process ? json_integer(story->actors[step->process].pid) :
					    json_null());
	json_put_text(object, "action",
		      step->section == SECTION_IMPORTS && !is_hooked ? "load" :
								       words[deed->type].action);
	if (deed->type >= DEED_CONNECT || deed->type == DEED_AIM)
		add_network(object, story, number);
	else
		add_details(object, step);
	json_put_text(object, "error", deed->error ? strerrorname_np(deed->error) : NULL);
	json_put_text(object, "seen_by", is_hooked ? deed->text : "kernel");
	return object;
}

char *describe_actor(const struct story *story, uint32_t number)
{
	uint32_t process = story->steps[number].process;
	const char *program = story_program(story, number);

	return process ? xformat("%.24s (%u)", *program ? program : "start",
				 story->actors[process].pid) :
			 xstrdup("the door");
}

static void add_object(struct buffer *out, const struct deed *deed)
{
	if (deed->type == DEED_EXEC) {
		for (struct span rest = deed_rest(deed, 1), word;
		     rest.length > 0 && buffer_length(out) < PAYLOAD_SHOWN_MAX;) {
			span_split(rest, '\0', &word, &rest);
			buffer_add_byte(out, ' ');
			text_quote(out, word.data);
		}
	} else if (deed->type == DEED_GETENV) {
		buffer_printf(out, strcmp(deed_text(deed, 1), "*") == 0 ? " all variables" : " $%s",
			      deed_text(deed, 1));
	} else if (deed->type == DEED_IMPORT || deed->type == DEED_EVAL) {
		buffer_printf(out, " %s", deed_text(deed, 1));
	} else if (deed->type >= DEED_AIM && deed->number) {
		buffer_printf(out, strchr(deed->text, ':') ? " [%s]:%u" : " %s:%u", deed->text,
			      deed->number);
	} else {
		buffer_printf(out, " %s", describe_path(deed->text).text);
		if (deed->type >= DEED_RENAME && deed->type <= DEED_SYMLINK)
			buffer_printf(out, " as %s", describe_path(deed_text(deed, 1)).text);
		if (deed->type == DEED_CHMOD)
			buffer_printf(out, " to %04o", deed->number);
	}
}

char *describe_deed(const struct story *story, uint32_t number)
{
	const struct deed *deed = story->steps[number].deed;
	auto_buffer struct buffer out = { 0 };

	if (deed_dns_name(deed, &out))
		return xformat("looked up %s", buffer_text(&out));
	if (deed->type == DEED_REQUEST)
		return xformat("%s %s", deed_text(deed, 1), deed_text(deed, 2));
	if (deed->type == DEED_TROUBLE || !words[deed->type].did)
		return xformat("%s: %s", deed->error ? "refused" : "failed", deed_text(deed, 1));
	if (deed->error && words[deed->type].tried)
		buffer_printf(&out, "tried to %s", words[deed->type].tried);
	else
		buffer_add_text(&out, story->steps[number].section == SECTION_IMPORTS &&
						      deed->type == DEED_READ ?
					      "loaded" :
					      words[deed->type].did);
	add_object(&out, deed);
	return buffer_take_text(&out);
}

char *describe_run(const json_t *run)
{
	const char *status = json_text(run, "status"), *reason = json_text(run, "reason");
	const char *name =
		json_object_get(run, "script") ? json_text(run, "script") : "the command";

	if (strcmp(status, "not run") == 0)
		return xformat("%s was not run: %s", name, reason);
	if (strcmp(status, "failed") == 0)
		return xformat("%s failed with status %u%s%s", name,
			       (unsigned)json_number(run, "exit_code"), *reason ? ": " : "",
			       reason);
	return xformat("%s %s", name, status);
}
