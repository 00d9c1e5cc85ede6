#include "runtime/lib/base/html.h"

#include <string.h>

#include "runtime/lib/base/text.h"

static const char style[] =
	":root{color-scheme:light dark;--line:#8884;--soft:#8881;--dim:#777}"
	"body{font:15px/1.5 system-ui,sans-serif;max-width:72rem;margin:2rem auto;padding:0 "
	"1rem;overflow-wrap:anywhere}"
	"h1{font-size:1.3rem;margin:0 0 1rem}h2{font-size:1.1rem;margin:2rem 0 .5rem}"
	"code,pre,td{font:13px/1.5 ui-monospace,monospace}"
	"pre{white-space:pre-wrap;background:var(--soft);padding:.5rem;margin:.3rem "
	"0;max-height:20rem;overflow:auto}"
	"table{border-collapse:collapse;width:100%}th{text-align:left;font-size:13px;color:var(--"
	"dim)}"
	"td,th{padding:.15rem .8rem .15rem .3rem;border-bottom:1px solid "
	"var(--line);vertical-align:top}"
	"td:not(:last-child),th{white-space:nowrap}td:last-child{width:100%}"
	"ul,ol{padding-left:1.3rem;margin:.2rem 0}summary{cursor:pointer}.dim{color:var(--dim)}"
	".banner,.card{padding:.6rem 1rem;border-radius:6px;margin:.6rem "
	"0}.banner{font-size:1.15rem}"
	".good{background:#2a42}.doubtful{background:#e903}.bad{background:#e333}"
	":target{outline:2px solid #58f}a{color:inherit}"
	"label{display:inline-block;margin:0 1rem 1rem .3rem;cursor:pointer}"
	"dl{display:grid;grid-template-columns:max-content 1fr;gap:0 1rem;margin:.3rem 1rem}"
	"dt{color:var(--dim)}dd{margin:0;white-space:pre-wrap}"
	"td{overflow:hidden}summary,dd{unicode-bidi:isolate}";

void html_text(FILE *out, struct span text)
{
	auto_buffer struct buffer safe = { 0 };

	for (struct span line; text.length > 0;) {
		bool ends = span_split(text, '\n', &line, &text);

		line.length -= ends && span_ends(line, "\r");
		text_escape(&safe, line);
		buffer_add_text(&safe, ends ? "\n" : "");
	}
	for (const char *byte = buffer_text(&safe); *byte; byte++)
		if (strchr("<>&\"'", *byte))
			fprintf(out, "&#%d;", *byte);
		else
			fputc(*byte, out);
}

void html_element(FILE *out, const char *tag, const char *text)
{
	fprintf(out, "<%s>", tag);
	html_text(out, span_of(text));
	fprintf(out, "</%.*s>", (int)strcspn(tag, " "), tag);
}

void html_begin(FILE *out, const char *title)
{
	fprintf(out,
		"<!doctype html>\n<html lang=en><meta charset=utf-8>\n"
		"<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
		"'unsafe-inline'\">\n"
		"<meta name=viewport content=\"width=device-width\">\n<style>%s</style>\n",
		style);
	html_element(out, "title", title);
	html_element(out, "h1", title);
}

void html_end(FILE *out)
{
	fputs("\n</html>\n", out);
}
