/* The other readers of hostile bytes. Those of text are here; readers.h has the rest. */
#include <stdio.h>

#include "runtime/confined/egress/mask.h"
#include "runtime/lib/base/escapes.h"
#include "runtime/lib/base/html.h"
#include "runtime/lib/base/text.h"
#include "tests/fuzz/readers.h"

static void add_filtered(struct buffer *out, struct span input, size_t step)
{
	struct escapes filter = { 0 };

	for (; input.length > 0; input = span_after(input, step))
		escapes_filter(&filter, span_first(input, step), out);
}

static void read_terminal_output(struct span input)
{
	static const char *const forbidden[] = { "\033]52;", "\033P", "\033_",    "\033^",
						 "\033X",    "\005",  "\033[21t", "\xc2\x9d" };
	auto_buffer struct buffer whole = { 0 }, pieces = { 0 }, twice = { 0 };
	size_t step = 1 + take_choice(&input, 8);

	add_filtered(&whole, input, input.length);
	add_filtered(&pieces, input, step);
	add_filtered(&twice, buffer_span(&whole), step);
	check_same(buffer_span(&whole), buffer_span(&pieces));
	check_same(buffer_span(&whole), buffer_span(&twice));
	check(utf8_valid(buffer_span(&whole)));
	for (size_t i = 0; i < COUNT(forbidden); i++)
		check(span_find(buffer_span(&whole), span_of(forbidden[i])) ==
		      buffer_length(&whole));
}

static void read_text(struct span input)
{
	auto_buffer struct buffer escaped = { 0 }, written = { 0 }, encoded = { 0 },
				  decoded = { 0 };
	json_auto_t *string = json_from_span(input);
	auto_free char *page = NULL;
	size_t length = 0;
	FILE *out = must(open_memstream(&page, &length));

	text_escape(&escaped, input);
	check(is_harmless_text(buffer_span(&escaped), ""));

	html_text(out, input);
	check(fclose(out) == 0 && is_harmless_text((struct span){ page, length }, "\n\t"));
	check(span_until(span_of(page), "<>") == length);

	json_write(&written, string, JSON_ENCODE_ANY);
	check(is_harmless_text(span_first(buffer_span(&written), buffer_length(&written) - 1), ""));
	check(utf8_valid(input) == span_same(input, (struct span){ json_string_value(string),
								   json_string_length(string) }));

	text_base64(&encoded, input);
	check(text_from_base64(&decoded, buffer_span(&encoded)));
	check_same(input, buffer_span(&decoded));
	text_from_base64(&decoded, input);
}

static void read_quantity(struct span input)
{
	auto_free char *text = span_dup(input);
	uint64_t value, again;
	struct error err;

	if (duration_parse(text, &value, &err) == 0)
		check(value <= DURATION_MS_MAX &&
		      duration_parse(duration_text(value).text, &again, &err) == 0 &&
		      again == value);
	if (size_parse(text, &value, &err) == 0)
		check(*size_text(value).text);
	cores_parse(text, &value, &err);
}

/* A secret, and a stream that may echo it. */
static void read_echo(struct span input)
{
	size_t step = 1 + take_choice(&input, 8);
	auto_free char *secret = span_dup(span_first(take_until(&input, '\n'), 40));
	cleanup_with(mask_free) struct mask mask = { 0 };
	auto_buffer struct buffer out = { 0 };

	mask_add(&mask, secret);
	for (struct span rest = input; rest.length > 0; rest = span_after(rest, step))
		mask_stream(&mask, span_first(rest, step), rest.length <= step, &out);
	check(buffer_length(&out) == input.length);
	if (mask.secrets.count > 0 && !span_has(span_of(secret), '*'))
		check(span_find(buffer_span(&out), span_of(secret)) == input.length);
}

void fuzz_one(struct span input)
{
	PICK_PARSER(input, read_terminal_output, read_text, read_quantity, read_echo, read_wrapped,
		    read_deeds, read_evidence_log, read_git_index, read_ignore_file,
		    read_git_settings, read_project_manifest, read_journal, read_script,
		    read_worktree);
}
