/* cordon-serve ACTION OPTIONS [NAME], as cli/serve.c starts it: the server, or a change to its
 * keys. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "runtime/frontends/serve/connection.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/frontends/serve/registry.h"
#include "runtime/frontends/serve/setup.h"
#include "runtime/lib/base/environment.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/protocol.h"

enum { REVIEW_MS = 1000 };

static struct server server;
static struct event *review;

static void complain(const struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	text_escape(&text, span_of(err->text));
	fprintf(stderr, "cordon: %s\n", buffer_text(&text));
}

static void on_review(int fd, short what, void *unused)
{
	struct error err;

	if (keys_refresh(&server.keys, &err) < 0 || fleet_refresh(&server.fleet, &err) < 0 ||
	    tls_refresh(&server.tls, &err) < 0)
		complain(&err);
	clients_review(&server);
	registry_review(&server);
	event_after(server.loop, &review, REVIEW_MS, on_review, NULL);
}

/* All that matters is stored, and the sandboxes go on. As PID 1 it would not end without this. */
static void on_signal(int number)
{
	_exit(0);
}

static int serve(const json_t *options, struct error *err)
{
	server = (struct server){ loop_new(), .by_id = must(json_object()),
				  .load = must(json_object()) };
	server.workers = workers_new(server.loop, &server.templates);
	TAILQ_INIT(&server.connections);
	fd_raise_limit();
	signal(SIGPIPE, SIG_IGN);
	if (setup_server(&server, options, err) < 0)
		return -1;
	signal(SIGCHLD, SIG_IGN); /* workers, and as PID 1 keepers, need no reaping */
	signal(SIGTERM, on_signal);
	signal(SIGINT, on_signal);
	on_review(-1, 0, NULL);
	return event_base_dispatch(server.loop) < 0 ?
		       fail(err, errno, "the server's loop has failed") :
		       0;
}

static void print_json(json_t *value)
{
	auto_buffer struct buffer text = { 0 };

	json_write(&text, must(value), 0);
	json_decref(value);
	fputs(buffer_text(&text), stdout);
}

static int create_key(const json_t *options, const char *name, struct error *err)
{
	const char *sandboxes = setup_option(options, "sandboxes"),
		   *memory = setup_option(options, "memory");
	struct key_row wanted = { name, .sandboxes = 100, .memory = UINT64_C(100) << 30 };
	auto_free char *key = NULL;

	if (sandboxes && !span_to_number(span_of(sandboxes), UINT32_MAX, &wanted.sandboxes))
		return fail(err, ERR_INVALID, "--sandboxes '%s' is not a count; write it like 20",
			    sandboxes);
	if (memory && size_parse(memory, &wanted.memory, err) < 0)
		return fail_within(err, "--memory");
	if (keys_create(&server.keys, wanted, &key, err) < 0)
		return -1;
	if (json_is_true(json_object_get(options, "wants_json")))
		print_json(json_pack("{s:s, s:s}", "name", name, "key", key));
	else
		puts(key);
	return 0;
}

static int list_keys(const json_t *options, struct error *err)
{
	bool wants_json = json_is_true(json_object_get(options, "wants_json"));
	json_auto_t *rows = must(json_array());

	if (keys_refresh(&server.keys, err) < 0)
		return -1;
	if (!wants_json)
		printf("%-20s %-10s MEMORY\n", "NAME", "SANDBOXES");
	for (size_t i = 0; i < server.keys.list.count; i++) {
		const struct key_row *row = &server.keys.list.items[i];

		json_array_append_new(rows, json_pack("{s:s, s:I, s:I}", "name", row->name,
						      "sandboxes", (json_int_t)row->sandboxes,
						      "memory", (json_int_t)row->memory));
		if (!wants_json)
			printf("%-20s %-10" PRIu64 " %s\n", row->name, row->sandboxes,
			       size_text(row->memory).text);
	}
	if (wants_json)
		print_json(json_pack("{s:O}", "keys", rows));
	return 0;
}

static int act(const char *action, const json_t *options, const char *name, struct error *err)
{
	if (strcmp(action, "serve") == 0)
		return serve(options, err);
	if (setup_find_keys(options, &server.keys, err) < 0)
		return -1;
	if (!name)
		return list_keys(options, err);
	if (strcmp(action, "create") == 0)
		return create_key(options, name, err);
	if (keys_delete(&server.keys, name, err) < 0)
		return -1;
	if (json_is_true(json_object_get(options, "wants_json")))
		print_json(json_pack("{s:s}", "deleted", name));
	return 0;
}

int main(int argc, char **argv)
{
	json_auto_t *options = argc >= 3 ? json_loads(argv[2], 0, NULL) : NULL;
	struct error err;

	environment_use(environ);
	if (!options)
		error_set(&err, ERR_INVALID,
			  "this program is a part of Cordon; run 'cordon serve'");
	else if (act(argv[1], options, argv[3], &err) == 0)
		return fflush(stdout) == 0 ? 0 : 1;
	complain(&err);
	return options ? 1 : EXIT_USAGE;
}
