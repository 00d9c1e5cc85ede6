/*
 * What a keeper hears from init, from egress and off its raw sockets, and a gateway from its peer.
 */
#include <fcntl.h>
#include <netinet/ip.h>
#include <sys/socket.h>
#include <unistd.h>

#include "runtime/frontends/remote/mux.h"
#include "runtime/frontends/remote/request.h"
#include "runtime/host/keeper/control.h"
#include "runtime/host/keeper/net/broker.h"
#include "runtime/host/keeper/net/datagrams.h"
#include "runtime/host/keeper/net/egress_link.h"
#include "runtime/host/keeper/net/fake_ip.h"
#include "runtime/host/keeper/net/forward.h"
#include "runtime/host/keeper/net/packet.h"
#include "runtime/host/keeper/net/pending.h"
#include "runtime/host/keeper/net/private.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/helper.h"
#include "runtime/lib/wire/protocol.h"
#include "runtime/lib/wire/spawn.h"
#include "tests/fuzz/policies.h"

/* A keeper ends only with its process, so one serves all inputs. */
static struct keeper keeper;
static struct parts parts;
static struct channel *client;
static struct evidence recorded;
static int init_end, client_end, datagram_end, orders_end = -1;

IN_PLACE_OF(helper_spawn);
int fake_helper_spawn(const char *name, int *ret_socket, pid_t *ret_pid, struct error *err)
{
	*ret_pid = 0;
	return message_socket_pair(ret_socket, &orders_end, err);
}

IN_PLACE_OF(namespaces_open);
int fake_namespaces_open(pid_t pid, struct namespaces *namespaces)
{
	return 0;
}

/* The tracer's. This process goes on as the parent. */
IN_PLACE_OF(fork);
pid_t fake_fork(void)
{
	return 1;
}

/* The real one takes SIGALRM, which libFuzzer needs. */
IN_PLACE_OF(broker_open);
void fake_broker_open(struct net *net, struct message *ready)
{
	int calls;

	check(recorder_start(net, &calls) == 0);
}

/* As main.c does, once init is ready. */
static void on_init_message(void *owner, struct message *message)
{
	if (message->type == MSG_SOCKETS)
		forward_hear_init(parts.net, message);
	else
		commands_hear_init(parts.commands, message);
}

static void on_closed(void *owner, int cause, const struct message *last)
{
}

static int open_pair(int *ret_end)
{
	struct error err;
	int other;

	check(message_socket_pair(ret_end, &other, &err) == 0);
	check(fd_set_nonblocking(*ret_end) == 0 && fd_set_nonblocking(other) == 0);
	return other;
}

static void set_up(void)
{
	static const struct channel_handlers handlers = { on_init_message, on_closed };
	struct strings problems = { 0 };
	auto_message struct message ready = { 0 };
	struct error err;
	int idle_end;

	keeper = (struct keeper){ loop_new(),         { .name = "box", .folder = scratch_folder() },
				  .proc = -1,         .tmp = -1,
				  .record.image = "", .inspection = INSPECT_OBSERVE };
	keeper.policy = keeper.rules = must(policy_from_ini(
		span_of("[egress a]\nhost = a.test\naccess = full\n[limits]\nprocesses = 16"),
		&problems));
	keeper.init = channel_new(keeper.loop, open_pair(&init_end), &handlers, NULL);
	client = channel_new(keeper.loop, open_pair(&client_end), &handlers, NULL);
	control_new(&keeper, -1, &parts);
	message_put_fd(&ready, FD_INTERCEPT, open_pair(&idle_end));
	message_put_fd(&ready, FD_PENDING, open_pair(&idle_end));
	message_put_fd(&ready, FD_RAW, open_pair(&idle_end));
	message_put_fd(&ready, FD_DNS, open_pair(&idle_end));
	message_put_fd(&ready, FD_DATAGRAMS, open_pair(&datagram_end));
	check(recorder_open(parts.net, &err) == 0 &&
	      evidence_map(EVIDENCE_KEEPER, recorder_share(parts.net, EVIDENCE_KEEPER), &recorded));
	net_open(parts.net, &ready);
}

