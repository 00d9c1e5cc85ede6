#include "policy/openshell/yaml.h"

#include <string.h>
#include <yaml.h>

#include "runtime/lib/base/json.h"

struct anchored {
	struct node node;
	size_t weight;
};

struct builder {
	struct arena *arena;
	struct span text;
	yaml_parser_t parser;
	yaml_event_t event; /* the one in hand */
	unsigned line;
	size_t weight;
	LIST(struct anchored) anchored;
	json_t *anchors; /* from a name to its place in `anchored` */
};

/* A fault in the encoding comes with an offset alone. */
static unsigned line_of_fault(const struct builder *builder)
{
	struct span rest = span_first(builder->text, builder->parser.problem_offset), before;
	unsigned line = 1;

	if (builder->parser.error != YAML_READER_ERROR)
		return (unsigned)builder->parser.problem_mark.line + 1;
	while (span_split(rest, '\n', &before, &rest))
		line++;
	return line;
}

static const char *likely_fix(const struct builder *builder)
{
	struct span text = builder->text;

	if (builder->parser.error == YAML_READER_ERROR)
		return "save the file as UTF-8, without control characters";
	if (span_find(text, span_of("\xc2\xa0")) < text.length)
		return "type plain spaces in place of the no-break ones (U+00A0)";
	if (span_find(text, span_of("```")) < text.length)
		return "remove the lines of ``` around it";
	return "indent with spaces, and quote a value that starts with '*'";
}

static int advance(struct builder *builder, struct error *err)
{
	yaml_event_delete(&builder->event);
	if (yaml_parser_parse(&builder->parser, &builder->event)) {
		builder->line = (unsigned)builder->event.start_mark.line + 1;
		return 0;
	}
	builder->line = line_of_fault(builder);
	return fail(err, ERR_INVALID, "this is not YAML (%s); %s",
		    builder->parser.problem ? builder->parser.problem : "out of memory",
		    likely_fix(builder));
}

static int weigh(struct builder *builder, size_t weight, struct error *err)
{
	builder->weight += weight;
	if (builder->weight > TREE_WEIGHT_MAX)
		return fail(err, ERR_INVALID,
			    "with its aliases written out the file is over 2 MiB; use fewer");
	return 0;
}

static int read_alias(struct builder *builder, struct node *node, struct error *err)
{
	const char *name = (const char *)builder->event.data.alias.anchor;

	if (!json_object_get(builder->anchors, name))
		return fail(err, ERR_INVALID,
			    "no finished anchor above is named '%s'; quote a value that starts "
			    "with '*'",
			    name);

	const struct anchored *found =
		&builder->anchored.items[json_number(builder->anchors, name)];
	*node = found->node;
	return weigh(builder, found->weight, err);
}

static int read_scalar(struct builder *builder, struct node *node, struct error *err)
{
	const yaml_event_t *event = &builder->event;
	struct span text = { (const char *)event->data.scalar.value, event->data.scalar.length };

	if (span_has(text, '\0'))
		return fail(err, ERR_INVALID, "the value holds a NUL character; remove it");
	if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
	    (text.length == 0 || span_is(text, "~") || span_is_folded(text, "null")))
		return 0;
	node->kind = NODE_TEXT;
	node->text = arena_copy(builder->arena, text.data, text.length);
	return weigh(builder, text.length, err);
}

static int read_node(struct builder *builder, struct node *node, int depth, struct error *err);

static int read_key(struct builder *builder, json_t *seen, struct node *key, int depth,
		    struct error *err)
{
	if (read_node(builder, key, depth, err) < 0)
		return -1;
	if (key->kind != NODE_TEXT)
		return fail(err, ERR_INVALID,
			    "a key has to be a word; write it like 'host: example.com'");
	if (json_object_get(seen, key->text))
		return fail(err, ERR_INVALID,
			    "'%.100s' repeats the key on line %u; keep one of them", key->text,
			    (unsigned)json_number(seen, key->text));
	json_put_number(seen, key->text, key->line);
	return advance(builder, err);
}

