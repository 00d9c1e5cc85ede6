#include "runtime/frontends/serve/control.h"

#include <fnmatch.h>
#include <inttypes.h>

#include "runtime/frontends/serve/creation.h"
#include "runtime/frontends/serve/descriptions.h"
#include "runtime/frontends/serve/fleet.h"
#include "runtime/lib/base/clock.h"

enum { WOKEN_SECONDS = 60 }; /* at least, or it might pause again under the call that woke it */

static void refuse_missing(struct request *request)
{
	request_refuse(
		request, 404,
		"the sandbox '%s' was not found; it was killed or timed out, or is another key's",
		request->sandbox);
}

static void on_done(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;

	if (outcome->failure)
		request_fail(request, outcome->failure);
	else
		request_reply(request, 204, NULL);
}

static void change(struct request *request, struct served *served, json_t *changes,
		   const char *then, order_done *done)
{
	auto_free char *words = words_for_journal(request);

	served_change(served, changes, then, words, done, request_hold(request));
}

static void get(struct request *request, struct served *served)
{
	request_reply(request, 200, describe_served(served, request->key_hash));
}

static void delete (struct request *request, struct served *served)
{
	auto_free char *words = words_for_journal(request);

	served_delete(served, words, on_done, request_hold(request));
}

static void set_timeout(struct request *request, struct served *served)
{
	json_auto_t *changes = must(json_object());
	struct error err;

	if (read_timeout(request->body,
			 span_ends(span_of(request->path), "/refreshes") ? "duration" : "timeout",
			 changes, &err) < 0)
		request_fail(request, &err);
	else
		change(request, served, json_incref(changes), "", on_done);
}

static void pause_sandbox(struct request *request, struct served *served)
{
	if (served_is_paused(served))
		request_refuse(request, 409, "the sandbox '%s' is paused already", served->id);
	else
		change(request, served, json_pack("{s:b}", "paused", true),
		       json_is_false(json_object_get(request->body, "memory")) ? "stop" : "pause",
		       on_done);
}

static void on_connected(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;
	const struct served *served = registry_find(request->server, request->sandbox);

	if (outcome->failure)
		request_fail(request, outcome->failure);
	else if (!served)
		refuse_missing(request);
	else
		request_reply(request, *json_text(outcome->order, "then") ? 201 : 200,
			      describe_served(served, request->key_hash));
}

/* It never shortens the time of one that runs. */
static void connect_sandbox(struct request *request, struct served *served)
{
	json_auto_t *changes = must(json_pack("{s:b}", "paused", false));
	struct error err;

	if (read_timeout(request->body, "timeout", changes, &err) < 0)
		request_fail(request, &err);
	else if (!served_is_paused(served) &&
		 json_number(changes, "ends") <= json_number(served->terms, "ends"))
		get(request, served);
	else
		change(request, served, json_incref(changes),
		       served_is_paused(served) ? "resume" : "", on_connected);
}

void control_refuse_paused(struct request *request)
{
	request_refuse(request, 502, "the sandbox '%s' is paused; connect to it first",
		       request->sandbox);
}

/* Orders about one sandbox are done in turn, so the request need not wait for this one. */
bool control_wake(struct request *request)
{
	struct served *served = registry_find(request->server, request->sandbox);

	if (!served || !served_is_paused(served))
		return true;
	if (!json_is_true(json_object_get(served->terms, "resumes"))) {
		control_refuse_paused(request);
		return false;
	}

	json_t *changes = must(json_pack("{s:b}", "paused", false));
	auto_free char *words = words_for_journal(request);
	uint64_t seconds = json_number(served->terms, "timeout");

	json_put_number(changes, "ends",
			unix_milliseconds() +
				1000 * (seconds > WOKEN_SECONDS ? seconds : WOKEN_SECONDS));
	served_change(served, changes, "resume", words, NULL, NULL);
	return true;
}

