#include "tests/unit/support.h"

#include "policy/decide.h"

enum outcome { DENY, ALLOW, AUDIT };

struct trial {
	enum outcome outcome;
	const char *method, *authority, *target, *program;
};

static void expect_outcomes(const char *text, const struct trial *trials, size_t count)
{
	auto_policy struct policy *policy = policy_of(text);

	for (const struct trial *trial = trials; trial < trials + count; trial++) {
		auto_arena struct arena arena = { 0 };
		struct destination to = { .port = 443 };
		struct request request = { &to, trial->method };
		struct error err;

		strings_add(&to.programs, trial->program ? trial->program : "/usr/bin/any");
		assert_true(authority_parse(span_of(trial->authority), &to.host, &to.port));
		assert_int_equal(
			target_parse(&arena, span_of(trial->target), &request.target, &err), 0);

		struct ruling ruling = policy_decide(policy, &request);
		enum outcome outcome = ruling.decision == DECISION_DENY ? DENY :
				       ruling.reason == REASON_ALLOWED  ? ALLOW :
									  AUDIT;
		strings_free(&to.programs);
		expect(outcome == trial->outcome, "%s %s%s gave %d", trial->method,
		       trial->authority, trial->target, outcome);
	}
}

static void test_empty_policy_denies(void **state)
{
	expect_outcomes("", &(struct trial){ DENY, "GET", "a.test", "/" }, 1);
}

static void test_hosts_and_ports(void **state)
{
	static const struct trial trials[] = {
		{ ALLOW, "GET", "EXACT.test.", "/" },
		{ DENY, "GET", "x.exact.test", "/" },
		{ ALLOW, "GET", "a.one.test", "/" },
		{ DENY, "GET", "a.b.one.test", "/" },
		{ DENY, "GET", "one.test", "/" },
		{ DENY, "GET", "aone.test", "/" },
		{ ALLOW, "GET", "a.b.any.test", "/" },
		{ DENY, "GET", "any.test", "/" },
		{ DENY, "GET", "a.any.test.evil", "/" },
		{ ALLOW, "GET", "192.0.2.255", "/" },
		{ ALLOW, "GET", "[::ffff:192.0.2.1]", "/" },
		{ DENY, "GET", "192.0.3.0", "/" },
		{ ALLOW, "GET", "exact.test:8001", "/" },
		{ DENY, "GET", "exact.test:8002", "/" },
		{ DENY, "GET", "exact.test:80", "/" },
	};

	expect_outcomes("[egress a]\nhost = Exact.Test. *.one.test **.any.test 192.0.2.0/24\n"
			"port = 443 8000-8001\naccess = full",
			trials, COUNT(trials));
}

static void test_access_levels(void **state)
{
	static const struct trial trials[] = {
		{ ALLOW, "HEAD", "ro", "/" },  { ALLOW, "OPTIONS", "ro", "/" },
		{ DENY, "POST", "ro", "/" },   { ALLOW, "PATCH", "rw", "/" },
		{ DENY, "DELETE", "rw", "/" }, { ALLOW, "BREW", "all", "/" },
	};

	expect_outcomes("[egress a]\nhost = ro\naccess = READ_ONLY\n[egress b]\nhost = rw\n"
			"access = read-write\n[egress c]\nhost = all\naccess = full",
			trials, COUNT(trials));
}

static void test_paths_queries_and_encoded_slashes(void **state)
{
	static const struct trial trials[] = {
		{ ALLOW, "HEAD", "a", "/one/x" },
		{ DENY, "GET", "a", "/one/x/y" },
		{ DENY, "GET", "a", "/ONE/x" },
		{ DENY, "GET", "a", "/one/x%2fy" },
		{ ALLOW, "GET", "a", "/any" },
		{ ALLOW, "GET", "a", "/any/x%2Fy/z" },
		{ DENY, "GET", "a", "/anything" },
		{ DENY, "GET", "a", "/one/x%5cy" },
		{ ALLOW, "GET", "a", "/any/x%2fy%5cz/other" },
		{ DENY, "GET", "a", "/any/x%2fy%5cz/third" },
		{ DENY, "GET", "a", "/any/x%2fy%5cz%5cw/fourth" },
		{ DENY, "GET", "a", "/any/x%5cy%2fz%2fw/fourth" },
		{ ALLOW, "GET", "a", "/%40s%2Fp" },
		{ ALLOW, "GET", "a", "/a%20b" },
		{ ALLOW, "GET", "a", "/q?v=ok1&x=2&v=o%6b" },
		{ DENY, "GET", "a", "/q?v=ok&v=no" },
		{ DENY, "GET", "a", "/q?v=ok&%76=no" },
		{ DENY, "GET", "a", "/q?v=ok;v=no" },
		{ DENY, "GET", "a", "/q" },
		{ DENY, "GET", "a", "/any/Secret;x/" },
		{ DENY, "GET", "a", "/any/secret%2fx" },
		{ ALLOW, "GET", "a", "/any/secrets" },
		{ DENY, "GET", "a", "/any?a=1&Force=YES" },
		{ ALLOW, "GET", "a", "/any?force=no" },
	};

	expect_outcomes("[egress a]\nhost = a\nallow = get /one/*\nallow = GET /any/**\nallow = "
			"GET /@s%2fp\n"
			"allow = GET /a b\nallow = GET /q?v=ok*\ndeny = * /any/secret/**\n"
			"deny = * /any/*/*/third\ndeny = * /any/*/*/*/fourth\n"
			"deny = GET,POST /**?force=yes",
			trials, COUNT(trials));
}

