/* The readers of what a sandbox sends: terminal output, DNS queries, copy streams and messages. */
#include "tests/unit/support.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/confined/egress/dns_message.h"
#include "runtime/confined/egress/mask.h"
#include "runtime/host/keeper/net/fake_ip.h"
#include "runtime/lib/base/escapes.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/remove.h"
#include "runtime/lib/files/receive.h"
#include "runtime/lib/wire/message.h"

#define BYTES(literal) ((struct span){ literal, sizeof(literal) - 1 })

static void test_escape_filter_wherever_the_input_is_split(void **state)
{
	static const char *const cases[][2] = {
		{ "plain \xc3\xa9 \xe2\x80\x9d\r\n\a", NULL },
		{ "\033[1;31m\033[?1049h\033(B\0337\033[6n\033[18t", NULL },
		{ "\033]0;title\a\033]8;;https://a.test\033\\", NULL },
		{ "a\033]52;c;eA==\ab\033]052;c;?\033\\c", "abc" },
		{ "a\033]1337;File=x\ab\033P$q\033\\c\033_G\033\\d", "abcd" },
		{ "a\033_never ended\nb", "a\nb" },
		{ "a\033[21tb\033[5ic\005d", "abcd" },
		{ "a\xc2\x9d"
		  "52;b",
		  "a52;b" },
		{ "a\x9d"
		  "52;b",
		  "a\xef\xbf\xbd"
		  "52;b" },
		{ "\033\033]52;c;x\a]52;c;x\a", "]52;c;x\a" },
		{ "\033]0;x\xc2\x9c\xc2\x9d"
		  "52;c;x\aok",
		  "ok" },
		{ "\033]0;x\033]52;c;x\aok", "ok" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct span input = span_of(cases[i][0]);

		for (size_t cut = 0; cut <= input.length; cut++) {
			auto_buffer struct buffer out = { 0 };
			struct escapes filter = { 0 };

			escapes_filter(&filter, span_first(input, cut), &out);
			escapes_filter(&filter, span_after(input, cut), &out);
			assert_string_equal(buffer_text(&out),
					    cases[i][1] ? cases[i][1] : cases[i][0]);
		}
	}
}

#define DNS_HEAD "\x12\x34\1\0\0\1\0\0\0\0\0\0"

static void test_dns_answers_only_a_queries_for_sound_names(void **state)
{
	const struct {
		struct span query;
		int code, answers;
	} cases[] = {
		{ BYTES(DNS_HEAD "\3Api\4test\0\0\1\0\1"), 0, 1 },
		{ BYTES(DNS_HEAD "\3api\4test\0\0\x1c\0\1"), 0, 0 },
		{ BYTES(DNS_HEAD "\3a.b\4test\0\0\1\0\1"), 3, 0 },
		{ BYTES(DNS_HEAD "\3a\0b\0\0\1\0\1"), 3, 0 },
		{ BYTES(DNS_HEAD "\xc0\x0c\0\1\0\1"), 1, 0 },
		{ BYTES(DNS_HEAD "\x20short"), 1, 0 },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_buffer struct buffer reply = { 0 };
		struct address address = address_from_v4(0x01020304);
		struct dns_query query;

		assert_true(dns_read(cases[i].query, &query));
		dns_reply(&reply, &query, query.code, &address, query.code == DNS_FINE);
		assert_true(span_starts(buffer_span(&reply), "\x12\x34"));
		assert_int_equal(buffer_text(&reply)[3] & 0xf, cases[i].code);
		assert_int_equal(buffer_text(&reply)[7], cases[i].answers);
		assert_int_equal(span_ends(buffer_span(&reply), "\1\2\3\4"), cases[i].answers);
		if (query.code == DNS_FINE)
			assert_string_equal(query.name.text, "api.test");
	}
}

static void test_oldest_name_gives_up_its_stand_in_at_the_limit(void **state)
{
	struct fake_ips *table = fake_ips_new(&(struct range){ address_from_v4(0xc6120000), 111 });
	struct address first = { 0 };

	for (int i = 0; i <= FAKE_IPS_MAX; i++) {
		auto_free char *text = xformat("n%d.test", i);
		struct host name;

		assert_true(host_parse(span_of(text), &name));

		struct address address = fake_ips_assign(table, &name);
		first = i == 0 ? address : first;
		assert_true(address_equal(address, fake_ips_assign(table, &name)));
		assert_string_equal(fake_ips_host(table, first).text,
				    i < FAKE_IPS_MAX ? "n0.test" : text);
	}
	fake_ips_free(table);
}

/* Receives a folder that holds one set-id file called `name`, and returns what became of it. */
static int receive_file_named(const char *name, bool whole, struct stat *received)
{
	char root[] = "/tmp/cordon-unit-XXXXXX";
	struct progress progress = { 0 };
	auto_fd int stream = memfd_create("stream", 0);
	auto_wire struct wire wire = { stream, .progress = &progress };
	struct error err;

	wire_put_entry(&wire, RECORD_FOLDER, "../chosen", &(struct stat){ .st_mode = 0755 },
		       span_of(""));
	wire_put_entry(&wire, RECORD_FILE, name, &(struct stat){ .st_mode = 06755 }, span_of(""));
	for (int i = 0; whole && i < 2; i++)
		wire_put_mark(&wire, RECORD_END, 0);
	assert_true(wire_flush(&wire, true, &err) == 0 && lseek(stream, 0, SEEK_SET) == 0 &&
		    mkdtemp(root));

	auto_free char *path = xformat("%s/top/%s", root, name);
	int result = receive_tree(&wire, root, "top", PLACE_AS_CP, &err);
	*received = (struct stat){ 0 };
	stat(path, received);
	assert_int_equal(remove_tree(AT_FDCWD, root, &err), 0);
	return result;
}

static void test_copy_stream_cannot_leave_its_folder_or_set_ids(void **state)
{
	static const char *const hostile[] = { "../escaped", "a/b", "..", ".", "" };
	struct stat received;

	assert_int_equal(receive_file_named("file", true, &received), 0);
	assert_int_equal(received.st_mode, S_IFREG | 0755);
	assert_int_equal(receive_file_named("file", false, &received), -1);
	assert_int_equal(received.st_mode, 0);
	for (size_t i = 0; i < COUNT(hostile); i++) {
		assert_int_equal(receive_file_named(hostile[i], true, &received), -1);
		assert_false(S_ISREG(received.st_mode));
	}
}

static void test_message_of_any_allowed_size_arrives_and_is_never_overread(void **state)
{
	static const size_t sizes[] = { 0, MESSAGE_INLINE_MAX - 8, MESSAGE_INLINE_MAX,
					MESSAGE_BODY_MAX - 8 };
	auto_free char *zeros = xcalloc(MESSAGE_BODY_MAX, 1);
	auto_fd int ours = -1, theirs = -1;
	struct error err;

	assert_int_equal(message_socket_pair(&ours, &theirs, &err), 0);
	for (size_t i = 0; i < COUNT(sizes); i++) {
		auto_message struct message sent = { .type = 9 }, got = { 0 };

		message_put_span(&sent, (struct span){ zeros, sizes[i] });
		message_put_fd(&sent, FD_STDIN, open("/dev/null", O_RDONLY));
		assert_true(message_send(ours, &sent) == 0 && message_receive(theirs, &got) == 1);
		assert_true(message_get_span(&got).length == sizes[i] && got.fd_count == 1 &&
			    !got.malformed);
		assert_true(*message_get_text(&got) == '\0' && got.malformed);
	}

	auto_message struct message huge = { 0 };
	message_put_span(&huge, (struct span){ zeros, MESSAGE_BODY_MAX - 7 });
	assert_true(message_send(ours, &huge) < 0 && errno == E2BIG);
}

static void
test_secret_is_masked_wherever_the_stream_is_split_and_nothing_else_is_held(void **state)
{
	struct span input = span_of("a xsesecret, yes");

	for (size_t cut = 0; cut <= input.length; cut++) {
		auto_buffer struct buffer out = { 0 };
		size_t shown = cut > 3 && cut <= 6 ? cut - 3 : 0;
		struct mask mask = { 0 };

		mask_add(&mask, "sesecret");
		mask_stream(&mask, span_first(input, cut), false, &out);
		mask_stream(&mask, span_after(input, cut), false, &out);
		auto_free char *wanted =
			xformat("a x%.*s%.*s, yes", (int)shown, "ses", 8 - (int)shown, "********");
		assert_string_equal(buffer_text(&out), wanted);
		mask_free(&mask);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_escape_filter_wherever_the_input_is_split),
		cmocka_unit_test(
			test_secret_is_masked_wherever_the_stream_is_split_and_nothing_else_is_held),
		cmocka_unit_test(test_dns_answers_only_a_queries_for_sound_names),
		cmocka_unit_test(test_oldest_name_gives_up_its_stand_in_at_the_limit),
		cmocka_unit_test(test_copy_stream_cannot_leave_its_folder_or_set_ids),
		cmocka_unit_test(test_message_of_any_allowed_size_arrives_and_is_never_overread),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
