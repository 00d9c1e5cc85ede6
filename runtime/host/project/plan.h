/*
 * What an apply or a pull does, path by path, in a form that is stored before any file is touched.
 * The side that it reads is the source, and the side that it writes is the target.
 */
#pragma once

#include "runtime/host/project/baseline.h"

/* The names under which a plan is stored while it is being carried out. */
#define PLAN_APPLYING "applying"
#define PLAN_UNDOING "undoing"
#define PLAN_PULLING "pulling"

/* A plan is a list with these entries for each path. The versions lie in the pack. */
enum {
	BASE,   /* what both sides had agreed on */
	OLD,    /* what the target had, which differs from that if it had changed the file too */
	NEW,    /* what the target gets */
	AGREED, /* what the source has, and the baseline gets: NEW, unless that is a merge */
	STEP,
};

int plan_read(const struct baseline *baseline, const char *name, struct knowns *plan,
	      struct error *err);
int plan_write(const struct baseline *baseline, const char *name, const struct knowns *plan,
	       struct error *err);
bool plan_is_stored(const struct baseline *baseline, const char *name);

bool step_is_merge(const struct known *step);
