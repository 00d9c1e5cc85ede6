#include "runtime/frontends/serve/descriptions.h"

#include <unistd.h>

#include "runtime/frontends/serve/fleet.h"
#include "runtime/lib/base/clock.h"

#define ENVD_VERSION "0.6.4" /* which the SDKs take for a list of features */

enum { PAGE_DEFAULT = 100, PAGE_MAX = 1000, FILTER_PAIRS_MAX = 64 };

static void add_resources(json_t *object, const struct served *served)
{
	struct error ignored;
	const struct template *template = templates_find(
		&served->server->templates, json_text(served->terms, "template"), &ignored);
	struct limits limits = template ? template->policy->limits : (struct limits){ 0 };

	json_put_number(object, "cpuCount",
			limits.cpu ? (limits.cpu + 999) / 1000 :
				     (uint64_t)sysconf(_SC_NPROCESSORS_ONLN));
	json_put_number(object, "memoryMB", json_number(served->terms, "memory") >> 20);
	json_put_number(object, "diskSizeMB", limits.disk >> 20);
}

json_t *describe_served(const struct served *served, const char *key_hash)
{
	const json_t *terms = served->terms;
	json_t *object = must(
		json_pack("{s:s}", "startedAt", unix_stamp(json_number(terms, "started")).text));

	if (served_is_snapshot(served)) {
		json_put_text(object, "snapshotID", served->id);
		json_object_set(object, "names", json_object_get(terms, "names"));
		return object;
	}
	json_object_update_new(
		object,
		must(json_pack("{s:s, s:s, s:s, s:s, s:s, s:s, s:O*, s:O*, s:{s:s, s:b}}",
			       "sandboxID", served->id, "templateID", json_text(terms, "template"),
			       "clientID", "cordon", "envdVersion", ENVD_VERSION, "endAt",
			       unix_stamp(json_number(terms, "ends")).text, "state",
			       served_is_paused(served) ? "paused" : "running", "metadata",
			       json_object_get(terms, "metadata"), "network",
			       json_object_get(terms, "network"), "lifecycle", "onTimeout",
			       strcmp(json_text(terms, "on_timeout"), "kill") == 0 ? "kill" :
										     "pause",
			       "autoResume", json_is_true(json_object_get(terms, "resumes")))));
	json_put_text(object, "domain", served->server->domain);
	json_object_set(
		object, "allowInternetAccess",
		json_object_get(json_object_get(terms, "network"), "allow_internet_access"));
	add_resources(object, served);
	if (key_hash) {
		struct digest token = served_token(served, key_hash);

		json_put_text(object, "envdAccessToken", token.hex);
		json_put_text(object, "trafficAccessToken", token.hex);
	}
	return object;
}

/* The SDKs encode a name and a value once or twice more than the query's syntax asks. */
static bool has_metadata(const json_t *metadata, const char *wanted)
{
	for (struct span rest = span_of(wanted), field; span_next(&rest, "&", &field);) {
		auto_free char *text = span_dup(field);
		bool matches = false;

		for (int times = 0; times < 2 && !matches; times++) {
			json_auto_t *pair = query_parse(span_of(text));
			const char *name = json_object_iter_key(json_object_iter(pair));

			if (!name)
				break;
			matches = json_equal(json_object_get(metadata, name),
					     json_object_get(pair, name));
			free(text);
			text = xformat("%s=%s", name, json_text(pair, name));
		}
		if (!matches)
			return false;
	}
	return true;
}

static bool is_wanted(const json_t *query, const char *key, const char *value)
{
	return !*json_text(query, key) || strcmp(json_text(query, key), value) == 0;
}

static bool has_name(const json_t *names, const char *wanted)
{
	return !*wanted || (json_array_size(names) > 0 &&
			    strcmp(json_string_value(json_array_get(names, 0)), wanted) == 0);
}

