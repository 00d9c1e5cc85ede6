/*
 * Linked into the sanitized build. The helpers have no environment and no standard error, so their
 * options are built in, and reports go where the tests look for them.
 */

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the runtime's names */
const char *__asan_default_options(void);
const char *__ubsan_default_options(void);

const char *__asan_default_options(void)
{
	/* With handlers for these, init could be killed from inside. */
	return "log_path=/tmp/"
	       "sanitizer-report:exitcode=99:handle_segv=0:handle_sigbus=0:handle_sigfpe=0";
}

const char *__ubsan_default_options(void)
{
	return "log_path=/tmp/sanitizer-report:exitcode=99:print_stacktrace=1";
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
