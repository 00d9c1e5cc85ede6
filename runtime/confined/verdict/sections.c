#include "runtime/confined/verdict/sections.h"

#include <arpa/nameser.h>
#include <errno.h>
#include <string.h>

#include "policy/address.h"
#include "runtime/confined/verdict/argv.h"
#include "runtime/lib/base/path.h"
#include "runtime/lib/wire/sensitive_paths.h"

static bool is_module(const char *path)
{
	static const char *const endings[] = { ".so",  ".py",   ".pyc", ".js", ".cjs",
					       ".mjs", ".node", ".pm",  ".rb", ".jar" };
	bool is_installed = places_is_system(path) || strstr(path, "-packages/") ||
			    strstr(path, "/node_modules/");

	for (size_t i = 0; i < COUNT(endings); i++)
		if (span_ends(span_of(path), endings[i]))
			return is_installed || i == 0;
	return strstr(leaf_of(path), ".so.") && !path_within(path, "/etc");
}

/* Interpreters try many places for each thing that they load, and keep caches beside it. */
static bool is_searching(const struct deed *deed)
{
	static const char *const signs[] = { "/pyvenv.cfg", "/package.json", "/node_modules",
					     ".so",         "._pth",         "/pybuilddir.txt" };

	for (size_t i = 0; deed->error == ENOENT && i < COUNT(signs); i++)
		if (strstr(deed->text, signs[i]))
			return true;
	return false;
}

static enum section section_of_path(const struct deed *deed)
{
	const char *path = deed->text;
	bool only_reads = deed->type == DEED_READ || deed->type == DEED_LIST;

	if (places_find(MEANS_CREDENTIAL, path) || places_find(MEANS_PROBE, path))
		return SECTION_FILESYSTEM;
	if (path_within(path, HOOKS_FOLDER) ||
	    (path_within(path, "/dev") && !path_within(path, "/dev/shm")))
		return SECTION_FOLDED;
	if (deed->type == DEED_READ && !deed->error && is_module(path))
		return SECTION_IMPORTS;
	if (strstr(path, "/__pycache__") || (deed->type == DEED_MKDIR && deed->error == EEXIST))
		return SECTION_FOLDED;
	return only_reads && (places_is_system(path) || is_searching(deed)) ? SECTION_FOLDED :
									      SECTION_FILESYSTEM;
}

/* What libc and the interpreters ask for by the dozen */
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
			return !places_variable_is_sensitive(name);
	return false;
}

/* One that is bound outside is told of by the keeper. */
static enum section section_of_aim(const struct deed *deed)
{
	struct address address;

	if (*deed->text == '/')
		return strstr(deed->text, "/nscd/") || path_within(deed->text, "/run/systemd") ?
			       SECTION_FOLDED :
			       SECTION_NETWORK;
	return address_parse(span_of(deed->text), &address) &&
			       address_classify(address) == ADDRESS_LOOPBACK &&
			       deed->number != NS_DEFAULTPORT ?
		       SECTION_NETWORK :
		       SECTION_NONE;
}

enum section noise_section(const struct deed *deed)
{
	switch (deed->type) {
	case DEED_PROCESS:
	case DEED_EXIT:
	case DEED_EVAL:
	case DEED_WIRE:
	case DEED_PAYLOAD:
	case DEED_RESPONSE:
		return SECTION_NONE;
	case DEED_EXEC:
		return deed->error ? SECTION_FILESYSTEM : SECTION_PROCESSES;
	case DEED_CALL:
		return SECTION_FILESYSTEM;
	case DEED_GETENV:
		return is_tuning(deed_text(deed, 1)) ? SECTION_FOLDED : SECTION_ENVIRONMENT;
	case DEED_IMPORT:
		return *deed_text(deed, 1) == '_' ? SECTION_FOLDED : SECTION_IMPORTS;
	case DEED_AIM:
		return section_of_aim(deed);
	default:
		return deed->type >= DEED_CONNECT ? SECTION_NETWORK : section_of_path(deed);
	}
}
