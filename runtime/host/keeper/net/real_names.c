#include "runtime/host/keeper/net/real_names.h"

#include <string.h>

enum { ADDRESSES_MAX = 16384, NAMES_MAX = 8 };

void real_names_add(json_t *table, struct address address, const struct host *name)
{
	if (json_object_size(table) == ADDRESSES_MAX) /* the oldest comes first */
		json_object_del(table, json_object_iter_key(json_object_iter(table)));

	json_t *names = json_member_array(table, address_text(address).text), *other;
	size_t index;
	json_array_foreach(names, index, other)
		if (strcmp(json_string_value(other), name->text) == 0)
			break;
	json_array_remove(names, smaller(index, NAMES_MAX - 1));
	json_array_insert_new(names, 0, json_string(name->text));
}

/* Whether at some port the first is passed unread and the second inspected. */
static bool differ(const struct policy *policy, const struct host *raw,
		   const struct host *inspected)
{
	for (size_t i = 0; i < policy->egress.count; i++) {
		const struct egress_section *tcp = &policy->egress.items[i];

		if (tcp->protocol.value != PROTOCOL_TCP || !host_patterns_match(&tcp->hosts, raw))
			continue;
		for (size_t j = 0; j < policy->egress.count; j++) {
			const struct egress_section *other = &policy->egress.items[j];

			if (other->protocol.value != PROTOCOL_TCP &&
			    host_patterns_match(&other->hosts, inspected) &&
			    ports_overlap(&tcp->ports, &other->ports))
				return true;
		}
	}
	return false;
}

bool real_names_clash(const json_t *table, const struct policy *policy, struct address address,
		      const struct host *name)
{
	const json_t *names = json_object_get(table, address_text(address).text), *text;
	struct host other;
	size_t index;

	json_array_foreach(names, index, text)
		if (host_parse(span_of(json_string_value(text)), &other) &&
		    strcmp(other.text, name->text) != 0 &&
		    (differ(policy, name, &other) || differ(policy, &other, name)))
			return true;
	return false;
}

/* If none has, it stays an address where a rule is for that, and is otherwise denied by name. */
void real_names_guess(const json_t *table, const struct policy *policy, struct destination *to)
{
	const json_t *names = json_object_get(table, to->host.text), *name;
	struct destination named = *to;
	size_t index;

	json_array_foreach(names, index, name) {
		host_parse(span_of(json_string_value(name)), &named.host);
		if (policy_route(policy, &named) >= ROUTE_INSPECT) {
			to->host = named.host;
			return;
		}
	}
	if (names && policy_route(policy, to) < ROUTE_INSPECT)
		host_parse(span_of(json_string_value(json_array_get(names, 0))), &to->host);
}