static void set_network(struct request *request, struct served *served)
{
	json_auto_t *changes = must(json_object());
	struct error err;

	if (read_network(request, request->body, json_text(served->terms, "template"), changes,
			 &err) < 0)
		request_fail(request, &err);
	else
		change(request, served,
		       json_pack("{s:O}", "network", json_object_get(changes, "network")), "narrow",
		       on_done);
}

/* There is no history: the one sample is of now, and its share of the processors since the last. */
static void on_measured(void *context, const struct outcome *outcome)
{
	auto_request struct request *request = context;
	struct served *served = registry_find(request->server, request->sandbox);
	uint64_t now = unix_milliseconds(), cpu_ms = json_number(outcome->result, "cpu_ms");

	if (outcome->failure || !served) {
		outcome->failure ? request_fail(request, outcome->failure) :
				   refuse_missing(request);
		return;
	}

	json_auto_t *about = describe_served(served, NULL);
	uint64_t since = served->measured_at ? served->measured_at :
					       json_number(served->terms, "started"),
		 processors = json_number(about, "cpuCount");
	double share = 100.0 * (double)(cpu_ms - smaller(served->cpu_ms, cpu_ms)) /
		       (double)((now - smaller(since, now) + 1) * processors);
	served->measured_at = now;
	served->cpu_ms = cpu_ms;
	request_reply(
		request, 200,
		must(json_pack("[{s:s, s:I, s:I, s:f, s:O, s:O, s:i, s:O, s:I}]", "timestamp",
			       unix_stamp(now).text, "timestampUnix", (json_int_t)now / 1000,
			       "cpuCount", (json_int_t)processors, "cpuUsedPct", share, "memUsed",
			       json_object_get(outcome->result, "memory"), "memTotal",
			       json_object_get(served->terms, "memory"), "memCache", 0, "diskUsed",
			       json_object_get(outcome->result, "disk"), "diskTotal",
			       (json_int_t)json_number(about, "diskSizeMB") << 20)));
}

static void measure(struct request *request, struct served *served)
{
	enum { SLACK_SECONDS = 5 };
	uint64_t now = unix_milliseconds() / 1000, start = 0, end = now;

	span_to_number(span_of(json_text(request->query, "start")), INT64_MAX, &start);
	span_to_number(span_of(json_text(request->query, "end")), INT64_MAX, &end);
	if (served_is_paused(served) || start > now + SLACK_SECONDS || end + SLACK_SECONDS < now)
		request_reply(request, 200, must(json_array()));
	else
		request_order(request, json_pack("{s:s, s:s}", "do", "measure", "id", served->id),
			      on_measured);
}

static void delete_snapshot(struct request *request)
{
	const char *which = strrchr(request->path, '/') + 1;
	struct served *snapshot = find_snapshot(request, which);
	struct error err;

	error_set(&err, ERR_NOT_FOUND, "the key '%s' has no snapshot '%.100s'; list them",
		  request->key, which);
	if (snapshot)
		delete (request, snapshot);
	else
		fleet_pass_on(request, &err);
}

static void add_gauge(struct buffer *text, const char *name, const char *help, uint64_t value)
{
	buffer_printf(text, "# HELP cordon_%s %s\n# TYPE cordon_%s %s\ncordon_%s %" PRIu64 "\n",
		      name, help, name, span_ends(span_of(name), "_total") ? "counter" : "gauge",
		      name, value);
}

