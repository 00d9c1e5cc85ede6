#include "cli/logs_ocsf.h"

#include <inttypes.h>

#include "policy/address.h"
#include "runtime/lib/base/text.h"

/* The schema's own numbers */
enum {
	CLASS_BASE = 0,
	CLASS_PROCESS = 1007,
	CLASS_NETWORK = 4001,
	CLASS_HTTP = 4002,
	CLASS_DNS = 4003
};
enum { PROCESS_LAUNCH = 1, PROCESS_TERMINATE = 2, DNS_QUERY = 1, ACTIVITY_OTHER = 99 };
enum { NETWORK_OPEN = 1, NETWORK_CLOSE = 2, NETWORK_FAIL = 4, NETWORK_REFUSE = 5 };
enum { SEVERITY_INFORMATIONAL = 1, SEVERITY_MEDIUM = 3, ACTION_ALLOWED = 1, ACTION_DENIED = 2 };
enum { DEVICE_VIRTUAL = 6, DIRECTION_OUTBOUND = 2 };

/* In the order of their activity ids, from 1 */
static const char *const methods[] = { "CONNECT", "DELETE", "GET", "HEAD",
				       "OPTIONS", "POST",   "PUT", "TRACE" };

static void classify(json_t *event, unsigned class, unsigned activity)
{
	json_put_number(event, "category_uid", class / 1000);
	json_put_number(event, "class_uid", class);
	json_put_number(event, "activity_id", activity);
	json_put_number(event, "type_uid", class * 100ULL + activity);
}

static void put_if_any(json_t *object, const char *key, const char *text)
{
	if (*text)
		json_put_text(object, key, text);
}

static void add_destination(json_t *to, const struct journal_record *record)
{
	struct address address;
	bool is_literal = address_parse(span_of(record->host), &address);

	put_if_any(to, "ip", is_literal && !*record->address ? record->host : record->address);
	put_if_any(to, "name",
		   *record->host  ? record->host :
		   *record->hosts ? record->hosts :
				    "unknown");
	if (record->port != 0)
		json_put_number(to, "port", record->port);
}

static void add_request(json_t *event, const struct journal_record *record)
{
	json_t *request = json_member_object(event, "http_request");
	unsigned activity = ACTIVITY_OTHER;

	for (unsigned i = 0; i < COUNT(methods); i++)
		if (strcmp(methods[i], record->method) == 0)
			activity = i + 1;
	classify(event, CLASS_HTTP, activity);
	json_put_text(event, "activity_name", activity == ACTIVITY_OTHER ? record->method : NULL);
	json_put_text(request, "http_method", activity == ACTIVITY_OTHER ? NULL : record->method);
	json_put_text(json_member_object(request, "url"), "path", record->path);
	json_put_number(json_member_object(event, "http_response"), "code", record->status);
}

static unsigned network_activity(const struct journal_record *record)
{
	if (!*record->decision)
		return NETWORK_CLOSE;
	if (strcmp(record->decision, "deny") == 0 || strcmp(record->outcome, "refused") == 0)
		return NETWORK_REFUSE;
	return *record->outcome && strcmp(record->outcome, "open") != 0 ? NETWORK_FAIL :
									  NETWORK_OPEN;
}

/* The class of HTTP wants a response, so a request without one is network activity. */
static void add_traffic(json_t *event, const struct journal_record *record)
{
	json_put_text(json_member_object(event, "src_endpoint"), "name", record->sandbox);
	add_destination(json_member_object(event, "dst_endpoint"), record);
	json_array_append_new(json_member_array(json_member_object(event, "metadata"), "profiles"),
			      json_string("security_control"));
	json_put_number(event, "action_id",
			strcmp(record->decision, "deny") == 0 ? ACTION_DENIED : ACTION_ALLOWED);
	json_put_number(json_member_object(event, "connection_info"), "direction_id",
			DIRECTION_OUTBOUND);
	if (*record->rule)
		json_put_text(json_member_object(event, "firewall_rule"), "name", record->rule);
	if (json_object_get(record->object, "bytes_in")) {
		json_put_number(json_member_object(event, "traffic"), "bytes_in",
				json_number(record->object, "bytes_in"));
		json_put_number(json_member_object(event, "traffic"), "bytes_out",
				json_number(record->object, "bytes_out"));
	}
	if (strcmp(record->kind, "dns") == 0) {
		classify(event, CLASS_DNS, DNS_QUERY);
		json_put_text(json_member_object(event, "query"), "hostname", record->host);
	} else if (record->status != 0) {
		add_request(event, record);
	} else {
		classify(event, CLASS_NETWORK, network_activity(record));
	}
}

static void add_command(json_t *event, const struct journal_record *record)
{
	auto_free char *uid =
		xformat("%s:%" PRIu64, record->sandbox, json_number(record->object, "command"));
	json_t *process = json_member_object(event, "process"),
	       *device = json_member_object(event, "device");
	auto_buffer struct buffer line = { 0 };

	classify(event, CLASS_PROCESS, record->has_ended ? PROCESS_TERMINATE : PROCESS_LAUNCH);
	text_quote_all(&line, &record->argv);
	json_put_text(process, "uid", uid);
	json_put_text(process, "cmd_line", buffer_text(&line));
	json_put_text(device, "name", record->sandbox);
	json_put_number(device, "type_id", DEVICE_VIRTUAL);
	json_put_text(json_member_object(event, "actor"), "app_name", "Cordon");
	if (record->has_ended)
		json_put_number(event, "exit_code", record->exit_code);
}

json_t *ocsf_event(const struct journal_record *record)
{
	json_t *event = must(json_pack("{s:{s:s, s:{s:s, s:s, s:s}}}", "metadata", "version",
				       "1.2.0", "product", "name", "Cordon", "vendor_name",
				       "Cordon", "version", CORDON_VERSION));
	json_t *metadata = json_object_get(event, "metadata");
	auto_free char *words = journal_record_words(record);

	json_put_text(metadata, "log_name", record->sandbox);
	json_put_number(metadata, "sequence", json_number(record->object, "seq"));
	json_put_number(event, "time", timestamp_milliseconds(record->time));
	json_put_number(event, "severity_id",
			record->is_denial || record->is_loss ? SEVERITY_MEDIUM :
							       SEVERITY_INFORMATIONAL);
	json_put_text(event, "message", words);
	if (record->count != 0)
		json_put_number(event, "count", record->count);
	if (record->is_traffic) {
		add_traffic(event, record);
	} else if (strcmp(record->kind, "exec") == 0) {
		add_command(event, record);
	} else {
		classify(event, CLASS_BASE, ACTIVITY_OTHER);
		json_put_text(event, "activity_name",
			      *record->event ? record->event : record->kind);
	}
	json_object_set(event, "unmapped", record->object);
	return event;
}
