#include "runtime/host/keeper/keeper.h"

#include "runtime/host/keeper/exec/command.h"
#include "runtime/host/keeper/net/recorder.h"
#include "runtime/lib/base/process.h"
#include <malloc.h>

void keeper_stop(struct keeper *keeper, const char *why)
{
	if (!keeper->ending)
		keeper->ending = why;
	event_base_loopbreak(keeper->loop);
}

void keeper_log(struct keeper *keeper, const char *event, const char *detail)
{
	journal_append(&keeper->journals[JOURNAL_ACTIONS], journal_lifecycle(event, detail));
}

void keeper_log_provoked(struct keeper *keeper, const char *event, const char *detail)
{
	journal_append(&keeper->journals[JOURNAL_NETWORK], journal_lifecycle(event, detail));
}

static void on_idle(int fd, short what, void *unused)
{
	malloc_trim(0);
}

void keeper_trim_soon(struct keeper *keeper)
{
	if (LIST_EMPTY(&keeper->clients))
		event_after(keeper->loop, &keeper->idle, IDLE_BEFORE_TRIM_MS, on_idle, NULL);
}

void keeper_note(struct keeper *keeper, uint32_t command, const struct note *note, bool more)
{
	observer_saw_note(keeper, note);
	if (note->verdict == NOTE_DENIED && note->kind != NOTE_DNS)
		command_add_denial(keeper, command, note);
	note_write(&keeper->journals[JOURNAL_NETWORK].unwritten, note);
	if (!more)
		journal_flush(&keeper->journals[JOURNAL_NETWORK]);
}

const char *keeper_lasting_name(const struct keeper *keeper)
{
	return keeper->sandbox.throwaway ? NULL : keeper->sandbox.name;
}
