#include "runtime/host/keeper/net/fake_ip.h"

#include "runtime/lib/base/json.h"

enum { FIRST_OFFSET = 2 }; /* after the range's own address and the sandbox's */

struct fake_ips {
	uint32_t first;
	size_t capacity;
	struct strings names; /* by offset from `first` */
	json_t *offsets;      /* by name */
	size_t oldest;
};

struct fake_ips *fake_ips_new(const struct range *range)
{
	struct fake_ips *table = xcalloc(1, sizeof(*table));
	size_t size = (size_t)1 << (128 - range->prefix);

	table->first = address_to_v4(range->first) + FIRST_OFFSET;
	table->capacity = smaller(FAKE_IPS_MAX, size - FIRST_OFFSET - 1);
	table->offsets = must(json_object());
	return table;
}

void fake_ips_free(struct fake_ips *table)
{
	strings_free(&table->names);
	json_decref(table->offsets);
	free(table);
}

static size_t add_name(struct fake_ips *table, const char *name)
{
	if (table->names.count < table->capacity) {
		strings_add(&table->names, name);
		return table->names.count - 1;
	}

	size_t offset = table->oldest;
	table->oldest = (offset + 1) % table->capacity;
	json_object_del(table->offsets, table->names.items[offset]);
	free(table->names.items[offset]);
	table->names.items[offset] = xstrdup(name);
	return offset;
}

struct address fake_ips_assign(struct fake_ips *table, const struct host *name)
{
	if (!json_object_get(table->offsets, name->text))
		json_put_number(table->offsets, name->text, add_name(table, name->text));
	return address_from_v4(table->first + (uint32_t)json_number(table->offsets, name->text));
}

struct host fake_ips_host(const struct fake_ips *table, struct address address)
{
	uint32_t offset = address_to_v4(address) - table->first;
	struct host host;

	if (address_is_v4(address) && offset < table->names.count &&
	    host_parse(span_of(table->names.items[offset]), &host))
		return host;
	return host_from_address(address);
}
