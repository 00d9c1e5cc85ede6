/* P4: both edges of each block that IANA's special-purpose registries say is not global. */
#include "tests/unit/support.h"

#include "runtime/confined/egress/resolver.h"

static struct address address_of(const char *text)
{
	struct address address;

	assert_true(address_parse(span_of(text), &address));
	return address;
}

static struct address last_of(const struct range *range)
{
	struct address last = range->first;

	for (unsigned bit = range->prefix; bit < 128; bit++)
		last.bytes[bit / 8] |= (uint8_t)(0x80 >> bit % 8);
	return last;
}

static void test_no_special_block_is_public_and_its_neighbours_are(void **state)
{
	/* clang-format off */
	static const char *const blocks[] = {
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16",
		"168.63.129.16/32",
		"172.16.0.0/12", "192.0.0.0/24", "192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16",
		"198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/4", "240.0.0.0/4",
		"::/127", "64:ff9b::a00:0/104", "64:ff9b:1::/48", "100::/63", "2001::/23",
		"2001:db8::/32", "2002::/16", "3fff::/20", "5f00::/16", "fc00::/7", "fe80::/10",
		"fec0::/10", "ff00::/8",
	}, *const neighbours[] = {
		"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
		"126.255.255.255", "128.0.0.0", "169.255.0.0", "172.15.255.255", "172.32.0.0",
		"192.0.1.0", "192.0.3.0", "192.88.98.255", "192.169.0.0", "198.17.255.255",
		"198.20.0.0", "198.51.101.0", "203.0.112.255", "223.255.255.255", "64:ff9b::b00:0",
		"2001:200::", "2001:db9::", "2003::", "3fff:1000::",
	};
	/* clang-format on */
	struct range range;
	struct error err;

	for (size_t i = 0; i < COUNT(blocks); i++) {
		assert_int_equal(range_parse(blocks[i], &range, &err), 0);
		expect(address_classify(range.first) != ADDRESS_PUBLIC &&
			       address_classify(last_of(&range)) != ADDRESS_PUBLIC,
		       "%s", blocks[i]);
	}
	for (size_t i = 0; i < COUNT(neighbours); i++)
		expect(address_classify(address_of(neighbours[i])) == ADDRESS_PUBLIC, "%s",
		       neighbours[i]);
}

/* They last as long as their process, and so have no function that frees them. */
struct event_base *lasting_loop;
struct resolver *lasting_resolver;

static void test_address_of_an_interface_is_this_machines(void **state)
{
	struct error err;

	lasting_loop = loop_new();
	assert_int_equal(resolver_new(lasting_loop, &lasting_resolver, &err), 0);
	assert_true(resolver_is_this_machine(lasting_resolver, address_of("127.0.0.1")));
	assert_false(resolver_is_this_machine(lasting_resolver, address_of("255.255.255.254")));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_no_special_block_is_public_and_its_neighbours_are),
		cmocka_unit_test(test_address_of_an_interface_is_this_machines),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