static void test_deny_holds_for_every_binary_and_audit_softens_only_its_own_section(void **state)
{
	static const struct trial trials[] = {
		{ ALLOW, "POST", "a", "/x", "/opt/tool/bin/run" },
		{ DENY, "POST", "a", "/x" },
		{ ALLOW, "GET", "a", "/x" },
		{ DENY, "GET", "a", "/no" },
		{ ALLOW, "GET", "b", "/x" },
		{ AUDIT, "POST", "b", "/x" },
		{ AUDIT, "GET", "b", "/soft" },
		{ DENY, "GET", "b", "/no" },
	};

	expect_outcomes(
		"[egress tool]\nhost = a b\naccess = full\nbinary = /opt/**\ndeny = * /no\n"
		"[egress all]\nhost = a\naccess = read-only\n"
		"[egress soft]\nhost = b\naccess = read-only\ndeny = * /soft\nenforcement = audit",
		trials, COUNT(trials));
}

static bool admits(const char *settings, const char *host_text, const char *address_text,
		   bool is_own)
{
	auto_free char *text = xformat("[egress a]\naccess = full\n%s", settings);
	auto_policy struct policy *policy = policy_of(text);
	struct address address;
	struct host host;

	assert_true(host_parse(span_of(host_text), &host));
	assert_true(address_parse(span_of(address_text), &address));
	return policy_admits_address(&policy->egress.items[0], &host, address, is_own);
}

static void test_only_public_addresses_need_no_grant(void **state)
{
	static const char *const closed[] = {
		"0.0.0.0",
		"0.1.2.3",
		"127.255.0.1",
		"10.0.0.1",
		"172.31.255.255",
		"192.168.1.1",
		"100.64.0.1",
		"169.254.169.254",
		"192.0.0.192",
		"198.19.0.1",
		"224.0.0.1",
		"255.255.255.255",
		"::",
		"::1",
		"::127.0.0.1",
		"::ffff:10.0.0.1",
		"::ffff:0:a00:1",
		"64:ff9b::a9fe:a9fe",
		"64:ff9b:1::1",
		"2002:7f00:1::",
		"2001::1",
		"fd00:ec2::254",
		"fe80::1",
		"fec0::1",
		"ff02::1",
	};
	static const char *const open[] = {
		"1.2.3.4",        "172.32.0.1",       "100.128.0.1",
		"::ffff:1.2.3.4", "64:ff9b::102:304", "2600::1",
	};

	for (size_t i = 0; i < COUNT(closed); i++) {
		expect(!admits("host = a", "a", closed[i], false), "%s", closed[i]);
		expect(!admits("host = 0.0.0.0/0 ::/0", closed[i], closed[i], false), "%s",
		       closed[i]);
	}
	for (size_t i = 0; i < COUNT(open); i++)
		expect(admits("host = a", "a", open[i], false) &&
			       !admits("host = a", "a", open[i], true),
		       "%s", open[i]);
}

static void test_grants_admit_exactly_what_they_name(void **state)
{
	assert_true(admits("host = a\nprivate = 10.0.0.0/8", "a", "::ffff:10.9.9.9", false));
	assert_false(admits("host = a\nprivate = 10.0.0.0/8", "a", "127.0.0.1", true));
	assert_true(admits("host = a\naddress = 127.0.0.1", "a", "127.0.0.1", true));
	assert_false(admits("host = a\naddress = 127.0.0.1", "a", "1.2.3.4", false));
	assert_true(admits("host = a 10.0.0.0/24", "10.0.0.5", "10.0.0.5", false));
	assert_false(admits("host = a 10.0.0.0/24", "a", "10.0.0.5", false));
	assert_false(admits("host = a\nenforcement = audit", "a", "10.0.0.5", false));
}

