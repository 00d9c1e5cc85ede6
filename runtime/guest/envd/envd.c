#include "runtime/guest/envd/envd.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/guest/envd/contexts.h"
#include "runtime/guest/envd/files.h"
#include "runtime/guest/envd/process.h"
#include "runtime/guest/envd/transfer.h"
#include "runtime/guest/envd/watch.h"
#include "runtime/lib/base/fd.h"
#include "runtime/lib/wire/layout.h"

/* clang-format off */
static const struct {
	const char *method, *path;
	call_handler *handle;
} routes[] = {
	{ "GET",    "/files",                                  transfer_download },
	{ "POST",   "/files",                                  transfer_upload },
	{ "POST",   "/filesystem.Filesystem/Stat",             files_stat },
	{ "POST",   "/filesystem.Filesystem/MakeDir",          files_make_folder },
	{ "POST",   "/filesystem.Filesystem/Move",             files_move },
	{ "POST",   "/filesystem.Filesystem/ListDir",          files_list },
	{ "POST",   "/filesystem.Filesystem/Remove",           files_remove },
	{ "POST",   "/filesystem.Filesystem/WatchDir",         watch_stream },
	{ "POST",   "/filesystem.Filesystem/CreateWatcher",    watch_keep },
	{ "POST",   "/filesystem.Filesystem/GetWatcherEvents", watch_pass_on },
	{ "POST",   "/filesystem.Filesystem/RemoveWatcher",    watch_pass_on },
	{ "POST",   "/process.Process/Start",                  process_start },
	{ "POST",   "/process.Process/List",                   process_list },
	{ "POST",   "/process.Process/*",                      process_pass_on },
	{ "POST",   "/execute",                                contexts_execute },
	{ "POST",   "/contexts",                               contexts_create },
	{ "GET",    "/contexts",                               contexts_list },
	{ "POST",   "/contexts/*/restart",                     contexts_end },
	{ "DELETE", "/contexts/*",                             contexts_end },
};
/* clang-format on */

static int dispatch(struct call *call, struct error *err)
{
	struct span head;
	unsigned type;

	if (call_read_frame(call, &type, &head, err) < 0)
		return -1;
	call_use_head(call, json_loadb(head.data, head.length, 0, NULL));
	buffer_free(&call->unread);
	for (size_t i = 0; i < COUNT(routes); i++)
		if (strcmp(routes[i].method, call->method) == 0 &&
		    fnmatch(routes[i].path, call->path, FNM_PATHNAME) == 0)
			return routes[i].handle(call, err);
	return fail(err, ERR_NOT_FOUND,
		    "Cordon has no route %s %.200s; its manual lists what it serves", call->method,
		    call->path);
}

int envd_main(void)
{
	auto_call struct call call = { .path = "" };
	auto_fd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
	struct error err;

	signal(SIGPIPE, SIG_IGN);
	setenv("SHELL", sandbox_shell(), false);
	prctl(PR_SET_NAME, "cordon-envd");
	dup2(nowhere, STDERR_FILENO);

	int result = dispatch(&call, &err);
	if (result < 0 || call.result)
		reply_send(&call, STDOUT_FILENO, result < 0 ? &err : NULL);
	return result < 0 ? 1 : call.exit_code;
}
