#include "runtime/confined/verdict/sections.h"

#include <arpa/nameser.h>
#include <errno.h>

#include "policy/address.h"
#include "runtime/confined/verdict/argv.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/sensitive_paths.h"

static bool is_module(const char *path)
{
	static const char *const endings[] = { ".so",  ".py",   ".pyc", ".js", ".cjs",
					       ".mjs", ".node", ".pm",  ".rb", ".jar" };
	bool is_installed = path_is_system(path) || strstr(path, "-packages/") ||
			    strstr(path, "/node_modules/");

	for (size_t i = 0; i < COUNT(endings); i++)
		if (span_ends(span_of(path), endings[i]))
			return is_installed || i == 0;
	return strstr(leaf_of(path), ".so.") && !path_within(path, "/etc");
}

/* Interpreters try many places for each thing that they load, and keep caches beside it. */
static bool is_searching(const struct trace_event *event)
{
	static const char *const signs[] = { "/pyvenv.cfg", "/package.json", "/node_modules",
					     ".so",         "._pth",         "/pybuilddir.txt" };

	for (size_t i = 0; event->error == ENOENT && i < COUNT(signs); i++)
		if (strstr(event->text, signs[i]))
			return true;
	return false;
}

static enum section section_of_path(const struct trace_event *event)
{
	const char *path = event->text;
	bool only_reads = event->type == TRACE_READ || event->type == TRACE_LIST;

	if (sensitive_path_find(PATH_CREDENTIAL, path) || sensitive_path_find(PATH_PROBE, path))
		return SECTION_FILESYSTEM;
	if (path_within(path, HOOKS_FOLDER) ||
	    (path_within(path, "/dev") && !path_within(path, "/dev/shm")))
		return SECTION_FOLDED;
	if (event->type == TRACE_READ && !event->error && is_module(path))
		return SECTION_IMPORTS;
	if (strstr(path, "/__pycache__") || (event->type == TRACE_MKDIR && event->error == EEXIST))
		return SECTION_FOLDED;
	return only_reads && (path_is_system(path) || is_searching(event)) ? SECTION_FOLDED :
									     SECTION_FILESYSTEM;
}

/* The variables that libc and the interpreters ask for by the dozen */
static bool is_tuning(const char *name)
{
	static const char *const prefixes[] = { "LC_",        "LANG",        "LOC",
						"TZ",         "PYTHON",      "_PYTHON",
						"__PYVENV",   "NODE_",       "UV_",
						"PERL",       "OPENSSL_",    "GNUTLS_",
						"MALLOC_",    "GCONV_",      "RES_",
						"RESOLV_",    "HOSTALIASES", "POSIXLY_",
						"_POSIX",     "NLSPATH",     "OUTPUT_CHARSET",
						"SETUPTOOLS_" };

	for (size_t i = 0; i < COUNT(prefixes); i++)
		if (span_starts(span_of(name), prefixes[i]))
			return !variable_is_sensitive(name);
	return false;
}

/* A connection to the outside is shown by the keeper's event instead. */
static enum section section_of_address(const struct trace_event *event)
{
	struct address address;

	if (*event->text == '/')
		return strstr(event->text, "/nscd/") || path_within(event->text, "/run/systemd") ?
			       SECTION_FOLDED :
			       SECTION_NETWORK;
	return address_parse(span_of(event->text), &address) &&
			       address_classify(address) == ADDRESS_LOOPBACK &&
			       event->number != NS_DEFAULTPORT ?
		       SECTION_NETWORK :
		       SECTION_NONE;
}

enum section section_of_event(const struct trace_event *event)
{
	switch (event->type) {
	case TRACE_PROCESS:
	case TRACE_EXIT:
	case TRACE_EVAL:
	case TRACE_WIRE:
	case TRACE_PAYLOAD:
	case TRACE_RESPONSE:
		return SECTION_NONE;
	case TRACE_EXEC:
		return event->error ? SECTION_FILESYSTEM : SECTION_PROCESSES;
	case TRACE_SYSCALL:
		return SECTION_FILESYSTEM;
	case TRACE_GETENV:
		return is_tuning(trace_text(event, 1)) ? SECTION_FOLDED : SECTION_ENVIRONMENT;
	case TRACE_IMPORT:
		return *trace_text(event, 1) == '_' ? SECTION_FOLDED : SECTION_IMPORTS;
	case TRACE_ADDRESS:
		return section_of_address(event);
	default:
		return event->type >= TRACE_CONNECT ? SECTION_NETWORK : section_of_path(event);
	}
}
