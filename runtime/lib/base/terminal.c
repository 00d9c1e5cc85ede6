#include "runtime/lib/base/terminal.h"

#include <sys/stat.h>
#include <unistd.h>

static bool in_foreground(void)
{
	pid_t group = tcgetpgrp(STDIN_FILENO);

	/* A terminal that does not control this process has no background. */
	return isatty(STDIN_FILENO) && (group <= 0 || group == getpgrp());
}

bool terminal_is_interactive(void)
{
	return isatty(STDOUT_FILENO) && in_foreground();
}

struct winsize terminal_size(void)
{
	struct winsize size;

	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
			return size;
	return (struct winsize){ .ws_row = 24, .ws_col = 80 };
}

void terminal_make_raw(struct terminal *terminal)
{
	if (!in_foreground() || (!terminal->raw && tcgetattr(STDIN_FILENO, &terminal->saved) < 0))
		return;

	struct termios modes = terminal->saved;
	cfmakeraw(&modes);
	terminal->raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &modes) == 0;
}

void terminal_restore(struct terminal *terminal)
{
	if (terminal->raw)
		tcsetattr(STDIN_FILENO, TCSADRAIN, &terminal->saved);
	terminal->raw = false;
}

bool terminal_outputs_are_one(void)
{
	struct stat output, errors;

	return fstat(STDOUT_FILENO, &output) == 0 && fstat(STDERR_FILENO, &errors) == 0 &&
	       output.st_dev == errors.st_dev && output.st_ino == errors.st_ino;
}