static int read_items(struct builder *builder, struct node *node, int depth, struct error *err)
{
	bool is_map = builder->event.type == YAML_MAPPING_START_EVENT;
	json_auto_t *seen = must(json_object());

	node->kind = is_map ? NODE_MAP : NODE_LIST;
	if (depth > TREE_DEPTH_MAX)
		return fail(err, ERR_INVALID,
			    "the file is nested over %d deep, which no policy is; flatten it",
			    TREE_DEPTH_MAX);
	while (advance(builder, err) == 0) {
		struct node key = { 0 }, item;

		if (builder->event.type ==
		    (is_map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT))
			return 0;
		if ((is_map && read_key(builder, seen, &key, depth, err) < 0) ||
		    read_node(builder, &item, depth, err) < 0)
			break;
		item.key = key.text;
		item.line = is_map ? key.line : item.line;
		*list_append(builder->arena, node) = item;
	}
	return -1;
}

static int read_node(struct builder *builder, struct node *node, int depth, struct error *err)
{
	enum { NODE_WEIGHT = 8 };
	const yaml_event_t *event = &builder->event;
	bool is_scalar = event->type == YAML_SCALAR_EVENT;
	size_t before = builder->weight;

	*node = (struct node){ NODE_NULL, builder->line, NULL, "" };
	if (event->type == YAML_ALIAS_EVENT)
		return read_alias(builder, node, err);

	/* Scalars, lists and maps all begin with these two members. */
	const char *anchor = (const char *)event->data.scalar.anchor;
	const char *tag = (const char *)event->data.scalar.tag;
	auto_free char *name = anchor ? xstrdup(anchor) : NULL;
	if (tag)
		return fail(err, ERR_INVALID,
			    "the tag '%.100s' could change what the value means; remove it", tag);
	if (weigh(builder, NODE_WEIGHT, err) < 0 ||
	    (is_scalar ? read_scalar(builder, node, err) :
			 read_items(builder, node, depth + 1, err)) < 0)
		return -1;
	if (name) {
		json_put_number(builder->anchors, name, builder->anchored.count);
		*list_append(builder->arena, &builder->anchored) =
			(struct anchored){ *node, builder->weight - before };
	}
	return 0;
}

/* Empty documents, as a final "---" makes, are passed over. */
static int read_stream(struct builder *builder, struct node *root, struct error *err)
{
	while (advance(builder, err) == 0) {
		struct node document;

		if (builder->event.type == YAML_STREAM_END_EVENT)
			return 0;
		if (builder->event.type != YAML_DOCUMENT_START_EVENT)
			continue;
		if (advance(builder, err) < 0 || read_node(builder, &document, 0, err) < 0)
			break;
		if (document.kind == NODE_NULL)
			continue;
		builder->line = document.line;
		if (root->kind != NODE_NULL)
			return fail(err, ERR_INVALID,
				    "a second document starts here; keep one policy to a file");
		*root = document;
	}
	return -1;
}

int tree_read(struct arena *arena, struct span text, struct node *root, struct error *err)
{
	json_auto_t *anchors = must(json_object());
	struct builder builder = { arena, text, .anchors = anchors };

	*root = (struct node){ NODE_NULL, 1, NULL, "" };
	must(yaml_parser_initialize(&builder.parser) ? &builder : NULL);
	yaml_parser_set_input_string(
		&builder.parser, (const unsigned char *)(text.data ? text.data : ""), text.length);

	int result = read_stream(&builder, root, err);
	if (result < 0)
		root->line = builder.line;
	yaml_event_delete(&builder.event);
	yaml_parser_delete(&builder.parser);
	return result;
}

bool tree_next(const struct node *node, const struct node **item)
{
	*item = *item ? *item + 1 : node->items;
	return node->count > 0 && *item < node->items + node->count;
}

struct node tree_member(const struct node *map, const char *key)
{
	for (const struct node *item = NULL; tree_next(map, &item);)
		if (item->key && strcmp(item->key, key) == 0)
			return *item;
	return (struct node){ NODE_NULL, map->line, key, "" };
}
