#include "runtime/confined/verdict/examples.h"

#include "runtime/lib/base/memory.h"

/*
 * A block is often a fragment. So both of these run one statement at a time, go on after one that
 * fails or cannot be read, and supply the modules that are used without being imported.
 */
/* clang-format off */
static const char python_runner[] =
	"def cordon_run():\n"
	"    import ast, sys, textwrap\n"
	"    scope, blocks, status = {\"__name__\": \"__main__\"}, sys.argv[1:], 0\n"
	"    del sys.argv[1:]\n"
	"    def statements(block):\n"
	"        lines = textwrap.dedent(block).splitlines()\n"
	"        if any(line.startswith(\">>>\") for line in lines):\n"
	"            lines = [line[4:] for line in lines if line.startswith((\">>>\", \"...\"))]\n"
	"        while lines:\n"
	"            for end in range(len(lines), 0, -1):\n"
	"                try:\n"
	"                    yield from ast.parse(textwrap.dedent(\"\\n\".join(lines[:end]))).body\n"
	"                    break\n"
	"                except (SyntaxError, ValueError):\n"
	"                    pass\n"
	"            else:\n"
	"                yield None\n"
	"            del lines[:end]\n"
	"    def supply_imports(statement):\n"
	"        for node in ast.walk(statement):\n"
	"            name = isinstance(node, ast.Attribute) and getattr(node.value, \"id\", None)\n"
	"            if name and (name not in scope or isinstance(scope[name], type(sys))):\n"
	"                try:\n"
	"                    if not hasattr(scope.get(name) or scope.setdefault(name, __import__(name)), node.attr):\n"
	"                        __import__(name + \".\" + node.attr)\n"
	"                except Exception:\n"
	"                    pass\n"
	"    for statement in (each for block in blocks for each in statements(block)):\n"
	"        try:\n"
	"            if not statement:\n"
	"                raise SyntaxError(\"a line is not Python\")\n"
	"            supply_imports(statement)\n"
	"            code = compile(ast.Module([statement], []), \"example\", \"exec\", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)\n"
	"            if waiting := eval(code, scope):\n"
	"                __import__(\"asyncio\").run(waiting)\n"
	"        except BaseException as error:\n"
	"            if not isinstance(error, SystemExit) or error.code:\n"
	"                print(f\"{type(error).__name__}: {error}\"[:200], file=sys.stderr)\n"
	"                status = 1\n"
	"    sys.exit(status)\n"
	"cordon_run()\n";

static const char javascript_runner[] =
	"(async blocks => {\n"
	"  const Async = (async () => {}).constructor, {stderr} = process;\n"
	"  const fail = error => { stderr.write(String(error).split(\"\\n\")[0] + \"\\n\"); process.exitCode = 1; };\n"
	"  process.on(\"uncaughtException\", fail).exit = () => {};\n"
	"  globalThis.cordonLoad = async name => {\n"
	"    try { return require(name); } catch { return import(name); }\n"
	"  };\n"
	"  const bind = (all, names, name) => names.replace(/\\btype /g, \"\").match(/{[^}]*}|\\* as \\S+|[\\w$]+/g)\n"
	"    .map(part => `0, ${part.replace(\"* as \", \"\").replace(/ as /g, \":\")} = await cordonLoad(${name})` +\n"
	"      (/^[{*]/.test(part) ? \";\" : \".then(loaded => loaded.default ?\? loaded);\")).join(\"\");\n"
	"  const compile = text => {\n"
	"    text = text.replace(/^\\s*export (default )?/, \"\").replace(/^\\s*import\\s+([\\w${*][^\"']*?)\\s*from\\s*([\"'].*?[\"'])/, bind)\n"
	"      .replace(/^\\s*import\\s*([\"'].*?[\"'])/, \"await cordonLoad($1)\").replace(/^\\s*(const|let|var)\\s/, \"0, \");\n"
	"    const name = /^\\s*(?:(?:async )?function\\*?|class) +([\\w$]+)/.exec(text)?.[1];\n"
	"    const untyped = text.replace(/([\\w$)])\\?\?: [\\w.]+(<.*?>)?(\\[\\])?(?= =| {)/g, \"$1\").replace(/ as [\\w.]+|(?<=[\\w)\\]])!(?!=)/g, \"\");\n"
	"    for (const form of [text, untyped, untyped.replace(/(?<=[(,] ?[\\w$]+)\\?\?: [\\w.]+(\\[\\])?(?=[,)])/g, \"\")])\n"
	"      try { return {run: Async(name ? `${form}\\nglobalThis.${name} = ${name}` : form), name}; } catch {}\n"
	"  };\n"
	"  for (const block of blocks) {\n"
	"    const lines = block.split(\"\\n\"), found = [];\n"
	"    while (lines.length) {\n"
	"      let end = 0, statement;\n"
	"      while (!statement && end++ < lines.length)\n"
	"        if (!/^\\s*([.?:+|&{]|(else|catch|finally)\\b)/.test(lines[end] ?\? \"\"))\n"
	"          statement = compile(lines.slice(0, end).join(\"\\n\"));\n"
	"      statement ? found.push(statement) : fail(\"SyntaxError: a line is not JavaScript\");\n"
	"      lines.splice(0, statement ? end : 1);\n"
	"    }\n"
	"    for (const {run} of [...found.filter(each => each.name), ...found])\n"
	"      await new Promise(next => {\n"
	"        const timer = setTimeout(next, 5000);\n"
	"        run().catch(fail).then(() => next(clearTimeout(timer)));\n"
	"      });\n"
	"  }\n"
	"})(process.argv.splice(1));\n";

