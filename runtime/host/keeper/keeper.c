#include "runtime/host/keeper/keeper.h"

void keeper_stop(struct keeper *keeper, const char *why)
{
	if (!keeper->ending)
		keeper->ending = why;
	event_base_loopbreak(keeper->loop);
}

void keeper_log(struct keeper *keeper, const char *event, const char *detail)
{
	journal_append(&keeper->journal, JOURNAL_ACTIONS, journal_lifecycle(event, detail));
}

void keeper_log_provoked(struct keeper *keeper, const char *event, const char *detail)
{
	journal_append(&keeper->journal, JOURNAL_NETWORK, journal_lifecycle(event, detail));
}

const char *keeper_lasting_name(const struct keeper *keeper)
{
	return keeper->sandbox.throwaway ? NULL : keeper->sandbox.name;
}

bool keeper_gives_root(const struct keeper *keeper)
{
	return *keeper->record.image && keeper->policy->user.value < USER_SANDBOX;
}