/* Times are compared to the second and what follows it, without the zone: the SDKs send UTC. */
static bool is_selected(const struct request *request, const struct served *served)
{
	const json_t *query = request->query, *terms = served->terms;
	const char *states = strcmp(request->path, "/sandboxes") == 0 ? "running" :
									json_text(query, "state"),
		   *after = json_text(query, "startedAfter");

	if (!served->is_made || served->is_leaving ||
	    strcmp(json_text(terms, "key"), request->key) != 0 ||
	    served_is_snapshot(served) != (strcmp(request->path, "/snapshots") == 0))
		return false;
	if (served_is_snapshot(served))
		return is_wanted(query, "sandboxID", json_text(terms, "source")) &&
		       has_name(json_object_get(terms, "names"), json_text(query, "name"));
	return (!*states || strstr(states, served_is_paused(served) ? "paused" : "running")) &&
	       is_wanted(query, "template", json_text(terms, "template")) &&
	       strncmp(unix_stamp(json_number(terms, "started")).text, after,
		       smaller(strcspn(after, "Z+"), strlen("2000-01-01T00:00:00.000"))) >= 0 &&
	       has_metadata(json_object_get(terms, "metadata"), json_text(query, "metadata"));
}

/* Items are in the order of this, which is also the token for the page after one. */
static char *place_of(const json_t *item)
{
	return xformat("%s_%s%s", json_text(item, "startedAt"), json_text(item, "sandboxID"),
		       json_text(item, "snapshotID"));
}

static void add_item(json_t *by_place, struct strings *places, json_t *item)
{
	char *place = place_of(item);

	json_object_set_new(by_place, place, item);
	strings_adopt(places, place);
}

/* Each peer has sent its own first page, so the first of them all are among those. */
static void answer(struct request *request, const json_t *replies)
{
	const char *token = json_text(request->query, "nextToken"), *last = NULL;
	int direction = strcmp(json_text(request->query, "order"), "asc") == 0 ? 1 : -1;
	json_auto_t *by_place = must(json_object());
	auto_strings struct strings places = { 0 };
	json_t *page = must(json_array()), *reply, *item;
	uint64_t limit = strcmp(request->path, "/sandboxes") == 0 ? UINT64_MAX : PAGE_DEFAULT;
	bool has_more = false, is_partial = false;
	const struct served *served;
	size_t index, at;

	span_to_number(span_of(json_text(request->query, "limit")), PAGE_MAX, &limit);
	LIST_FOREACH(served, &request->server->sandboxes, link)
		if (is_selected(request, served))
			add_item(by_place, &places, describe_served(served, NULL));
	json_array_foreach(replies, index, reply) {
		is_partial |= json_number(reply, "status") != 200;
		has_more |= json_is_true(json_object_get(reply, "more"));
		json_array_foreach(json_object_get(reply, "body"), at, item)
			add_item(by_place, &places, json_incref(item));
	}
	strings_sort(&places);
	for (size_t i = 0; i < places.count; i++) {
		const char *place = places.items[direction > 0 ? i : places.count - 1 - i];
		int order = strcmp(place, token);

		if (*token && direction * order <= 0)
			continue;
		has_more |= json_array_size(page) == limit;
		if (json_array_size(page) < limit)
			json_array_append(page, json_object_get(by_place, last = place));
	}
	request_reply(request, 200, page);
	if (has_more && last)
		flow_set_header(&request->out, "X-Next-Token", last);
	if (is_partial)
		flow_set_header(&request->out, "X-Cordon-Partial",
				"a server of the fleet did not answer");
}

void list_served(struct request *request)
{
	size_t pairs = 0;

	for (struct span rest = span_of(json_text(request->query, "metadata")), pair;
	     span_next(&rest, "&", &pair);)
		pairs++;
	if (pairs > FILTER_PAIRS_MAX) /* each is compared for each sandbox, while all else waits */
		request_refuse(request, 400, "the metadata filter has %zu pairs; give at most %d",
			       pairs, FILTER_PAIRS_MAX);
	else
		fleet_gather(request, request->in.target, answer);
}
