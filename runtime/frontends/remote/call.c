#include "runtime/frontends/remote/call.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "runtime/api/copy.h"
#include "runtime/frontends/remote/mux.h"
#include "runtime/frontends/remote/transport.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/base/signals.h"
#include "runtime/lib/base/terminal.h"

enum { NOISE_BYTES_MAX = 64 * 1024 }; /* what a login script may print before the greeting */

/* For a failure of the connection or the far side, and not of a file here. */
static int name_gateway(const struct gateway_call *call, struct error *err)
{
	err->code = 0; /* an EPIPE here is not a reader that left */
	return fail_within(err, "%s", call->url);
}

static int await_greeting(struct wire *in, struct error *err)
{
	for (;;) {
		struct span heard = buffer_span(&in->buffer);
		size_t noise = span_find(heard, span_of(GREETING_START));
		struct span greeting = span_after(heard, noise);

		if (span_starts(greeting, GREETING)) {
			buffer_consume(&in->buffer, noise + strlen(GREETING));
			return 0;
		}
		if (greeting.length >= strlen(GREETING))
			return fail(
				err, ERR_UNAVAILABLE,
				"its Cordon speaks another protocol; install one version on both");
		if (heard.length > NOISE_BYTES_MAX ||
		    buffer_read(&in->buffer, in->fd, NOISE_BYTES_MAX) <= 0)
			return fail(err, ERR_UNAVAILABLE,
				    "no Cordon answered; check that you can log in there, and if "
				    "cordon is not on that PATH, end the address with its path");
	}
}

static void describe_streams(const struct gateway_call *call, struct gateway_request *request)
{
	for (int i = 0; i < MUX_STREAMS; i++)
		if (i == STDIN_FILENO ? call->takes_keys : isatty(call->fds[i]))
			request->terminals |= 1U << i;
	request->outputs_are_one = call->fds[STDOUT_FILENO] == STDOUT_FILENO &&
				   call->fds[STDERR_FILENO] == STDERR_FILENO &&
				   terminal_outputs_are_one();
	request->window = terminal_size();
}

/* Returns as transfer_send does. */
static int send_transfers(struct gateway_call *call, const struct transfers *transfers, int to,
			  struct error *err)
{
	struct sender sender = { { to, .progress = call->progress }, .warn = call->warn };
	auto_session struct session *session = session_new(NULL);
	auto_avoided struct avoided avoided = { 0 };
	int result = 0;

	if (transfers->count > 0 && copy_find_avoided(session, NULL, &avoided, err) < 0)
		return -1;
	sender.avoided = &avoided;
	sender.ignored = call->ignored;
	for (size_t i = 0; i < transfers->count && result >= 0; i++)
		if (!transfer_comes_back(&transfers->items[i]))
			result |= transfer_send(transfers->items[i].kind, transfers->items[i].near,
						&sender, err);
	wire_free(&sender.wire);
	if (call->sent)
		call->sent();
	return result;
}

static int send_request(struct gateway_call *call, const struct gateway_request *request,
			struct mux *mux, struct error *err)
{
	auto_message struct message message = { 0 };
	struct frame reason;

	gateway_request_put(&message, request);
	mux_put(mux, FRAME_REQUEST, 0, buffer_span(&message.body));

	int result = mux_flush(mux, err) < 0 ?
			     -1 :
			     send_transfers(call, &request->transfers, mux->out.to, err);
	if (result >= 0 || (err->code != EPIPE && err->code != ECONNRESET))
		return result;
	mux_receive(mux, &reason, err);
	return name_gateway(call, err);
}

static void attach_streams(const struct gateway_call *call, struct mux *mux)
{
	for (int i = 0; i < MUX_STREAMS; i++) {
		mux_attach(mux, i, fcntl(call->fds[i], F_DUPFD_CLOEXEC, 0), i == STDIN_FILENO);
		if (i != STDIN_FILENO && !call->raw && isatty(call->fds[i]))
			mux->streams[i].sink.filter = xcalloc(1, sizeof(struct escapes));
	}
}