/*
 * A line for each field: #NUMBER, =TEXT, ,SPAN, <CONTENTS OF A DESCRIPTOR, or any other and bytes.
 */
static void spell(struct message *message, struct span lines)
{
	while (lines.length > 0) {
		struct span line = take_until(&lines, '\n'), rest = span_after(line, 1);
		auto_free char *text = span_dup(rest);
		int ends[2];

		if (span_starts(line, "#")) {
			message_put_number(message, strtoull(text, NULL, 10));
		} else if (span_starts(line, "=")) {
			message_put_text(message, text);
		} else if (span_starts(line, ",")) {
			message_put_span(message, rest);
		} else if (span_starts(line, "<") && message->fd_count < MESSAGE_FDS_MAX) {
			check(pipe2(ends, O_CLOEXEC) == 0 &&
			      fd_write_all(ends[1], span_first(rest, 512)) == 0);
			close(ends[1]);
			message_put_fd(message, FD_STDIN + (unsigned)message->fd_count, ends[0]);
		} else {
			buffer_add_span(&message->body, rest);
		}
	}
}

/* Returns its id. */
static uint32_t start_command(bool detaches)
{
	struct spawn job = { .argv = { (char *[]){ "true", NULL }, 1 } };
	auto_message struct message request = { 0 };
	struct error err;

	spawn_put(&request, &job);
	message_put_number(&request, 0);
	message_put_number(&request, detaches ? TENDED_BY_KEEPER : TENDED_BY_CALLER);
	message_put_list(&request, NULL);
	message_put_list(&request, NULL);
	check(commands_start(parts.commands, client, &request, &err) == 0);
	check(message_receive(init_end, &request) == 1 && request.type == MSG_SPAWN);
	return request.id;
}

/* Returns the socket on which it reports. */
static int start_egress(void)
{
	auto_message struct message setup = { 0 };

	scratch_put("authority/key.pem", span_of(""));
	check(egress_link_start_and_send(parts.net, &(struct message){ .type = MSG_EVIDENCE }));
	check(message_receive(orders_end, &setup) == 1 && setup.type == MSG_SETUP);
	int reports = message_take_fd(&setup, FD_REPORTS);
	check(fd_set_nonblocking(orders_end) == 0 && fd_set_nonblocking(reports) == 0);
	return reports;
}

/* Returns how many times the client is told that its command is over. */
static int take_replies(int socket)
{
	auto_message struct message reply = { 0 };
	int endings = 0;

	while (message_receive(socket, &reply) > 0) {
		endings += reply.type == MSG_FINISHED || reply.type == MSG_DONE;
		check(reply.type != MSG_FINISHED ||
		      message_get_number(&reply, UINT64_MAX) <= UINT8_MAX);
	}
	return endings;
}

/*
 * A choice of sender, and then a datagram, a whole packet, or choices of type and id and the
 * fields. The id 1 is the command's.
 */
static void play(struct span part, uint32_t command, int reports)
{
	enum { INIT, EGRESS, EGRESS_AS_IT_IS, WORKLOAD, SENDERS };
	unsigned sender = take_choice(&part, SENDERS);
	auto_message struct message message = { 0 };

	if (sender == WORKLOAD) {
		send(datagram_end, part.data, part.length, 0);
		datagrams_catch_up(parts.net);
	} else if (sender == EGRESS_AS_IT_IS) {
		send(reports, part.data, part.length, 0);
	} else {
		message.type = (uint16_t)take_choice(&part, 64);
		message.id = take_choice(&part, 256) + command - 1;
		spell(&message, part);
		message_send(sender == INIT ? init_end : reports, &message);
	}
	channel_receive(keeper.init);
	egress_link_catch_up(parts.net);
	take_replies(reports);
	take_replies(orders_end);
}

/* Whatever was said, each line is one record in printable ASCII. */
static void check_journal(const struct journal *journal, int fd)
{
	auto_buffer struct buffer file = { 0 };

	if (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0)
		drain(fd, &file);
	check(buffer_length(&journal->unwritten) == 0 &&
	      is_harmless_text(buffer_span(&file), "\n"));
	for (struct span rest = buffer_span(&file); rest.length > 0;) {
		struct span line = take_until(&rest, '\n');
		json_auto_t *record =
			json_loadb(line.data, line.length, JSON_REJECT_DUPLICATES, NULL);

		check(*json_text(record, "time") && *json_text(record, "kind"));
	}
}