/* Only so many exits are passed over, since one may be all that ends a loop. */
static const char forcing_prelude[] =
	"set +a; cordon_exits=0\n"
	"cd() { builtin cd \"$@\" || { mkdir -p -- \"${@: -1}\" && builtin cd \"$@\"; } || builtin cd \"$(mktemp -d)\"; }\n"
	"exit() { ((++cordon_exits < 20)) || builtin exit; }\n"
	"set -aT; trap 'set +eu' DEBUG\n";
/* clang-format on */

static const struct {
	const char *names, *program, *runner, *end_of_options;
} languages[LANGUAGES] = {
	[LANGUAGE_PYTHON] = { "python python3 python2 py py3 pycon ipython python-repl",
			      "python3 -c", python_runner, "" },
	[LANGUAGE_JAVASCRIPT] = { "javascript js node nodejs mjs cjs jsx typescript ts mts tsx",
				  "node -e", javascript_runner, " --" },
};

enum language example_language_named(struct span name)
{
	for (enum language language = LANGUAGE_PYTHON; language < LANGUAGES; language++)
		for (struct span rest = span_of(languages[language].names), listed;
		     span_next(&rest, " ", &listed);) {
			auto_free char *text = span_dup(listed);

			if (span_is_folded(name, text))
				return language;
		}
	return LANGUAGE_SHELL;
}

static bool holds(struct span text, const char *part)
{
	return span_find(text, span_of(part)) < text.length;
}

enum language example_language_of(struct span line)
{
	bool imports = span_starts(line, "import ");

	if ((imports && (holds(line, " from '") || holds(line, " from \""))) ||
	    (span_starts(line, "const ") && holds(line, " = ")) || span_starts(line, "fetch(") ||
	    span_starts(line, "await fetch(") || span_starts(line, "require("))
		return LANGUAGE_JAVASCRIPT;
	if (imports || span_starts(line, ">>> ") ||
	    (span_starts(line, "from ") && holds(line, " import ")))
		return LANGUAGE_PYTHON;
	return LANGUAGE_SHELL;
}

static void add_argument(struct buffer *command, struct span text)
{
	buffer_add_text(command, " '");
	for (size_t i = 0; i < text.length; i++)
		if (text.data[i] == '\'')
			buffer_add_text(command, "'\\''");
		else if (text.data[i])
			buffer_add_byte(command, text.data[i]);
	buffer_add_byte(command, '\'');
}

void example_add_fragment(struct buffer *command, enum language language, struct span code)
{
	if (buffer_length(command) == 0) {
		buffer_add_text(command, languages[language].program);
		add_argument(command, span_of(languages[language].runner));
		buffer_add_text(command, languages[language].end_of_options);
	}
	add_argument(command, code);
}

/* "|| true &&" is valid wherever "&&" is, in a test or in quoted code too, so nothing is parsed. */
bool example_force(struct buffer *forced, struct span commands)
{
	bool may_stop = holds(commands, "set -") || holds(commands, "exit");

	buffer_add_text(forced, forcing_prelude);
	while (commands.length > 0) {
		const char *instead = span_starts(commands, "&&") ? "|| true &&" :
				      span_starts(commands, ":?") ? ":-" :
								    NULL;

		if (instead)
			buffer_add_text(forced, instead);
		else
			buffer_add_byte(forced, *commands.data);
		may_stop |= instead != NULL;
		commands = span_after(commands, instead ? 2 : 1);
	}
	return may_stop;
}