/* For Prometheus. Any key may read them, so they name none. */
static void give_metrics(struct request *request)
{
	const struct server *server = request->server;
	uint64_t counts[3] = { 0 }, memory = 0;
	auto_buffer struct buffer text = { 0 };
	const struct served *served;

	LIST_FOREACH(served, &server->sandboxes, link) {
		counts[served_is_snapshot(served) ? 2 : served_is_paused(served)]++;
		memory += served_is_snapshot(served) ? 0 : json_number(served->terms, "memory");
	}
	add_gauge(&text, "sandboxes_running", "Sandboxes that run.", counts[0]);
	add_gauge(&text, "sandboxes_paused", "Sandboxes that are paused.", counts[1]);
	add_gauge(&text, "snapshots", "Snapshots.", counts[2]);
	add_gauge(&text, "memory_reserved_bytes", "The sum of the sandboxes' limits.", memory);
	add_gauge(&text, "memory_budget_bytes", "The most that this may be, or 0.", server->budget);
	add_gauge(&text, "connections", "Open connections.", server->connection_count);
	add_gauge(&text, "created_total", "Sandboxes and snapshots made.", server->created);
	buffer_add_text(&text, "# HELP cordon_replies_total Replies, by class of status.\n# TYPE "
			       "cordon_replies_total counter\n");
	for (size_t i = 1; i < COUNT(server->replies); i++)
		buffer_printf(&text, "cordon_replies_total{status=\"%zuxx\"} %" PRIu64 "\n", i,
			      server->replies[i]);
	request_reply_with(request, 200, "text/plain; version=0.0.4", buffer_span(&text));
}

/* clang-format off */
/* Each may also start with /v2. */
static const struct route {
	const char *method, *path;
	void (*on_sandbox)(struct request *request, struct served *served);
	request_handler *on_server;
} routes[] = {
	{ "POST",   "/sandboxes",             .on_server = create_from_template },
	{ "GET",    "/sandboxes",             .on_server = list_served },
	{ "GET",    "/snapshots",             .on_server = list_served },
	{ "DELETE", "/templates/*",           .on_server = delete_snapshot },
	{ "GET",    "/metrics",               .on_server = give_metrics },
	{ "GET",    "/sandboxes/*",           get },
	{ "DELETE", "/sandboxes/*",           delete },
	{ "POST",   "/sandboxes/*/connect",   connect_sandbox },
	{ "POST",   "/sandboxes/*/resume",    connect_sandbox },
	{ "POST",   "/sandboxes/*/timeout",   set_timeout },
	{ "POST",   "/sandboxes/*/refreshes", set_timeout },
	{ "POST",   "/sandboxes/*/pause",     pause_sandbox },
	{ "POST",   "/sandboxes/*/fork",      create_forks },
	{ "POST",   "/sandboxes/*/snapshots", create_snapshot },
	{ "PUT",    "/sandboxes/*/network",   set_network },
	{ "GET",    "/sandboxes/*/metrics",   measure },
};
/* clang-format on */

static const char *unversioned(const struct request *request)
{
	return request->path + (span_starts(span_of(request->path), "/v2/") ? strlen("/v2") : 0);
}

static const struct route *find_route(const struct request *request)
{
	for (size_t i = 0; i < COUNT(routes); i++)
		if (span_is(request->in.method, routes[i].method) &&
		    fnmatch(routes[i].path, unversioned(request), FNM_PATHNAME) == 0)
			return &routes[i];
	return NULL;
}

static void with_sandbox(struct request *request)
{
	struct served *served = registry_find(request->server, request->sandbox);

	if (served && !served_is_snapshot(served) &&
	    strcmp(json_text(served->terms, "key"), request->key) == 0)
		find_route(request)->on_sandbox(request, served);
	else
		refuse_missing(request);
}

void control_route(struct request *request)
{
	const struct route *route = find_route(request);
	struct span id = span_after(span_of(unversioned(request)), strlen("/sandboxes/"));

	if (!route) {
		request_refuse(request, 501,
			       "Cordon does not serve %s %.200s. It builds no templates and has no "
			       "volumes, secrets or logs; its operator offers templates",
			       request->in.method.data, request->path);
	} else if (route->on_server) {
		request_collect(request, route->on_server);
	} else {
		span_to_text(span_first(id, span_until(id, "/")), request->sandbox,
			     sizeof(request->sandbox));
		if (!fleet_forward(request, request->sandbox))
			request_collect(request, with_sandbox);
	}
}