static void read_messages(struct span input)
{
	if (!keeper.loop)
		set_up();
	journal_open(&keeper.journal, scratch_folder(), "box", NULL);
	*recorded.log = (struct evidence_log){ 0 };
	fake_ips_free(parts.net->fake_ips);
	parts.net->fake_ips = fake_ips_new(&keeper.policy->fake_ip_range);

	uint32_t command = start_command(take_choice(&input, 2));
	int reports = start_egress(), endings = 0;
	for (struct span part; take_part(&input, &part); endings += take_replies(client_end))
		play(part, command, reports);
	close(reports);
	egress_link_catch_up(parts.net);
	close_fd(&orders_end);
	commands_end_all(parts.commands);
	event_base_loop(keeper.loop, EVLOOP_NONBLOCK);
	take_replies(init_end);
	check(endings + take_replies(client_end) == 1 &&
	      !commands_have_caller(parts.commands, client));
	check(commands_count(parts.commands) == 0 && LIST_EMPTY(&parts.net->approvals));
	for (int i = 0; i < JOURNAL_STREAMS; i++)
		check_journal(&keeper.journal, keeper.journal.files[i].fd);
	journal_close(&keeper.journal);

	scratch_clear(S_IFREG);
}

/* RFC 1071: a packet with its checksum adds up to all ones. */
static void check_checksum(struct span packet)
{
	const unsigned char *bytes = (const unsigned char *)packet.data;
	bool is_tcp = bytes[offsetof(struct iphdr, protocol)] == IPPROTO_TCP;
	size_t sum = is_tcp ? IPPROTO_TCP + packet.length - sizeof(struct iphdr) : 0;

	for (size_t i = is_tcp ? offsetof(struct iphdr, saddr) : sizeof(struct iphdr);
	     i < packet.length; i++)
		sum += (size_t)bytes[i] << (i % 2 ? 0 : 8);
	check(sum % 0xffff == 0);
}

static void read_syn(struct span input)
{
	static void (*const answers[])(struct buffer *,
				       const struct syn *) = { packet_admit, packet_reset,
							       packet_unreachable };
	struct syn syn;

	for (size_t i = 0; i < COUNT(answers) && syn_parse(input, &syn); i++) {
		auto_buffer struct buffer answer = { 0 };

		answers[i](&answer, &syn);
		check_checksum(buffer_span(&answer));
	}
}

/* What is read of a request, written anew, is the bytes that were read. */
static void read_requests(struct span input)
{
	auto_message struct message message = { 0 }, again = { 0 };
	auto_gateway_request struct gateway_request request = { 0 };
	auto_spawn struct spawn job = { 0 };
	bool is_job = take_choice(&input, 2);

	spell(&message, input);
	if (is_job)
		spawn_get(&message, &job);
	else
		gateway_request_get(&message, &request);
	if (message.malformed)
		return;
	if (is_job)
		spawn_put(&again, &job);
	else
		gateway_request_put(&again, &request);
	check_same(buffer_span(&again.body),
		   span_first(buffer_span(&message.body), message.body_read));
}

static void read_frames(struct span input)
{
	auto_fd int from = fd_seal(input), to = open("/dev/null", O_WRONLY | O_CLOEXEC);
	auto_mux struct mux mux;
	struct frame frame;
	struct error err;

	mux_init(&mux, from, to);
	check(lseek(from, 0, SEEK_SET) == 0);
	for (int i = 0; i < MUX_STREAMS; i++)
		mux_attach(&mux, i, open("/dev/null", O_RDWR | O_CLOEXEC), i == 0);
	while (mux_carry(&mux, -1, &frame, &err) > 0)
		check(frame.type > FRAME_UNWANTED && frame.type < FRAME_ERROR &&
		      span_find(input, frame.bytes) < input.length);
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_messages, read_syn, read_requests, read_frames);
}