static void pass_signal(struct gateway_call *call, struct mux *mux, int signals,
			struct terminal *terminal)
{
	struct signalfd_siginfo info;

	if (read(signals, &info, sizeof(info)) != sizeof(info))
		return;
	call->interrupted |= info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL;
	if (info.ssi_signo != SIGWINCH && info.ssi_signo != SIGCONT) {
		mux_put(mux, FRAME_SIGNAL, info.ssi_signo, span_of(""));
		return;
	}

	struct winsize size = terminal_size();
	mux_put(mux, FRAME_RESIZE, (uint32_t)size.ws_row << 16 | size.ws_col, span_of(""));
	if (call->takes_keys && info.ssi_signo == SIGCONT)
		terminal_make_raw(terminal);
}

/* Returns the exit code. */
static int relay(struct gateway_call *call, struct mux *mux, struct error *err)
{
	struct terminal terminal = { 0 };
	struct frame frame;
	sigset_t saved_mask;
	auto_fd int signals = signals_catch(&saved_mask);
	int heard;

	attach_streams(call, mux);
	if (call->takes_keys)
		terminal_make_raw(&terminal);
	while ((heard = mux_carry(mux, signals, &frame, err)) == 0)
		pass_signal(call, mux, signals, &terminal);

	/* A stalled reader must not make this process unkillable, nor a signal leave it raw. */
	if (!terminal.raw)
		sigprocmask(SIG_SETMASK, &saved_mask, NULL);

	int lost = mux_deliver_rest(mux);
	terminal_restore(&terminal);
	sigprocmask(SIG_SETMASK, &saved_mask, NULL);
	if (heard > 0 && (frame.type != FRAME_EXIT || frame.value > UINT8_MAX))
		heard = fail(err, ERR_UNAVAILABLE,
			     "it did not say how the command ended; try again");
	if (heard < 0)
		return name_gateway(call, err);
	call->interrupted &= frame.value == 128 + SIGINT;
	return lost ? fail(err, lost, "cannot write the command's output") : (int)frame.value;
}

/* Each may come once, and only if it was asked for. */
static int receive_transfers(const struct gateway_call *call, const struct transfers *transfers,
			     struct mux *mux, struct error *err)
{
	struct frame frame;

	mux->in.progress = call->progress ? call->progress : mux->in.progress;
	for (size_t least = 0; mux_receive(mux, &frame, err) == 0; least = frame.value + 1) {
		if (frame.type == FRAME_DONE)
			return 0;
		if (frame.type != FRAME_TRANSFER || frame.value < least ||
		    frame.value >= transfers->count ||
		    !transfer_comes_back(&transfers->items[frame.value])) {
			error_set(err, ERR_UNAVAILABLE,
				  "it sent a file that was not asked for; do not trust it");
			break;
		}
		if (transfer_receive_back(&transfers->items[frame.value], &mux->in, err) < 0)
			return err->code == EPIPE ? name_gateway(call, err) : -1;
	}
	return name_gateway(call, err);
}

int gateway_call(struct gateway_call *call, struct gateway_request *request, struct error *err)
{
	auto_transport struct transport transport = TRANSPORT_CLOSED;
	auto_mux struct mux mux;
	int opened = transport_open(&transport, call->url, call->unattended, err);

	mux_init(&mux, transport.socket, transport.socket);
	if (opened < 0 || await_greeting(&mux.in, err) < 0)
		return name_gateway(call, err);
	describe_streams(call, request);

	int incomplete = send_request(call, request, &mux, err);
	int code = incomplete < 0 ? -1 : relay(call, &mux, err);
	if (code < 0 || receive_transfers(call, &request->transfers, &mux, err) < 0)
		return -1;
	return incomplete && code == 0 ? -1 : code;
}