static void test_block_outranks_every_section_and_unblock_allows_nothing(void **state)
{
	static const struct trial trials[] = {
		{ DENY, "GET", "b.test", "/" },    { DENY, "GET", "192.0.2.1", "/" },
		{ DENY, "GET", "[2600::1]", "/" }, { ALLOW, "GET", "a.test", "/" },
		{ DENY, "GET", "c.test", "/" },
	};
	const char *range = "host = a b\n[network]\nblock = 1.2.3.0/24\nunblock = b 1.2.3.9";

	expect_outcomes("[network]\nblock = 0.0.0.0/0\nunblock = a.test c.test\n"
			"[egress a]\nhost = a.test b.test 192.0.2.0/24 2600::/16\naccess = full",
			trials, COUNT(trials));
	assert_false(admits(range, "a", "1.2.3.4", false));
	assert_false(admits(range, "a", "::ffff:1.2.3.4", false));
	assert_true(admits(range, "a", "1.2.4.4", false));
	assert_true(admits(range, "a", "1.2.3.9", false));
	assert_true(admits(range, "b", "1.2.3.4", false));
}

static void test_what_a_resolver_would_take_for_an_address_is_no_name(void **state)
{
	static const char *const refused[] = { "127.1", "2130706433", "0x7f000001", "0177.0.0.1",
					       "a..b",  "",           ".",          "-a",
					       "a b",   "a'b",        "1.2.3.4.",   "fe80::1%lo" };
	struct host host;

	for (size_t i = 0; i < COUNT(refused); i++)
		expect(!host_parse(span_of(refused[i]), &host), "%s", refused[i]);
	assert_true(host_parse(span_of("1.2.3.4.Nip_x.test."), &host));
	assert_string_equal(host.text, "1.2.3.4.nip_x.test");
}

static void test_routes(void **state)
{
#define SECTIONS                                                                             \
	"[egress raw]\nhost = **.test\nport = 1-1000\nprotocol = tcp\n[egress web]\nhost = " \
	"web.test\naccess = full\n"
	static const struct {
		const char *policy, *authority;
		enum route route;
	} cases[] = {
		{ SECTIONS, "web.test:443", ROUTE_INSPECT },
		{ SECTIONS, "web.test:22", ROUTE_SPLICE },
		{ SECTIONS, "db.test:443", ROUTE_SPLICE },
		{ SECTIONS, "db.test:1001", ROUTE_REFUSE },
		{ SECTIONS, "other:443", ROUTE_EXPLAIN },
		{ SECTIONS, "1.2.3.4:443", ROUTE_REFUSE },
		{ SECTIONS "[egress b]\nhost = b\nport = 22\nprotocol = tcp\nbinary = /x", "b:22",
		  ROUTE_REFUSE },
		{ "[network]\ndefault = open", "any:443", ROUTE_INSPECT },
		{ "[network]\ndefault = open", "any:22", ROUTE_SPLICE },
		{ "[network]\ndefault = ask", "1.2.3.4:443", ROUTE_SPLICE },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_policy struct policy *policy = policy_of(cases[i].policy);
		struct destination to = { 0 };

		assert_true(authority_parse(span_of(cases[i].authority), &to.host, &to.port));
		expect(policy_route(policy, &to) == cases[i].route, "case %zu", i);
	}
}

static void test_open_default_leaves_named_hosts_to_their_sections(void **state)
{
	static const struct trial trials[] = { { ALLOW, "DELETE", "any", "/" },
					       { DENY, "POST", "named", "/" } };

	expect_outcomes("[network]\ndefault = open\n[egress a]\nhost = named\naccess = read-only",
			trials, COUNT(trials));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_empty_policy_denies),
		cmocka_unit_test(test_hosts_and_ports),
		cmocka_unit_test(test_routes),
		cmocka_unit_test(test_open_default_leaves_named_hosts_to_their_sections),
		cmocka_unit_test(test_access_levels),
		cmocka_unit_test(test_paths_queries_and_encoded_slashes),
		cmocka_unit_test(
			test_deny_holds_for_every_binary_and_audit_softens_only_its_own_section),
		cmocka_unit_test(test_only_public_addresses_need_no_grant),
		cmocka_unit_test(test_grants_admit_exactly_what_they_name),
		cmocka_unit_test(test_block_outranks_every_section_and_unblock_allows_nothing),
		cmocka_unit_test(test_what_a_resolver_would_take_for_an_address_is_no_name),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
