/* YAML as a tree of texts that know their lines. Pure, and the file may be hostile. */
#pragma once

#include "runtime/lib/base/memory.h"
#include "runtime/lib/base/span.h"

enum {
	TREE_DEPTH_MAX = 32,
	TREE_WEIGHT_MAX = 2 << 20, /* its nodes and their bytes, with every alias written out */
};

enum node_kind { NODE_NULL, NODE_TEXT, NODE_LIST, NODE_MAP };

struct node {
	enum node_kind kind;
	unsigned line;    /* from 1; in a map, that of its key */
	const char *key;  /* NULL unless it is in a map */
	const char *text; /* "" unless it is a text */
	struct node *items;
	size_t count;
};

/* Reads one document, in UTF-8. On failure, root->line is the place. */
int tree_read(struct arena *arena, struct span text, struct node *root, struct error *err);

/* A member of a map. One that is missing is null, on the map's own line. */
struct node tree_member(const struct node *map, const char *key);

/* Steps through a list or a map. *item starts as NULL. */
bool tree_next(const struct node *node, const struct node **item);
