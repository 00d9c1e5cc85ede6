#include "runtime/confined/verdict/argv.h"

#define SHELLS "sh bash dash zsh ksh ash fish"
#define INTERPRETERS SHELLS " python perl node nodejs ruby php lua tclsh"

const char *leaf_of(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

static bool is_listed(struct span word, const char *list)
{
	for (struct span rest = span_of(list), item; span_next(&rest, " ", &item);)
		if (span_same(item, word))
			return true;
	return false;
}

bool is_among(const char *word, const char *list)
{
	return is_listed(span_of(word), list);
}

bool is_library_of(const char *path, const char *owners)
{
	static const char *const folders[] = { "-packages/", "/node_modules/",
					       "/usr/share/nodejs/" };

	for (size_t i = 0; i < COUNT(folders); i++) {
		const char *found = strstr(path, folders[i]);
		struct span name = span_of(found ? found + strlen(folders[i]) : "");
		auto_free char *text = span_dup(span_first(name, span_until(name, "/")));

		if (found)
			return is_among(text, owners);
	}
	return false;
}

bool exec_is(const struct trace_event *exec, const char *names)
{
	for (size_t i = 0; i < 2; i++) {
		struct span name = span_of(leaf_of(trace_text(exec, i)));

		if (is_listed(span_first(name, span_until(name, "0123456789")), names))
			return true;
	}
	return false;
}

bool exec_has_argument(const struct trace_event *exec, const char *words)
{
	for (struct span rest = trace_rest(exec, 2), word; rest.length > 0;) {
		span_split(rest, '\0', &word, &rest);
		if (is_listed(word, words))
			return true;
	}
	return false;
}

enum code_origin exec_code_origin(const struct trace_event *exec, const char **ret_text)
{
	const char *code_options = exec_is(exec, SHELLS " python") ? "c" : "eEpr";

	if (!exec_is(exec, INTERPRETERS))
		return CODE_NONE;
	for (struct span rest = trace_rest(exec, 2), word; rest.length > 0;) {
		span_split(rest, '\0', &word, &rest);
		*ret_text = word.data;
		if (exec_is(exec, SHELLS) && word.length > 1 && strchr("-+", *word.data) &&
		    word.data[1] != '-' && strchr("oO", word.data[word.length - 1])) {
			span_split(rest, '\0', &word, &rest); /* the name of a setting */
			continue;
		}
		if (!span_starts(word, "-"))
			return CODE_FROM_FILE;
		if (span_is(word, "-") || (span_is(word, "-s") && exec_is(exec, SHELLS)))
			break;
		*ret_text = rest.length > 0 ? rest.data : "";
		if (span_is(word, "--eval") ||
		    (!span_starts(word, "--") && strchr(code_options, word.data[word.length - 1])))
			return CODE_FROM_ARGUMENT;
		if (is_listed(word, "-m -v -V --version --help"))
			return CODE_NONE;
	}
	return CODE_FROM_INPUT;
}
